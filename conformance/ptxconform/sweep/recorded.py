"""A card's digests, as an attachment of its pack."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptxconform.errors import SuiteError
from ptxconform.model.architecture import SM_86, Architecture
from ptxconform.model.vector import Kind, Source
from ptxconform.packs.reader import Pack
from ptxconform.sweep.inputs import RUN
from ptxconform.sweep.kernel import Digests, Sweep

ATTACHMENT = "sweeps"
VERSION = 1


@dataclass(frozen=True)
class Recorded:
    pack: Pack
    digests: dict[range, Digests]

    def another_generation(self, judged_as: Architecture) -> Architecture | None:
        provenance = self.pack.provenance
        other = provenance.kind is Kind.RECORDED and provenance.architecture != judged_as
        return provenance.architecture if other else None


def entry(sweep: Sweep, digests: Mapping[range, Digests]) -> dict[str, Any]:
    """What the attachment holds of one form."""
    chunks = [
        [chunk.start, chunk.stop, digest.astype(">u8").tobytes().hex()] for chunk, digest in digests.items()
    ]
    return {"key": sweep.key, "chunks": chunks}


def attachment(entries: Mapping[str, Any], earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
    return {"version": VERSION, "forms": {**(earlier["forms"] if earlier else {}), **entries}}


class Shelf:
    """The digests that some packs hold, the best evidence first."""

    def __init__(self, sources: Iterable[Source]) -> None:
        packs = [source for source in sources if isinstance(source, Pack)]
        packs.sort(
            key=lambda pack: (
                pack.provenance.kind is not Kind.RECORDED,
                pack.provenance.architecture != SM_86,
            )
        )
        self._entries = [(pack, _entries(pack)) for pack in packs]

    def holds(self, form: str) -> bool:
        return any(form in entries for _, entries in self._entries)

    def find(self, sweep: Sweep) -> Recorded | None:
        for pack, entries in self._entries:
            try:
                if (found := entries.get(sweep.row.form)) and found["key"] == sweep.key:
                    return Recorded(pack, dict(_chunk(sweep, chunk) for chunk in found["chunks"]))
            except (LookupError, TypeError, ValueError) as error:
                raise SuiteError(
                    f"the digests of {sweep.row.form} in {pack.name} are damaged: {error}"
                ) from None
        return None


def _entries(pack: Pack) -> dict[str, Any]:
    stored = pack.attachment(ATTACHMENT) or attachment({})
    try:
        if stored["version"] > VERSION:
            raise SuiteError(f"{pack.name} holds sweeps in format {stored['version']}: upgrade ptxconform")
        return dict(stored["forms"])
    except (LookupError, TypeError, ValueError) as error:
        raise SuiteError(f"the sweeps in {pack.name} are damaged: {error}") from None


def _chunk(sweep: Sweep, stored: Sequence[Any]) -> tuple[range, Digests]:
    start, stop, text = stored
    chunk, digest = range(start, stop), np.frombuffer(bytes.fromhex(text), ">u8").astype(np.uint64)
    whole_runs = start % RUN == 0 and (stop % RUN == 0 or stop == sweep.inputs.count)
    if not (0 <= start < stop <= 1 << 32 and whole_runs and len(digest) == sweep.sums):
        raise ValueError(f"{start}:{stop} is not a chunk with {sweep.sums} sums")
    return chunk, digest
