"""The table that was measured, as JSON and an .npz of plain arrays.

The JSON follows the fields of `Dataset`, so a new field with a default needs nothing here.
Renaming or removing one needs a new FORMAT and a migration. Three kinds of object are special:

    {"$array": NAME}             an array in the .npz
    {"$pairs": [[KEY, VALUE]]}   a mapping, whose keys may be lists
    {"$counted": {...}}          a trajectory of counts, without the figures that follow from them
"""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from collapsescope.app.errors import check_format
from collapsescope.app.read import limits
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.validation import validated
from collapsescope.core.collapse import Trajectory

from .archive import MAX_ENTRY_BYTES

FORMAT = 1

_FROM_COUNTS = ("entropy", "dominance", "samples", "uncertainty")


def dump(dataset: Dataset) -> tuple[bytes, bytes]:
    """The JSON and the .npz. Pass it through `sharing` first, if it is to leave."""
    arrays: dict[str, Any] = {}

    def encoded(value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = value
            return {"$array": name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Mapping):
            return {"$pairs": [[encoded(key), encoded(item)] for key, item in value.items()]}
        if not is_dataclass(value):
            return [encoded(item) for item in value]
        held = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        if isinstance(value, Trajectory) and value.counts is not None:
            given = {name: encoded(held[name]) for name in held if name not in _FROM_COUNTS}
            return {"$counted": given | {"sampled": value.samples is not None}}
        return {name: encoded(item) for name, item in held.items()}

    record = {"format": FORMAT, "dataset": encoded(dataset)}
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    return json.dumps(record).encode(), packed.getvalue()


def load(text: bytes, packed: bytes) -> Dataset:
    """Raises ValueError, LookupError or TypeError where either is damaged."""
    check_unpacked_size(packed)
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:

        def decoded(record: dict[str, Any]) -> Any:
            if "$array" in record:
                return arrays[record["$array"]]
            if "$pairs" in record:
                pairs = record["$pairs"]
                return {tuple(key) if isinstance(key, list) else key: item for key, item in pairs}
            if "$counted" in record:
                return _counted(record["$counted"])
            return record

        record = json.loads(text, object_hook=decoded)
    check_format(record["format"], FORMAT, "The bundle's table")
    return validated(Dataset, record["dataset"])


def check_unpacked_size(packed: bytes) -> None:
    """An .npz is itself a zip."""
    size = sum(info.file_size for info in zipfile.ZipFile(io.BytesIO(packed)).infolist())
    limits.check(size, MAX_ENTRY_BYTES, "bytes of arrays", "It was not made by collapsescope.")


def _counted(record: dict[str, Any]) -> Trajectory:
    """Its entropies are worked out here, so that none is taken on trust."""
    sampled = record.pop("sampled")
    given = validated(Trajectory, record | {"entropy": np.empty(0)})
    assert given.counts is not None
    measured = Trajectory.from_counts(given.counts, sampled=sampled)
    return replace(given, **{name: getattr(measured, name) for name in _FROM_COUNTS})
