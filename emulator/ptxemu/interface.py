"""All that an instruction may see of the machine.

`isa` is written against these protocols, and `machine` implements them. A pure instruction sees none of this.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from ptxemu.errors import Fault
from ptxemu.imaging.images import Image
from ptxemu.numeric.arrays import Array
from ptxemu.profiles import Profile


@dataclass(eq=False, slots=True)
class Label:
    """A place in the code, known by its program counter."""

    pc: int = 0


class Launch(Protocol):
    """What is the same for every thread."""

    profile: Profile
    number: int
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    own_shared: int
    dynamic_shared: int

    @property
    def environment(self) -> Mapping[int, int]:
        """The %envreg registers that are not zero."""

    def pass_time(self, ticks: int) -> int:
        """Moves the device's clock on, and reads it."""

    def image(self, handle: int) -> Image | None:
        """The texture or surface that a handle stands for."""

    def reference_type(self, handle: int) -> str | None:
        """`texref`, `samplerref` or `surfref`, if the handle is that of a variable of the module."""


class Threads(Protocol):
    """Those that execute an instruction together. An array has a value for each, and a position indexes it."""

    count: int

    @property
    def launch(self) -> Launch: ...

    @property
    def lane(self) -> Array: ...

    @property
    def present(self) -> Array:
        """The mask of the lanes of each thread's warp that are among these threads."""

    @property
    def row(self) -> Array:
        """Which row of `by_warp` each thread is in."""

    def where(self, mask: Array) -> Self:
        """Some of these threads."""

    def by_warp(self, values: Array) -> Array:
        """A row for each warp with a thread here, and a column for each lane. Absent lanes hold zero."""

    def from_warp(self, dense: Array) -> Array:
        """The reverse of `by_warp`."""

    def load(self, space: str, addresses: Array, width: int, count: int = 1) -> list[Array]:
        """`count` neighbouring elements of `width` bits, as one access."""

    def store(self, space: str, addresses: Array, values: Sequence[Array]) -> None:
        """Neighbouring elements, as one access."""

    def locate(self, space: str, addresses: Array, size: int, *, writing: bool, alignment: int = 0) -> Array:
        """Checks an access of `size` bytes, and gives its locations, which number the bytes of all spaces.

        With `read` and `write`, it serves the accesses that are neither a plain load nor a plain store.
        """

    def read(self, locations: Array, width: int) -> Array: ...

    def write(self, locations: Array, values: Array) -> None: ...

    def exit(self) -> int:
        """Where threads go that have finished."""

    def fault(self, kind: str, reason: str, position: int = 0) -> Fault:
        """To be raised for the thread at this position."""


class Stack(Protocol):
    """The call stacks of the threads in hand."""

    def enter(self) -> Array | int:
        """Makes the call that the instruction spells out. Returns where the threads go next."""

    def leave(self) -> Array | int:
        """Returns where the threads go next: back to a caller, or out of the kernel."""

    def allocate(self, size: Array, alignment: int) -> Array:
        """Takes bytes from each stack, and returns their local address."""

    def save(self) -> Array:
        """The stack pointers."""

    def restore(self, pointers: Array) -> None:
        """Frees what was allocated since `save` gave these."""
