"""The review as Markdown, for a ticket or a pull request. Source text appears only as code or escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cachelint import catalog
from cachelint.probe import Result as Probe
from cachelint.report import excerpt, inventory_formats
from cachelint.report.terminal import escape
from cachelint.review import latency, tables, wording
from cachelint.review.document import Review, flow
from cachelint.review.judge import Answer, Exhibit
from cachelint.review.markup import CODE_IN_PROSE
from cachelint.review.tables import Badge, Cell, Code, Link, Plain, Table

_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~#!$@]|:(?=//)|(?<=www)\.")
_BLOCK_START = re.compile(r"^\s*(\d*)(?=[-+=.)])")
_BARE_BAR = re.compile(r"(?<!\\)((?:\\\\)*)\|")
_LONGEST_BAR = 24


def render(review: Review) -> str:
    summary = [
        [str(each.point.number), each.point.title, f"**{each.status}**", _prose(" ".join(each.reasons))]
        for each in review.answers
    ]
    accepted = tables.acceptances(review)
    is_cut = (short := tables.shortened(accepted)) != accepted
    blocks = [
        f"# {_text(wording.heading(review))}",
        "; ".join(f"**{number:,} {name}** ({meaning})" for name, number, meaning in wording.counts(review))
        + ".",
        _facts([*review.subject, ("Made by", review.made)]),
        f"## {wording.tally(review)}",
        _grid(("", "Point", "Answer", "Why"), summary),
        "## Accepted by people",
        _table(short) or wording.NOTHING_ACCEPTED,
        wording.MORE_ACCEPTED if is_cut else "",
        "## Evidence",
        *(block for answer in review.answers for block in _evidence(answer, len(review.probes) > 1)),
        _section("### Findings outside the six points", tables.outside(review)),
        *(block for probe in review.probes for block in _probe(probe)),
        "## Basis",
        _facts(review.basis),
        wording.LIMITS,
        "# Appendix",
        _section("## All that was accepted", accepted) if is_cut else "",
        "## Findings",
        *([block for each in review.exhibits for block in _finding(each)] or ["None."]),
        "## Inventory",
        inventory_formats.summary(review.inventory),
        *(_section(f"### {title}", table) for title, table in tables.inventory(review)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _facts(facts: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- **{_text(label)}:** {_prose(text)}" for label, text in facts)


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


def _grid(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        # A table is split into cells before code spans are read, so a bar in one must be escaped too.
        return "| " + " | ".join(_BARE_BAR.sub(r"\1\\|", cell) for cell in cells) + " |"

    return "\n".join([line(heading), "|---" * len(heading) + "|", *map(line, rows)])


def _cell(cell: Cell) -> str:
    match cell:
        case Code(text):
            return _code(text)
        case Badge(text) | Plain(text) | Link(text, _):
            return _text(text)
        case str():
            return _prose(cell)
    return " ".join(map(_cell, cell))


def _table(table: Table) -> str:
    return _grid(table.heading, [list(map(_cell, row)) for row in table.rows]) if table.rows else ""


def _section(title: str, table: Table) -> str:
    return f"{title}\n\n{_table(table)}" if table.rows else ""


def _evidence(answer: Answer, name_probes: bool) -> Iterator[str]:
    yield f"### {answer.point.number}. {answer.point.title}: {answer.status}"
    yield _prose(" ".join([*answer.reasons, wording.coverage(answer)]))
    yield _table(tables.evidence(answer, name_probes))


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
        yield f"At {_cell(tables.place(span))}, {_prose(label)}:\n\n{fence}\n{lines}\n{fence}"
    yield f"**To fix it:** {_prose(finding.advice)}"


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
        yield _grid(("Check", "Request", "Trials", "Median, ms", "Range, ms", "Median"), rows)
    yield _table(tables.checks(probe))
    yield from map(_prose, (*probe.errors, *probe.notes))
