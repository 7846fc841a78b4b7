"""Where the special function unit's coefficient rows come from.

They are measurements: from the JSON file that PTXEMU_SFU_ROWS names, or else from a bundled recording. A file
maps function names to lists of [C0, C1, C2]. A function that has none gets fitted rows.
"""

import hashlib
import json
import lzma
import os
from functools import cache
from pathlib import Path

from ptxemu.errors import Error
from ptxemu.numeric.sfu_fit import ROW_COUNTS, Row, fit

VARIABLE = "PTXEMU_SFU_ROWS"
"""Read at each use, so that it can change within a process. A file is read once."""

_PACKAGE = Path(__file__).resolve().parent.parent
_VECTOR_FOLDERS = (_PACKAGE.parent / "ptxconform" / "vectors", _PACKAGE.parent.parent / "vectors")
_NAMES_IN_A_PACK = ("sfu-rows.json", "attachment-sfu-rows.*.xz")
_FORMAT_VERSION = 1
_MOST_BYTES = 1 << 20
_COEFFICIENT_LIMIT = 1 << 44

Columns = tuple[tuple[int, ...], ...]


def columns(function: str) -> Columns:
    """Every row's C0, every row's C1 and every row's C2."""
    return _in_force().get(function) or _fitted(function)


def measured_functions() -> frozenset[str]:
    """The functions that give a card's bits. The others only keep the manual's bounds. cos goes with sin."""
    return frozenset(_in_force())


def unmeasured_functions() -> list[str]:
    return [function for function in ROW_COUNTS if function not in _in_force()]


def fingerprint() -> str:
    """Changes whenever the measured rows in force do."""
    return hashlib.sha256(json.dumps(_in_force(), sort_keys=True).encode()).hexdigest()[:16]


def _in_force() -> dict[str, Columns]:
    named = os.environ.get(VARIABLE)
    return _read(named) if named else _bundled(_VECTOR_FOLDERS)


@cache
def _bundled(folders: tuple[Path, ...]) -> dict[str, Columns]:
    found = [
        path for folder in folders for name in _NAMES_IN_A_PACK for path in sorted(folder.glob(f"*/{name}"))
    ]
    measured = [path for path in reversed(found) if _is_recorded(path.parent)]
    return {function: rows for path in measured for function, rows in _read(str(path)).items()}


def _is_recorded(pack: Path) -> bool:
    """Rows taken from an emulated driver are no measurement."""
    try:
        return bool(json.loads((pack / "manifest.json").read_bytes())["provenance"]["kind"] == "recorded")
    except (OSError, ValueError, LookupError, TypeError):
        return False


@cache
def _fitted(function: str) -> Columns:
    return _transposed(fit(function))


def _transposed(rows: list[Row]) -> Columns:
    return tuple(zip(*rows, strict=True))


@cache
def _read(path: str) -> dict[str, Columns]:
    try:
        with lzma.open(path) if path.endswith(".xz") else Path(path).open("rb") as file:
            return _parse(file.read(_MOST_BYTES + 1))
    except (OSError, ValueError, RecursionError, EOFError, lzma.LZMAError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise Error(f"cannot use {path} as the special function unit's rows ({VARIABLE}): {reason}") from None


def _parse(data: bytes) -> dict[str, Columns]:
    if len(data) > _MOST_BYTES:
        raise ValueError(f"it has over {_MOST_BYTES} bytes")
    try:
        content = json.loads(data.decode("utf-8-sig").rstrip("\0"))
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if not isinstance(content, dict):
        raise ValueError("it must be a JSON object that maps function names to rows")
    if (version := content.pop("version", _FORMAT_VERSION)) != _FORMAT_VERSION:
        raise ValueError(f"its format has version {version!r}, and this release reads {_FORMAT_VERSION}")
    for function, rows in content.items():
        if function not in ROW_COUNTS:
            raise ValueError(f"{function!r} is none of {', '.join(ROW_COUNTS)}")
        if not isinstance(rows, list) or len(rows) != ROW_COUNTS[function]:
            raise ValueError(f"{function} needs a list of {ROW_COUNTS[function]} rows")
        for index, row in enumerate(rows):
            if not (isinstance(row, list) and len(row) == 3 and all(map(_is_coefficient, row))):
                raise ValueError(f"row {index} of {function} must be three integers of at most 44 bits")
    return {function: _transposed(rows) for function, rows in content.items()}


def _is_coefficient(value: object) -> bool:
    return type(value) is int and abs(value) < _COEFFICIENT_LIMIT
