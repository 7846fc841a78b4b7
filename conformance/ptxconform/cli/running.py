"""What the commands that run forms have in common."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ptxconform import files

if TYPE_CHECKING:
    from ptxconform.packs.vector import Heading
    from ptxconform.results import Results
    from ptxconform.runner import Runner
    from ptxconform.selection import Selection

STANDARD_OUTPUT = Path("-")


def run_forms(
    runner: "Runner",
    selection: "Selection",
    headings: "list[Heading]",
    jobs: int | None,
    json_file: Path | None,
) -> "Results":
    from ptxconform.report.terminal import with_progress
    from ptxconform.runner import cores

    if json_file not in (None, STANDARD_OUTPUT):
        files.require_writable(json_file)
    with runner, closing(runner.examine_all(headings, jobs or cores())) as examined:
        results = runner.results(selection, list(with_progress(examined, len(headings), "Running")))
    if json_file == STANDARD_OUTPUT:
        print(json.dumps(results.document()))
    elif json_file:
        files.write(json_file, json.dumps(results.document()).encode() + b"\n")
    return results
