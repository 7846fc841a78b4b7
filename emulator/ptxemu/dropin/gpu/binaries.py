"""The PTX inside fatbins and cubins. Machine code is never run.

NVIDIA does not document a fatbin's layout. It is as nvcc writes it: a header, and then entries, each with a header
of its own. The decompressors and the ELF reader are imported late, so that plain PTX loads without them.
"""

import ctypes
import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ptxemu.dropin.gpu.linking import link
from ptxemu.dropin.gpu.status import DriverError, Status, require

MAX_IMAGE_BYTES = 256 << 20
"""Of a fatbin or a cubin, and of each entry once it is decompressed."""
MAX_PARTS = 1 << 16
"""The entries of a fatbin, or the sections of a cubin."""

_CUBIN, _FATBIN, _WRAPPER = b"\x7fELF", b"\x50\xed\x55\xba", b"\xb1\x43\x62\x46"
_WRAPPER_HEADER = struct.Struct("<8xQ")  # __fatBinC_Wrapper_t: the fatbin's address
_FATBIN_HEADER = struct.Struct("<6xHQ")  # its own size, and that of the entries
_ENTRY_HEADER = struct.Struct("<H2xIQI8xI8xQ8xQ")
_ELF_HEADER = struct.Struct("<32x2Q6x4H2x")  # where its two tables are; each one's row size and rows
_PTX_ENTRY, _CUBIN_ENTRY = 1, 2
_LZ4, _ZSTD, _ONLY_ITS_ARCHITECTURE = 1 << 13, 1 << 15, 1 << 20  # an entry's flags
_PTX_SECTION = ".nv_debug_ptx_txt"


class _Entry(NamedTuple):
    kind: int
    architecture: int
    flags: int
    payload: memoryview
    unpacked_size: int

    @property
    def name(self) -> str:
        prefix = {_PTX_ENTRY: "compute", _CUBIN_ENTRY: "sm"}.get(self.kind, "lto")
        return f"{prefix}_{self.architecture}{'a' if self.flags & _ONLY_ITS_ARCHITECTURE else ''}"

    def suits(self, device: int) -> bool:
        if self.flags & _ONLY_ITS_ARCHITECTURE and self.architecture != device:
            return False
        if self.kind == _CUBIN_ENTRY:
            return self.architecture <= device and self.architecture // 10 == device // 10
        return self.kind == _PTX_ENTRY and self.architecture <= device


def image_at(address: int) -> bytes:
    """A copy of the PTX, cubin or fatbin at an address, or of the fatbin that a `__fatBinC_Wrapper_t` points to."""
    require(address)
    if _starts_with(address, _WRAPPER):
        with _reading("fatbin's wrapper"):
            (address,) = _WRAPPER_HEADER.unpack(_peek(address, _WRAPPER_HEADER.size))
        require(_peek(address, 4) == _FATBIN, Status.INVALID_IMAGE, "the wrapper does not point to a fatbin")
    if _starts_with(address, _FATBIN):
        with _reading("fatbin"):
            return _peek(address, sum(_FATBIN_HEADER.unpack(_peek(address, _FATBIN_HEADER.size))))
    if _starts_with(address, _CUBIN):
        with _reading("cubin"):
            programs, sections, *rows = _ELF_HEADER.unpack(_peek(address, _ELF_HEADER.size))
        # NVIDIA's tools write the two tables last.
        return _peek(
            address, max(programs + rows[0] * rows[1], sections + rows[2] * rows[3], _ELF_HEADER.size)
        )
    return ctypes.string_at(address)


def _starts_with(address: int, magic: bytes) -> bool:
    """Stops at the first difference, since a short text may end there."""
    return all(ctypes.string_at(address + index, 1)[0] == byte for index, byte in enumerate(magic))


def _peek(address: int, size: int) -> bytes:
    """As much as is mapped, so that a damaged size or pointer is an error and not a crash."""
    _check_size(size)
    with Path("/proc/self/mem").open("rb", buffering=0) as memory:
        try:
            memory.seek(address)
            return memory.read(size)
        except (OSError, OverflowError):
            return b""


def ptx_in(image: bytes, device: int) -> bytes:
    """What a device of this architecture, such as 86, runs. An image that is not binary is taken for PTX."""
    if image.startswith(_FATBIN):
        return _ptx_in_fatbin(image, device)
    if not image.startswith(_CUBIN):
        return image
    architecture, ptx = _open_cubin(image)
    require(
        ptx,
        Status.NO_BINARY_FOR_GPU,
        "this cubin holds no PTX, and machine code is not emulated. Add -lineinfo to the options of nvcc, NVRTC, "
        "nvJitLink or ptxas, which keeps the PTX in the cubin",
    )
    require(
        _Entry(_CUBIN_ENTRY, architecture, 0, memoryview(image), 0).suits(device),
        Status.NO_BINARY_FOR_GPU,
        f"this cubin is for sm_{architecture}, and the device is sm_{device}",
    )
    return ptx


def _ptx_in_fatbin(image: bytes, device: int) -> bytes:
    """That of the newest architecture that suits. PTX is preferred to a cubin, which keeps no source lines."""
    with _reading("fatbin"):
        entries = list(_entries(image))
    suitable = [entry for entry in entries if entry.suits(device)]
    for entry in sorted(suitable, key=lambda entry: (-entry.architecture, entry.kind)):
        content = _unpack(entry)
        if entry.kind == _PTX_ENTRY:
            return content.partition(b"\0")[0]
        if ptx := _open_cubin(content)[1]:
            return ptx
    held = ", ".join(dict.fromkeys(entry.name for entry in entries[:20])) or "nothing"
    raise DriverError(
        Status.NO_BINARY_FOR_GPU,
        f"this fatbin holds no PTX for sm_{device}, and machine code is not emulated. It holds {held}. "
        f"Add -gencode arch=compute_{device},code=compute_{device} to the options of nvcc",
    )


def _entries(image: bytes) -> Iterator[_Entry]:
    _check_size(len(image))
    at, size = _FATBIN_HEADER.unpack_from(image)
    end = at + size
    if end > len(image):
        raise ValueError(f"it has {len(image):,} of its {end:,} bytes")
    for _ in range(MAX_PARTS):
        if at == end:
            return
        kind, header, padded, packed, architecture, flags, unpacked = _ENTRY_HEADER.unpack_from(image, at)
        if header < _ENTRY_HEADER.size or packed > padded or at + header + padded > end:
            raise ValueError(f"the entry at byte {at:,} does not fit")
        payload = memoryview(image)[at + header :][: packed or padded]
        yield _Entry(kind, architecture, flags, payload, unpacked)
        at += header + padded
    raise ValueError(f"it has {MAX_PARTS:,} entries or more")


def _unpack(entry: _Entry) -> bytes:
    if not entry.flags & (_LZ4 | _ZSTD):
        return bytes(entry.payload)
    _check_size(entry.unpacked_size)
    with _reading(f"fatbin's {entry.name} entry"):
        if entry.flags & _LZ4:
            import lz4.block

            content: bytes = lz4.block.decompress(entry.payload, entry.unpacked_size)
        else:
            import zstandard

            content = zstandard.ZstdDecompressor().stream_reader(entry.payload).read(entry.unpacked_size + 1)
        if len(content) != entry.unpacked_size:
            raise ValueError(f"it does not decompress to {entry.unpacked_size:,} bytes")
    return content


def _open_cubin(image: bytes) -> tuple[int, bytes]:
    """Its architecture, and the PTX that its line information refers to, if it has any."""
    _check_size(len(image))
    with _reading("cubin"):
        from elftools.elf.elffile import ELFFile

        elf = ELFFile(io.BytesIO(image))
        if elf["e_machine"] != "EM_CUDA" or elf.num_sections() >= MAX_PARTS:
            raise ValueError(f"it is not for CUDA, or has {MAX_PARTS:,} sections or more")
        architecture = elf["e_flags"] >> (8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0) & 0xFF
        # Relocatable code has a number after the name, and a linker keeps a section for each input.
        spans = [
            (section["sh_offset"], section["sh_size"])
            for section in elf.iter_sections()
            if section.name.startswith(_PTX_SECTION)
        ]
        if sum(size for _, size in spans) > len(image):
            raise ValueError("its sections are larger than it is")
    texts = [
        image[start : start + size].replace(b"\0", b"\n").decode(errors="replace") for start, size in spans
    ]
    return architecture, link(texts).encode() if texts else b""


def _check_size(size: int) -> None:
    require(
        size <= MAX_IMAGE_BYTES,
        Status.INVALID_IMAGE,
        f"the image is said to have {size:,} bytes, and the limit is {MAX_IMAGE_BYTES:,}",
    )


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except DriverError:
        raise
    except ImportError as error:
        raise DriverError(
            Status.NOT_SUPPORTED, f"{error}, which reads the {what}: install ptxconform in this Python"
        ) from None
    except Exception as error:  # the three libraries raise many kinds, and not only their own
        raise DriverError(Status.INVALID_IMAGE, f"the {what} is damaged: {error}") from None
