"""Where built files are kept between runs."""

import os
from pathlib import Path


def folder() -> Path:
    """PTXEMU_CACHE, or else ptxemu in the user's cache folder. It may not exist yet, or be writable."""
    if chosen := os.environ.get("PTXEMU_CACHE"):
        return Path(chosen).absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not base.is_absolute():
        base = Path(os.path.expanduser("~/.cache")).absolute()  # noqa: PTH111  Path's raises with no home
    return base / "ptxemu"
