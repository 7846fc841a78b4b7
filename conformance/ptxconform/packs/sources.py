"""Finds the packs and cases that a run uses."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import ptxconform
from ptxconform.errors import SuiteError
from ptxconform.packs import cases
from ptxconform.packs.manifest import FILE_NAME, MANIFEST
from ptxconform.packs.reader import Pack
from ptxconform.packs.vector import Kind, Source

VARIABLE = "PTXCONFORM_VECTORS"


def bundled_folder() -> Path:
    """Inside the package in a wheel, and at the root of a checkout."""
    package = Path(ptxconform.__file__).parent
    return package / "vectors" if (package / "vectors").is_dir() else package.parent.parent / "vectors"


def open_sources(named: Sequence[Path] = ()) -> list[Source]:
    """The named sources alone, or else those of PTXCONFORM_VECTORS and then the bundled ones."""
    places = list(named) or [Path(entry) for entry in os.environ.get(VARIABLE, "").split(os.pathsep) if entry]
    paths = []
    for place in places:
        found = list(_find(place))
        if not found:
            raise SuiteError(f"{place} holds no pack and no cases")
        paths += found
    if not named and bundled_folder().is_dir():
        paths += _find(bundled_folder())
    if not paths:
        raise SuiteError(
            f"there are no vectors in {bundled_folder()}: name some with --vectors, "
            "or make them with `ptxconform compute`"
        )
    sources: dict[str, Source] = {}
    for path in paths:
        source: Source = cases.Cases(path) if path.name.lower().endswith(cases.SUFFIXES) else Pack(path)
        if source.provenance.kind is Kind.EMULATED and path not in named:
            raise SuiteError(
                f"{path} was recorded from an emulator and is refused as a golden: "
                "remove it, or name it with --vectors to replay it"
            )
        sources.setdefault(source.checksum, source)
    return list(sources.values())


def _find(place: Path) -> Iterator[Path]:
    """The place itself, or what lies directly in it if it is a folder of sources."""
    try:
        if not place.exists():
            raise SuiteError(f"there are no vectors at {place}: no such file or folder")
        if not place.is_dir() or _is_pack_folder(place):
            yield place
            return
        for entry in sorted(place.iterdir()):
            if not entry.name.startswith(".") and (
                _is_pack_folder(entry)
                if entry.is_dir()
                else entry.name.lower().endswith((".zip", *cases.SUFFIXES))
            ):
                yield entry
    except OSError as error:
        raise SuiteError(f"cannot read the vectors at {place}: {error}") from None


def _is_pack_folder(folder: Path) -> bool:
    """A pack that has lost its manifest counts, so that it is reported and not passed over."""
    return any(file.name == MANIFEST or FILE_NAME.fullmatch(file.name) for file in folder.iterdir())
