"""Records to and from plain JSON values. pydantic checks all that comes from outside."""

import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, cast

from .errors import quote

T = TypeVar("T")


class Invalid(ValueError):
    """The field at fault, then what goes on from it: "h_min", "must be 0 or more, not -1"."""

    def __init__(self, name: str, fault: str) -> None:
        super().__init__(f"{name} {fault}")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    # Inside a list, the configuration reaches plain dataclasses, which `core` is limited to.
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))


def validated(kind: type[T], record: object, *, strict: bool = False) -> T:
    """Raises Invalid. Unless `strict`, a number may be given as text."""
    from pydantic import ValidationError

    try:
        adapter = _adapter(cast(Any, kind))
        if strict:
            return cast(T, adapter.validate_json(json.dumps([record]), strict=True)[0])
        return cast(T, adapter.validate_python([record])[0])
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "value_error":
            raise Invalid(*str(first["ctx"]["error"]).split(" ", 1)) from None
        name = next((part for part in first["loc"][::-1] if isinstance(part, str)), "it")
        wanted = first["msg"].split(", unable")[0].replace("Input should", "must")
        faults = {"unexpected_keyword_argument": "is not known", "missing": "is missing"}
        if first["type"] in faults:
            raise Invalid(quote(name), faults[first["type"]]) from None
        raise Invalid(name, f"{wanted}, not {quote(first['input'])}") from None


def migrating(migration: Callable[[Any], Any]) -> Callable[[type[T]], type[T]]:
    """Has `validated` pass a class's records, however nested, through `migration` first."""

    def schema(cls: type, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        # A class that is used twice is looked up by its reference, which must lead to the wrapper.
        inner = dict(handler.resolve_ref_schema(handler(source)))
        reference = inner.pop("ref")
        if inner["type"] != "dataclass":
            return core_schema.definition_reference_schema(reference)
        return core_schema.no_info_before_validator_function(migration, inner, ref=reference)

    def decorate(kind: type[T]) -> type[T]:
        setattr(kind, "__get_pydantic_core_schema__", classmethod(schema))  # noqa: B010
        return kind

    return decorate


def plain(value: Any) -> Any:
    """Fields that are None or empty by default and left so are omitted; `validated` undoes it."""
    if is_dataclass(value):
        record = {}
        for field in fields(value):
            if field.metadata.get("transient"):
                continue
            held = getattr(value, field.name)
            if held or field.default is MISSING or held != field.default:
                record[field.name] = plain(held)
        return record
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value
