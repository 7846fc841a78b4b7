"""Matrices that a warp holds, in native code. They are laid out row by row on the stack, and worked on in loops."""

from ptxemu.card import WARP_SIZE
from ptxemu.interface import Columns, Matrix, Product
from ptxemu.native.code import Code, Scratch, Terms
from ptxemu.native.records import VECTOR
from ptxemu.numeric.arrays import Array
from ptxemu.numeric.lanes import Lanes


class _Grid:
    """A matrix in memory."""

    def __init__(self, code: Code, width: int, shape: tuple[int, ...]) -> None:
        self.code, self.width, (self.rows, self.columns) = code, width, shape
        self.start = Scratch(code, self.rows * self.columns * width // 8).address

    def at(self, row: Lanes | int, column: Lanes | int) -> Lanes:
        size = self.width // 8
        return self.start + row * (self.columns * size) + column * size

    def read(self, row: Lanes | int, column: Lanes | int, count: int = 1) -> Lanes:
        return self.code.load(self.width, self.at(row, column), count)

    def vectors(self) -> list[Lanes]:
        return [self.read(row, 0, WARP_SIZE) for row in range(self.rows)]


def gather(code: Code, matrix: Matrix) -> list[Lanes]:
    return _grid_of(code, matrix).vectors()


def multiply(
    code: Code, product: Product, a: Matrix, b: Matrix, c: Matrix, columns: Columns | None
) -> list[Lanes]:
    """A vector is some neighbours in a row of D. So B is transposed, and an element of A is the same in each lane."""
    left, right, d = _grid_of(code, a), _grid_of(code, b, transposed=True), _grid_of(code, c)
    depth = min(product.depth, left.columns)
    first = code.table(columns.first.ravel().tolist(), 8) if columns else None
    offsets = _grid_of(code, columns.offsets) if columns and columns.offsets else None

    def row_of_b(m: Lanes, k: Lanes) -> Lanes:
        if columns is None or first is None:
            return k
        row = code.load(8, first + m * left.columns + k).to(64)
        return row + offsets.read(m, k).to(64) * columns.scale if offsets else row

    with (
        code.loop(0, left.columns, depth) as k,
        code.loop(0, d.columns, VECTOR) as n,
        code.loop(0, d.rows) as m,
    ):
        x = Terms([code.splat(left.read(m, k + i), VECTOR) for i in range(depth)])
        y = Terms([right.read(row_of_b(m, k + i), n, VECTOR) for i in range(depth)])
        code.store(d.at(m, n), product.step(x, y, d.read(m, n, VECTOR)))
    return _picked(code, d.start, d.width, product.held).vectors()


def _grid_of(code: Code, matrix: Matrix, *, transposed: bool = False) -> _Grid:
    layout, width = matrix.layout, matrix.registers[0].width
    word, shift = (each.T if transposed else each for each in (layout.word, layout.shift))
    grid = _picked(code, code.spill(*matrix.registers), width, word)
    if layout.width < width:
        shifts = code.table(shift.ravel().tolist(), width)
        with code.loop(0, word.size * width // 8, VECTOR * width // 8) as at:
            words, counts = (code.load(width, start + at, VECTOR) for start in (grid.start, shifts))
            code.store(grid.start + at, words >> counts & (1 << layout.width) - 1)
    return grid


def _picked(code: Code, words: Lanes, width: int, places: Array) -> _Grid:
    grid, size = _Grid(code, width, places.shape), width // 8
    offsets = code.table((places.ravel() * size).tolist(), 16)
    with code.loop(0, places.size, VECTOR) as at:
        picked = [
            code.load(width, words + code.load(16, offsets + (at + i) * 2).to(64)) for i in range(VECTOR)
        ]
        code.store(grid.start + at * size, code.vector(picked))
    return grid
