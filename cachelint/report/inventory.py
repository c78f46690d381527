"""Every cache of a run, as the inventory and the review show it: paths from one base, secrets masked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from cachelint import catalog
from cachelint.engine import ProjectResult, Result
from cachelint.findings import Category, FileError, Finding, InventoryEntry, Span
from cachelint.inventory import new_id, with_a_use
from cachelint.lock import rules
from cachelint.lock.model import Note
from cachelint.project.masking import MaskedSources
from cachelint.project.selection import enabled_codes
from cachelint.report.inventory_inferred import Inferred, infer
from cachelint.report.view import build_report, relative

Hidden = Literal["suppressed", "baselined", "turned off", "opt-in"]
"""Why `cachelint check` says nothing of a finding."""

_KINDS: dict[str, tuple[Category, str]] = {
    "CL1": ("cache", "a cache"),
    "CL108": ("http-cache", "a shared HTTP cache"),
    "CL2": ("vector-index", "a vector index"),
    "CL204": ("llm-cache", "an LLM cache"),
    "CL3": ("hit-signal", "what callers see of a cache"),
    "CL4": ("kv-cache", "an engine's prefix cache"),
    "CL5": ("store-access", "a Redis user"),
    "CL6": ("cache", "a locked cache"),
}


class Row(NamedTuple):
    entry: InventoryEntry
    hidden: Hidden | None
    """For a failing entry, why none of its findings is reported."""
    notes: tuple[Note, ...] = ()
    """What people have accepted of it in the lock."""


@dataclass(frozen=True)
class Inventory:
    rows: tuple[Row, ...]
    inferred: tuple[Inferred, ...]
    """One for each project."""
    errors: tuple[FileError, ...]
    passed_over: tuple[FileError, ...]
    skipped: tuple[FileError, ...]
    files_checked: int


def build_inventory(result: Result, base: Path) -> Inventory:
    """`result` is of a run with every rule on. Paths in the inventory are relative to `base`."""
    rows = [row for part in result.projects for row in _rows(part, base)]
    bare = replace(result, projects=tuple(replace(part, findings=()) for part in result.projects))
    report = build_report(bare, base)
    return Inventory(
        rows=tuple(sorted(dict.fromkeys(rows), key=lambda row: row.entry.span)),
        inferred=tuple(infer(part, base) for part in result.projects),
        errors=report.errors,
        passed_over=report.passed_over,
        skipped=report.skipped,
        files_checked=report.files_checked,
    )


def all_findings(part: ProjectResult) -> dict[Finding, Hidden | None]:
    """The findings in scope, hidden or not."""
    enabled = enabled_codes(part.project.config)
    found: dict[Finding, Hidden | None] = {}
    for finding in part.findings:
        is_opt_in = catalog.rule(finding.code).opt_in
        found[finding] = None if finding.code in enabled else "opt-in" if is_opt_in else "turned off"
    for finding in part.baselined:
        found[finding] = "baselined"
    for finding in part.suppressed:
        found[finding] = "suppressed"
    return found


def _rows(part: ProjectResult, base: Path) -> Iterator[Row]:
    findings = all_findings(part)
    by_line: dict[tuple[str, int], list[tuple[str, Hidden | None]]] = {}
    for finding, hidden in findings.items():
        for span in _places(finding):
            by_line.setdefault(span[:2], []).append((finding.code, hidden))

    def rebase(span: Span) -> Span:
        return span._replace(path=relative(part.project.root / span.path, base))

    comparison = part.comparison
    entries = comparison.entries if part.lock is None else list(rules.judged_entries(comparison))
    notes = {entry.id: comparison.notes(position) for position, entry in enumerate(entries)}
    reported = [finding for finding, hidden in findings.items() if hidden != "opt-in"]
    for entry in _with_findings(entries, reported, part):
        lines = {span[:2] for span in _places(entry)}
        why = [
            hidden for line in sorted(lines) for code, hidden in by_line.get(line, ()) if code in entry.codes
        ]
        if why or any(path in part.scope for path, _ in lines):
            uses = tuple(use._replace(span=rebase(use.span)) for use in entry.uses)
            shown = replace(entry, span=rebase(entry.span), uses=uses)
            yield Row(shown, why[0] if why and all(why) else None, notes.get(entry.id, ()))


def _with_findings(
    entries: Sequence[InventoryEntry], findings: Sequence[Finding], part: ProjectResult
) -> Iterator[InventoryEntry]:
    """Also what only a finding shows, such as the caches that a `public` header lets store a response."""
    yield from entries
    listed = {(code, span[:2]) for entry in entries for code in entry.codes for span in _places(entry)}
    masked = MaskedSources(part.sources, part.outcome.findings)
    taken = {entry.id for entry in entries}
    for each in findings:
        kind = _KINDS.get(each.code) or _KINDS.get(each.code[:3])
        if kind and not any((each.code, span[:2]) in listed for span in _places(each)):
            reason = masked.finding(each).message
            entry = InventoryEntry(
                *kind, each.span, each.symbol, "(unknown)", (), "fail", reason, (each.code,)
            )
            taken.add(name := new_id(entry, taken))
            yield replace(with_a_use(entry), id=name)


def _places(holder: Finding | InventoryEntry) -> list[Span]:
    others = holder.related if isinstance(holder, Finding) else holder.uses
    return [holder.span, *(each.span for each in others)]
