"""Finding a model's files: in a folder, in the Hugging Face cache, or by download."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from collapsescope.app.errors import InputError, quote


@dataclass(frozen=True)
class ModelFiles:
    """`revision` is the hub's commit, or a digest of a local folder's listing."""

    name: str
    folder: Path
    revision: str


def locate(name: str, needed: Sequence[str]) -> ModelFiles:
    """A cached model is used as it is, without asking the network for a newer one."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if missing := [file for file in needed if not (folder / file).is_file()]:
            raise InputError(f"The model folder {quote(name, 200)} has no {missing[0]}.")
        files = sorted(folder.glob("*")) + sorted(folder.glob("*/*"))
        listing = [
            (file.name, file.stat().st_size, file.stat().st_mtime_ns)
            for file in files
            if file.is_file()
        ]
        return ModelFiles(name, folder, hashlib.sha256(repr(listing).encode()).hexdigest()[:16])

    from huggingface_hub import try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        paths = [try_to_load_from_cache(name, file) for file in needed]
        found = [
            path if isinstance(path, str) else _download(name, file)
            for path, file in zip(paths, needed, strict=True)
        ]
    except Exception as error:  # The hub raises its own, its HTTP client's and the system's.
        raise unavailable(name, error) from None
    folder = Path(found[0]).parents[needed[0].count("/")]
    return ModelFiles(name, folder, folder.name)


def _download(name: str, file: str) -> str:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Asked once first, since a download would wait six minutes for a hub that does not answer.
    get_hf_file_metadata(hf_hub_url(name, file), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    return str(hf_hub_download(name, file))


def unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"The model {quote(name, 200)} is not on this machine, and could not be fetched or loaded "
        f"({type(error).__name__}). Check the name and the connection; or, on a machine with a "
        f"network, run `hf download {name} --local-dir FOLDER`, copy the folder here, and pass it "
        "as --encoder. Files of states, counts or vectors need no model."
    )


def require_extra(what: str, package: str = "transformers") -> None:
    if find_spec("torch") and find_spec(package):
        return
    raise InputError(
        f"{what} needs sentence-transformers and torch. In the project's folder, add them with "
        "“make models”, or pip install '.[models]'. Intel Macs cannot have them, as torch is not "
        "made for those."
    )
