"""Groups failing forms by their likely cause, names each, and puts them in the order in which to fix them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from ptxconform.errors import SuiteError
from ptxconform.model.results import FormResult, Results, Verdict
from ptxconform.report import beside
from ptxconform.report.everyday import is_everyday
from ptxconform.report.naming import key_of, unique_names
from ptxconform.report.sample import sample
from ptxconform.report.suspects import Suspect, Suspects, special_case
from ptxconform.report.text import code, contents
from ptxconform.report.wording import describe, names

_URGENCY = {
    Verdict.WRONG: 0,
    Verdict.CRASHED: 0,
    Verdict.TIMED_OUT: 0,
    Verdict.ALLOWED: 1,
    Verdict.UNSUPPORTED: 2,
}
_EVERYDAY_WEIGHT, _ODD_INPUTS_WEIGHT = 10, 0.25


@dataclass(frozen=True)
class Cause:
    verdict: Verdict
    title: str
    """Names stand in backticks, here and in the other sentences."""
    remarks: list[str]
    sample: str
    """One failure, in a line."""
    forms: list[FormResult]
    """The plainest comes first, and those that it blocks last."""
    weight: float
    """Its forms, counted for more if compilers emit one every day, and for less if only odd inputs fail."""
    name: str = ""
    """What `--cause` and links call it: lower-case letters, digits, `_` and `-`."""

    def document(self) -> dict[str, Any]:
        return vars(self) | {"forms": [form.form for form in self.forms]}


def causes(results: Results) -> list[Cause]:
    """Every failing form is in exactly one. What misleads or kills a program comes before what is refused."""
    suspects = Suspects(results)
    groups: dict[Suspect, list[FormResult]] = defaultdict(list)
    blocked: dict[Suspect, list[FormResult]] = defaultdict(list)
    unexplained: dict[str, list[FormResult]] = defaultdict(list)
    failures = {form.form: form for form in results.failures}
    apart: list[FormResult] = []
    for form in sorted(failures.values(), key=_plainness):
        if form.verdict is not Verdict.BLOCKED:
            (groups[suspects.of(form)] if form.is_form else apart).append(form)
            continue
        culprit = _culprit(form, failures)
        if (
            culprit in suspects.judged
            and suspects.judged[culprit].failed
            and not special_case(suspects.judged[culprit])
        ):
            blocked[suspects.of(suspects.judged[culprit])].append(form)
        else:
            unexplained[culprit].append(form)
    found = [(key_of(each), _cause(each, forms, blocked[each], suspects)) for each, forms in groups.items()]
    for culprit, forms in unexplained.items():
        found.append((("blocked by", culprit or "other instructions"), _blockage(culprit, forms)))
    for key, title, remarks, members in beside.causes(apart):
        # Where a failing form explains a program, mending that form comes first.
        weight = 0 if members[0].failing_forms else len(members) * _EVERYDAY_WEIGHT
        found.append((key, Cause(members[0].verdict, title, remarks, sample(members[0]), members, weight)))
    unique = unique_names([key for key, _ in found])
    named = [replace(cause, name=name) for (_, cause), name in zip(found, unique, strict=True)]
    return sorted(named, key=lambda each: (_URGENCY.get(each.verdict, 3), -each.weight))


def forms_of_cause(results: Results, name: str) -> list[str]:
    """The forms that fail for the cause of that name, and then those that they block."""
    by_name = {cause.name: cause for cause in causes(results)}
    if name not in by_name:
        similar = get_close_matches(name, by_name) or list(by_name)[:3]
        advice = f"try {' or '.join(similar)}" if similar else "nothing failed in them"
        raise SuiteError(f"these results have no likely cause named {name!r}; {advice}")
    return [form.form for form in by_name[name].forms]


def _culprit(form: FormResult, failures: dict[str, FormResult]) -> str:
    """What blocks a form may be blocked itself."""
    chain = [form.form]
    while (link := failures.get(chain[-1])) and link.verdict is Verdict.BLOCKED and link.findings:
        if link.findings[0].blocked_by in ("", *chain):
            break
        chain.append(link.findings[0].blocked_by)
    return chain[-1] if len(chain) > 1 else ""


def _plainness(form: FormResult) -> tuple[bool, int, bool]:
    return not is_everyday(form.form), form.form.count("."), not form.form.endswith("32")


def _cause(suspect: Suspect, forms: list[FormResult], blocked: list[FormResult], suspects: Suspects) -> Cause:
    if suspect.modifier:
        forms.sort(key=lambda form: not suspects.guilty_modifiers(form))
    title, remarks = describe(suspect, forms, suspects)
    remarks += [f"it blocks {contents(blocked, 'other form')}"] if blocked else []
    weight = len(forms + blocked) * (_ODD_INPUTS_WEIGHT if suspect.symptom.startswith("only") else 1)
    if not suspect.case and any(is_everyday(form.form) for form in forms):
        weight *= _EVERYDAY_WEIGHT
    return Cause(suspect.verdict, title, remarks, sample(forms[0]), forms + blocked, weight)


def _blockage(culprit: str, forms: list[FormResult]) -> Cause:
    what = code(culprit) if culprit else "The code around the instruction"
    title = f"{what} blocks {contents(forms)} of {names(form.opcode for form in forms)}"
    return Cause(Verdict.BLOCKED, title, [], sample(forms[0]), forms, len(forms))
