"""Says in plain sentences what hardware stands behind the answers."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ptxconform.model.agreement import Agreement
from ptxconform.model.architecture import SM_86
from ptxconform.report.text import code, counted

_THE_REST = {
    Agreement.CONTRADICTED: "{} on which it contradicts the oracle",
    Agreement.OTHER_GENERATION: "{} on which generations differ",
    Agreement.COMPILER_FAULT: "{} that ptxas miscompiles",
    Agreement.NOT_RECORDED: "{} with a probe that it has not run",
}

Tallies = Mapping[str, Counter[Agreement]]
"""For each recorded architecture, the number of forms with each agreement."""


def tally(agreements: Iterable[Mapping[str, Agreement]]) -> Tallies:
    tallies: dict[str, Counter[Agreement]] = {}
    for of_one_form in agreements:
        for architecture, agreement in of_one_form.items():
            tallies.setdefault(architecture, Counter())[agreement] += 1
    return tallies


def names(packs: Iterable[Mapping[str, str]], architecture: str) -> str:
    """The cards of that architecture among the packs, as results describe them."""
    devices = (
        pack.get("device", "") for pack in packs if pack.get("evidence") == f"recorded on {architecture}"
    )
    return f"{' and '.join(map(code, dict.fromkeys(devices)))} ({code(architecture)})"


def headline(tallies: Tallies, packs: Iterable[Mapping[str, str]]) -> str:
    if not tallies:
        return "No recording from a card stands behind these answers."
    packs = list(packs)
    clauses = [f"the {names(packs, card)} {confirmed(forms)}" for card, forms in tallies.items()]
    clauses += [] if str(SM_86) in tallies else [f"no {SM_86} card has been recorded"]
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def confirmed(forms: Counter[Agreement]) -> str:
    return f"confirmed the answers of {forms[Agreement.CONFIRMED]:,} of {counted(forms.total(), 'form')}"


def the_rest(forms: Counter[Agreement]) -> str:
    """Empty if every form is confirmed."""
    return "; ".join(
        phrase.format(counted(forms[agreement], "form"))
        for agreement, phrase in _THE_REST.items()
        if forms[agreement]
    )
