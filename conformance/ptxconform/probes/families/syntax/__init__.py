"""What compilers write around instructions. Each check has one unusual thing in an otherwise plain kernel."""

from collections.abc import Callable
from functools import partial

from ptxconform.model.probe import Probe
from ptxconform.model.vector import Heading
from ptxconform.probes import lists
from ptxconform.probes.families.syntax import data, directives, functions, text

_TOPICS = text.TOPICS | data.TOPICS | functions.TOPICS | directives.TOPICS


@lists("syntax")
def checks() -> dict[Heading, Callable[[], Probe]]:
    headed = {
        Heading(f"syntax.{topic}.{thing}", "syntax", f"syntax.{topic}"): check
        for topic, things in _TOPICS.items()
        for thing, check in things.items()
    }
    return {heading: partial(check.probe, heading) for heading, check in headed.items()}
