"""The oracle against what sm_86 cards returned. A case's statements are put to it one after another."""

import gzip
import json
import re
from dataclasses import replace

import pytest

from ptxconform import census
from ptxconform.model.answers import Loose
from ptxconform.probes.tools import elementwise, scalar
from scalar_answers import allows, answers_of, bits_of

FAMILIES = ("integer", "extended", "float", "half", "compare", "logic", "move", "convert")
ACCESS = re.compile(r"\[%(?:in|out)(?:\+(\d+))?\]")


def statements(case):
    """The kernel's loads, work and stores."""
    text = case["ptx"].partition("\n{")[2]
    lines = [line.strip() for line in text.splitlines() if line.strip().endswith(";")]
    first = next((at for at, line in enumerate(lines) if line.startswith("ld.global")), len(lines))
    return [line for line in lines[first:-1] if not line.startswith(".")]


def is_scalar(case):
    def known(line):
        form = line.split()[0]
        if re.fullmatch(r"(ld|st)\.global\.[bufs]\d+", form):
            return ACCESS.search(line)
        return form in census.forms() and census.forms()[form][0].family in FAMILIES and "%out" not in line

    lines = statements(case)
    under_test = census.forms().get(case["name"].split()[0])
    return under_test and under_test[0].opcode not in ("ld", "st") and lines and all(map(known, lines))


def shape(statement):
    return [re.sub(r"[^{,|]", "", operand) for operand in scalar.operands(statement)]


class Machine:
    """A register holds, for each thread, the answers for its elements, and their field."""

    def __init__(self, threads):
        self.threads, self.registers, self.carry = threads, {}, [0] * threads

    def words(self, operand):
        if operand.lstrip("!") not in self.registers:
            return [int(operand, 0) % 2**64] * self.threads
        answers, count, width, _ = self.registers[operand.lstrip("!")]
        rows = (answers[at : at + count] for at in range(0, len(answers), count))
        return [sum(bits_of(answer) << width * at for at, answer in enumerate(row)) for row in rows]

    def run(self, line):
        rows = census.forms()[line.split()[0]]
        row = next(row for row in rows if shape(row.example) == shape(line))
        signature = elementwise.signature(row)
        written, *read = (re.findall(r"[^{}, |]+", operand) for operand in scalar.operands(line))
        read = [name for operand in read for name in operand]
        columns = {"carry": self.carry}
        for field, name in zip(signature.sources, read, strict=False):
            width = 8 * field.size // field.count
            places = range(0, 8 * field.size, width)
            columns[field.name] = [
                word >> at & (1 << width) - 1 for word in self.words(name) for at in places
            ]
            if name.startswith("!"):
                negated = signature.statement.replace(f"%{field.name}", f"!%{field.name}")
                signature = replace(signature, statement=negated)
        answers = answers_of(elementwise.probe(row, signature, columns))
        self.carry = answers.get("carry_out", self.carry)
        for field, name in zip(signature.results, written, strict=False):
            self.registers[name] = answers[field.name], field.count, 8 * field.size // field.count, field.type


def mismatches(case):
    threads = case["block"][0] * case["grid"][0]
    machine, wrong, compared = Machine(threads), [], 0
    for line in statements(case):
        if not line.startswith(("ld.", "st.")):
            machine.run(line)
            continue
        loading = line.startswith("ld.")
        data = bytes.fromhex(case["input" if loading else "expected"])
        width, register = int(re.search(r"\d+", line)[0]), scalar.operands(line)[not loading]
        starts = range(int(ACCESS.search(line)[1] or 0), len(data), len(data) // threads)
        words = [int.from_bytes(data[start : start + width // 8], "little") for start in starts]
        if loading:
            machine.registers[register] = words, 1, width, "bits"
            continue
        answers, count, element_width, kind = machine.registers[register]
        if width < element_width:
            answers = [answer % (1 << width) for answer in answers]
        width = element_width
        recorded = [word >> width * at & (1 << width) - 1 for word in words for at in range(count)]
        for index, (answer, bits) in enumerate(zip(answers, recorded, strict=True)):
            compared += 1
            # Only an approximation may differ from the answer that the oracle puts first.
            approximate = isinstance(answer, Loose) and re.search(r"\.(approx|full)\.", case["name"])
            if not (allows(answer, bits, kind, strictly=True) if approximate else bits == bits_of(answer)):
                wrong.append((case["name"], index, hex(bits), answer))
    assert compared
    return wrong


@pytest.mark.parametrize(
    ("name", "fewest"), [("scalar", 265), ("half", 375), ("forms", 107), ("approx", 22), ("warp", 40)]
)
def test_the_oracle_gives_what_cards_gave(shared_hardware, name, fewest):
    with gzip.open(shared_hardware / "cases" / f"{name}.jsonl.gz") as file:
        cases = list(filter(is_scalar, map(json.loads, file)))
    wrong = [mismatch for case in cases for mismatch in mismatches(case)[:2]]
    assert wrong == []
    assert len(cases) >= fewest
