"""What made a report or a bundle."""

import hashlib
import os
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def versions() -> dict[str, str]:
    """`build` is a digest of the source: with all of these equal, so are the HTML reports."""
    app, source = Path(__file__).parent, hashlib.sha256()
    for folder in (app, app.with_name("core")):
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(names):
                if name.endswith((".py", ".typ", ".css", ".html")):
                    source.update(Path(parent, name).read_bytes())
    return {name: version(name) for name in ("collapsescope", "numpy", "scipy", "typst")} | {
        "build": source.hexdigest()[:12],
        "Python": platform.python_version(),
        "on": f"{platform.system()} {platform.machine()}",
    }
