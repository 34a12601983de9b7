"""`collapsescope.verify`."""

from collections.abc import Sequence

from collapsescope.app.document import Verification
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.source import Source
from collapsescope.app.store import agent_bundle
from collapsescope.app.store import verify as verifying
from collapsescope.app.store.archive import open_archive
from collapsescope.app.store.signing import as_fingerprint

from .arguments import PathLike, naming_arguments, path_of

__all__ = ["Verification", "verify"]


@naming_arguments()
def verify(bundle: PathLike, *, signed_by: str | Sequence[str] | None = None) -> Verification:
    """Recompute an evidence bundle by the method and the guesses that made it.

    signed_by: a key's fingerprint, or several. The bundle must be signed with one of them.

    Raises InputError for a file that is no bundle.
    """
    path = path_of(bundle, "The bundle")
    if path.is_dir():
        raise InputError(
            f"{quote(path, 200)} is a folder. If it is a bundle that was unpacked, zip it again: "
            "any zip tool will do."
        )
    # An empty list of keys, as from a setting that is missing, must not let every key pass.
    typed = signed_by if isinstance(signed_by, list | tuple | set) and signed_by else [signed_by]
    keys = [] if signed_by is None else list(map(as_fingerprint, typed))
    source = Source.from_path(path)
    if agent_bundle.is_one(source):
        return agent_bundle.verify(source, keys)
    return verifying.verify(open_archive(source), keys)
