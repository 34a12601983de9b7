"""The settings that a run was started with, from its config files or its tracker.

Configs hold paths and credentials too. `harmless` keeps only numbers, booleans and short choices.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePosixPath

from collapsescope.app.errors import InputError
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Source
from collapsescope.app.read.trainers import trackers

MAX_CONFIG_BYTES = 10**6
# YAML's aliases can make a small file unfold without end.
MAX_SETTINGS, MAX_DEPTH = 5_000, 8

_CONFIG = re.compile(
    r"(?!meta\.).*\.ya?ml|(?!(adapter|generation|tokenizer|\w*processor)_)(.*[_.-])?"
    r"(config|configuration|cfg|args|h(yper)?param(eter)?s|params|settings)\.json"
)
_NAME = re.compile(r"[A-Za-z][\w-]{0,59}")
_NUMBER = re.compile(r"[-+]?(\d{1,12}(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_CHOICE = re.compile(
    r"(?!(sk|pk|hf|gh.|xox.)[-_])(?=.{1,32}$)[a-z]{1,14}\d{0,3}([-_+][a-z]{0,14}\d{0,3})*"
)
_SECRET = re.compile(
    r"secret|passw|passphrase|credential|apikey|(^|_)(keys?|pwd|pass|pin|auth|cookie|account)(_|$)"
    r"|token$"
)
# These say who ran it, where, and what it wrote, which changes nothing that is learned.
_HOUSEKEEPING = re.compile(
    r"(^|_)(log|logs|logger|logging|save|output|report|verbose|quiet|wandb|hub|device|port|host"
    r"|hostname|user|username|email|entity|owner|author|project|job|pid|timestamp|resume|workers"
    r"|timeout|notes?|comment|description|tags?|(run|exp|experiment)_(name|id|dir))(_|$)"
)
_PLACES = frozenset(["path", "dir", "file", "folder", "url", "uri", "name", "id", "token"])
_INPUTS = frozenset(["model", "data", "dataset", "env", "task", "prompt", "template", "train"])


@dataclass(frozen=True)
class Withheld:
    """Which model or data a run took: enough to tell that two differ, and no more."""

    digest: str


Value = float | bool | str | Withheld
Settings = dict[str, Value]


def is_config(file: Source) -> bool:
    return not file.parts and bool(_CONFIG.fullmatch(PurePosixPath(file.name).name.lower()))


def of_source(source: Source) -> dict[str, Settings]:
    """By the name that a store gives each run, and else under "". It may be a config itself."""
    found: dict[str, Mapping[str, object]] = {}
    with suppress(InputError, ImportError):
        found = trackers.settings(source)
    configs = [source] if is_config(source) else filter(is_config, source.configs)
    beside = {
        name: value for config in configs for name, value in harmless(_parsed(config)).items()
    }
    return {run: beside | harmless(own) for run, own in found.items()} or {"": beside}


def full_name(name: str, settings: Sequence[Settings]) -> str | None:
    """The setting that two runs or more have under this name, or under one that ends in it."""
    every = [full for own in settings for full in own if f".{full}".endswith(f".{name}")]
    shortest = min(every, key=len, default=None)
    return shortest if shortest and every.count(shortest) > 1 else None


def without_settings(options: ReadOptions, sources: Sequence[Source]) -> ReadOptions:
    """A `run` that names a setting is no column: it groups the runs when they are compared."""
    if not options.runs:
        return options
    settings = [own for source in sources for own in of_source(source).values()]
    columns = tuple(name for name in options.runs if not full_name(name, settings))
    return replace(options, run=columns)


def _parsed(config: Source) -> object:
    import yaml

    try:
        content = config.head(MAX_CONFIG_BYTES)
        if config.name.lower().endswith(".json"):
            return json.loads(content)
        # This loader builds only text, lists and mappings, whatever tags the file has.
        return yaml.load(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (InputError, OSError, ValueError, RecursionError, yaml.YAMLError):
        return None


def harmless(config: object) -> Settings:
    """Nested names are joined by dots."""
    kept = {}
    for path, given in islice(_leaves(config, ()), MAX_SETTINGS):
        keys = [names.key(part) for part in path]
        if not path or not all(map(_NAME.fullmatch, path)):
            continue
        if any(_SECRET.search(key) or _HOUSEKEEPING.search(key) for key in keys):
            continue
        value = _value(given, set(keys[-1].split("_")), names.words(" ".join(path)))
        if value is not None:
            kept[".".join(path)] = value
    return kept


def _leaves(held: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if not isinstance(held, Mapping) or not held or len(path) >= MAX_DEPTH:
        yield path, held
    elif path and "value" in held and held.keys() <= {"value", "desc"}:  # As W&B wraps each.
        yield from _leaves(held["value"], path)
    else:
        for name, inner in held.items():
            yield from _leaves(inner, (*path, *re.split(r"[./]", str(name))))


def _value(given: object, last_words: set[str], all_words: set[str]) -> Value | None:
    """YAML and MLflow give every value as text."""
    if isinstance(given, list) and 0 < len(given) <= 6:
        sizes = [str(item) for item in given if isinstance(item, int | float | str)]
        numeric = all(len(size) <= 8 and _NUMBER.fullmatch(size) for size in sizes)
        return f"[{', '.join(sizes)}]" if sizes and numeric else None
    if given is not None and not isinstance(given, int | float | str):
        return None
    text = str(given).strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.lower() in ("none", "null", "~", ""):
        return "none"
    if _NUMBER.fullmatch(text) and "id" not in last_words:
        return float(text) if math.isfinite(float(text)) else None
    if _CHOICE.fullmatch(text.lower()) and last_words.isdisjoint(_PLACES):
        return text
    if all_words.isdisjoint(_INPUTS):
        return None
    return Withheld(hashlib.sha256(text.encode(errors="replace")).hexdigest())
