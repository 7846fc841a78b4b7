"""The PTXEMU_* variables that every launch reads."""

import ctypes
import os

# `os.environ` takes a microsecond to find that a variable is not set. Eight of those are a fifth of a short launch.
_getenv = ctypes.PyDLL(None).getenv
_getenv.restype = ctypes.c_char_p


def setting_of(name: str) -> str:
    """Empty if it is not set."""
    value = _getenv(name.encode())
    return os.fsdecode(value) if value else ""
