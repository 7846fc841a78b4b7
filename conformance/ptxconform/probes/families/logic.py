"""Probes of bitwise logic and shifts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from ptxconform import census
from ptxconform.model.probe import Probe
from ptxconform.model.table import Field
from ptxconform.probes import generates
from ptxconform.probes.tools import integer_trials, scalar
from ptxconform.probes.tools.elementwise import Signature, describes
from ptxconform.probes.tools.scalar import Trial

_CENSUS_TABLE = "0x96"
_OTHER_TABLES = ("0x1b", "0x74", "0xca", "0xe1")
"""The census's table is symmetric in a, b and c. These are not, and they take each entry both ways."""


@describes("logic")
def describe(row: census.Row) -> Signature:
    kind = scalar.types(row)[0]
    if row.opcode == "lop3" and "|" in row.example:
        results = [Field("d", kind), Field("p", "pred")]["_|" in row.example :]
        return scalar.describe_fields(
            row, results, [*(Field(name, kind) for name in "abc"), Field("q", "pred")]
        )
    sources = {"shl": [kind, "u32"], "shr": [kind, "u32"], "shf": [kind, kind, "u32"]}
    return scalar.describe(row, kind, sources.get(row.opcode, [kind] * 3))


@generates("logic")
def generate(rows: Sequence[census.Row]) -> Iterator[Probe]:
    for row in rows:
        signature = describe(row)
        trials = _trials(row, signature)
        yield scalar.probe(row, signature, trials)
        if row.opcode == "lop3" and not signature.label:
            for table in _OTHER_TABLES:
                statement = signature.statement.replace(_CENSUS_TABLE, table)
                yield scalar.probe(row, replace(signature, statement=statement, label=table), trials[::4])


def _trials(row: census.Row, signature: Signature) -> Sequence[Trial]:
    sources, width = len(signature.sources), 8 * signature.sources[0].size
    if row.form.endswith(".pred"):
        return list(product((0, 1), repeat=sources))
    if row.opcode.startswith("sh"):
        return integer_trials.with_counts(width, sources - 1, 1)
    if row.opcode == "lop3":
        return integer_trials.triples(width, width)
    return integer_trials.pairs(width) if sources == 2 else integer_trials.singles(width)
