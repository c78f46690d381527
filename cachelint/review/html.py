"""The review as one HTML page, which loads nothing and runs no script."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

from cachelint import catalog
from cachelint.findings import Span
from cachelint.inventory import short_key
from cachelint.probe import Check
from cachelint.probe import Result as Probe
from cachelint.report import excerpt, inventory_formats
from cachelint.report.inventory import Inventory, Row
from cachelint.report.terminal import width
from cachelint.review import latency, wording
from cachelint.review.document import Review, flow
from cachelint.review.judge import Answer, Exhibit
from cachelint.review.markup import Html, join, prose, tag

_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_TONES = {
    **dict.fromkeys(("pass", "isolated"), "good"),
    **dict.fromkeys(("fail", "leak", "error", "baselined", "turned off", "opt-in"), "bad"),
    **dict.fromkeys(("not applicable", "no-cache", "skipped"), "neutral"),
}


def render(review: Review) -> str:
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    parts = [
        tag("title", wording.heading(review)),
        tag("style", Html(style)),
        tag("h1", wording.heading(review)),
        tag("p", f"{wording.tally(review)} {review.made}.", class_="quiet"),
        _table(("", "Point", "Answer", "Why"), map(_summary_row, review.answers), "summary"),
        *(part for probe in review.probes for part in _probe(probe)),
        tag("h2", "Evidence"),
        *(part for answer in review.answers for part in _evidence(answer, len(review.probes) > 1)),
        *_outside(review.outside_the_points),
        tag("h2", "Findings"),
        *(map(_finding, review.exhibits) if review.exhibits else [tag("p", "None.")]),
        *_inventory(review.inventory),
        *(part for probe in review.probes for part in _probe_details(probe)),
        tag("h2", "Basis"),
        tag("dl", *(join(tag("dt", label), tag("dd", prose(text))) for label, text in review.basis)),
        tag("p", wording.LIMITS, class_="quiet"),
    ]
    return _HEAD + "\n".join(parts) + "\n</html>\n"


def _badge(status: str) -> Html:
    return tag("span", status, class_=f"badge {_TONES.get(status, 'doubt')}")


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in heading)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, class_=kind), class_="scroll")


def _place(span: Span) -> Html:
    return tag("code", f"{span.path}:{span.line}")


def _summary_row(answer: Answer) -> list[str]:
    number = answer.point.number
    title = tag("a", answer.point.title, href=f"#point-{number}")
    return [str(number), title, _badge(answer.status), prose(" ".join(answer.reasons))]


def _evidence(answer: Answer, name_probes: bool) -> Iterator[Html]:
    point = answer.point
    yield tag("h3", f"{point.number}. {point.title} ", _badge(answer.status), id=f"point-{point.number}")
    yield tag("p", prose(" ".join([*answer.reasons, wording.coverage(answer)])))
    rows = [_exhibit_row(each) for each in answer.exhibits]
    rows += [
        [_badge(row.entry.verdict), "Inventory", _place(row.entry.span), prose(row.entry.reason)]
        for row in answer.rows
        if row.entry.verdict == "unresolved"
    ]
    rows += [
        [_badge(check.status), f"Probe of {probe.url}" if name_probes else "Probe", *_check_cells(check)]
        for probe, check in answer.checks
    ]
    if rows:
        yield _table(("Result", "From", "Where", "What"), rows, "evidence")


def _exhibit_row(exhibit: Exhibit) -> list[str]:
    finding = exhibit.item.finding
    link = tag("a", f"F{exhibit.number} {finding.code}", href=f"#finding-{exhibit.number}")
    what = prose(finding.message)
    if exhibit.comment:
        what = join(what, tag("div", tag("code", exhibit.comment)))
    return [_badge(exhibit.hidden or "fail"), link, _place(finding.span), what]


def _check_cells(check: Check) -> list[str]:
    return [tag("code", wording.check_name(check)), prose(check.summary)]


def _outside(exhibits: Sequence[Exhibit]) -> Iterator[Html]:
    if exhibits:
        yield tag("h3", "Findings outside the six points")
        yield _table(("Result", "From", "Where", "What"), map(_exhibit_row, exhibits), "evidence")


def _finding(exhibit: Exhibit) -> Html:
    finding = exhibit.item.finding
    title = f"F{exhibit.number}. {finding.code} {catalog.rule(finding.code).name} "
    steps = [
        tag("li", _place(span), ": ", prose(label), _excerpt(span, exhibit.item.excerpts[span]))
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
    return tag("p", tag("strong", "To mend it: "), prose(advice))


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


def _inventory(inventory: Inventory) -> Iterator[Html]:
    yield tag("h2", "Inventory")
    yield tag("p", inventory_formats.summary(inventory))
    if inventory.rows:
        heading = ("Verdict", "Where", "Store", "Effective key", "Scopes", "Why")
        yield _table(heading, map(_inventory_row, inventory.rows), "inventory")


def _inventory_row(row: Row) -> list[str]:
    entry = row.entry
    return [
        _badge(entry.verdict),
        _place(entry.span),
        join(entry.store, tag("div", entry.category, class_="quiet")),
        tag("code", short_key(entry.key)),
        ", ".join(entry.scopes) or "none",
        prose(inventory_formats.explanation(row)),
    ]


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
    rows = []
    for check in probe.checks:
        name, summary = _check_cells(check)
        rows.append(
            [_badge(check.status), name, join(summary, _remedy(check.remedy) if check.remedy else "")]
        )
    if rows:
        yield _table(("Result", "Check", "What"), rows, "checks")
    yield from (tag("p", prose(text)) for text in (*probe.errors, *probe.notes))
