"""Probes of the scalar and SIMD video instructions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from random import Random

from ptxconform import census
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field
from ptxconform.probes import generates
from ptxconform.probes.tools import elementwise
from ptxconform.probes.tools.elementwise import Columns, Signature, describes
from ptxconform.probes.tools.kernel import seeded

_ROWS = 384
_WORDS = (0, 1, 0x80, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFF80, 0xFFFFFFFF)
_BYTES = (0x00, 0x01, 0x7F, 0x80, 0x81, 0xFE, 0xFF)
_HALVES = (0x0000, 0x0001, 0x00FF, 0x7FFF, 0x8000, 0x8001, 0xFFFE, 0xFFFF)
_COUNTS = (0, 1, 2, 3, 7, 8, 15, 16, 24, 30, 31, 32, 33, 63, 64, 0x81)


@describes("video-scalar", "video-simd")
def describe(row: census.Row) -> Signature:
    words = row.form.split(".")
    scalar = row.family == "video-scalar"
    types = [word for word in words if word in ("u32", "s32")]
    dtype, atype, btype = ["u32", *types][-3:] if scalar else ["b32"] * 3
    d, *sources = (
        Field(name, type_) for name, type_ in zip("dabc", (dtype, atype, btype, dtype), strict=True)
    )
    del sources[row.example.count(",") :]
    statement = elementwise.rename(row.example, [d, *sources])
    label = statement.removeprefix(row.form).strip(" ;").replace("%", "").replace(" ", "")
    return Signature(statement, tuple(sources), (d,), label)


@generates("video-scalar", "video-simd")
def video(rows: Sequence[census.Row]) -> Iterator[Probe]:
    first = rows[0]
    further = (replace(first, example=f"{first.form} {shape};") for shape in _further_shapes(first))
    columns = _operands(first.opcode)
    for row in {row.example: row for row in (*rows, *further)}.values():
        probe = elementwise.build(row, columns)
        # The scalar instructions are expanded by the compiler, and differently for other generations.
        yield replace(probe, same_on_other_cards=row.family == "video-simd")


def _further_shapes(row: census.Row) -> Iterator[str]:
    """The census samples selectors. These are the shapes in which a source's type or .sat comes to matter."""
    words = row.form.split(".")
    *_, atype, btype = (word for word in words if word in ("u32", "s32"))
    if row.family == "video-simd":
        if atype != btype and ("add" in words or "sat" in words):
            two_way = row.opcode.endswith("2")
            yield "%r0.h1, %r1.h21, %r2.h03, %r3" if two_way else "%r0.b310, %r1.b5072, %r2.b2714, %r3"
    elif row.opcode == "vmad" or words[-1] in ("add", "min", "max"):
        yield "%r0, %r1.h1, %r2.b2, %r3"
    elif "sat" in words:
        yield from ("%r0.b1, %r1.b2, %r2.b0, %r3", "%r0.h0, %r1.h1, %r2.h0, %r3", "%r0.h1, %r1, %r2, %r3")
    else:
        yield "%r0, %r1.b3, %r2.h0"
        if row.opcode != "vset":
            yield "%r0.h0, %r1, %r2, %r3"


def _operands(opcode: str) -> Columns:
    return _columns("lanes" if opcode[-1] in "24" else "shift" if opcode in ("vshl", "vshr") else "words")


@cache
def _columns(kind: str) -> Columns:
    random = seeded("video", kind)
    draw = _lanes if kind == "lanes" else _word

    def addend() -> int:
        return random.choice(_WORDS) if random.randrange(2) else _word(random)

    corners = list(product(_WORDS, (0, 1, 2, 24, 31, 32, 33, 0xFFFFFFFF) if kind == "shift" else _WORDS))
    # Only c = 0 lets a comparison show through a secondary max.
    rows = [(a, b, c) for a, b in corners for c in (0, addend())]
    if kind != "shift":
        for index in range(32):
            # Equal words tell the comparisons apart, and so do words that are equal but for one byte.
            a, difference = draw(random), random.getrandbits(8) << 8 * (index % 4)
            rows.append((a, a ^ difference if index >= 16 else a, addend()))
        for _ in range(8):
            # A plus-one shows through a scale only where it carries past the bits that are shifted out.
            a, b = random.getrandbits(7) * 0x01000100, random.getrandbits(7)
            rows.append((a, b, (0x7FFF - a * b) % 0x8000))
    while len(rows) < _ROWS:
        rows.append((draw(random), _count(random) if kind == "shift" else draw(random), addend()))
    return dict(zip("abc", zip(*rows, strict=True), strict=True))


def _word(random: Random) -> int:
    """Half are numbers of any size and either sign, and half are made of lanes."""
    if random.randrange(2):
        return _lanes(random)
    return random.choice((1, -1)) * random.getrandbits(random.randrange(1, 33)) % 2**32


def _lanes(random: Random) -> int:
    """Bytes or half-words, most of them at the edge of a range."""
    width, edges = random.choice(((8, _BYTES), (16, _HALVES)))
    return sum(
        (random.choice(edges) if random.randrange(3) else random.getrandbits(width)) << shift
        for shift in range(0, 32, width)
    )


def _count(random: Random) -> int:
    """A shift count in the whole word, in each half-word or in each byte."""
    return sum(random.choice(_COUNTS) << shift for shift in range(0, 32, random.choice((32, 32, 16, 8))))
