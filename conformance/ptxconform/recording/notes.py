"""What a recording learnt about each probe, besides its answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

Votes = dict[str, dict[str, list[int]]]
"""For each open question and each rival rule: on how many values the card agreed, and of how many."""


class Remark(StrEnum):
    VARIES = "varies"
    """Some values changed between runs, as the manual allows. They are marked, and the rest is kept."""
    UNSTABLE = "unstable"
    FAILED = "failed"
    NOT_TESTABLE = "not testable"


LEFT_OUT = (Remark.UNSTABLE, Remark.FAILED, Remark.NOT_TESTABLE)


@dataclass(frozen=True)
class Note:
    remarks: dict[str, str] = field(default_factory=dict)
    """A message for each Remark that applies."""
    votes: Votes = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.remarks or self.votes)


def tally(ballots: Iterable[Votes]) -> Votes:
    total: Votes = {}
    for votes in ballots:
        for question, rivals in votes.items():
            for rival, (agreed, asked) in rivals.items():
                counts = total.setdefault(question, {}).setdefault(rival, [0, 0])
                counts[0] += agreed
                counts[1] += asked
    return total
