"""Probes of suld, sust and sured.

A launch returns no image, so a kernel that writes a surface also reads it back. The manual promises nothing
for that within one kernel. These probes take the safest way there is: no texel is read before it is written,
a device-wide fence and a barrier follow the writes, and the reads bypass the cache.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from ptxconform import census
from ptxconform.model.images import Image
from ptxconform.model.probe import Observation, Probe
from ptxconform.model.table import TYPE_BYTES, Field
from ptxconform.probes import generates
from ptxconform.probes.tools import image_queries
from ptxconform.probes.tools.image_kernel import (
    COORDINATES,
    Trial,
    geometry_of,
    image_probe,
    tabulate,
    vector,
)
from ptxconform.probes.tools.image_stock import Size, f32, image, ordinary
from ptxconform.probes.tools.kernel import seeded
from ptxconform.probes.tools.spreading import BLOCKS, THREADS, spread

Cell = tuple[int, int, int]
"""A place for one access: its column, counted in accesses, its row, and its slice or layer."""

_CELLS: dict[str, Size] = {
    "1d": (13, 1, 1),
    "2d": (7, 4, 1),
    "3d": (5, 3, 2),
    "a1d": (7, 1, 4),
    "a2d": (5, 3, 2),
}
_LOADS = 32
_SPREAD = ("sust.b.2d.b32.zero", "sured.b.add.2d.u32.zero")


@dataclass(frozen=True)
class _Access:
    """A census row of suld, sust or sured, taken apart."""

    row: census.Row
    geometry: str
    type: str
    count: int
    policy: str
    by_texel: bool

    @property
    def size(self) -> int:
        return TYPE_BYTES[self.type] * self.count

    def cells(self, surface: Image) -> Size:
        width, height, depth = surface.size
        return width if self.by_texel else width * surface.texel_bytes // self.size, height, depth

    def operands(self, cell: Cell) -> dict[str, int]:
        return _coordinates(cell, 1 if self.by_texel else self.size)


@generates("surface")
def surface(rows: Sequence[census.Row]) -> Iterator[Probe]:
    for row in rows:
        if row.opcode == "suq":
            yield from image_queries.queries(row)
            continue
        words = row.form.split(".")
        count = int(words[-3][1]) if words[-3] in ("v2", "v4") else 1
        access = _Access(row, geometry_of(row.form), words[-2], count, words[-1], by_texel=words[1] == "p")
        build = _load if row.opcode == "suld" else _write
        surfaces = _surfaces(access)
        for label, each in surfaces.items():
            yield build(access, label, each, None)
        if access.policy == "trap":  # Nothing in range tells it from .clamp or .zero.
            first = next(iter(surfaces.values()))
            yield build(access, "out of range", first, _just_outside(access, access.cells(first)))
        if row.form in _SPREAD:  # Blocks cannot wait for each other, so each has a surface of its own.
            whole = image("2d", "u32", channels=1, size=(8, THREADS // 8, 1))
            yield spread(_write(access, "", whole, None, BLOCKS), "c")


def _surfaces(access: _Access) -> dict[str, Image]:
    """The surfaces to try, by the label of their probe."""

    def make(type: str, channels: int, size: Size = _CELLS[access.geometry]) -> Image:
        return image(access.geometry, type, channels=channels, size=size)

    if access.by_texel and access.row.opcode == "sust":
        formats = [("u32", access.count), ("f32", 4), ("f16", access.count), ("u8", 2), ("s16", access.count)]
        if access.geometry == "2d":
            formats += [("s8", 4), ("u16", 1), ("s32", 2)]
        return {f"{type}x{channels}": make(type, channels) for type, channels in formats}
    if access.by_texel:
        return {type: make(type, access.size // 4) for type in ("u32", "s32")}
    channel = min(access.size, 4)
    surfaces = {"": make(f"u{8 * channel}", access.size // channel)}
    if (
        access.row.opcode != "sured"
        and access.size > 1
        and access.policy != "trap"
        and access.geometry == "2d"
    ):
        # Rows of single bytes that end halfway through an access.
        surfaces["ragged rows"] = make("u8", 1, (3 * access.size + access.size // 2, 4, 1))
    return surfaces


def _load(access: _Access, label: str, surface: Image, fault: Cell | None) -> Probe:
    limits = access.cells(surface)
    random = seeded("suld", access.geometry, limits, access.policy == "trap")
    cells = [_anywhere(random, access, limits) for _ in range(_LOADS)]
    coordinates, loaded = _coordinate_fields(access.geometry), Field("d", access.type, access.count)
    return image_probe(
        access.row,
        label,
        f"{access.row.form} {vector(loaded)}, [%handle, {vector(*coordinates)}];",
        tabulate(coordinates, [access.operands(cell) for cell in ([fault] if fault else cells)]),
        [loaded],
        [surface],
        observation=Observation.TRAPS if fault else Observation.VALUES,
    )


def _write(access: _Access, label: str, surface: Image, fault: Cell | None, blocks: int = 1) -> Probe:
    """Some threads write. Then each reads one texel, so that the output is the whole surface in order."""
    limits = access.cells(surface)
    random = seeded(access.row.opcode, access.geometry, limits, access.policy == "trap")
    texels = _every_cell(surface.size)
    if fault:
        targets = [fault]
    elif access.row.opcode == "sured":
        targets = [_anywhere(random, access, limits) for _ in texels]
    else:
        targets = _apart(random, access, limits)
    formatted = access.by_texel and access.row.opcode == "sust"
    stored = Field("c", access.type, access.count)
    trials: list[Trial] = [
        {
            **access.operands(targets[index % len(targets)]),
            **{f"read_{name}": each for name, each in _coordinates(texel, surface.texel_bytes).items()},
            "writes": int(index < len(targets)),
            "c": [
                _convertible(random, surface.type) if formatted else random.getrandbits(64) for _ in range(4)
            ],
        }
        for index, texel in enumerate(texels)
    ]
    coordinates, read_at = _coordinate_fields(access.geometry), _coordinate_fields(access.geometry, "read_")
    texel = Field("texel", surface.type, surface.channels)
    shape = f"{f'.v{texel.count}' if texel.count > 1 else ''}.b{8 * TYPE_BYTES[texel.type]}"
    source = "%c" if access.row.opcode == "sured" else vector(stored)
    return image_probe(
        access.row,
        label,
        f"{access.row.form} [%handle, {vector(*coordinates)}], {source};",
        tabulate([Field("writes", "u32"), *coordinates, stored, *read_at], trials * blocks),
        [texel],
        [surface] * blocks,
        before=[".reg .pred %idle;", "setp.eq.u32 %idle, %writes, 0;", "@%idle bra WRITTEN;"],
        after=[
            "WRITTEN:",
            "membar.gl;",
            "bar.sync 0;",
            f"suld.b.{access.geometry}.cv{shape}.trap {vector(texel)}, [%handle, {vector(*read_at)}];",
        ],
        observation=Observation.TRAPS if fault else Observation.VALUES,
    )


def _coordinate_fields(geometry: str, prefix: str = "") -> list[Field]:
    return [Field(prefix + name, "u32" if name == "layer" else "s32") for name in COORDINATES[geometry]]


def _coordinates(cell: Cell, scale: int) -> dict[str, int]:
    column, y, z = cell
    return {"x": column * scale, "y": y, "z": z, "layer": z, "ignored": 1}


def _every_cell(limits: Size) -> list[Cell]:
    return [(x, y, z) for z, y, x in itertools.product(*map(range, reversed(limits)))]


def _anywhere(random: Random, access: _Access, limits: Size) -> Cell:
    """Where the policy allows, a third of these lie outside the surface."""
    cell = [random.randrange(limit) for limit in limits]
    if access.policy != "trap" and random.randrange(3) == 0:
        axis = random.choice([axis for axis, limit in enumerate(limits) if limit > 1])
        cell[axis] = _beyond(random, access, limits, axis, below=bool(random.getrandbits(1)))
    return cell[0], cell[1], cell[2]


def _just_outside(access: _Access, limits: Size) -> Cell:
    """A launch can trap only once, so the forms share out the ways of leaving a surface."""
    width, height, depth = limits
    exits = [(-1, 0, 0), (width, 0, 0), *[(0, height, 0)] * (height > 1), *[(0, 0, depth)] * (depth > 1)]
    return seeded("trap", access.row.example).choice(exits)


def _apart(random: Random, access: _Access, limits: Size) -> list[Cell]:
    """Targets that stay distinct when clamped, so that no two stores race. Some cells are left alone."""
    first, *middle, last = _every_cell(limits)
    targets = []
    for cell in (first, last, *random.sample(middle, 3 * len(middle) // 4)):
        moved = list(cell)
        ends = [axis for axis, limit in enumerate(limits) if limit > 1 and cell[axis] in (0, limit - 1)]
        if access.policy != "trap" and ends and (cell in (first, last) or random.getrandbits(1)):
            axis = 0 if cell in (first, last) else random.choice(ends)
            # A layer is unsigned, so nothing lies below the first.
            if not (axis == 2 and access.geometry.startswith("a") and cell[axis] == 0):
                moved[axis] = _beyond(random, access, limits, axis, below=cell[axis] == 0)
            if cell == last:
                moved[0] = limits[0]
        targets.append((moved[0], moved[1], moved[2]))
    return targets


def _beyond(random: Random, access: _Access, limits: Size, axis: int, *, below: bool) -> int:
    distance = random.choice((0, 0, 1, 100))
    if below and axis == 2 and access.geometry.startswith("a"):
        return -1
    return -1 - distance if below else limits[axis] + distance


def _convertible(random: Random, type: str) -> int:
    """A 32-bit value for a formatted store. Most fit the channel exactly; the rest round or overflow."""
    fits = random.randrange(4) > 0
    if type == "f32":
        return ordinary(random, type)
    if type == "f16":
        exact = random.randrange(-2048, 2048) / 64
        return f32(exact if fits else random.choice((exact / 3, exact / 7, 65520.0, -1e6)))
    width = 8 * TYPE_BYTES[type] if fits else random.choice((17, 32))
    return random.getrandbits(width) - (1 << width - 1 if type.startswith("s") else 0)
