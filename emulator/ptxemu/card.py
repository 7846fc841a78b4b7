"""The limits of the card that is emulated, an RTX 3090, and the layout of its generic address space."""

MULTIPROCESSORS = 82
WARP_SIZE = 32
WARPS_PER_MULTIPROCESSOR = 48
BLOCKS_PER_MULTIPROCESSOR = 16
SHARED_PER_MULTIPROCESSOR = 100 << 10
RESERVED_SHARED = 1 << 10
"""What the system keeps of a multiprocessor's shared memory for each block."""

MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_STATIC_SHARED = 48 << 10
MAX_SHARED = SHARED_PER_MULTIPROCESSOR - RESERVED_SHARED
MAX_CONSTANT = 64 << 10
MAX_LOCAL = 512 << 10
MAX_PARAMETERS = 32764
GLOBAL_MEMORY = 24 << 30
BARRIERS = 16

WINDOW_BITS = 48
WINDOWS = {
    "global": 0,
    "shared": 0x7100 << WINDOW_BITS,
    "local": 0x7200 << WINDOW_BITS,
    "const": 0x7300 << WINDOW_BITS,
    "param": 0x7400 << WINDOW_BITS,
}
"""Where each space starts among generic addresses: far above any host pointer. The rest is global."""


def resident_blocks(threads: int, shared: int) -> int:
    """How many blocks of this size the card holds at once."""
    by_warps = WARPS_PER_MULTIPROCESSOR // -(-threads // WARP_SIZE)
    by_shared = SHARED_PER_MULTIPROCESSOR // (shared + RESERVED_SHARED)
    return MULTIPROCESSORS * min(BLOCKS_PER_MULTIPROCESSOR, by_warps, by_shared)
