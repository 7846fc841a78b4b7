"""Settings that make other tools keep the PTX in the cubins that they build."""

import os


def environment() -> dict[str, str]:
    """The variables to add to this process's environment. What the user has set is kept."""
    return {"PYCUDA_DEFAULT_NVCC_FLAGS": _with_flag("PYCUDA_DEFAULT_NVCC_FLAGS", "-lineinfo")}


def _with_flag(variable: str, flag: str) -> str:
    flags = os.environ.get(variable, "")
    return flags if flag in flags.split() else f"{flags} {flag}".strip()
