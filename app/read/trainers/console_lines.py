"""What one line of a trainer's console output reports."""

import ast
import re
import warnings

from collapsescope.app.read.guessing import names
from collapsescope.app.read.tables.log_rows import KIND

Values = dict[str, str]

ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
# The trainer's own bar has no title, unlike those for loading weights or sampling.
BAR = re.compile(r"(?:^|[\])]|Train\w*:) *\d+%\|[^|]*\| *(\d+)/(\d+) \[")

_NUMBER = r"(?i:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?))"
_WRAPPED = re.compile(rf"\b(?:np\.\w+|numpy\.\w+|tensor|array)\(({_NUMBER})(?:,[^()]*)?\)")
_STEP = re.compile(r"(?i)(?<![\w/])(?:global[ _])?(?:step|iter(?:ation)?) ?[:= ] *(\d+)\b(?!\.\d)")
_VERL = re.compile(r"(?<![\w/])step: ?(\d+) - (?=[^:]{1,200}:\S)")
_VERL_PAIR = re.compile(rf"(?:^| - )((?:(?! - )[^:])+): ?({_NUMBER})(?![\w.])")
_PAIR = re.compile(rf"(?<![\w/@.-])([A-Za-z][\w/@.-]*) ?[:=] *({_NUMBER})(?![\w:]|\.\d)")
_DICT = re.compile(r"""\{ ?['"]""")
_OWN_STEP = re.compile(r"(?!time|max|.*per_)[a-z]+[_/]step|iter(ation)?")
_LONGEST = 100_000


def reported(line: str) -> Values:
    """The numbers on a line, if it is a trainer's report; under "step" its step, if it says."""
    if len(line) > _LONGEST or (":" not in line and "=" not in line):
        return {}
    line = _WRAPPED.sub(r"\1", line) if "(" in line else line
    if "step:" in line and (found := _VERL.search(line)):
        pairs = dict(_VERL_PAIR.findall(line[found.end() :]))
        return {"step": found[1], **pairs} if pairs else {}
    if "}" in line and (opening := _DICT.search(line)):
        values = _numbers_in(line[opening.start() : line.rfind("}") + 1])
        if values and (found := _STEP.search(line, 0, opening.start())):
            return {**values, "step": found[1]}
        return values if any(map(_is_telling, values)) else {}
    # A model's own output may well say "Step 2: x = 5".
    if "ntropy" in line and (found := _STEP.search(line)):
        pairs = dict(_PAIR.findall(line[found.end() :]))
        return {**pairs, "step": found[1]} if has_entropy(pairs) else {}
    return {}


def has_entropy(values: Values) -> bool:
    return any(
        names.is_entropy(name) or names.is_entropy_loss(name) for name in values if "ntropy" in name
    )


def _is_telling(name: str) -> bool:
    """Settings are printed as dicts too."""
    return name in ("step", "epoch", "loss", "eval_loss") or has_entropy({name: ""})


def _numbers_in(text: str) -> Values:
    """The text is only parsed, never run. `literal_eval` would refuse a bare nan."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    if not isinstance(tree, ast.Dict):
        return {}
    values = {}
    for key, node in zip(tree.keys, tree.values, strict=True):
        if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
            return {}
        name, cell = key.value.encode("utf-8", "backslashreplace").decode(), _spelled(node)
        if re.match(r"(global_)?step(/max_steps)?$", name):
            name, cell = "step", cell.partition("/")[0]
        # Without these labels, runs would be pooled, and evaluations with training.
        if re.fullmatch(_NUMBER, cell) or (name in names.RUN + KIND and cell.isprintable()):
            values[name] = cell
    own = [name for name in values if _OWN_STEP.fullmatch(name) and values[name].isdigit()]
    if own and "step" not in values:
        values["step"] = values.pop(own[0])
    return values if len(values) * 2 >= len(tree.keys) else {}


def _spelled(node: ast.expr) -> str:
    match node:
        case ast.Constant(value=int() as value) if value.bit_length() > 64:
            return ""
        case ast.Constant(value=value):
            return str(value)
        case ast.Name(id=name):
            return name
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() | ast.Name() as operand):
            return f"-{_spelled(operand)}"
    return ""
