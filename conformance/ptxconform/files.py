"""Reads a user's input file, and writes an output file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ptxconform.errors import SuiteError


def read(path: Path, what: str, limit: int) -> bytes:
    data = bytearray()
    try:
        with path.open("rb") as file:
            while len(data) <= limit and (chunk := file.read(1 << 20)):
                data += chunk
    except OSError as error:
        raise SuiteError(f"cannot read the {what} in {path}: {error.strerror or error}") from None
    if len(data) > limit:
        raise SuiteError(f"{path} is too large: the limit for {what} is {limit >> 20} MiB")
    return bytes(data)


def text(data: bytes) -> str:
    """Every user's file is UTF-8. Other bytes survive as surrogates, so a comment can be written back unharmed."""
    return data.decode("utf-8-sig", "surrogateescape")


def read_text(path: Path, what: str, limit: int) -> str:
    content = text(read(path, what, limit)).rstrip("\0")
    if "\0" in content:
        cause = "it is compiled code, such as a cubin, or is binary or UTF-16; save it as UTF-8 text"
        raise SuiteError(f"cannot read the {what} in {path}: {cause}")
    return content


def require_writable(path: Path) -> None:
    """Called before long work, so that a mistyped path does not waste it."""
    with _blame(path):
        if path.is_dir():
            raise SuiteError(f"cannot write {path}: it is a folder")
        if not _is_stream(path):
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


def write(path: Path, data: bytes) -> None:
    with _blame(path):
        if _is_stream(path):
            path.write_bytes(data)
            return
        whole = path.resolve()
        whole.parent.mkdir(parents=True, exist_ok=True)
        partial = whole.with_name(f".partial-{os.getpid()}")
        try:
            partial.write_bytes(data)
            partial.replace(whole)
        finally:
            partial.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A device or a pipe must be written to, never replaced."""
    return path.exists() and not path.is_file()


def why_unwritable(path: Path, error: OSError) -> str:
    """The system's own words mislead here: "File exists", or "No such file" of a file yet to be made."""
    above = next(filter(os.path.exists, path.absolute().parents), path)
    if not above.is_dir():
        return f"{above} is not a folder"
    if isinstance(error, FileNotFoundError):
        return f"nothing can be made in {above}"
    return error.strerror or str(error)


@contextmanager
def _blame(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SuiteError(f"cannot write {path}: {why_unwritable(path, error)}") from None
