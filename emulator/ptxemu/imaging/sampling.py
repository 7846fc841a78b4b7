"""From a texture's coordinates to its texels: faces, levels, address modes and filtering.

Results have the shape (threads, channels). NaNs and overflows are ordinary here, so callers silence NumPy.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptxemu.imaging import gradients, texels
from ptxemu.imaging.cube_maps import Projection
from ptxemu.imaging.images import Sampler, Texture, contents
from ptxemu.imaging.texels import WHOLE
from ptxemu.numeric.arrays import Array
from ptxemu.numeric.sfu_rows import Rows

_FAR = 2.0**40
"""Beyond every texture, and small enough for fixed point."""
_GRID = 2.0**21
"""A normalised coordinate is rounded down to a whole number of these steps before it is scaled."""
_PLAIN_LEVEL = -32
"""What ptxas passes for a fetch that names no level. It outweighs a bias, but not the sampler's range."""


@dataclass
class Request:
    """What each thread asks for. Vectors have the shape (axes, threads)."""

    position: Array
    """float32 coordinates or a cube's direction, or int32 texel numbers."""
    offset: Array
    layer: Array
    sample: Array
    level: Array | None = None
    gradients: Sequence[Array] = ()

    def at(self, positions: Array) -> "Request":
        """What the threads at these positions ask for."""
        return Request(
            position=self.position[:, positions],
            offset=self.offset[:, positions],
            layer=self.layer[positions],
            sample=self.sample[positions],
            level=None if self.level is None else self.level[positions],
            gradients=[step[:, positions] for step in self.gradients],
        )


class Lookup:
    """One request to one texture."""

    def __init__(self, texture: Texture, sampler: Sampler, request: Request, rows: Rows) -> None:
        layouts, self.texels = contents(texture)
        self.layout, self.sampler, self.request = layouts[0], sampler, request
        self.sizes = np.array([layout.size for layout in layouts]).T
        counts = self.sizes.prod(axis=0) * self.layout.layers * self.layout.faces
        self.starts = counts.cumsum() - counts
        self.last_level = len(layouts) - 1
        self.base_level = np.zeros(len(request.layer), np.int64)

        cube = self.layout.faces == 6
        self.normalized = sampler.normalized_coordinates or self.last_level > 0 or cube
        self.modes = [
            mode if sampler.normalized_coordinates or mode == "border" else "clamp"
            for mode in sampler.address_modes
        ]
        self.border = texels.border_texel(
            sampler.border[: self.layout.channels], self.layout.dtype, sampler.normalized_reads
        )
        self.plane = np.minimum(request.layer.astype(np.int64), self.layout.layers - 1) * self.layout.faces
        self.position, self.gradients = request.position, request.gradients
        if cube:
            projection = Projection(request.position, rows)
            self.plane, self.position = self.plane + projection.face, projection.place
            self.gradients = [projection.gradient(step) for step in request.gradients]
        elif self.layout.geometry == "1d":  # It is sampled as one row of a 2D texture, at y = 0.
            self.position = np.concatenate([self.position, np.zeros_like(self.position)])

    def fetch(self) -> Array:
        """tex."""
        if self.position.dtype == np.int32:
            return self._fetch_by_number()
        if self.layout.faces == 6 and self.sampler.filter == "point" and not self.last_level:
            self.modes = ["clamp"] * 3
        detail = self._level_of_detail()
        if self.sampler.mipmap_filter == "linear" and self.last_level:
            level, fraction = divmod(detail, WHOLE)
            shares = [(level, WHOLE - fraction), (np.minimum(level + 1, self.last_level), fraction)]
        else:
            level = (detail + WHOLE // 2) // WHOLE
            if self.sampler.filter == "point":
                return texels.read(self._nearest(level), self.sampler.normalized_reads)
            shares = [(level, np.full_like(level, WHOLE))]
        return texels.blend([square for share in shares for square in self._footprints(*share)])

    def gather(self, channel: int) -> Array:
        """tld4: one channel of a 2x2 square, counter-clockwise from (i, j + 1)."""
        if channel >= self.layout.channels:
            return np.zeros((len(self.plane), 4), np.uint32)
        i, j = self._fixed_point(self.base_level, clamped=False) // WHOLE
        corners = [(i, j + 1), (i + 1, j + 1), (i + 1, j), (i, j)]
        found = np.stack([self._texel(self.base_level, corner)[:, channel] for corner in corners], axis=1)
        if self.sampler.normalized_reads or found.dtype.kind == "f":  # Each passes through the filter alone.
            return texels.blend([[(np.array([WHOLE]), found)]])
        return texels.read(found, normalized=False)

    def _level_of_detail(self) -> Array:
        """In 256ths of a level."""
        if not self.last_level:
            return self.base_level
        if self.gradients:
            dpdx, dpdy = self.gradients
            detail = gradients.level_of_detail(dpdx, dpdy, self.layout.size)
        else:
            level = self.request.level
            detail = _in_256ths(self.base_level + _PLAIN_LEVEL if level is None else level)
        low, high = _in_256ths(np.array(self.sampler.level_range))
        detail = detail + _in_256ths(np.array(self.sampler.level_bias))
        return np.asarray(detail.clip(low, high).clip(0, WHOLE * self.last_level))

    def _fetch_by_number(self) -> Array:
        """Integer coordinates are never filtered, and the address modes do not apply.

        Outside the texture or its layers, tex.level reads the nearest texel, and a plain fetch reads zero.
        """
        clamped = self.request.level is not None
        level = (self._level_of_detail() + WHOLE // 2) // WHOLE if clamped else self.base_level
        self.modes, self.border = ["clamp" if clamped else "border"] * 3, np.zeros_like(self.border)
        found = self._texel(level, list(self.position + self.request.offset[: len(self.position)]))
        if not clamped:
            found[
                (self.request.layer >= self.layout.layers) | (self.request.sample >= self.layout.samples)
            ] = 0
        return texels.read(found, self.sampler.normalized_reads)

    def _in_texels(self, level: Array) -> Array:
        sizes = self.sizes[: len(self.position), level]
        place = self.position.astype(np.float64)
        place = np.nan_to_num(np.floor(place * _GRID) / _GRID * sizes if self.normalized else place)
        for axis, size in enumerate(sizes):
            if self.modes[axis] in ("wrap", "mirror"):
                place[axis] = np.fmod(place[axis], 2 * size)
        return np.asarray(place.clip(-_FAR, _FAR))

    def _nearest(self, level: Array) -> Array:
        index = np.floor(self._in_texels(level)).astype(np.int64)
        return self._texel(level, list(index + self.request.offset[: len(index)]))

    def _fixed_point(self, level: Array, clamped: bool = True) -> Array:
        """The place between texel centres, in 256ths."""
        place = np.floor((self._in_texels(level) - 0.5) * WHOLE + 0.5).astype(np.int64)
        place += WHOLE * self.request.offset[: len(place)]
        for axis in range(len(place)):
            if clamped and self.modes[axis] == "clamp":
                place[axis] = place[axis].clip(0, WHOLE * (self.sizes[axis, level] - 1))
        return np.asarray(place)

    def _footprints(self, level: Array, weight: Array) -> list[texels.Footprint]:
        """Shares a level's weight among its texels."""
        if self.sampler.filter == "point":
            return [[(weight[:, None], self._nearest(level))]]
        place = np.zeros((3, len(level)), np.int64)
        place[: len(self.position)] = self._fixed_point(level)
        (i, j, k), (x, y, z) = divmod(place, WHOLE)
        near = texels.share(weight, WHOLE - z)
        slices = [(k, near), (k + 1, weight - near)] if len(self.position) == 3 else [(k, weight)]
        return [
            [
                (part[:, None], self._texel(level, (i + right, j + down, depth)))
                for (right, down), part in texels.corner_weights(share, x, y).items()
            ]
            for depth, share in slices
        ]

    def _texel(self, level: Array, indices: Sequence[Array]) -> Array:
        number, outside = self.plane, np.zeros(len(self.plane), bool)
        for axis in reversed(range(len(indices))):
            index, size, mode = indices[axis], self.sizes[axis, level], self.modes[axis]
            if mode == "wrap":
                index = index % size
            elif mode == "mirror":
                index = np.minimum(index % (2 * size), ~index % (2 * size))
            elif mode == "border":
                outside |= (index < 0) | (index >= size)
            number = number * size + index.clip(0, size - 1)
        sample = np.minimum(self.request.sample, self.layout.samples - 1)
        found: Array = self.texels[self.starts[level] + number * self.layout.samples + sample]
        found[outside] = self.border
        return found


def _in_256ths(levels: Array) -> Array:
    """Cuts toward zero."""
    return np.asarray(np.nan_to_num(levels.astype(np.float64)).clip(-_FAR, _FAR) * WHOLE).astype(np.int64)
