"""What is legal on sm_86. ptxas decides; nothing here comes from the emulator."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Row:
    """One operand shape of one form."""

    family: str
    opcode: str
    form: str
    example: str
    version: str
    """The lowest `.version` that has this row on sm_86."""
    oldest_target: int
    """The oldest architecture that has this row: 53 for sm_53. Nothing before sm_20 is told apart."""


@dataclass(frozen=True)
class NearMiss:
    """An instruction that ptxas refuses for sm_86."""

    family: str
    opcode: str
    form: str
    example: str
    reason: str
    accepted_from: str


@cache
def rows() -> tuple[Row, ...]:
    return tuple(
        Row(family, opcode, form, example, version, int(target))
        for family, opcode, form, example, version, target in _read("forms.tsv")
    )


@cache
def forms() -> dict[str, tuple[Row, ...]]:
    """The rows of each form, in census order."""
    grouped: dict[str, tuple[Row, ...]] = {}
    for row in rows():
        grouped[row.form] = (*grouped.get(row.form, ()), row)
    return grouped


@cache
def near_misses() -> tuple[NearMiss, ...]:
    return tuple(NearMiss(*cells) for cells in _read("rejected.tsv"))


def _read(name: str) -> list[list[str]]:
    with (FOLDER / name).open(newline="") as file:
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
