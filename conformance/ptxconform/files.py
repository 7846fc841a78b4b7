"""Reads a user's input file, and writes an output file whole or not at all, one run at a time."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ptxconform.errors import SuiteError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_LONGEST_NAME = 56
"""In characters, which may take four of a name's 255 bytes each."""
_QUIET_SECONDS = 2
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP)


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
    update(path, lambda: data)


def update(path: Path, content: Callable[[], bytes]) -> None:
    """`content` may read the file, as no other run can change it meanwhile."""
    with _blame(path):
        if _is_stream(path):
            path.write_bytes(content())
            return
        with locked(path) as draft:
            draft.write_bytes(content())
            put_in_place(draft, path.resolve())


def put_in_place(draft: Path, destination: Path, like: Path | None = None) -> None:
    """The draft takes the mode of what it replaces, or of `like` if that is given."""
    with suppress(FileNotFoundError, PermissionError):  # a new file, or a file system without modes
        shutil.copymode(like or destination, draft)
    draft.replace(destination)


@contextmanager
def locked(path: Path) -> Iterator[Path]:
    """Waits for other runs that write the file or folder, and gives an unused path for a draft of it.

    The lock and the draft lie in a hidden folder beside it. If the run is killed, git ignores that folder,
    and the next writer removes it. The holder may enter again.
    """
    from filelock import FileLock  # too slow to import for --help

    whole = path.resolve()
    folder = whole.parent / f".{whole.name[:_LONGEST_NAME]}.writing"
    lock, draft = FileLock(folder / "lock", is_singleton=True), folder / "draft"
    if lock.is_locked:
        yield draft
        return
    with _blame(path):
        _acquire(lock, folder, path)
    try:
        with _blame(path):
            hide_from_git(folder)
            _remove(draft)
        yield draft
    finally:
        # The lock file goes last, since the next run may start as soon as it is gone.
        with suppress(OSError):
            for each in (draft, folder / ".gitignore", folder / "lock"):
                _remove(each)
        lock.release()
        with suppress(OSError):
            folder.rmdir()


def hide_from_git(folder: Path) -> None:
    (folder / ".gitignore").write_text("*\n")


def _acquire(lock: "BaseFileLock", folder: Path, path: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    patience = _QUIET_SECONDS
    while not lock.is_locked:
        with suppress(FileExistsError):
            folder.mkdir()
        try:
            lock.acquire(patience)
        except TimeoutError:
            print(f"ptxconform: waiting for another run that is writing {path}", file=sys.stderr)
            patience = -1
        except (FileNotFoundError, FileExistsError):  # the last holder has just removed the folder
            if folder.is_file() or folder.is_symlink():
                raise SuiteError(f"cannot write {path}: {folder} is in the way") from None
        except OSError as error:
            if error.errno in _NO_LOCKS:  # as on some network file systems, where a lone run must still work
                return
            raise


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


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
