"""The HTML report in a real browser."""

import os
import shutil

import pytest

from made_up_results import hostile_results, results
from ptxconform import census
from ptxconform.report import html
from ptxconform.report.model import Report

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect


@pytest.fixture(scope="module")
def browser():
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH, and CHROMIUM names none")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """At the end, the page must have raised no error and asked for no other file."""
    page, trouble, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or trouble.append(request.url))

    def visit(report):
        path.write_text(html.render(report), "utf-8")
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert not trouble


def test_from_the_whole_census_down_to_one_input(visit):
    passing = dict.fromkeys(census.forms(), "exact")
    faults = {name: "wrong" for name in passing if name.startswith("add.") and ".sat.f16" in name}
    page = visit(Report(results(passing | faults | {"min.f16": "unsupported"}), earlier=results(passing)))
    matches, total = page.locator("#matches"), f"{len(passing):,}"
    expect(page.locator("h1")).to_have_text(f"{len(passing) - 9:,} of {total} forms pass")
    expect(page.locator("#rows tr")).to_have_count(100)
    page.click("#more")
    expect(page.locator("#rows tr")).to_have_count(200)

    page.get_by_text(".sat is wrong in 8 f16 forms").click()
    expect(matches).to_have_text(f"8 of {total}")
    expect(matches).to_be_in_viewport()
    page.locator("#rows").get_by_text("add.sat.f16", exact=True).click()
    expect(page.locator("#detail tbody td")).to_contain_text(["7", "a = 0x0a", "a = 0x0b"])
    expect(page.locator("#detail .actual")).to_have_text("a = 0x0c")
    expect(page.locator("#detail mark")).to_have_text("add.sat.f16 %d, %a;")
    page.reload()
    expect(page.locator("#detail")).to_contain_text("ptxconform run add.sat.f16")
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()

    page.click("#clear")
    page.get_by_label("Search").press_sequentially("min.* F16X2 nan")
    expect(matches).to_have_text(f"6 of {total}")
    page.click("#clear")
    page.get_by_label("Verdict").select_option("failing")
    expect(matches).to_have_text(f"9 of {total}")
    page.locator(".tile.unsupported").click()
    expect(matches).to_have_text(f"24 of {total}")
    page.get_by_label("Change").select_option("broken")
    expect(page.locator("#rows a")).to_have_text(["min.f16"])


def test_hostile_text_stays_text(visit):
    page = visit(Report(hostile_results()))
    for row in page.locator("#rows a").all():
        row.click()
        expect(page.locator("#detail")).to_contain_text("<script>document.title='run'</script><img src=x")
        expect(page.locator("#detail")).to_contain_text(r"\x1b[2J \x00\x07")
        page.get_by_text("Close").click()
    assert page.locator("#rows a").count() == 4
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.title().startswith("PTX conformance of </script>")
