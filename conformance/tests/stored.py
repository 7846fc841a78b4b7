"""The computed pack that ships, for the tests that hold it to its claims."""

import random
from functools import cache
from itertools import pairwise

import pytest

from ptxconform.packs.reader import Pack
from ptxconform.packs.sources import bundled_folder

FOLDER = bundled_folder() / "computed"
VERSION_BEFORE = {
    new: old for old, new in pairwise("7.1 7.2 7.3 7.4 7.5 7.6 7.7 7.8 8.0 8.1 8.2 8.3 8.4 8.5".split())
}
TARGET_BEFORE = {
    new: old for old, new in pairwise([20, 30, 32, 35, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86])
}


@cache
def pack():
    return Pack(FOLDER)


@cache
def probes():
    return [vector.probe for form in pack().headings for vector in pack().vectors(form)]


def sample_or_all(size):
    """Runs a test twice: with `pick` choosing a seeded sample of that size, and, if slow, everything."""
    return pytest.mark.parametrize(
        "pick",
        [
            pytest.param(lambda items: sample(items, size), id="sample"),
            pytest.param(list, id="all", marks=pytest.mark.slow),
        ],
    )


def sample(items, size):
    """In their own order, in which the pack reads fastest."""
    items = list(items)
    return [items[at] for at in sorted(random.Random(86).sample(range(len(items)), min(size, len(items))))]
