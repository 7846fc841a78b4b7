"""What a baseline and --since make of a form whose verdict changes."""

from dataclasses import replace
from pathlib import Path

import pytest

from made_up_results import form, results
from ptxconform.report.changes import changes
from ptxconform.running.baseline import Baseline

VERDICTS = ["exact", "not testable", "blocked", "unsupported", "wrong", "timed out", "crashed"]
KINDS = {
    "-": [],
    "B": ["broken"],
    "W": ["worse"],
    "N": ["no longer testable"],
    "H": ["hidden"],
    "U": ["uncovered"],
    "F": ["fixed"],
    "b": ["better"],
}
# From each verdict to each of VERDICTS: the kind of change, and where a baseline of the first run fails.
TABLE = {
    "exact": ("-NBBBBB", "..xxxxx"),
    "not testable": ("F-UUUUU", "..xxxxx"),
    "blocked": ("FN-UUUU", "......."),
    "unsupported": ("FNH-WWW", "....xxx"),
    "wrong": ("FNHb-WW", ".....xx"),
    "timed out": ("FNHbb-W", "......x"),
    "crashed": ("FNHbbb-", "......."),
}


def run(*verdicts, others=(), **finding):
    """One form, with a probe for each verdict."""
    forms = [form("not.b32", verdict, **finding) for verdict in verdicts]
    findings = [replace(each, probe=str(at)) for at, one in enumerate(forms) for each in one.findings]
    worst = max(forms, key=lambda each: each.verdict.severity)
    return replace(results({}), forms=[replace(worst, findings=findings), *others])


def baseline(text=""):
    return Baseline(Path("known"), text)


def kinds(earlier, later):
    return [change.kind for change in changes(earlier, later) if change.form == "not.b32"]


@pytest.mark.parametrize("before", VERDICTS)
def test_every_transition(before):
    known = baseline().updated(run(before))
    for after, kind, mark in zip(VERDICTS, *TABLE[before], strict=True):
        assert kinds(run(before), run(after)) == KINDS[kind], after
        assert bool(known.compare(run(after)).regressions) == (mark == "x"), after


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (("blocked", "exact"), ("blocked", "wrong"), "worse"),
        (("blocked", "exact"), ("exact", "wrong"), "worse"),
        (("blocked", "unsupported"), ("wrong", "unsupported"), "uncovered"),
        (("blocked", "unsupported"), ("wrong", "wrong"), "worse"),
        (("crashed", "wrong"), ("blocked", "wrong"), "hidden"),
        (("blocked", "wrong"), ("blocked", "exact"), "better"),
    ],
)
def test_runs_are_compared_probe_by_probe(before, after, kind):
    assert kinds(run(*before), run(*after)) == [kind]


@pytest.mark.parametrize(("blocker", "kind"), [("exact", "uncovered"), ("unsupported", "worse")])
def test_nothing_is_uncovered_while_its_blocker_stands(blocker, kind):
    earlier = run("blocked", blocked_by="clz.b32", others=[form("clz.b32", "unsupported")])
    assert kinds(earlier, run("crashed", others=[form("clz.b32", blocker)])) == [kind]


@pytest.mark.parametrize(
    ("text", "verdicts", "uncovered"),
    [
        ("not.b32 blocked", ["wrong"], True),
        ("not.* blocked", ["wrong"], True),
        ("* blocked", ["wrong"], False),
        ("not.b32 allowed", ["wrong"], False),
        ("not.b32 blocked", ["wrong", "blocked"], False),
    ],
)
def test_only_a_form_that_was_blocked_and_is_free_is_uncovered(text, verdicts, uncovered):
    standing = baseline(text).compare(run(*verdicts))
    assert (len(standing.uncovered), len(standing.worse)) == (uncovered, not uncovered)


def test_an_update_guards_an_uncovered_form_even_after_it_is_blocked_again():
    known = baseline("not.b32 blocked").updated(run("wrong")).updated(run("blocked"))
    assert [entry.verdict for entry in known.entries] == ["wrong"]
    assert known.compare(run("crashed")).worse
