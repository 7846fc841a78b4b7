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
    page = (ROOT / "docs" / "evidence.md").read_text("utf-8")
    section = page.partition("## Open questions")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| ([a-z].*?) \|", section, re.MULTILINE)) == asked
