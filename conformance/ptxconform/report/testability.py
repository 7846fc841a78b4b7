"""Says why forms were not testable on a target."""

import re
from collections import Counter
from collections.abc import Iterator

from ptxconform.model.results import Results, Verdict
from ptxconform.report.text import code, counted

_TOO_NEW = re.compile(r"needs sm_\d+")
_REASONS_SHOWN = 6


def reasons(results: Results) -> Iterator[str]:
    """A sentence for each, the commonest first."""
    retarget = results.settings.get("retarget")
    counts: Counter[str] = Counter()
    for form in results.forms_alone:
        if form.verdict is Verdict.NOT_TESTABLE:
            message = form.message.partition("\n")[0]
            too_new = retarget and _TOO_NEW.fullmatch(message)
            counts[
                f"`--retarget` chose {code(retarget)}, and the probe needs a newer architecture"
                if too_new
                else code(message)
            ] += 1
    commonest = counts.most_common(_REASONS_SHOWN)
    for reason, count in commonest:
        yield f"{_not_testable(count)} because {reason}."
    if others := counts.total() - sum(count for _, count in commonest):
        yield f"{_not_testable(others)} for other reasons."


def _not_testable(count: int) -> str:
    return f"{counted(count, 'form')} {'is' if count == 1 else 'are'} not testable"
