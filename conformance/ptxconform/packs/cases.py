"""JSON Lines cases: one launch a line, with the bytes that somebody saw it return."""

import gzip
import hashlib
import json
import math
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxconform import census, files
from ptxconform.errors import SuiteError
from ptxconform.model.answers import Answers, Certainty, Leeway, Terms
from ptxconform.model.probe import Probe
from ptxconform.model.ptx_text import without_comments
from ptxconform.model.table import Field, Layout, Table
from ptxconform.model.vector import Heading, Kind, Provenance, Vector
from ptxconform.packs.records import dimensions, natural, text

SUFFIXES = (".jsonl", ".jsonl.gz")
MAX_BYTES = 256 << 20


class Cases:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.provenance = Provenance(Kind.CASES, suite_version="")
        self.headings: dict[str, Heading] = {}
        self._vectors: dict[str, list[Vector]] = {}
        data = _read(path)
        self.checksum = hashlib.sha256(data).hexdigest()
        for number, line in enumerate(data.rstrip(b"\0").splitlines(), 1):
            try:
                if source := files.text(line).strip():
                    self._add(json.loads(source, strict=False), f"{path}:{number}")
            except KeyError as error:
                raise SuiteError(f"{path}, line {number}: the case has no {error}") from None
            except (TypeError, ValueError, RecursionError) as error:
                raise SuiteError(f"{path}, line {number}: this is not a case: {error}") from None
        if not self.headings:
            raise SuiteError(f"{path} holds no cases")

    def vectors(self, form: str) -> list[Vector]:
        return list(self._vectors.get(form, ()))

    def _add(self, case: dict[str, Any], place: str) -> None:
        if not isinstance(case, dict):
            raise TypeError("it is not a JSON object")
        name, ptx = text(case["name"]), text(case["ptx"])
        if not name.strip():
            raise ValueError("its name is empty, and must start with a form")
        form, *_ = name.split()
        if form not in self.headings:
            self.headings[form] = _heading(form)
        heading = self.headings[form]
        grid, block = dimensions(case["grid"]), dimensions(case["block"])
        given, wanted = bytes.fromhex(case["input"]), bytes.fromhex(case["expected"])
        if not wanted:
            raise ValueError("it expects no output")
        threads = math.prod(grid + block)
        rows = threads if len(wanted) % threads == 0 else 1
        inputs, expected = _words("input", given, rows), _words("output", wanted, rows)
        statement = re.search(rf"(?<![\w.]){re.escape(form)}\s[^;]*;", without_comments(ptx))
        probe = Probe(
            name,
            form,
            heading.family,
            heading.opcode,
            statement[0] if statement else "",
            ptx,
            inputs,
            expected.layout,
            grid,
            block,
            natural(case.get("shared", 0)),
            input_is_scratch=True,
        )
        credits = ", ".join(text(case[key]) for key in ("gpu", "source") if key in case)
        self._vectors.setdefault(form, []).append(
            Vector(
                probe,
                Answers(expected, _leeways(case, probe, expected)),
                self.provenance.evidence,
                f"{place} ({credits})" if credits else place,
                starts_zeroed=True,
            )
        )


def _read(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = bytearray()
            while len(data) <= MAX_BYTES and (chunk := file.read(1 << 20)):
                data += chunk
    except (OSError, EOFError, zlib.error) as error:
        raise SuiteError(f"cannot read the cases in {path}: {error}") from None
    if len(data) > MAX_BYTES:
        raise SuiteError(f"{path} is too large: the limit for cases is {MAX_BYTES >> 20} MiB unpacked")
    return bytes(data)


def _heading(form: str) -> Heading:
    """The census samples some cross products, so a legal form may be known only by its opcode."""
    rows = census.forms().get(form) or [row for row in census.rows() if form.startswith(row.opcode + ".")]
    if not rows:
        return Heading(form, "other", form.split(".")[0])
    row = max(rows, key=lambda row: len(row.opcode))
    return Heading(form, row.family, row.opcode)


def _words(name: str, data: bytes, rows: int) -> Table:
    """A case gives no types, so a row is one thread's share of the buffer, as plain words."""
    stride = max(1, len(data) // rows if len(data) % rows == 0 else len(data))
    width = math.gcd(stride, 4)
    return Table(Layout((Field(name, f"b{8 * width}", stride // width),), (0,), stride), data)


def _leeways(case: dict[str, Any], probe: Probe, expected: Table) -> tuple[Leeway, ...]:
    rows = np.ones(expected.rows, bool)
    if "ungraded" in case:
        terms = Terms(_reason(case, "ungraded"), Certainty.UNKNOWN, anything=True)
    elif "deviates" in case:
        terms = Terms(_reason(case, "deviates"), anything=True)
    else:
        terms, rows = Terms("the manual fixes no result", anything=True), _unspecified_rows(probe)
        if len(rows) != expected.rows or not rows.any():
            return ()
    return (Leeway("output", terms, np.repeat(rows, expected.layout.fields[0].count), ()),)


def _reason(case: dict[str, Any], key: str) -> str:
    """An export may write "" for a key that is not set, and that must not let every output pass."""
    if not (reason := text(case[key])).strip():
        raise ValueError(f"{key!r} is empty; give the reason, or leave the key out")
    return reason


def _unspecified_rows(probe: Probe) -> NDArray[np.bool_]:
    """Zero divisors, and bases of `fns` above 31, where each row holds just the operands in order."""
    stride, data = probe.inputs.layout.stride, probe.inputs.data
    division = re.fullmatch(r"(?:div|rem)\.[us](16|32|64)", probe.form)
    if division and stride == int(division[1]) // 4:
        return np.asarray(np.frombuffer(data, f"<u{stride // 2}")[1::2] == 0)
    if probe.form == "fns.b32" and stride == 12:
        return np.frombuffer(data, "<u4")[1::3] > 31
    return np.zeros(0, bool)
