"""Finds the forms that a user's PTX files contain."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ptxconform import census, files
from ptxconform.errors import SuiteError
from ptxconform.model import mnemonic
from ptxconform.running.selection import census_form

MAX_BYTES = 256 << 20

_NOT_CODE = re.compile(r'//[^\r\n]*|/\*.*?(?:\*/|\Z)|"[^"\r\n]*"', re.DOTALL)
# These directives end with their line, not with a semicolon.
_LINE_DIRECTIVE = re.compile(r"\.(?:version|target|address_size|file|loc)\b[^\r\n;]*")
_BOUNDARY = re.compile(r"(?P<semicolon>;)|[{}]|(?<!:):(?!:)")
_INSTRUCTION = re.compile(
    r"\s*(?:@\s*!?\s*[\w%$]+\s+)?([a-z]\w*(?:\s*\.\w+(?:::\w+)*)*)(?![\w$])(?!\s*[,=(])"
)
_CALL = re.compile(r"\s*(?:@\s*!?\s*[\w%$]+\s+)?(call(?:\.uni)?)\s*\(")
_SPECIAL_REGISTER = re.compile(r"%\w+(?:\.[xyzw]\b)?")
_SAMPLED = ("ld", "st", "atom", "red", "suld", "sust")
"""The census does not cross all of these instructions' qualifiers with all of their types."""


@dataclass(frozen=True)
class Usage:
    forms: set[str]
    notes: list[str]
    """One for each instruction that is not tested as it is written."""


def used_by(paths: Sequence[Path]) -> Usage:
    """A folder stands for the .ptx files under it."""
    found: dict[str, Path] = {}
    for path in paths:
        inside = sorted(path.rglob("*.ptx")) if path.is_dir() else [path]
        written = {name: file for file in inside for name in _written(file)}
        if not written:
            raise SuiteError(f"{path} holds no PTX instruction")
        found = written | found
    forms, untested, sampled = set(), [], []
    for name, path in sorted(found.items()):
        if same := census_form(name):
            forms.add(same)
        elif nearest := _stand_ins(name):
            forms.update(nearest)
            sampled.append(f"{name} is tested through {' and '.join(nearest)}")
        else:
            untested.append(f"{name} in {path} is not tested: the census of sm_86 lacks it")
    if not forms:
        raise SuiteError(f"no instruction in {', '.join(map(str, paths))} is a form of sm_86")
    return Usage(forms, untested + sampled)


def _written(path: Path) -> Iterator[str]:
    code = _LINE_DIRECTIVE.sub(";", _NOT_CODE.sub(" ", files.read_text(path, "PTX", MAX_BYTES)))
    for register in set(_SPECIAL_REGISTER.findall(code)):
        if register in census.forms():
            yield register
    start, in_operands = 0, False
    for boundary in _BOUNDARY.finditer(code):
        text, start = code[start : boundary.start()], boundary.end()
        is_label = boundary[0] == ":"
        if not in_operands and not is_label and (match := _CALL.match(text) or _INSTRUCTION.match(text)):
            name = "".join(match[1].split())
            # A bare word may be a name in an initialiser, which no opcode is.
            if "." in name or name in census.forms():
                yield name
                in_operands = True
        if boundary["semicolon"]:
            in_operands = False


@cache
def _sampled_forms() -> dict[str, dict[str, set[str]]]:
    forms: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for form in census.forms():
        if (opcode := form.partition(".")[0]) in _SAMPLED:
            forms[opcode][form] = set(mnemonic.words(form))
    return forms


def _stand_ins(name: str) -> list[str]:
    """The fewest near forms that between them have every word of this one, or none."""
    words, candidates = set(mnemonic.words(name)), _sampled_forms().get(name.partition(".")[0], {})
    parts = [form for form, its in candidates.items() if its <= words]
    if not parts:
        return []
    # The first has the shape of the data; the others bring the qualifiers, on whatever type has them.
    chosen = [max(parts, key=lambda form: (bool(candidates[form] & {"v2", "v4"}), len(candidates[form])))]
    lacking = words - candidates[chosen[0]]
    if any(mnemonic.TYPE.fullmatch(word) or word in ("v2", "v4") for word in lacking):
        return []
    while lacking:
        best = max(
            candidates, key=lambda form: (len(candidates[form] & lacking), -len(candidates[form] ^ words))
        )
        if not candidates[best] & lacking:
            return []
        chosen.append(best)
        lacking -= candidates[best]
    return chosen
