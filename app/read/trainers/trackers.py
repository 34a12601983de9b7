"""Logs that a tracking library keeps in files of its own: telling them, and opening them."""

from collections.abc import Mapping, Sequence

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.tables.table import Table

from . import mlflow, tensorboard, wandb

# The first of each pair takes each file's first bytes, and gives its logs and all the files they
# own; the second opens a log. TensorBoard comes last: the others keep copies of its files.
_READERS = {
    "wandb": (wandb.gather, wandb.open_log),
    "mlflow": (mlflow.gather, mlflow.open_log),
    "mlflow-sqlite": (mlflow.gather_stores, mlflow.open_store),
    "tensorboard": (tensorboard.gather, tensorboard.open_log),
}
KINDS = tuple(_READERS)


def gather(files: Sequence[Source]) -> tuple[list[Source], list[Source]]:
    """The logs among `files`, and the files that are neither part of one nor its clutter."""
    heads = {file: _head(file) for file in files if not file.parts}
    logs: list[Source] = []
    for gather_own, _ in _READERS.values():
        found, taken = gather_own(heads)
        logs += found
        heads = {file: head for file, head in heads.items() if file not in taken}
    rest = [file for file in files if file.parts or file in heads]
    return sorted(logs, key=lambda log: log.name), rest


def open_log(source: Source, progress: Progress) -> Table:
    _, open_own = _READERS[source.kind]
    try:
        return open_own(source, progress)
    except ImportError:
        raise InputError(
            f"Reading a {source.kind} log needs a library that is not installed. Add it with: "
            f"pip install '.[{source.kind}]' in the project's folder."
        ) from None


def settings(source: Source) -> dict[str, Mapping[str, object]]:
    """Each run's settings as the tracker has them, secrets and all. A lone run's name is ""."""
    if source.kind == "mlflow-sqlite":
        return mlflow.stored_params(source)
    if source.kind == "mlflow":
        return {"": mlflow.params(source)}
    return {"": wandb.config(source)} if source.kind == "wandb" else {}


def _head(file: Source) -> bytes:
    try:
        return file.head(256)
    except (InputError, OSError):
        # Whoever reads the file says what is wrong with it.
        return b""
