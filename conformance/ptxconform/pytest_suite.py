"""The suite as pytest items, one for each form."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from ptxconform import DEFAULT_TIMEOUT
from ptxconform.errors import SuiteError
from ptxconform.packs.vector import Heading
from ptxconform.report.text import counted, failure, printable
from ptxconform.results import Verdict
from ptxconform.runner import Runner, Settings

_NAME = "ptxconform"


class Suite:
    """The hooks that are active once the suite is asked for."""

    runner: Runner

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._facts: dict[str, Counter[object]] = {
            "ptx_verdict": Counter(),
            "ptx_evidence": Counter(),
            "ptx_conflict": Counter(),
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Before xdist starts its workers, so that a target that cannot be had gives one message."""
        option = session.config.getoption
        settings = Settings(
            target=option("ptxconform"),
            vectors=tuple(map(Path, option("ptx_vectors") or ())),
            strict=option("ptx_strict"),
            retarget=option("ptx_retarget"),
            timeout=DEFAULT_TIMEOUT if option("ptx_timeout") is None else option("ptx_timeout"),
        )
        try:
            self.runner = self._cleanup.enter_context(Runner(settings))
        except SuiteError as error:
            pytest.exit(printable(f"ptxconform: {error}"), returncode=2)

    def pytest_unconfigure(self) -> None:
        self._cleanup.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            report.result.append(Forms.from_parent(collector, name=_NAME, nodeid=_NAME, runner=self.runner))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Facts travel as properties of reports, which is how they leave an xdist worker."""
        for name, value in report.user_properties if report.when == "call" else ():
            if name in self._facts:
                self._facts[name][value] += 1

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for name, counts in self._facts.items():
            if counts:
                tally = "; ".join(f"{counted(count, 'form')}: {fact}" for fact, count in counts.most_common())
                terminalreporter.write_line(printable(f"PTX {name.removeprefix('ptx_')}: {tally}"))


class Forms(pytest.Collector):
    def __init__(self, *, runner: Runner, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._runner = runner

    def collect(self) -> Iterator[pytest.Item]:
        for heading in self._runner.goldens.headings.values():
            yield Form.from_parent(self, name=heading.form, heading=heading, runner=self._runner)


class Form(pytest.Item):
    def __init__(self, *, heading: Heading, runner: Runner, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._heading, self._runner = heading, runner
        self.extra_keyword_matches.add(heading.family)

    def runtest(self) -> None:
        try:
            result = self._runner.examine(self._heading)
        except SuiteError as error:
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        self.user_properties += [("ptx_verdict", result.verdict.value), ("ptx_evidence", result.evidence)]
        self.user_properties += [("ptx_conflict", conflict) for conflict in result.conflicts]
        if result.failed:
            pytest.fail(f"{result.verdict}: {failure(result)}", pytrace=False)
        if result.verdict is Verdict.NOT_TESTABLE:
            pytest.skip(printable(f"not testable: {result.message}"))

    def reportinfo(self) -> tuple[Path, int, str]:
        # Given the bare name, pytest would print its dots as ::.
        return self.path, 0, f"PTX {self.name}"
