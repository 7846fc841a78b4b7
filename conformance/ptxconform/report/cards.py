"""Says in plain sentences what hardware stands behind the expected values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ptxconform.model.agreement import Agreement
from ptxconform.model.architecture import SM_86
from ptxconform.report.text import code, counted

_THE_REST = {
    Agreement.CONTRADICTED: "It contradicted the oracle on {}.",
    Agreement.OTHER_GENERATION: "It returned other values for {}, as its generation should.",
    Agreement.COMPILER_FAULT: "It returned other values for {} that ptxas miscompiles.",
    Agreement.NOT_RECORDED: "It has not run every probe of {}.",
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
    return " ".join(sentences(tallies, list(packs), brief=True))


def sentences(tallies: Tallies, packs: Sequence[Mapping[str, str]], brief: bool) -> Iterator[str]:
    for card, forms in tallies.items():
        yield f"The {names(packs, card)} {confirmed(forms)}."
        if not brief and (rest := the_rest(forms)):
            yield rest
    if not tallies:
        yield "No recording from a card confirms these expected values."
    elif str(SM_86) not in tallies:
        yield f"No {SM_86} card has been recorded."


def confirmed(forms: Counter[Agreement]) -> str:
    share = f"{forms[Agreement.CONFIRMED]:,} of {counted(forms.total(), 'form')}"
    return f"confirmed the expected values of {share}"


def the_rest(forms: Counter[Agreement]) -> str:
    """Empty if every form is confirmed."""
    return " ".join(
        phrase.format(counted(forms[agreement], "form"))
        for agreement, phrase in _THE_REST.items()
        if forms[agreement]
    )
