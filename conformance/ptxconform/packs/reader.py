"""Reads a pack from a folder or a zip archive. Every checksum is tested first; parts unpack on demand."""

import hashlib
import json
import lzma
import mmap
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ptxconform.errors import SuiteError
from ptxconform.model.vector import Heading, Vector
from ptxconform.packs import records
from ptxconform.packs.manifest import ATTACHMENT_PREFIX, INDEX, MANIFEST, MAX_MANIFEST_BYTES, Manifest
from ptxconform.packs.records import Span, natural, text

MAX_FORM_BYTES = 128 << 20
_PARTS_KEPT = 8
_DECODER_MEMORY = 128 << 20
_MALFORMED = (LookupError, TypeError, ValueError, EOFError, RuntimeError)
_UNPACKING = (lzma.LZMAError, zipfile.BadZipFile, zlib.error)

Read = Callable[[str, int], bytes]
"""Gives at most so many bytes of the pack's file of that name."""


class Pack:
    """Safe to share among threads."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._lock = threading.Lock()
        self._unpacked = lru_cache(_PARTS_KEPT)(self._unpack_to_keep)
        with self._blame(), _opened(path) as read:
            self.manifest = Manifest.parse(read(MANIFEST, MAX_MANIFEST_BYTES), self.name)
            self._stored = {
                name: read(part.file, part.stored + 1) for name, part in self.manifest.parts.items()
            }
            for name, part in self.manifest.parts.items():
                if len(self._stored[name]) < part.stored:
                    raise ValueError(f"{part.file} is truncated")
                if hashlib.sha256(self._stored[name]).hexdigest() != part.sha256:
                    raise ValueError(f"{part.file} does not match its checksum")
            index = json.loads(self._unpack(INDEX))
            self.headings = {
                form: Heading(text(form), text(family), text(opcode)) for form, family, opcode, _ in index
            }
            self._spans: dict[str, Span] = {form: span for form, _, _, span in index}
        self.provenance = self.manifest.provenance
        self.checksum: str = self.manifest.document()["checksum"]

    def vectors(self, form: str) -> list[Vector]:
        """The probes of one form with their answers; none if the pack lacks the form."""
        if form not in self._spans:
            return []
        budget = MAX_FORM_BYTES

        def fetch(span: Span) -> bytes:
            nonlocal budget
            name, offset, length = span
            budget -= natural(length)
            if budget < 0:
                raise ValueError(f"{form} unpacks to over {MAX_FORM_BYTES >> 20} MiB")
            with self._lock:
                data = self._unpacked(name)[natural(offset) : offset + length]
            if len(data) != length:
                raise ValueError(f"{form} points past the end of part {name}")
            return data

        with self._blame():
            vectors = []
            for record in json.loads(fetch(self._spans[form])):
                vectors.append(records.decode(record, fetch, self.provenance.evidence, self.name))
                budget -= len(vectors[-1].probe.inputs.data) + len(vectors[-1].answers.expected.data)
            if not vectors:
                raise ValueError(f"{form} has no probes")
            return vectors

    def attachments(self) -> list[str]:
        names = [name for name in self.manifest.parts if name.startswith(ATTACHMENT_PREFIX)]
        return [name.removeprefix(ATTACHMENT_PREFIX) for name in names]

    def attachment(self, name: str) -> Any:
        """The JSON value stored under that name, or None."""
        if name not in self.attachments():
            return None
        with self._blame():
            return json.loads(self._unpack(ATTACHMENT_PREFIX + name))

    def _unpack_to_keep(self, name: str) -> bytes | mmap.mmap:
        """In pages of its own. On the heap, parts that come and go leave holes that take as much again."""
        if not (data := self._unpack(name)):
            return data
        pages = mmap.mmap(-1, len(data), mmap.MAP_PRIVATE)
        pages.write(data)
        return pages

    def _unpack(self, name: str) -> bytes:
        part = self.manifest.parts[name]
        decoder = lzma.LZMADecompressor(lzma.FORMAT_XZ, _DECODER_MEMORY)
        data = decoder.decompress(self._stored[name], part.unpacked + 1)
        if len(data) != part.unpacked or not decoder.eof:
            raise ValueError(f"{part.file} does not unpack to the {part.unpacked:,} bytes that it declares")
        return data

    @contextmanager
    def _blame(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SuiteError(f"cannot read the pack {self.name}: {error}") from None
        except _MALFORMED + _UNPACKING as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise SuiteError(f"the pack {self.name} is damaged: {cause}") from None


@contextmanager
def _opened(path: Path) -> Iterator[Read]:
    if path.is_dir():
        yield partial(_read_from_folder, path)
        return
    if not path.is_file():
        raise SuiteError(f"there is no pack at {path}")
    if not zipfile.is_zipfile(path):
        raise SuiteError(f"{path} is not a pack: it is neither a folder nor a whole zip archive")
    with zipfile.ZipFile(path) as archive:
        manifests = [name for name in archive.namelist() if name.split("/")[-1] == MANIFEST]
        if len(manifests) != 1:
            raise SuiteError(f"{path} is not a pack: it holds {len(manifests)} files named {MANIFEST}")
        yield partial(_read_from_archive, archive, manifests[0].removesuffix(MANIFEST))


def _read_from_folder(folder: Path, name: str, limit: int) -> bytes:
    path = folder / name
    if path.is_symlink() or not path.is_file():
        raise ValueError(f"{name} is missing or is not a plain file")
    with path.open("rb") as file:
        return file.read(limit)


def _read_from_archive(archive: zipfile.ZipFile, folder: str, name: str, limit: int) -> bytes:
    if folder + name not in archive.namelist():
        raise ValueError(f"{name} is missing")
    # zipfile bounds what it unpacks at one go for these methods alone.
    if archive.getinfo(folder + name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is neither stored nor deflated")
    with archive.open(folder + name) as file:
        return file.read(limit)
