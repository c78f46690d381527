"""A run's result as every format shows it: paths from one base, secrets masked, one order."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cachelint.engine import ProjectResult, Result
from cachelint.findings import FileError, Finding, Related, Span
from cachelint.fixes import Fix

if TYPE_CHECKING:
    from cachelint.project.baseline_file import Entry


class Item(NamedTuple):
    finding: Finding
    fingerprint: str
    """Unique in a report, and unchanged when lines move or are reformatted."""
    excerpts: Mapping[Span, list[str]]
    """The whole lines of the finding's span and of each related one."""
    fix: Fix | None = None


@dataclass(frozen=True)
class Report:
    items: tuple[Item, ...] = ()
    errors: tuple[FileError, ...] = ()
    passed_over: tuple[FileError, ...] = ()
    skipped: tuple[FileError, ...] = ()
    """Files that could not be analysed, and do not matter."""
    warnings: tuple[str, ...] = ()
    files_checked: int = 0
    unresolved: int = 0
    """Inventory entries that neither pass nor fail."""
    suppressed: int = 0
    baselined: int = 0
    unsafe_only: int = 0
    unplanned: int = 0
    """Findings that only `--unsafe-fixes` would fix."""
    stale: Mapping["Entry", int] = field(default_factory=dict)
    """Baseline entries that no finding matches any more, with their counts."""


def build_report(result: Result, base: Path, *, with_fixes: bool = False) -> Report:
    """Paths in the report are relative to `base`, with forward slashes."""
    items = [item for part in result.projects for item in _items(part, base, with_fixes)]
    errors = [
        FileError(relative(part.project.root / error.path, base), error.message)
        for part in result.projects
        for error in part.errors
    ]
    skipped = [
        FileError(relative(part.project.root / error.path, base), error.message)
        for part in result.projects
        for error in part.skipped
    ]
    passed_over = [
        FileError(relative(part.project.root / path, base), reason)
        for part in result.projects
        for path, reason in part.project.passed_over
        if path in part.scope
    ]
    stale = {
        entry._replace(path=relative(baseline.anchor / entry.path, base)): count
        for baseline in result.baselines
        for entry, count in sorted(baseline.stale.items())
    }
    return Report(
        items=tuple(sorted(items, key=lambda item: item.finding.span)),
        errors=tuple(sorted({*result.errors, *errors})),
        passed_over=tuple(sorted(passed_over)),
        skipped=tuple(sorted(skipped)),
        warnings=tuple(warning for part in result.projects for warning in part.outcome.warnings),
        files_checked=sum(
            len(set(part.files) - {error.path for error in (*part.errors, *part.skipped)})
            for part in result.projects
        ),
        suppressed=sum(len(part.suppressed) for part in result.projects),
        baselined=sum(len(part.baselined) for part in result.projects),
        unsafe_only=sum(part.unsafe_only for part in result.projects),
        unplanned=sum(part.unplanned for part in result.projects),
        stale=stale,
    )


def relative(path: Path, base: Path) -> str:
    try:
        return os.path.relpath(path, base).replace(os.sep, "/")
    except ValueError:  # On another Windows drive.
        return path.as_posix()


def _items(part: ProjectResult, base: Path, with_fixes: bool) -> Iterator[Item]:
    if not part.findings:
        return
    from cachelint.project.masking import MaskedSources

    def rebase(span: Span) -> Span:
        return span._replace(path=relative(part.project.root / span.path, base))

    masked = MaskedSources(part.sources, part.outcome.findings)
    seen: Counter[tuple[str, ...]] = Counter()
    for original in part.findings:
        finding = masked.finding(original)
        span = rebase(finding.span)
        identity = (finding.code, span.path, finding.symbol, masked.expression(finding.span))
        seen[identity] += 1
        text = "\0".join((*identity, str(seen[identity])))
        related = tuple(Related(rebase(each.span), each.label) for each in dict.fromkeys(finding.related))
        spans = (finding.span, *(each.span for each in finding.related))
        yield Item(
            replace(finding, span=span, related=related),
            hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32],
            {rebase(each): masked.lines(each) for each in spans},
            _fix(part, original, base) if with_fixes and finding.fixable else None,
        )


def _fix(part: ProjectResult, finding: Finding, base: Path) -> Fix | None:
    def rebase(path: str) -> str:
        return relative(part.project.root / path, base)

    fix = part.fixer.fix(finding, check_again=False)
    if not isinstance(fix, Fix):
        return None
    edits = (edit._replace(span=edit.span._replace(path=rebase(edit.span.path))) for edit in fix.edits)
    created = (new._replace(path=rebase(new.path)) for new in fix.created)
    return replace(fix, edits=tuple(edits), created=tuple(created))
