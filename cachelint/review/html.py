"""The review as one HTML page, which loads nothing and runs no script."""

from collections.abc import Iterable, Iterator
from importlib import resources

from cachelint import catalog
from cachelint.findings import Span
from cachelint.probe import Result as Probe
from cachelint.report import excerpt, inventory_formats
from cachelint.report.terminal import width
from cachelint.review import latency, tables, wording
from cachelint.review.document import Review, flow
from cachelint.review.judge import Answer, Exhibit
from cachelint.review.markup import Html, join, prose, tag
from cachelint.review.tables import Badge, Cell, Code, Link, Plain, Table

_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_TONES = {
    **dict.fromkeys(("pass", "isolated"), "good"),
    **dict.fromkeys(("fail", "leak", "error", "baselined", "turned off"), "bad"),
    **dict.fromkeys(("not applicable", "no-cache", "skipped"), "neutral"),
}


def render(review: Review) -> str:
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    answers = Table("summary", ("", "Point", "Answer", "Why"), list(map(_summary_row, review.answers)))
    accepted = tables.acceptances(review)
    is_cut = (short := tables.shortened(accepted)) != accepted
    parts = [
        tag("title", wording.heading(review)),
        tag("style", Html(style)),
        tag("h1", wording.heading(review)),
        tag("div", *(_count(*each) for each in wording.counts(review)), class_="counts"),
        _facts([*review.subject, ("Made by", review.made)]),
        tag("h2", wording.tally(review)),
        _table(answers),
        tag("h2", "Accepted by people"),
        _table(short) or tag("p", wording.NOTHING_ACCEPTED),
        tag("p", wording.MORE_ACCEPTED) if is_cut else "",
        *(part for probe in review.probes for part in _probe(probe)),
        tag("h2", "Evidence"),
        *(part for answer in review.answers for part in _evidence(answer, len(review.probes) > 1)),
        _section("h3", "Findings outside the six points", tables.outside(review)),
        tag("h2", "Basis"),
        _facts(review.basis),
        tag("p", wording.LIMITS, class_="quiet"),
        tag("h1", "Appendix", class_="appendix"),
        _section("h2", "All that was accepted", accepted) if is_cut else "",
        tag("h2", "Findings"),
        *(map(_finding, review.exhibits) if review.exhibits else [tag("p", "None.")]),
        tag("h2", "Inventory"),
        tag("p", inventory_formats.summary(review.inventory)),
        *(_section("h3", *each) for each in tables.inventory(review)),
        *(part for probe in review.probes for part in _probe_details(probe)),
    ]
    return _HEAD + "\n".join(filter(None, parts)) + "\n</html>\n"


def _count(standing: str, number: int, meaning: str) -> Html:
    tone = {"proved": "good", "open": "doubt"}.get(standing, "neutral") if number else "neutral"
    return tag("div", tag("strong", f"{number:,} {standing}"), " ", meaning, class_=tone)


def _facts(facts: Iterable[tuple[str, str]]) -> Html:
    return tag("dl", *(join(tag("dt", label), tag("dd", prose(text))) for label, text in facts))


def _badge(status: str) -> Html:
    return tag("span", status, class_=f"badge {_TONES.get(status, 'doubt')}")


def _cell(cell: Cell) -> Html:
    match cell:
        case Badge(status):
            return _badge(status)
        case Code(text):
            return tag("code", text)
        case Plain(text):
            return join(text)
        case Link(text, anchor):
            return tag("a", text, href=f"#{anchor}")
        case str():
            return prose(cell)
    return join(*(tag("div", _cell(line)) for line in cell))


def _table(table: Table) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in table.heading)))
    body = tag("tbody", *(tag("tr", *(tag("td", _cell(cell)) for cell in row)) for row in table.rows))
    return tag("div", tag("table", head, body, class_=table.kind), class_="scroll") if table.rows else Html()


def _section(level: str, title: str, table: Table) -> Html:
    return join(tag(level, title), _table(table)) if table.rows else Html()


def _summary_row(answer: Answer) -> list[Cell]:
    number = answer.point.number
    return [
        str(number),
        Link(answer.point.title, f"point-{number}"),
        Badge(answer.status),
        " ".join(answer.reasons),
    ]


def _evidence(answer: Answer, name_probes: bool) -> Iterator[Html]:
    point = answer.point
    yield tag("h3", f"{point.number}. {point.title} ", _badge(answer.status), id=f"point-{point.number}")
    yield tag("p", prose(" ".join([*answer.reasons, wording.coverage(answer)])))
    yield _table(tables.evidence(answer, name_probes))


def _finding(exhibit: Exhibit) -> Html:
    finding = exhibit.item.finding
    title = f"F{exhibit.number}. {finding.code} {catalog.rule(finding.code).name} "
    steps = [
        tag("li", _cell(tables.place(span)), ": ", prose(label), _excerpt(span, exhibit.item.excerpts[span]))
        for span, label in flow(finding)
    ]
    return tag(
        "article",
        tag("h3", title, _badge(finding.severity), " ", _badge(exhibit.hidden) if exhibit.hidden else ""),
        tag("p", prose(finding.message), " ", tag("span", wording.ranking(finding), class_="quiet")),
        tag("p", "Suppressed by ", tag("code", exhibit.comment)) if exhibit.comment else "",
        tag("ol", *steps),
        _remedy(finding.advice),
        id=f"finding-{exhibit.number}",
    )


def _remedy(advice: str) -> Html:
    return tag("p", tag("strong", "To fix it: "), prose(advice))


def _excerpt(span: Span, lines: list[str]) -> Html:
    shown = []
    for row in excerpt.rows(span, lines):
        start, end = (_offset(row.text, cells) for cells in (row.indent, row.indent + row.length))
        number = tag("span", f"{row.number:>4}  ", class_="quiet")
        shown.append(join(number, row.text[:start], tag("mark", row.text[start:end]), row.text[end:]))
    return tag("pre", Html("\n".join(shown)))


def _offset(text: str, cells: int) -> int:
    """Where in `text` a terminal's cell of that number begins."""
    for index, character in enumerate(text):
        cells -= width(character)
        if cells < 0:
            return index
    return len(text)


def _probe(probe: Probe) -> Iterator[Html]:
    yield tag("h2", "Live probe ", _badge(probe.verdict))
    yield tag("p", prose(probe.summary), " ", tag("span", wording.probe_run(probe), class_="quiet"))
    if series := list(latency.series_of(probe)):
        longest = latency.axis_end(series)
        figures = [
            tag(
                "figure", tag("figcaption", each.title, " ", _badge(each.status)), latency.plot(each, longest)
            )
            for each in series
        ]
        yield tag("div", *figures, class_="plots")
        key = "A dot is a request and a bar the median; dots at the right edge may lie beyond it."
        yield tag("p", f"{wording.HOW_TO_READ_TIMES} {key}", class_="quiet")


def _probe_details(probe: Probe) -> Iterator[Html]:
    yield tag("h2", f"All checks of the probe of {probe.url}")
    yield _table(tables.checks(probe))
    yield from (tag("p", prose(text)) for text in (*probe.errors, *probe.notes))
