"""The review's tables, for either format. Long lists are grouped here, and given whole in the appendix."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cachelint import catalog
from cachelint.findings import Span
from cachelint.inventory import short_key
from cachelint.probe import Result as Probe
from cachelint.report import inventory_formats
from cachelint.report.inventory import Row
from cachelint.report.text import count
from cachelint.review import wording
from cachelint.review.document import Review
from cachelint.review.judge import Answer, Exhibit, standing

MOST_ROWS = 6
_MOST_PLACES = 2


class Badge(NamedTuple):
    status: str


class Code(NamedTuple):
    text: str


class Plain(NamedTuple):
    """Text in which a backtick is only a backtick."""

    text: str


class Link(NamedTuple):
    text: str
    anchor: str


Piece = str | Badge | Code | Plain | Link
"""A string is a sentence, with `code` in it."""
Cell = Piece | list[Piece]
"""A list has a piece for each line."""


class Table(NamedTuple):
    kind: str
    heading: tuple[str, ...]
    rows: Sequence[Sequence[Cell]]


def place(span: Span) -> Code:
    return Code(f"{span.path}:{span.line}")


def evidence(answer: Answer, name_probes: bool) -> Table:
    rows = [*_exhibit_rows(answer.exhibits), *_open_rows(answer.rows)]
    for probe, check in answer.checks:
        source: Cell = ["Probe of", Code(probe.url)] if name_probes else "Probe"
        rows.append([Badge(check.status), source, Code(wording.check_name(check)), check.summary])
    return _evidence(rows)


def outside(review: Review) -> Table:
    return _evidence(list(_exhibit_rows(review.outside_the_points)))


def acceptances(review: Review) -> Table:
    """Who accepted what and why. One person's word on several entries at once is one row."""
    groups: dict[tuple[str, str, str, str], list[Piece]] = {}
    for row in review.inventory.rows:
        for note in row.notes:
            lost = ", ".join(f"`{name}`" for name in note.lost)
            what = f"The loss of {lost}" if lost else "A review, now lapsed" if note.lapsed else "A review"
            groups.setdefault((note.by, note.date, what, note.reason), []).append(place(row.entry.span))
    rows: list[Sequence[Cell]] = [
        [Plain(by or "(not recorded)"), Plain(date), [what, *places], Plain(reason)]
        for (by, date, what, reason), places in sorted(
            groups.items(), key=lambda each: each[0][1], reverse=True
        )
    ]
    return Table("accepted", ("Who", "When", "What", "Why"), rows)


def shortened(table: Table) -> Table:
    def cell(whole: Cell) -> Cell:
        return [whole[0], *_first(whole[1:])] if isinstance(whole, list) else whole

    return table._replace(rows=[list(map(cell, row)) for row in table.rows[: 2 * MOST_ROWS]])


def inventory(review: Review) -> Iterator[tuple[str, Table]]:
    heading = ("Verdict", "Where", "Store", "Effective key", "Scopes", "Why")
    for name in ("open", "reviewed", "proved"):
        rows = [row for row in review.inventory.rows if standing(row) == name]
        rows.sort(key=lambda row: row.entry.verdict)
        if rows:
            yield f"{name.capitalize()} entries", Table("inventory", heading, list(map(_inventory_row, rows)))


def checks(probe: Probe) -> Table:
    rows: list[Sequence[Cell]] = [
        [
            Badge(check.status),
            Code(wording.check_name(check)),
            [check.summary, f"To fix it: {check.remedy}"] if check.remedy else check.summary,
        ]
        for check in probe.checks
    ]
    return Table("checks", ("Result", "Check", "What"), rows)


def _evidence(rows: Sequence[Sequence[Cell]]) -> Table:
    return Table("evidence", ("Result", "From", "Where", "What"), rows)


def _first(places: Sequence[Piece]) -> list[Piece]:
    more = len(places) - _MOST_PLACES
    return [*places[:_MOST_PLACES], f"and {more:,} more"] if more > 1 else list(places)


def _exhibit_rows(exhibits: Sequence[Exhibit]) -> Iterator[list[Cell]]:
    groups: dict[object, list[Exhibit]] = {}
    for each in exhibits:
        key = (each.item.finding.code, each.hidden) if len(exhibits) > MOST_ROWS else each.number
        groups.setdefault(key, []).append(each)
    for group in groups.values():
        first, finding = group[0], group[0].item.finding
        badge, anchor = Badge(first.hidden or "fail"), f"finding-{first.number}"
        if len(group) == 1:
            what: Cell = [finding.message, Code(first.comment)] if first.comment else finding.message
            yield [badge, Link(f"F{first.number} {finding.code}", anchor), place(finding.span), what]
        else:
            places = _first([place(each.item.finding.span) for each in group])
            summary = f"{count(len(group), 'finding')}. {catalog.rule(finding.code).summary}"
            yield [badge, Link(finding.code, anchor), places, summary]


def _open_rows(rows: Iterable[Row]) -> Iterator[list[Cell]]:
    entries = [row.entry for row in rows if row.entry.verdict == "unresolved"]
    if len(entries) <= MOST_ROWS:
        for each in entries:
            yield [Badge("unresolved"), "Inventory", place(each.span), each.reason]
        return
    groups = _by_folder([entry.span for entry in entries])
    for folder, spans in groups[: MOST_ROWS - 1]:
        yield [Badge("unresolved"), "Inventory", Code(folder), _entries_in(spans)]
    if rest := [span for _, spans in groups[MOST_ROWS - 1 :] for span in spans]:
        yield [Badge("unresolved"), "Inventory", "elsewhere", _entries_in(rest)]


def _entries_in(spans: Sequence[Span]) -> str:
    files = count(len({span.path for span in spans}), "file")
    return f"{count(len(spans), 'entry', 'entries')} in {files}, listed in the appendix."


def _by_folder(spans: Sequence[Span]) -> list[tuple[str, list[Span]]]:
    """Largest first, at the least depth where no folder has most of them."""
    for depth in range(1, max(span.path.count("/") for span in spans) + 2):
        groups: dict[str, list[Span]] = {}
        for span in spans:
            groups.setdefault("/".join(span.path.split("/")[:depth]), []).append(span)
        if 2 * max(map(len, groups.values())) <= len(spans):
            break
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def _inventory_row(row: Row) -> list[Cell]:
    entry = row.entry
    return [
        [Badge(entry.verdict), Code(entry.id)],
        place(entry.span),
        [Plain(entry.store), Plain(f"({entry.category})")],
        Code(short_key(entry.key)),
        ", ".join(entry.scopes) or "none",
        inventory_formats.explanation(row),
    ]
