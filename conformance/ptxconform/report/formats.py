"""A report as the text of a file."""

import importlib

from ptxconform.report.model import Report


def render(format: str, report: Report) -> str:
    """Each format but JSON is a module here, imported when asked for: HTML alone needs Jinja."""
    if format != "json":
        return importlib.import_module(f"ptxconform.report.{format}").render(report)
    derived: dict[str, object] = {
        "coverage": report.coverage,
        "causes": [each.document() for each in report.causes],
    }
    if report.earlier:
        derived["changes"] = report.changes
    if standing := report.standing:
        derived["baseline"] = {
            "known": sorted(standing.known),
            "new": [form.form for form in standing.new],
            "worse": [form.form for form, _ in standing.worse],
            "uncovered": [form.form for form in standing.uncovered],
            "unseen": [form.form for form in standing.unseen],
            "passing": [form.form for form, _ in standing.passing],
        }
    return report.results.json(**derived)
