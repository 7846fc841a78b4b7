"""Gives one form its verdict on one target."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ptxconform import canaries
from ptxconform.architecture import Architecture
from ptxconform.errors import SuiteError
from ptxconform.judge import buffers, judge, permitted
from ptxconform.model.answers import Answers, Certainty, Leeway
from ptxconform.model.probe import Launch, Observation, Probe
from ptxconform.model.table import Table
from ptxconform.packs.compare import with_certainty
from ptxconform.packs.goldens import Golden, from_another_card
from ptxconform.packs.vector import Heading, Vector
from ptxconform.results import Finding, FormResult, Verdict
from ptxconform.retarget import lack, retargeted
from ptxconform.targets.base import HangError, LaunchError, NotTestableError, Target, UnsupportedError

_KERNEL_START = re.compile(r"\.entry\b[^{]*\{")
_VERDICTS = {
    UnsupportedError: Verdict.UNSUPPORTED,
    NotTestableError: Verdict.NOT_TESTABLE,
    HangError: Verdict.TIMED_OUT,
}


@dataclass(frozen=True)
class Reference:
    """A second target, whose output takes the place of the stored answers."""

    target: Target
    name: str
    another_generation: bool = False


class Examiner:
    def __init__(
        self,
        target: Target,
        *,
        strict: bool = False,
        retarget: Architecture | None = None,
        reference: Reference | None = None,
        arguments: Sequence[str] = (),
    ) -> None:
        """`arguments` are the options of `run` that reproduce a result."""
        self._target, self._strict, self._retarget = target, strict, retarget
        self._reference, self._arguments = reference, arguments
        self._controls: dict[str, Finding] = {}

    def canary(self) -> Finding:
        """The least that a target must do before any verdict on it means something."""
        return self._control(canaries.load_and_store())

    def examine(self, heading: Heading, golden: Golden) -> FormResult:
        findings = [self.finding(vector) for vector in golden.vectors]
        findings.sort(key=lambda finding: (finding.failed, finding.verdict.severity), reverse=True)
        worst = findings[0]
        unsettled: Counter[str] = Counter()
        for vector in golden.vectors:
            for leeway in vector.answers.leeways:
                if leeway.terms.certainty is Certainty.UNSETTLED:
                    unsettled[leeway.terms.reason] += int(np.count_nonzero(leeway.where))
        return FormResult(
            heading.form,
            heading.family,
            heading.opcode,
            worst.verdict,
            worst.failed,
            self._live_evidence or golden.evidence,
            golden.recorded_on,
            _observation([vector.probe for vector in golden.vectors]),
            len(findings),
            dict(unsettled),
            worst.message,
            [finding for finding in findings if finding.verdict is not Verdict.EXACT],
            golden.conflicts,
            shlex.join(["ptxconform", "run", heading.form, *self._arguments]),
        )

    @property
    def _live_evidence(self) -> str:
        return f"compared with {self._reference.name}" if self._reference else ""

    def finding(self, vector: Vector) -> Finding:
        probe = vector.probe
        if self._retarget and (lacking := lack(probe.ptx, self._retarget, probe.form)):
            return Finding(probe.name, Verdict.NOT_TESTABLE, message=lacking)
        if self._reference:
            try:
                vector = _answered_by(self._reference, vector)
            except LaunchError as error:
                message = f"{self._reference.name} gave no answer to compare with: {error}"
                return Finding(probe.name, Verdict.NOT_TESTABLE, message=message)
        finding = self._attempt(vector)
        if finding.verdict is Verdict.EXACT:
            return finding
        if finding.failed and (excuse := self._excuse(vector, finding)):
            finding = Finding(probe.name, Verdict.BLOCKED, True, excuse)
        return replace(
            finding,
            instruction=probe.instruction,
            evidence=self._live_evidence or vector.evidence,
            origin=vector.origin,
            ptx=self._retargeted(probe.ptx) if finding.failed else "",
        )

    def _attempt(self, vector: Vector) -> Finding:
        try:
            return judge(vector, self._run, self._strict)
        except LaunchError as error:
            verdict = _VERDICTS.get(type(error), Verdict.CRASHED)
            return Finding(vector.probe.name, verdict, verdict is not Verdict.NOT_TESTABLE, str(error))

    def _run(self, launch: Launch) -> bytes:
        return self._target.run(
            replace(launch, ptx=self._retargeted(launch.ptx)) if self._retarget else launch
        )

    def _retargeted(self, ptx: str) -> str:
        return retargeted(ptx, self._retarget) if self._retarget else ptx

    def _control(self, vector: Vector) -> Finding:
        """Thousands of probes share a few controls, so each is tried once."""
        key = canaries.without_comments(vector.probe.ptx)
        if key not in self._controls:
            self._controls[key] = self._attempt(vector)
        return self._controls[key]

    def _excuse(self, vector: Vector, finding: Finding) -> str:
        """Why the failure is not the form's, if it is not."""
        probe = vector.probe
        for canary in canaries.relied_on(probe):
            if (control := self._control(canary)).verdict is finding.verdict:
                return f"the probe relies on {control.probe}, which fail on their own: {control.message}"
        if finding.verdict not in (Verdict.UNSUPPORTED, Verdict.CRASHED) or not probe.instruction:
            return ""
        frame = probe.ptx.replace(probe.instruction, "")
        if frame == probe.ptx or probe.form in canaries.mnemonics(frame):
            return ""
        # Without its instruction a kernel may rightly fault or hang. So the rest is only loaded, behind
        # an early return, and a failure counts only if it is of the same kind.
        frame = _KERNEL_START.sub(r"\g<0> ret;", frame, count=1)
        bare = replace(probe, ptx=frame, observation=Observation.VALUES)
        control = self._control(replace(vector, probe=bare))
        if control.verdict is finding.verdict:
            return f"the probe fails without `{probe.instruction}` too: {control.message}"
        return ""


def require_canary(examiner: Examiner, name: str, retargeted: bool) -> None:
    finding = examiner.canary()
    if finding.verdict is not Verdict.EXACT:
        refused = finding.verdict is Verdict.UNSUPPORTED and not retargeted
        raise SuiteError(
            f"{name} cannot run a kernel that only loads and stores ({finding.verdict}): {finding.message}"
            + ("\nIf it predates sm_86, try --retarget sm_35." if refused else "")
        )


def _observation(probes: list[Probe]) -> Observation:
    """The strongest that any probe of the form makes."""
    made = {probe.observation for probe in probes}
    strongest_first = (Observation.VALUES, Observation.TRAPS, Observation.RUNS, Observation.MODELLED)
    return next(observation for observation in strongest_first if observation in made)


def _answered_by(reference: Reference, vector: Vector) -> Vector:
    """The reference's output as the answers. Where it keeps within a leeway, the target may use it too."""
    if vector.probe.observation is Observation.TRAPS:
        if judge(vector, reference.target.run).failed:
            raise LaunchError("it does not trap")
        return vector
    stored = vector.answers.expected
    output = reference.target.run(vector.probe.launch(buffers(vector)[0]))
    live = Table(stored.layout, output[: len(stored.data)])
    leeways = []
    for leeway in vector.answers.leeways:
        theirs, ours = live[leeway.field].ravel(), stored[leeway.field].ravel()
        within = permitted(leeway, theirs, stored.layout.field(leeway.field).type) | (theirs == ours)
        where = leeway.where & within
        terms = replace(leeway.terms, columns=(*leeway.terms.columns, "stored answer"))
        columns = (*(column[within[leeway.where]] for column in leeway.values), ours[where])
        leeways.append(Leeway(leeway.field, terms, where, columns))
    answers = with_certainty(Answers(live, tuple(leeways)), Certainty.KNOWN)
    vector = replace(vector, answers=answers, origin=reference.name)
    return from_another_card(vector) if reference.another_generation else vector
