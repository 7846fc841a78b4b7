"""What was fixed or broken between two runs."""

from dataclasses import dataclass

from ptxconform.model.results import FormResult, Results, Verdict

KINDS = ("broken", "worse", "no longer testable", "hidden", "uncovered", "fixed", "better")
_UNJUDGED = (Verdict.NOT_TESTABLE, Verdict.BLOCKED)


@dataclass(frozen=True)
class Change:
    form: str
    kind: str
    before: Verdict
    after: Verdict


def changes(earlier: Results, later: Results) -> list[Change]:
    """Of the forms that both runs have, the bad news first."""
    before = {form.form: form for form in earlier.forms}
    unmended = {form.form for form in later.failures if _failures(form) == _failures(before.get(form.form))}
    found = [
        Change(form.form, kind, before[form.form].verdict, form.verdict)
        for form in later.forms
        if form.form in before and (kind := _kind(before[form.form], form, unmended))
    ]
    return sorted(found, key=lambda change: KINDS.index(change.kind))


def _kind(old: FormResult, new: FormResult, unmended: set[str]) -> str:
    if new.verdict is Verdict.NOT_TESTABLE:
        return "" if old.verdict is new.verdict else "no longer testable"
    if new.passed:
        return "" if old.passed else "fixed"
    if old.passed:
        return "broken"
    if new.verdict is old.verdict:
        return ""
    if new.verdict.severity < old.verdict.severity and old.verdict not in _UNJUDGED:
        return "hidden" if _probes(old, old.verdict) & _probes(new, *_UNJUDGED) else "better"
    # A probe whose blocker fails just as before was not uncovered: something else has changed.
    covered = _probes(old, *_UNJUDGED) - {each.probe for each in old.findings if each.blocked_by in unmended}
    news = _probes(new, *(each for each in Verdict if each.severity > old.verdict.severity))
    return "uncovered" if news <= covered else "worse"


def _probes(form: FormResult, *verdicts: Verdict) -> set[str]:
    return {each.probe for each in form.findings if each.verdict in verdicts}


def _failures(form: FormResult | None) -> list[tuple[str, Verdict, int]]:
    return [(each.probe, each.verdict, each.differing_rows) for each in form.findings] if form else []
