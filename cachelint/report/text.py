"""The report for a person at a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from cachelint import catalog
from cachelint.findings import Finding, Span
from cachelint.report.excerpt import Row, rows
from cachelint.report.terminal import escape, paint
from cachelint.report.view import Item, Report

_MAX_RELATED = 6
_WIDTH = 100
_STYLES = {"error": "red", "warning": "yellow"}


def render(report: Report, colour: bool = False) -> str:
    blocks = ["\n".join(_finding(item, colour)) for item in report.items]
    return "\n\n".join([*blocks, summary(report, colour)]) + "\n"


def summary(report: Report, colour: bool = False) -> str:
    severities = Counter(item.finding.severity for item in report.items)
    found = " and ".join(count(number, severity) for severity, number in sorted(severities.items()))
    style = "red" if report.items or report.errors else "green"
    text = f"Checked {count(report.files_checked, 'file')}: {paint(found or 'no findings', style, colour)}"
    hidden = [(report.suppressed, "suppressed"), (report.baselined, "in the baseline")]
    if notes := ", ".join(f"{number} {where}" for number, where in hidden if number):
        text += f" ({notes})"
    if report.errors:
        failed = count(len({error.path for error in report.errors}), "path")
        text += f"; {paint(f'{failed} could not be analysed', 'red', colour)}"
    if report.skipped:
        text += f"; skipped {count(len(report.skipped), 'unparsable file')} with no cache code"
    if report.unresolved:
        text += (
            f". {count(report.unresolved, 'cache is', 'caches are')} unresolved: see `cachelint inventory`"
        )
    if fixable := sum(item.finding.fixable for item in report.items):
        text += f". {fixable:,} can be fixed with --fix"
    if report.unsafe_only:
        more = f", and {report.unsafe_only:,} more" if fixable else f". {report.unsafe_only:,} can be fixed"
        text += f"{more} with --fix --unsafe-fixes"
    if report.unplanned:
        text += f". The fixes for {count(report.unplanned, 'finding')} take longer to work out: try --diff"
    if report.items:
        text += f". Run `cachelint explain {report.items[0].finding.code}` to read about a rule"
    return f"{text}."


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def title(finding: Finding, colour: bool) -> str:
    return paint(f"{finding.severity}[{finding.code}]", _STYLES[finding.severity], colour)


def _finding(item: Item, colour: bool) -> Iterator[str]:
    finding = item.finding
    gutter = max(len(str(span.line)) for span in item.excerpts)
    margin = " " * gutter
    message = paint(escape(finding.message), "bold", colour)
    yield f"{title(finding, colour)} {catalog.rule(finding.code).name}: {message}"

    labels: dict[Span, list[str]] = {finding.span: []}
    for span, label in finding.related:
        labels.setdefault(span, []).append(escape(label))
    spans = list(labels)
    shown, unshown = spans[: _MAX_RELATED + 1], spans[_MAX_RELATED + 1 :]
    bar = paint(f"{margin} |", "blue", colour)
    for path in dict.fromkeys(span.path for span in shown):
        here = [span for span in shown if span.path == path]
        yield f"{margin}{paint('-->', 'blue', colour)} {place(here[0])}"
        yield bar
        marks: list[tuple[Row, str]] = []
        for span in here:
            sign, ink = ("^", _STYLES[finding.severity]) if span == finding.span else ("-", "blue")
            label = "; ".join(labels[span])
            for row in rows(span, item.excerpts[span][:1]):
                marks.append((row, paint(f"{sign * row.length} {label}".strip(), ink, colour)))
        previous: Row | None = None
        for row, mark in sorted(marks):
            if previous and row.number > previous.number + 1:
                yield paint(f"{margin} :", "blue", colour)
            if not previous or (row.number, row.text) != (previous.number, previous.text):
                yield f"{paint(f'{row.number:>{gutter}} |', 'blue', colour)} {row.text}".rstrip()
            yield f"{bar} {' ' * row.indent}{mark}"
            previous = row
        yield bar

    def footer(heading: str, text: str) -> str:
        # Every line starts with our own mark, as CI runners obey some lines by how they start.
        wrapped = textwrap.wrap(text, _WIDTH - gutter - 9, break_long_words=False, break_on_hyphens=False)
        return f"{margin} {paint(f'= {heading}:', 'blue', colour)} " + f"\n{bar}       ".join(wrapped)

    if unshown:
        yield footer("also", ", ".join(map(place, unshown)))
    if finding.confidence == "low":
        yield footer("note", "Low confidence: part of this could not be resolved from the source.")
    if finding.advice:
        yield footer("help", escape(finding.advice))
    if finding.fixable:
        yield footer("fix", "Automatic. --diff shows it.")


def place(span: Span) -> str:
    return f"{escape(span.path)}:{span.line}:{span.column}"
