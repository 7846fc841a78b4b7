"""What the recorder keeps, shown with a card that answers from a script."""

import struct
from itertools import cycle

import pytest

from ptxconform.model.answers import Certainty, unsettled, unspecified, within
from ptxconform.model.probe import Observation
from ptxconform.recording.journal import Entry
from ptxconform.recording.notes import Remark
from ptxconform.recording.settle import record_probe
from ptxconform.targets.base import CrashError, FaultError, HangError, NotTestableError, UnsupportedError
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


def record(answers, *runs, earlier=None, **changes):
    computed = vector(inputs=range(len(answers)), answers=answers, **changes)
    kept, note = record_probe(computed, card(*runs), earlier)
    entry = Entry.decode(Entry([kept] if kept else [], {"": note}).encode())
    return next(iter(entry.vectors), None), entry.notes[""]


def words(kept):
    return kept.answers.expected["d"].ravel().tolist()


def test_the_cards_bits_are_kept_and_none_of_the_oracles_tolerances():
    answers = [2, within(10, 8, 12, "two ulps"), unspecified(0, "the SM count", Certainty.VARIES)]
    kept, note = record(answers, (3, 11, 82))
    assert (words(kept), kept.answers.leeways, bool(note)) == ([3, 11, 82], (), False)


def test_rival_rules_get_votes():
    _, note = record([RIVALS, RIVALS], (6, 6))
    assert (note.remarks, note.votes) == ({}, {"which way": {"up": [0, 2], "down": [2, 2]}})


def test_a_value_that_may_vary_and_does_is_marked():
    loose = within(10, 8, 12, "any order")
    kept, note = record([loose, loose], (9, 9), (11, 9))
    again, _ = record([loose, loose], (9, 9), earlier=kept)
    assert list(note.remarks) == [Remark.VARIES]
    for each in (kept, again):
        assert each.answers.marked("d", Certainty.VARIES).tolist() == [True, False]


@pytest.mark.parametrize(
    ("observation", "remark"),
    [(Observation.UNLOADABLE, Remark.NOT_TESTABLE), (Observation.VALUES, Remark.FAILED)],
)
def test_a_refusal_is_a_failure_unless_no_driver_loads_the_form(observation, remark):
    kept, note = record([1], UnsupportedError("NOT_FOUND"), observation=observation)
    assert (kept, list(note.remarks)) == (None, [remark])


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
    assert words(golden) == [0xA5A5A5A5]


def test_one_stray_fault_is_tried_again():
    golden, note = record([1], FaultError("a neighbour's"), (1,), (1,))
    assert golden and not note


@pytest.mark.parametrize(
    ("runs", "observation", "remarks"),
    [
        ([FaultError("trap")], Observation.TRAPS, []),
        ([(1,)], Observation.VALUES, []),
        ([FaultError("trap"), (1,)], None, [Remark.UNSTABLE]),
        ([CrashError("out of memory")], None, [Remark.FAILED]),
    ],
)
def test_a_probe_that_must_trap(runs, observation, remarks):
    golden, note = record([1], *runs, observation=Observation.TRAPS)
    assert (golden and golden.probe.observation, list(note.remarks)) == (observation, remarks)
