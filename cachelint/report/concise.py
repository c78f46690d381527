"""One line for each finding, in the form that editors and terminals link to."""

from cachelint.findings import Finding
from cachelint.report.terminal import escape, paint
from cachelint.report.text import place, summary, title
from cachelint.report.view import Report


def render(report: Report, colour: bool = False) -> str:
    return "\n".join([*(_line(item.finding, colour) for item in report.items), summary(report, colour), ""])


def _line(finding: Finding, colour: bool) -> str:
    where = paint(place(finding.span), "bold", colour)
    if finding.span.path.lstrip().startswith(("::", "##")):  # A CI runner would take it for a command.
        where = f"./{where}"
    return f"{where}: {title(finding, colour)} {escape(finding.message)}"
