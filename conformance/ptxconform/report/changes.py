"""What was fixed or broken between two runs."""

from dataclasses import dataclass

from ptxconform.model.results import FormResult, Results, Verdict

KINDS = ("broken", "worse", "no longer testable", "fixed", "better")


@dataclass(frozen=True)
class Change:
    form: str
    kind: str
    before: Verdict
    after: Verdict


def changes(earlier: Results, later: Results) -> list[Change]:
    """Of the forms that both runs have, the bad news first."""
    before = {form.form: form for form in earlier.forms}
    found = [
        Change(form.form, kind, before[form.form].verdict, form.verdict)
        for form in later.forms
        if form.form in before and (kind := _kind(before[form.form], form))
    ]
    return sorted(found, key=lambda change: KINDS.index(change.kind))


def _kind(old: FormResult, new: FormResult) -> str:
    if new.verdict is Verdict.NOT_TESTABLE:
        return "" if old.verdict is new.verdict else "no longer testable"
    if new.passed:
        return "" if old.passed else "fixed"
    if not old.failed:
        return "broken" if old.passed else "worse"
    if new.verdict is old.verdict:
        return ""
    return "worse" if new.verdict.severity > old.verdict.severity else "better"
