"""The generator: for each form, small PTX modules and their inputs."""

from collections.abc import Callable, Iterable, Sequence

from ptxconform import census
from ptxconform.model.probe import Probe
from ptxconform.registry import Registry

generates: Registry[Callable[[Sequence[census.Row]], Iterable[Probe]]] = Registry(f"{__name__}.families")
"""Marks a function that takes the census rows of one form and gives at least one probe for each."""


def probes_of(form: str) -> list[Probe]:
    rows = census.forms()[form]
    generate = generates.get(rows[0].family)
    return list(generate(rows)) if generate else []
