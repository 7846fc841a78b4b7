"""Where a pack goes when the user names no place."""

import re
from dataclasses import replace
from pathlib import Path

from ptxconform.model.vector import Kind, Provenance
from ptxconform.packs.reader import Pack
from ptxconform.packs.sources import LOCAL_FOLDER
from ptxconform.packs.writer import holds_pack

_BRANDS = re.compile(r"\b(nvidia|geforce|tesla|gpu)\b|\(.*\)")


def default_place(provenance: Provenance) -> Path:
    """vectors/rtx3090 for an NVIDIA GeForce RTX 3090. The driver is added if that holds another's pack."""
    card = _plain(re.sub(r"\b([rg]tx) ", r"\1", _BRANDS.sub("", provenance.device.lower()))) or "card"
    if provenance.kind is not Kind.RECORDED:
        return Path(f"emulated-{card}")
    place = LOCAL_FOLDER / card
    if holds_pack(place) and not same_card_and_driver(Pack(place).provenance, provenance):
        return LOCAL_FOLDER / f"{card}-{_plain(provenance.driver_version.split()[-1])}"
    return place


def same_card_and_driver(old: Provenance, new: Provenance) -> bool:
    return replace(old, date=new.date, suite_version=new.suite_version) == new


def _plain(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))
