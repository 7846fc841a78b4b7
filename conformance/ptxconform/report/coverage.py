"""How much of the census a run covered, per family and opcode."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ptxconform.model.probe import Observation
from ptxconform.packs.vector import Heading
from ptxconform.report.terminal import OBSERVATIONS, say
from ptxconform.results import FormResult, Results, Verdict

_COLUMNS = ("forms", "probed", "passing", "failing", "untestable", "runs only", "modelled")


@dataclass
class Tally:
    forms: int = 0
    probed: int = 0
    passing: int = 0
    failing: int = 0
    not_testable: int = 0
    observations: Counter[Observation] = field(default_factory=Counter)
    """Of the passing forms."""
    evidence: Counter[str] = field(default_factory=Counter)

    def add(self, result: FormResult | None) -> None:
        self.forms += 1
        if result:
            self.probed += 1
            self.passing += result.passed
            self.failing += result.failed
            self.not_testable += result.verdict is Verdict.NOT_TESTABLE
            self.observations[result.observation] += result.passed
            self.evidence[result.evidence] += 1


@dataclass
class Coverage:
    total: Tally = field(default_factory=Tally)
    families: dict[str, Tally] = field(default_factory=dict)
    opcodes: dict[str, dict[str, Tally]] = field(default_factory=dict)
    """By family, then by opcode."""


def measure(results: Results, census: Iterable[Heading]) -> Coverage:
    """The census is the denominator, so a form without a probe counts against the total."""
    by_form = {result.form: result for result in results.forms}
    coverage = Coverage()
    for heading in census:
        family = coverage.families.setdefault(heading.family, Tally())
        opcode = coverage.opcodes.setdefault(heading.family, {}).setdefault(heading.opcode, Tally())
        for tally in (coverage.total, family, opcode):
            tally.add(by_form.get(heading.form))
    return coverage


def show_coverage(coverage: Coverage, opcodes: bool) -> None:
    rows = []
    for family, tally in coverage.families.items():
        rows.append((family, tally, "bold"))
        if opcodes:
            rows += [(f"  {opcode}", each, "") for opcode, each in coverage.opcodes[family].items()]
    rows.append(("total", coverage.total, "bold"))
    width = max(len(name) for name, _, _ in rows)
    say((" " * width + "".join(f"  {column:>6}" for column in _COLUMNS) + "  evidence", "bold"))
    for name, tally, style in rows:
        counts = [tally.forms, tally.probed, tally.passing, tally.failing, tally.not_testable]
        counts += [tally.observations[observation] for observation in OBSERVATIONS]
        cells = (f"  {count:>{max(6, len(column))},}" for count, column in zip(counts, _COLUMNS, strict=True))
        evidence = "; ".join(f"{count:,} {label}" for label, count in tally.evidence.most_common())
        colour = "red" if tally.failing else "green" if tally.passing == tally.forms else "yellow"
        say((name.ljust(width), style), ("".join(cells), colour), f"  {evidence}".rstrip())
    total = coverage.total
    by_opcode: dict[str, bool] = {}
    for family_opcodes in coverage.opcodes.values():
        for opcode, tally in family_opcodes.items():
            by_opcode[opcode] = by_opcode.get(opcode, True) and tally.passing == tally.forms
    say(
        f"\n{total.probed:,} of {total.forms:,} forms probed, {total.passing:,} passing; "
        f"{sum(by_opcode.values()):,} of {len(by_opcode):,} opcodes pass in every form.\n"
    )
