"""The functions that the driver supplies to a module that declares them."""

from collections.abc import Callable

from ptxemu.numeric.arrays import Array

FUNCTIONS: dict[str, Callable[..., list[Array]]] = {}
"""function(threads, *arguments) -> results. An argument is a row of bytes for each thread."""
