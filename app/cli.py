"""The `collapsescope` command."""

import gc
import io
import os
import sys
from importlib import import_module

from collapsescope.app.commands.console import tell
from collapsescope.app.errors import InputError, quote

DEBUG_VARIABLE = "COLLAPSESCOPE_DEBUG"
_SPIN_VARIABLE = "OPENBLAS_THREAD_TIMEOUT"


def start() -> int:
    """A command is over in under a second, of which looking for cycles would take a tenth."""
    # An audit leaves few, and the other commands may run for days.
    gc.set_threshold(0 if sys.argv[1:2] == ["audit"] else 100_000)
    _load_numpy()
    status = main()
    gc.freeze()
    return status


def _load_numpy() -> None:
    """Its idle threads would spin for a tenth of a second, on cores that reading a file needs.

    The setting is read only while it loads, and the trainers that we start must not inherit it.
    """
    if _SPIN_VARIABLE not in os.environ:
        os.environ[_SPIN_VARIABLE] = "10"
        import_module("numpy")
        del os.environ[_SPIN_VARIABLE]


def main(argv: list[str] | None = None) -> int:
    from collapsescope.app.commands import arguments

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        args = arguments.parse(sys.argv[1:] if argv is None else argv)
        if args.version:
            from importlib.metadata import version

            print(f"collapsescope {version('collapsescope')}")
            return 0
        return int(import_module(f"collapsescope.app.commands.{args.command}").run(args))
    except InputError as error:
        tell(f"collapsescope: {error.message}")
        return 2
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # Python would exit with 1, which a pipeline takes for a finding.
        if os.environ.get(DEBUG_VARIABLE):
            raise
        tell(f"collapsescope: {_failure(error)}")
        return 2


def _failure(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        place = f" ({quote(error.filename, 200)})" if error.filename else ""
        return f"{error.strerror}{place}. Check that it exists, may be used, and has room."
    return (
        f"This failed through a fault of ours ({type(error).__name__}: {quote(error, 200)}), so "
        f"there is no result. Set {DEBUG_VARIABLE}=1 to see where."
    )
