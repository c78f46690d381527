"""The review as Markdown, for a ticket or a pull request. Source text appears only as code or escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cachelint import catalog
from cachelint.findings import Span
from cachelint.inventory import short_key
from cachelint.probe import Result as Probe
from cachelint.report import excerpt, inventory_formats
from cachelint.report.inventory import Inventory
from cachelint.report.terminal import escape
from cachelint.review import latency, wording
from cachelint.review.document import Review, flow
from cachelint.review.judge import Answer, Exhibit
from cachelint.review.markup import CODE_IN_PROSE

_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~#!$@]|:(?=//)|(?<=www)\.")
_BLOCK_START = re.compile(r"^\s*(\d*)(?=[-+=.)])")
_BARE_BAR = re.compile(r"(?<!\\)((?:\\\\)*)\|")
_LONGEST_BAR = 24


def render(review: Review) -> str:
    summary = [
        [str(each.point.number), each.point.title, f"**{each.status}**", _prose(" ".join(each.reasons))]
        for each in review.answers
    ]
    blocks = [
        f"# {_text(wording.heading(review))}",
        f"{wording.tally(review)} {review.made}.",
        _table(("", "Point", "Answer", "Why"), summary),
        "## Evidence",
        *(block for answer in review.answers for block in _evidence(answer, len(review.probes) > 1)),
        *_outside(review.outside_the_points),
        *(block for probe in review.probes for block in _probe(probe)),
        "## Findings",
        *([block for each in review.exhibits for block in _finding(each)] or ["None."]),
        *_inventory(review.inventory),
        "## Basis",
        "\n".join(f"- **{_text(label)}:** {_prose(text)}" for label, text in review.basis),
        wording.LIMITS,
    ]
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", escape(text))


def _code(text: str) -> str:
    text = escape(text)
    ticks = _longer_run(text, 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}" if text.strip() else ""


def _longer_run(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _prose(text: str) -> str:
    pieces = CODE_IN_PROSE.split(text)
    # Two code spans that touched would be read as one with a longer fence.
    written = "".join(
        _code(piece) if index % 2 else _text(piece) or " " for index, piece in enumerate(pieces)
    )
    return _BLOCK_START.sub(r"\1\\", written.strip())


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        # A table is split into cells before code spans are read, so a bar in one must be escaped too.
        return "| " + " | ".join(_BARE_BAR.sub(r"\1\\|", cell) for cell in cells) + " |"

    return "\n".join([line(heading), "|---" * len(heading) + "|", *map(line, rows)])


def _place(span: Span) -> str:
    return _code(f"{span.path}:{span.line}")


def _evidence(answer: Answer, name_probes: bool) -> Iterator[str]:
    yield f"### {answer.point.number}. {answer.point.title}: {answer.status}"
    yield _prose(" ".join([*answer.reasons, wording.coverage(answer)]))
    rows = [_exhibit_row(each) for each in answer.exhibits]
    rows += [
        [row.entry.verdict, "Inventory", _place(row.entry.span), _prose(row.entry.reason)]
        for row in answer.rows
        if row.entry.verdict == "unresolved"
    ]
    for probe, check in answer.checks:
        source = f"Probe of {_code(probe.url)}" if name_probes else "Probe"
        rows.append([check.status, source, _code(wording.check_name(check)), _prose(check.summary)])
    if rows:
        yield _table(("Result", "From", "Where", "What"), rows)


def _exhibit_row(exhibit: Exhibit) -> list[str]:
    finding = exhibit.item.finding
    what = f"{_prose(finding.message)} {_code(exhibit.comment)}".strip()
    return [exhibit.hidden or "fail", f"F{exhibit.number} {finding.code}", _place(finding.span), what]


def _outside(exhibits: Sequence[Exhibit]) -> Iterator[str]:
    if exhibits:
        yield "### Findings outside the six points"
        yield _table(("Result", "From", "Where", "What"), map(_exhibit_row, exhibits))


def _finding(exhibit: Exhibit) -> Iterator[str]:
    finding = exhibit.item.finding
    standing = ", ".join(filter(None, (finding.severity, exhibit.hidden)))
    yield f"### F{exhibit.number}. {finding.code} {catalog.rule(finding.code).name} ({standing})"
    yield f"{_prose(finding.message)} {wording.ranking(finding)}"
    if exhibit.comment:
        yield f"Suppressed by {_code(exhibit.comment)}"
    for span, label in flow(finding):
        lines = "\n".join(
            f"{row.number:>4}  {row.text}" for row in excerpt.rows(span, exhibit.item.excerpts[span])
        )
        fence = _longer_run(lines, 3)
        yield f"At {_place(span)}, {_prose(label)}:\n\n{fence}\n{lines}\n{fence}"
    yield f"**To mend it:** {_prose(finding.advice)}"


def _inventory(inventory: Inventory) -> Iterator[str]:
    yield "## Inventory"
    yield inventory_formats.summary(inventory)
    rows = [
        [
            row.entry.verdict,
            _place(row.entry.span),
            row.entry.category,
            _text(row.entry.store),
            _code(short_key(row.entry.key)),
            ", ".join(row.entry.scopes) or "none",
            _prose(inventory_formats.explanation(row)),
        ]
        for row in inventory.rows
    ]
    if rows:
        yield _table(("Verdict", "Where", "Kind", "Store", "Effective key", "Scopes", "Why"), rows)


def _probe(probe: Probe) -> Iterator[str]:
    yield f"## Live probe: {probe.verdict}"
    yield _prose(f"{probe.summary} {wording.probe_run(probe)}")
    if series := list(latency.series_of(probe)):
        slowest = max(arm.median for each in series for arm in each.arms) or 1
        rows = [
            [
                _text(each.title) if arm is each.arms[0] else "",
                _text(arm.label),
                str(len(arm.times)),
                latency.milliseconds(arm.median),
                f"{latency.milliseconds(min(arm.times))} to {latency.milliseconds(max(arm.times))}",
                "\N{FULL BLOCK}" * round(_LONGEST_BAR * arm.median / slowest),
            ]
            for each in series
            for arm in each.arms
        ]
        yield wording.HOW_TO_READ_TIMES
        yield _table(("Check", "Request", "Trials", "Median, ms", "Range, ms", "Median"), rows)
    checks = [
        [check.status, _code(wording.check_name(check)), _prose(check.summary), _prose(check.remedy or "")]
        for check in probe.checks
    ]
    if checks:
        yield _table(("Result", "Check", "What", "To mend it"), checks)
    yield from map(_prose, (*probe.errors, *probe.notes))
