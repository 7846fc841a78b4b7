"""A baseline tells a new probe from one that it has seen by the probe's edition."""

import hashlib

import stored
from ptxconform.model.probe import EDITION

FIRST_EDITION = 20_725, "aa23d34356d2f9c56c9ef55379d59c23f1f1b675469258b8a5ba53bb70729613"
"""The number of its probes, and the digest of their names."""


def test_the_first_edition_gains_no_probe():
    editions = {probe.name: probe.edition for probe in stored.probes()}
    assert set(editions.values()) == set(range(1, EDITION + 1))
    names = sorted(name for name, edition in editions.items() if edition == 1)
    assert (len(names), hashlib.sha256("\n".join(names).encode()).hexdigest()) == FIRST_EDITION, (
        f"Give each new or renamed probe `edition={EDITION}`, or it will turn old baselines red. "
        "Change FIRST_EDITION only if you have removed or renamed one of its probes."
    )
