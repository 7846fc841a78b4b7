import re
from pathlib import Path

import pytest

from ptxconform.model.answers import Certainty
from ptxconform.packs.reader import Pack

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_page_lists_the_open_questions_of_the_bundled_pack():
    pack = Pack(ROOT / "vectors" / "computed")
    asked = {
        leeway.terms.reason
        for form in pack.headings
        for vector in pack.vectors(form)
        for leeway in vector.answers.leeways
        if leeway.terms.certainty is Certainty.UNSETTLED
    }
    section = (ROOT / "docs" / "evidence.md").read_text("utf-8").partition("## Open questions")[2]
    listed = set(re.findall(r"^\| ([a-z].*?) \|", section, re.MULTILINE))
    for opcodes, question in re.findall(r"^\| (`.*?) \| (.*) \|", section, re.MULTILINE):
        listed |= {f"{opcode}: {question}" for opcode in re.findall(r"\w+", opcodes)}
    assert listed == asked
