"""What becomes a golden, shown with a card that answers from a script."""

import struct
from itertools import cycle

import pytest

from ptxconform.judging.judge import judge
from ptxconform.model.answers import Certainty, any_nan, or_manual, unsettled, unspecified, within
from ptxconform.model.probe import Observation
from ptxconform.model.results import Verdict
from ptxconform.recording.journal import Entry
from ptxconform.recording.notes import Remark
from ptxconform.recording.settle import record_probe
from ptxconform.targets.base import CrashError, FaultError, HangError, NotTestableError
from tiny_packs import vector

RIVALS = unsettled("which way", {"up": 5, "down": 6})


def card(*runs):
    """Each run is an error to raise, or the words to write, with None for a word left alone."""
    script = cycle(runs)

    def run(launch):
        words = next(script)
        if isinstance(words, Exception):
            raise words
        output = bytearray(launch.output)
        for row, word in enumerate(words):
            if word is not None:
                struct.pack_into("<I", output, 4 * row, word)
        return bytes(output)

    return run


def record(answers, *runs, decides=True, earlier=None, **changes):
    computed = vector(inputs=range(len(answers)), answers=answers, **changes)
    golden, note = record_probe(computed, card(*runs), decides=decides, earlier=earlier)
    entry = Entry.decode(Entry([golden] if golden else [], {"": note}).encode())
    return next(iter(entry.vectors), None), entry.notes[""]


def verdicts(golden, *words):
    """Without --strict, and whether --strict fails it."""
    return judge(golden, card(words)).verdict, judge(golden, card(words), strict=True).failed


def test_the_cards_answer_wins_and_is_reported():
    golden, note = record([1, 2], (1, 3))
    assert verdicts(golden, 1, 3) == (Verdict.EXACT, False)
    assert verdicts(golden, 1, 2) == (Verdict.WRONG, True)
    assert "1 value, 1 of them outside" in note.remarks[Remark.DISAGREES]
    assert "0x00000003" in note.remarks[Remark.DISAGREES]


def test_bounds_stay_but_the_bits_become_known():
    golden, note = record([within(10, 8, 12, "two ulps")], (11,))
    assert not note
    assert verdicts(golden, 11) == (Verdict.EXACT, False)
    assert verdicts(golden, 10) == (Verdict.ALLOWED, True)
    assert verdicts(golden, 13) == (Verdict.WRONG, True)


def test_other_bits_than_were_known_are_reported_even_if_allowed():
    golden, note = record([any_nan(0x7FFFFFFF), or_manual(1, 2, "departs")], (0x7FC00000, 1), type="f32")
    assert "1 value, 0 of them outside" in note.remarks[Remark.DISAGREES]
    assert verdicts(golden, 0x7FFFFFFF, 2) == (Verdict.ALLOWED, True)


def test_a_recording_strikes_out_rivals():
    golden, note = record([RIVALS, RIVALS], (6, 6))
    assert (note.remarks, note.votes) == ({}, {"which way": {"up": [0, 2], "down": [2, 2]}})
    assert verdicts(golden, 5, 6) == (Verdict.WRONG, True)


def test_another_architecture_strikes_out_nothing():
    golden, _ = record([RIVALS], (6,), decides=False)
    assert verdicts(golden, 5)[0] is Verdict.ALLOWED


def test_values_of_one_card_never_become_goldens():
    golden, note = record([unspecified(0, "the SM count", Certainty.VARIES), 1], (82, 1))
    assert (golden.answers.expected["d"].ravel().tolist(), bool(note)) == ([0, 1], False)
    assert verdicts(golden, 28, 1) == (Verdict.ALLOWED, False)


def test_a_value_that_may_vary_and_does_is_marked():
    loose = within(10, 8, 12, "any order")
    golden, note = record([loose, loose], (9, 9), (11, 9))
    assert list(note.remarks) == [Remark.VARIES]
    assert verdicts(golden, 12, 9) == (Verdict.ALLOWED, False)
    assert verdicts(golden, 10, 10) == (Verdict.ALLOWED, True)
    assert verdicts(golden, 13, 9)[0] is Verdict.WRONG
    again, _ = record([loose, loose], (9, 9), earlier=golden)
    assert verdicts(again, 12, 9) == (Verdict.ALLOWED, False)


def test_an_earlier_recording_counts_as_a_run():
    earlier, _ = record([1], (1,))
    golden, note = record([1], (2,), earlier=earlier)
    assert (golden, list(note.remarks)) == (None, [Remark.UNSTABLE])


@pytest.mark.parametrize(
    ("runs", "remark", "message"),
    [
        ([(1, 2), (1, 3)], Remark.UNSTABLE, "1 value changed"),
        ([(1, None)], Remark.FAILED, "never wrote 1 output"),
        ([(1, 2, 3)], Remark.FAILED, "past the end"),
        ([FaultError("illegal address")], Remark.FAILED, "illegal address"),
        ([HangError("no answer"), (1, 2)], Remark.FAILED, "no answer"),
        ([NotTestableError("too old")], Remark.NOT_TESTABLE, "too old"),
    ],
)
def test_what_is_left_out(runs, remark, message):
    golden, note = record([1, 2], *runs)
    assert golden is None
    assert message in note.remarks[remark]


def test_a_result_may_equal_one_runs_poison():
    golden, _ = record([1], (0xA5A5A5A5,))
    assert verdicts(golden, 0xA5A5A5A5)[0] is Verdict.EXACT


def test_one_stray_fault_is_tried_again():
    golden, note = record([1], FaultError("a neighbour's"), (1,), (1,))
    assert golden and not note


@pytest.mark.parametrize(
    ("runs", "observation", "remarks"),
    [
        ([FaultError("trap")], Observation.TRAPS, []),
        ([(1,)], Observation.VALUES, [Remark.DISAGREES]),
        ([FaultError("trap"), (1,)], None, [Remark.UNSTABLE]),
        ([CrashError("out of memory")], None, [Remark.FAILED]),
    ],
)
def test_a_probe_that_must_trap(runs, observation, remarks):
    golden, note = record([1], *runs, observation=Observation.TRAPS)
    assert (golden and golden.probe.observation, list(note.remarks)) == (observation, remarks)
