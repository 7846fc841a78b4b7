"""Writes a pack. Until one last rename, readers see the old pack, whole."""

import hashlib
import json
import lzma
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby
from pathlib import Path
from typing import Any

from ptxconform import files
from ptxconform.errors import SuiteError
from ptxconform.model.vector import Provenance, Vector
from ptxconform.packs import records
from ptxconform.packs.manifest import (
    ATTACHMENT_PREFIX,
    FILE_NAME,
    INDEX,
    MANIFEST,
    Manifest,
    Part,
    check_provenance,
)
from ptxconform.packs.reader import Pack
from ptxconform.packs.records import Span

_PART_BYTES = 8 << 20
"""Larger parts compress better; smaller ones make one form quicker to load."""
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6 | lzma.PRESET_EXTREME, "dict_size": _PART_BYTES}]
_COMPRESSORS = min(os.cpu_count() or 1, 8)


def write_pack(
    path: Path,
    provenance: Provenance,
    vectors: Iterable[Vector],
    attachments: Mapping[str, Any] | None = None,
) -> Pack:
    """Writes a folder, or an archive if the name ends in .zip. A form's vectors must come together.

    The same vectors in the same order give the same pack. An older pack of the same kind and
    architecture is replaced; `vectors` may be reading from it. A caller that does so holds
    `files.locked(path)` from before it opens the old pack.
    """
    check_provenance(provenance, str(path))
    try:
        with files.locked(path) as draft:
            refuse_to_damage(path, provenance)
            staged = draft / "pack"
            staged.mkdir(parents=True)
            with ThreadPoolExecutor(_COMPRESSORS) as pool:
                compressing = {
                    name: pool.submit(_compress, staged, name, data)
                    for name, data in _parts(vectors, attachments or {})
                }
            manifest = Manifest(provenance, {name: part.result() for name, part in compressing.items()})
            manifest.check(str(path))
            _write_durably(staged / MANIFEST, json.dumps(manifest.document(), indent=1).encode() + b"\n")
            (_publish_archive if path.suffix == ".zip" else _publish_folder)(staged, path.resolve())
    except OSError as error:
        raise SuiteError(f"cannot write the pack {path}: {files.why_unwritable(path, error)}") from None
    return Pack(path)


def holds_pack(path: Path) -> bool:
    return path.is_file() or (path / MANIFEST).exists()


def refuse_to_damage(path: Path, new: Provenance) -> None:
    if holds_pack(path):
        old = Pack(path).provenance
        if (old.kind, old.architecture) != (new.kind, new.architecture):
            raise SuiteError(f"{path} holds a pack that is {old.evidence}; write the new one elsewhere")
    elif path.is_dir() and not all(FILE_NAME.fullmatch(file.name) for file in path.iterdir()):
        raise SuiteError(f"{path} holds other files and is not a pack; name a new or empty folder")


class _OpenPart:
    """Columns first, then the records, since like compresses best beside like."""

    def __init__(self, name: str, family: str, known_columns: dict[bytes, Span]) -> None:
        self.name, self.family = name, family
        self._known_columns = known_columns
        self._columns, self._records = bytearray(), bytearray()
        self._forms: list[tuple[str, str, int, int]] = []

    def __len__(self) -> int:
        return len(self._columns) + len(self._records)

    def add(self, vectors: list[Vector]) -> None:
        record = _json([records.encode(vector, self._store) for vector in vectors])
        self._forms.append((vectors[0].probe.form, vectors[0].probe.opcode, len(self._records), len(record)))
        self._records += record

    def close(self, index: dict[str, Any]) -> tuple[str, bytes]:
        for form, opcode, offset, length in self._forms:
            index[form] = (form, self.family, opcode, (self.name, len(self._columns) + offset, length))
        return self.name, bytes(self._columns + self._records)

    def _store(self, column: bytes) -> Span:
        key = hashlib.sha256(column).digest()
        if key not in self._known_columns:
            self._known_columns[key] = (self.name, len(self._columns), len(column))
            self._columns += column
        return self._known_columns[key]


def _parts(vectors: Iterable[Vector], attachments: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    index: dict[str, Any] = {}
    known_columns: dict[bytes, Span] = {}
    open_parts: dict[str, _OpenPart] = {}
    names: set[str] = set()
    for form, group in groupby(vectors, lambda vector: vector.probe.form):
        members = list(group)
        if form in index or len({vector.probe.name for vector in members}) < len(members):
            raise SuiteError(f"the probes of {form} must come together and have different names")
        index[form] = None  # holds its place in the order until its part closes
        family = members[0].probe.family
        if family not in open_parts:
            stem = "forms-" + re.sub("[^a-z0-9]", "-", family)[:40]
            name = next(f"{stem}-{number}" for number in count(1) if f"{stem}-{number}" not in names)
            names.add(name)
            open_parts[family] = _OpenPart(name, family, known_columns)
        open_parts[family].add(members)
        if len(open_parts[family]) >= _PART_BYTES:
            yield open_parts.pop(family).close(index)
    for part in open_parts.values():
        yield part.close(index)
    yield INDEX, _json(list(index.values()))
    for name, value in sorted(attachments.items()):
        if not re.fullmatch("[a-z0-9_-]{1,60}", name):
            raise SuiteError(f"an attachment's name has lower-case letters, digits, - and _, unlike {name!r}")
        yield ATTACHMENT_PREFIX + name, _json(value)


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _compress(folder: Path, name: str, data: bytes) -> Part:
    stored = lzma.compress(data, filters=_FILTERS)
    digest = hashlib.sha256(stored).hexdigest()
    # Named by content, so a new file never takes the place of one that the old manifest needs.
    part = Part(f"{name}.{digest[:12]}.xz", digest, len(stored), len(data))
    _write_durably(folder / part.file, stored)
    return part


def _write_durably(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _publish_folder(staged: Path, destination: Path) -> None:
    # In an empty folder, a kill between two moves would leave parts that look like a damaged pack.
    if not destination.exists() or not (any(destination.iterdir()) or destination.samefile(".")):
        files.put_in_place(staged, destination)
        return
    parts = {file.name for file in staged.iterdir()} - {MANIFEST}
    for name in [*parts, MANIFEST]:
        files.put_in_place(staged / name, destination / name, like=destination / MANIFEST)
    for file in destination.iterdir():
        if FILE_NAME.fullmatch(file.name) and file.name not in parts:
            file.unlink()


def _publish_archive(staged: Path, destination: Path) -> None:
    whole = staged.with_suffix(".zip")
    with whole.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for member in sorted(staged.iterdir()):
                entry = zipfile.ZipInfo(member.name)  # dated 1980, so the archive is deterministic
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, member.read_bytes())
        file.flush()
        os.fsync(file.fileno())
    files.put_in_place(whole, destination)
