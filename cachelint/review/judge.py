"""The answer to one point. Doubt is never a pass."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from cachelint.lock.rules import SCOPE_REMOVED
from cachelint.probe import Check
from cachelint.probe import Result as Probe
from cachelint.report.inventory import Hidden, Inventory, Row
from cachelint.report.text import count
from cachelint.report.view import Item
from cachelint.review.points import Point

Status = Literal["pass", "fail", "not applicable", "not checked"]

_WHERE = {
    "baselined": "in the baseline",
    "turned off": "under a rule that the configuration turns off",
    "opt-in": "under a rule that `check` runs only on request",
}


class Exhibit(NamedTuple):
    """A finding, numbered so that the points can refer to it."""

    number: int
    item: Item
    hidden: Hidden | None
    comment: str = ""
    """The comment that suppresses it."""


class Answer(NamedTuple):
    point: Point
    status: Status
    reasons: tuple[str, ...]
    exhibits: tuple[Exhibit, ...]
    rows: tuple[Row, ...]
    checks: tuple[tuple[Probe, Check], ...]


def standing(row: Row) -> Literal["proved", "reviewed", "open"]:
    return (
        "open" if row.entry.verdict != "pass" else "reviewed" if row.entry.basis == "reviewed" else "proved"
    )


def judge(point: Point, exhibits: Sequence[Exhibit], inventory: Inventory, probes: Sequence[Probe]) -> Answer:
    rows = tuple(row for row in inventory.rows if row.entry.category in point.categories)
    own = tuple(each for each in exhibits if _bears_on(each, point, rows))
    ids = (*point.must_pass, *point.must_not_fail, *point.by_timing_only)
    ran = ((probe, check) for probe in probes for check in probe.checks if check.status != "skipped")
    checks = tuple((probe, check) for probe, check in ran if check.id in ids)

    def answer(status: Status, *reasons: str) -> Answer:
        return Answer(point, status, tuple(dict.fromkeys(reasons)), own, rows, checks)

    doubts = list(_source_doubts(point, own, rows, inventory))
    if faults := [*_source_faults(own), *_probe_faults(point, checks)]:
        return answer("fail", *faults, *doubts)
    # A cache that the probe saw at work exists, whether or not the source shows it.
    is_seen_live = any(check.id in point.must_pass and check.status != "no-cache" for _, check in checks)
    if point.categories and not (rows or doubts or is_seen_live):
        return answer("not applicable", f"No {point.subject} was found in the files that were read.")
    if doubts := [*doubts, *_probe_doubts(point, probes)]:
        return answer("not checked", *doubts)
    return answer("pass", point.passed, *_limits(point, rows, probes))


def _bears_on(exhibit: Exhibit, point: Point, rows: Sequence[Row]) -> bool:
    """A lost input counts against the point that its entry belongs to."""
    finding = exhibit.item.finding
    if finding.code == SCOPE_REMOVED:
        return any(use.span == finding.span for row in rows for use in row.entry.uses)
    return finding.code.startswith(point.rules)


def _is_a_guess(exhibit: Exhibit) -> bool:
    """Of low confidence, under a rule that nobody asked for."""
    return exhibit.hidden == "opt-in" and exhibit.item.finding.confidence == "low"


def _source_faults(exhibits: Sequence[Exhibit]) -> Iterator[str]:
    failing = [each for each in exhibits if each.hidden != "suppressed" and not _is_a_guess(each)]
    if failing:
        codes = ", ".join(sorted({each.item.finding.code for each in failing}))
        yield f"{count(len(failing), 'finding')} in the source ({codes})."
    for hidden, number in Counter(each.hidden for each in failing if each.hidden).items():
        yield f"That includes {number:,} {_WHERE[hidden]}."


def _source_doubts(
    point: Point, exhibits: Sequence[Exhibit], rows: Sequence[Row], inventory: Inventory
) -> Iterator[str]:
    if not point.rules:
        return
    if suppressed := sum(each.hidden == "suppressed" for each in exhibits):
        yield f"A comment suppresses {count(suppressed, 'finding')}; judge the reason given."
    if guesses := sum(map(_is_a_guess, exhibits)):
        yield f"An opt-in rule has {count(guesses, 'finding')} of low confidence, for the reader to judge."
    if unresolved := sum(row.entry.verdict == "unresolved" for row in rows):
        yield f"{count(unresolved, 'entry', 'entries')} of the inventory could not be resolved."
    codes = {each.item.finding.code for each in exhibits}
    if any(code.startswith(point.rules) and code not in codes for row in rows for code in row.entry.codes):
        yield "The inventory has a failing entry whose finding is reported elsewhere."
    if unread := {each.path for each in (*inventory.errors, *inventory.passed_over)}:
        yield f"{count(len(unread), 'path')} could not be analysed."
    elif not inventory.files_checked:
        yield "No source file was read."


def _probe_faults(point: Point, checks: Sequence[tuple[Probe, Check]]) -> Iterator[str]:
    routes: dict[str, list[str]] = {}
    for _, check in checks:
        if check.status in ("leak", "warning") and (check.id not in point.by_timing_only or _is_timed(check)):
            routes.setdefault(check.id, []).extend(filter(None, [check.route]))
    for name, failed in routes.items():
        where = f" on {', '.join(dict.fromkeys(failed))}" if failed else ""
        how = ", and timing shows it" if name in point.by_timing_only else ""
        yield f"The probe's `{name}` check failed{where}{how}."


def _is_timed(check: Check) -> bool:
    shown_by = check.evidence.get("shown_by")
    return isinstance(shown_by, list) and "timing" in shown_by


def _must_pass(point: Point, probe: Probe) -> tuple[str, ...]:
    return point.template_must_pass if probe.template else point.must_pass


def _probe_doubts(point: Point, probes: Sequence[Probe]) -> Iterator[str]:
    able = [probe for probe in probes if _must_pass(point, probe)]
    if point.must_pass and not probes:
        yield "It needs a live test: run `cachelint probe --format json`, and give the result to `--probe`."
    elif point.must_pass and not able:
        yield "It needs a probe of the engine or its gateway, made without `--template`."
    for probe in able:
        if probe.verdict == "inconclusive":
            yield f"The probe was inconclusive. {probe.summary}"
            continue
        for name in _must_pass(point, probe):
            seen = {check.status for check in probe.checks if check.id == name}
            if "pass" not in seen and "no-cache" in seen:
                yield "The probe saw no cache, even for its owner, so it shows nothing about isolation."
            elif "pass" not in seen or "inconclusive" in seen:
                yield f"The probe's `{name}` check did not reach a result."
        if point.by_timing_only and probe.verdict == "leak":
            yield "The probe found a leak by other means, and did not rule out one by timing."
        elif point.must_not_fail and probe.errors:
            yield "The probe did not run to its end."
    if any(
        check.id in point.must_not_fail and check.status == "inconclusive"
        for probe in probes
        for check in probe.checks
    ):
        yield "One of the probe's checks was undecided."


def _limits(point: Point, rows: Sequence[Row], probes: Sequence[Probe]) -> Iterator[str]:
    """What a reader could take a pass to mean, and it does not."""
    if reviewed := sum(standing(row) == "reviewed" for row in rows):
        yield f"For {count(reviewed, 'entry', 'entries')}, that rests on a person's review."
    if "cache" in point.categories:
        tenant, user = (sum(scope in row.entry.scopes for row in rows) for scope in ("tenant", "user"))
        yield f"Of {count(len(rows), 'key')}, the tenant is in {tenant:,} and the user in {user:,}."
    if point.template_must_pass and all(probe.template for probe in probes):
        yield f"Only {', '.join(f'`{probe.template}`' for probe in probes)} was probed."
    if point.must_pass and any(probe.principals == "salts" for probe in probes):
        yield "The probe's principals were two salts, so it tested the engine and not what tenants reach."
