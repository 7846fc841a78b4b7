"""Writes small fatbins and cubins, for tests that need no compiler. test_binaries.py tries nvcc's own too."""

import struct
from itertools import accumulate

import lz4.block
import zstandard

PTX, CUBIN = 1, 2
LZ4, ZSTD, SPECIFIC = 0x2000, 0x8000, 0x100000


def entry(content, architecture, flags=0, kind=PTX, claimed=None):
    packed = b""
    if flags & (LZ4 | ZSTD):
        packed = (
            zstandard.compress(content) if flags & ZSTD else lz4.block.compress(content, store_size=False)
        )
    payload = packed or content
    payload += bytes(-len(payload) % 8)
    unpacked = claimed or (len(content) if packed else 0)
    return (
        struct.pack(
            "<HHIQI8xI8xQ8xQ", kind, 0x101, 64, len(payload), len(packed), architecture, flags, unpacked
        )
        + payload
    )


def fatbin(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def cubin(*texts, architecture=86):
    names = [b"\0", b".shstrtab\0", *(b".nv_debug_ptx_txt.%d\0" % index for index in range(len(texts)))]
    contents = [b"", b"".join(names), *(text.replace(b"\n", b"\0") for text in texts)]
    name_places, places = (
        accumulate(map(len, names), initial=0),
        list(accumulate(map(len, contents), initial=64)),
    )
    kinds = [0, 3] + [1] * len(texts)
    table = b"".join(
        struct.pack("<II16xQQ24x", name, kind, place, len(content))
        for name, kind, place, content in zip(name_places, kinds, places, contents, strict=False)
    )
    header = struct.pack("<HHI16xQI6H", 2, 190, 1, places[-1], architecture << 8, 64, 0, 0, 64, len(names), 1)
    return b"\x7fELF\2\1\1\x41\x08".ljust(16, b"\0") + header + b"".join(contents) + table
