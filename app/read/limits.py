"""The most that is read. Past a limit, reading stops at once and says what to do."""

from collapsescope.app.errors import InputError

UPLOAD_MB = 2_000
STREAMED_BYTES = 16 * 10**9
LOADED_BYTES = 10**9
# Parsed, a JSON object takes several times its size.
JSON_OBJECT_BYTES = 200 * 10**6
LINE_BYTES = 32 * 10**6
# Several times what the largest context window holds.
TURN_CHARACTERS = 32 * 10**6
CELLS = 30_000_000
KEYS = 1_000_000
STEPS = 2_000_000
OUTPUTS = 2_000_000
FILES = 200_000
RUNS = 5_000
TRIALS = 50_000

AGGREGATE = (
    "Count the rows where they are stored (GROUP BY step, state) and bring that table, "
    "or narrow the file with --where."
)


def check(amount: int, limit: int, what: str, advice: str = AGGREGATE) -> None:
    if amount > limit:
        raise InputError(f"There are more than {limit:,} {what}, which is the limit. {advice}")
