"""Finds the packs and cases that a run uses."""

import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import ptxconform
from ptxconform.errors import SuiteError
from ptxconform.model.vector import Kind, Source
from ptxconform.packs import cases
from ptxconform.packs.manifest import FILE_NAME, MANIFEST
from ptxconform.packs.reader import Pack

VARIABLE = "PTXCONFORM_VECTORS"
LOCAL_FOLDER = Path("vectors")
"""Where `record` puts a pack unless told otherwise, and where a run looks for one."""


def bundled_folder() -> Path:
    """Inside the package in a wheel, and at the root of a checkout."""
    package = Path(ptxconform.__file__).parent
    return package / "vectors" if (package / "vectors").is_dir() else package.parent.parent / "vectors"


def bundled_computed() -> Pack | None:
    """Today's probes, with the oracle's answers."""
    folder = bundled_folder() / "computed"
    return Pack(folder) if folder.is_dir() else None


def bundled_sources() -> list[Source]:
    return open_sources([bundled_folder()])


def open_sources(named: Sequence[Path] = ()) -> list[Source]:
    """The named sources alone. Or else those of PTXCONFORM_VECTORS, the recordings in ./vectors, and ours."""
    places = list(named) or [Path(entry) for entry in os.environ.get(VARIABLE, "").split(os.pathsep) if entry]
    paths = []
    for place in places:
        found = list(_find(place))
        if not found:
            raise SuiteError(f"{place} holds no pack and no cases")
        paths += found
    local = {} if named else {path: each for path, each in _local().items() if isinstance(each, Pack)}
    if not named:
        paths += local
        paths += _find(bundled_folder()) if bundled_folder().is_dir() else ()
    if not paths:
        raise SuiteError(
            f"there are no vectors in {bundled_folder()}: name some with --vectors, "
            "or make them with `ptxconform compute`"
        )
    sources: dict[str, Source] = {}
    for path in paths:
        source: Source = local.get(path) or (cases.Cases(path) if _holds_cases(path) else Pack(path))
        if source.provenance.kind is Kind.EMULATED and path not in named:
            raise SuiteError(
                f"{path} was recorded from an emulator and cannot supply expected values: "
                "remove it, or name it with --vectors to replay it"
            )
        sources.setdefault(source.checksum, source)
    return list(sources.values())


def passed_over(named: Sequence[Path], used: Sequence[Source]) -> list[str]:
    """What lies in ./vectors and is not used, each with the reason."""
    paths = {Path(source.name).resolve() for source in used}
    return [] if named else [each for each in _local(but=paths).values() if isinstance(each, str)]


def is_searched(folder: Path) -> bool:
    """Whether a run that starts here finds the packs in that folder without being told."""
    return folder.resolve() in (LOCAL_FOLDER.resolve(), bundled_folder().resolve())


def _local(but: Container[Path] = ()) -> dict[Path, Pack | str]:
    """Each recording in ./vectors, and for anything else there, why it is not taken.

    Any project may have a folder of this name, so nothing here is fatal.
    """
    try:
        if not LOCAL_FOLDER.is_dir() or LOCAL_FOLDER.resolve() == bundled_folder().resolve():
            return {}
        return {path: _recording(path) for path in _find(LOCAL_FOLDER) if path.resolve() not in but}
    except (SuiteError, OSError) as error:
        return {LOCAL_FOLDER: str(error)}


def _recording(path: Path) -> Pack | str:
    try:
        if not _holds_cases(path) and (pack := Pack(path)).provenance.kind is Kind.RECORDED:
            return pack
    except SuiteError as error:
        return str(error)
    return f"{path} is not a recording of a GPU; name it with --vectors to use it"


def _holds_cases(path: Path) -> bool:
    return path.name.lower().endswith(cases.SUFFIXES)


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
