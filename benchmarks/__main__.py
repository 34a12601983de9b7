import importlib
import multiprocessing
import sys
from pathlib import Path

from .tools import machine

NAMES = [
    "agents",
    "fleet",
    "coherence",
    "comparing",
    "alternative",
    "forecasts",
    "institutions",
    "judging",
    "monitoring",
    "page",
    "pages",
    "reading",
    "real_runs",
    "register",
    "report",
    "sb3",
    "stopping",
    "shifts",
    "supervising",
    "signals",
    "sweeps",
    "texts",
    "users",
    "validation",
    "versions",
    "watching",
]

# The page benchmark drives the browser with the tests' own helpers.
sys.path.append(str(Path(__file__).parents[1] / "tests"))


def print_rows(name: str) -> None:
    for row in importlib.import_module(f"benchmarks.{name}").run():
        print("| " + " | ".join(row) + " |", flush=True)


unknown = set(sys.argv[1:]) - set(NAMES)
if unknown:
    sys.exit(f"No benchmark is called {', '.join(unknown)}. There are: {', '.join(NAMES)}.")
print(f"{machine()}\n\n| measure | result |\n|---|---|", flush=True)
for name in sys.argv[1:] or NAMES:
    # A process each, so that none inherits another's caches, or its limit on torch's threads.
    process = multiprocessing.get_context("fork").Process(target=print_rows, args=[name])
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"The benchmark {name} failed.")
