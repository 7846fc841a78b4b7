"""Exchanges between the lanes of a warp."""

import numpy as np

from ptxemu.interface import Threads
from ptxemu.isa.form import Form
from ptxemu.isa.notation import Since, collective, effect, newer
from ptxemu.numeric.arrays import Array

_LANE_BITS = np.uint32(1) << np.arange(32, dtype=np.uint32)
_VOLTA = Since(6.4, 70)


@collective(
    "shfl.sync.mode.b32 d{|p:pred}, a, b, c, membermask", mode="up down bfly idx", since=Since(6.0, 30)
)
@effect("shfl.mode.b32 d{|p:pred}, a, b, c", mode="up down bfly idx", since=Since(3.0, 30), removed=_VOLTA)
def shuffle(
    threads: Threads, form: Form, a: Array, b: Array, c: Array, membermask: Array | None = None
) -> tuple[Array, Array]:
    """A lane that is not here gives 0."""
    lane, b, clamp, segment = (value.view(np.int32) & 31 for value in (threads.lane, b, c, c >> 8))
    last = (lane & segment) | (clamp & ~segment)
    indexed = (lane & segment) | (b & ~segment)
    source = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": indexed}[form["mode"]]
    in_range = source >= last if "up" in form else source <= last
    return threads.by_warp(a)[threads.row, np.where(in_range, source, lane)], in_range


@collective("vote.sync.mode.pred d, a, membermask:b32", mode="all any uni", since=Since(6.0, 30))
@collective("vote.sync.ballot.b32 d, a:pred, membermask", since=Since(6.0, 30))
@effect("vote.mode.pred d, a", mode="all any uni", removed=_VOLTA)
@effect("vote.ballot.b32 d, a:pred", removed=_VOLTA)
def vote(threads: Threads, form: Form, a: Array, membermask: Array | None = None) -> Array:
    voters = threads.present if membermask is None else threads.present & membermask
    ayes = _mask_of(threads.by_warp(a))[threads.row] & voters
    if "ballot" in form:
        return ayes
    everyone, anyone = ayes == voters, ayes != 0
    return {"all": everyone, "any": anyone, "uni": everyone | ~anyone}[form["mode"]]


@collective("match.any.sync.type d:b32, a, membermask:b32", type="b32 b64", since=Since(6.0, 70))
def match_any(threads: Threads, form: Form, a: Array, membermask: Array) -> Array:
    equal = _mask_of(threads.by_warp(a)[threads.row] == a[:, None])
    return equal & threads.present & membermask


@collective("match.all.sync.type d:b32{|p:pred}, a, membermask:b32", type="b32 b64", since=Since(6.0, 70))
def match_all(threads: Threads, form: Form, a: Array, membermask: Array) -> tuple[Array, Array]:
    members = threads.present & membermask
    agreed = match_any(threads, form, a, membermask) == members
    return members * agreed, agreed


_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@collective("redux.sync.op.type d, a, membermask:b32", op="add min max", type="u32 s32", since=Since(7.0, 80))
@collective("redux.sync.op.b32 d, a, membermask", op="and or xor", since=Since(7.0, 80))
def redux(threads: Threads, form: Form, a: Array, membermask: Array) -> Array:
    values = a.view(np.int32) if form.type.signed else a
    members = (threads.present & membermask)[:, None] & _LANE_BITS != 0
    # A member's own value changes no minimum, maximum, and or or; zero changes no sum or xor.
    neutral = np.zeros_like(values) if form["op"] in ("add", "xor") else values
    terms = np.where(members, threads.by_warp(values)[threads.row], neutral[:, None])
    return np.asarray(_REDUCTIONS[form["op"]].reduce(terms, axis=1, dtype=values.dtype)).view(np.uint32)


@effect("activemask.b32 d", since=Since(6.2, 30))
def activemask(threads: Threads, form: Form) -> Array:
    return threads.present


def _mask_of(flags: Array) -> Array:
    """Packs each row of 32 flags into a word."""
    return np.packbits(flags, axis=1, bitorder="little").view(np.uint32)[:, 0]


newer("elect ...", 90)
newer("redux.sync.f32 ...", 100)
