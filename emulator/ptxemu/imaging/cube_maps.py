"""From directions to places on a cube map's faces. Vectors have the shape (axes, threads)."""

import numpy as np

from ptxemu.numeric import sfu
from ptxemu.numeric.arrays import Array, ArrayLanes, array_of
from ptxemu.numeric.sfu_rows import Rows

_FACE_AXES = np.array([(2, 1, 0), (2, 1, 0), (0, 2, 1), (0, 2, 1), (0, 1, 2), (0, 1, 2)])
_FACE_SIGNS = np.array(
    [(-1, -1, 1), (1, -1, -1), (1, 1, 1), (1, -1, -1), (1, -1, 1), (-1, -1, -1)], np.float32
)
"""For the faces +x, -x, +y, -y, +z and -z: the signed components that give s, t and the major axis."""


class Projection:
    """Where each direction meets the cube. Places on a face run from 0 to 1."""

    def __init__(self, direction: Array, rows: Rows) -> None:
        self._direction, self._rows = direction, rows
        self._threads = np.arange(direction.shape[1])
        major = 2 - np.abs(direction[::-1]).argmax(axis=0)  # z wins a tie, and then y.
        self.face: Array = 2 * major + np.signbit(direction[major, self._threads])
        self._point = self._on_cube(direction)
        self.place: Array = (self._point[:2] + 1) / 2

    def gradient(self, step: Array) -> Array:
        """How far the place moves when the direction takes this step.

        A step onto another face is measured with that face unfolded into the plane of the first.
        """
        end = self._on_cube((self._direction + step).astype(np.float32)).astype(np.float64)
        moved = end - self._point
        crossing = np.abs(end[:2]).argmax(axis=0), self._threads
        past_edge = np.where(end[2] < np.abs(end[crossing]), np.abs(moved[2]), 0)
        moved[crossing] += np.copysign(past_edge, end[crossing])
        return np.asarray(moved[:2] / 2)

    def _on_cube(self, direction: Array) -> Array:
        """As s, t and the major axis of `face`. ptxas divides by way of the approximate reciprocal."""
        largest = ArrayLanes(np.abs(direction).max(axis=0).view(np.uint32))
        point = direction * array_of(sfu.rcp(largest, self._rows)).view(np.float32)
        return np.asarray(point[_FACE_AXES[self.face].T, self._threads] * _FACE_SIGNS[self.face].T)
