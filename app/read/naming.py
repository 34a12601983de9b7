"""Saying which file an error is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from collapsescope.app.errors import InputError, printable

from .source import Source


@contextmanager
def naming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{printable(source.name)}: {error}") from None
    except OSError as error:
        raise InputError(
            f"{printable(source.name)}: reading failed ({error}). Try again."
        ) from None
