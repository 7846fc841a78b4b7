"""What a run found. As JSON it holds all that a report needs, so reports can be made without a new run."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from ptxconform import __version__
from ptxconform.errors import SuiteError
from ptxconform.model.probe import Observation
from ptxconform.targets.base import Identity

FORMAT = "ptxconform-results"
VERSION = 1


class Verdict(StrEnum):
    """From best to worst. A form takes the worst verdict of its probes."""

    EXACT = "exact"
    ALLOWED = "allowed"
    """Other bits than the card's, which the manual permits."""
    NOT_TESTABLE = "not testable"
    """This target cannot be asked, so the form neither passes nor fails."""
    BLOCKED = "blocked"
    """The instructions around the form failed. The run fails, but the form is not to blame."""
    UNSUPPORTED = "unsupported"
    WRONG = "wrong"
    TIMED_OUT = "timed out"
    CRASHED = "crashed"

    @property
    def severity(self) -> int:
        return _SEVERITY[self]


_SEVERITY = {verdict: position for position, verdict in enumerate(Verdict)}


@dataclass(frozen=True)
class Value:
    """Bits are hexadecimal text, since many JSON readers lose integers above 2^53."""

    name: str
    type: str
    hex: str
    decoded: str


@dataclass(frozen=True)
class Example:
    """One output value that differs."""

    row: int
    operands: list[Value]
    expected: Value
    actual: Value
    ulps: int | None
    note: str


@dataclass(frozen=True)
class Finding:
    """How one probe came out."""

    probe: str
    verdict: Verdict
    failed: bool = False
    message: str = ""
    rows: int = 0
    differing_rows: int = 0
    """The rows that fail, or where none does, the rows that are merely allowed."""
    examples: list[Example] = field(default_factory=list)
    instruction: str = ""
    evidence: str = ""
    origin: str = ""
    ptx: str = ""
    """Kept for failures only."""


@dataclass(frozen=True)
class FormResult:
    form: str
    family: str
    opcode: str
    verdict: Verdict
    failed: bool
    evidence: str
    recorded_on: list[str]
    observation: Observation
    probes: int
    unsettled: dict[str, int]
    """For each open question, the number of answers that depend on it."""
    message: str
    findings: list[Finding]
    """One for each probe that was not exact, the worst first."""
    conflicts: list[str]
    reproduce: str

    @property
    def passed(self) -> bool:
        return not self.failed and self.verdict is not Verdict.NOT_TESTABLE


@dataclass(frozen=True)
class Results:
    target: Identity
    against: Identity | None
    packs: list[dict[str, str]]
    """Each source's name, checksum, evidence and provenance."""
    settings: dict[str, Any]
    """The filters and options of the run."""
    forms: list[FormResult]
    suite_version: str = __version__

    @property
    def failures(self) -> list[FormResult]:
        return [form for form in self.forms if form.failed]

    @property
    def lacking_evidence(self) -> list[FormResult]:
        required = self.settings.get("require_evidence")
        return [form for form in self.forms if required and required not in form.recorded_on]

    @property
    def exit_status(self) -> int:
        if self.failures or self.lacking_evidence:
            return 1
        return 0 if any(form.passed for form in self.forms) else 2

    def document(self) -> dict[str, Any]:
        summary = {
            "forms": len(self.forms),
            "passed": sum(form.passed for form in self.forms),
            "failed": len(self.failures),
            "verdicts": dict(Counter(form.verdict for form in self.forms)),
            "evidence": dict(Counter(form.evidence for form in self.forms)),
        }
        return {"format": FORMAT, "version": VERSION, "summary": summary, **asdict(self)}

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            body = json.loads(path.read_bytes())
            if body["format"] != FORMAT:
                raise ValueError("it is of another format")
            if body["version"] > VERSION:
                raise SuiteError(f"{path} is in results format {body['version']}: upgrade ptxconform")
            return cls(
                Identity(**body["target"]),
                body["against"] and Identity(**body["against"]),
                body["packs"],
                body["settings"],
                [_form_result(form) for form in body["forms"]],
                body["suite_version"],
            )
        except OSError as error:
            raise SuiteError(f"cannot read the results in {path}: {error.strerror}") from None
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise SuiteError(f"{path} does not hold the results of a run: {error}") from None


def _form_result(body: dict[str, Any]) -> FormResult:
    typed: dict[str, Any] = {
        "verdict": Verdict(body["verdict"]),
        "observation": Observation(body["observation"]),
        "findings": [_finding(finding) for finding in body["findings"]],
    }
    return FormResult(**body | typed)


def _finding(body: dict[str, Any]) -> Finding:
    typed: dict[str, Any] = {
        "verdict": Verdict(body["verdict"]),
        "examples": [_example(example) for example in body["examples"]],
    }
    return Finding(**body | typed)


def _example(body: dict[str, Any]) -> Example:
    typed: dict[str, Any] = {
        "operands": [Value(**operand) for operand in body["operands"]],
        "expected": Value(**body["expected"]),
        "actual": Value(**body["actual"]),
    }
    return Example(**body | typed)
