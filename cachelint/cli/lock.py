"""`cachelint lock`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cachelint.cli.common import FAILED, FINDINGS, clean_exit, colour_option, tell, write_report

if TYPE_CHECKING:
    from cachelint.engine import ProjectResult
    from cachelint.lock.comparison import Comparison
    from cachelint.lock.model import Lock, Note


@click.command("lock")
@click.argument("paths", nargs=-1, type=click.Path(readable=False))
@click.option("--check", "only_check", is_flag=True, help="Write nothing; exit 1 if the lock is out of date.")
@click.option(
    "--accept",
    "ids",
    multiple=True,
    metavar="ID",
    help="Accept this entry's lost inputs, or record a review of it if it is unresolved. Can be repeated.",
)
@click.option("--reason", metavar="TEXT", help="Why it is safe. Needed with --accept.")
@click.option("--by", metavar="NAME", help="Who accepts it; by default git's user.name.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the result cache.")
@click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Worker processes; by default one a core."
)
@colour_option
def command(
    paths: tuple[str, ...],
    only_check: bool,
    ids: tuple[str, ...],
    reason: str | None,
    by: str | None,
    no_cache: bool,
    jobs: int | None,
    colour: str,
) -> None:
    """Record in cachelint.lock what each key, filter and salt is made of.

    From then on, `check` reports any that loses an input. With PATHS, only the entries that they touch
    are updated. Exits 1 if an input was lost, and 2 on bad usage or when a file could not be analysed.
    """
    if ids and only_check:
        raise click.UsageError("--check writes nothing, so it cannot be combined with --accept")
    if ids and not (reason or "").strip():
        raise click.UsageError("--accept needs a --reason")
    if not ids and (reason is not None or by is not None):
        raise click.UsageError("--reason and --by go with --accept ID")
    with clean_exit():
        from dataclasses import replace

        from cachelint import engine
        from cachelint.lock import rules
        from cachelint.report import terminal, text
        from cachelint.report.progress import ProgressBar
        from cachelint.report.view import build_report

        options = engine.Options(
            select=("CL6",),
            force_exclude=True,
            use_suppressions=False,
            use_baseline=False,
            fix_planning="none",
            use_cache=not no_cache,
            jobs=jobs,
        )
        with ProgressBar(sys.stderr) as progress:
            result = engine.check(paths or ["."], options, progress=progress)
        if not result.projects and not result.errors and not paths:
            raise click.UsageError("this folder is excluded from its project; run it at the root")
        comparisons = _accept(
            [part.comparison for part in result.projects], ids, _note(reason, by) if ids else None
        )

        is_stale, parts = False, []
        for part, comparison in zip(result.projects, comparisons, strict=True):
            is_nested = any(other.project.root in part.project.root.parents for other in result.projects)
            if part.lock is not None or comparison.entries or not is_nested:
                is_stale |= _update(part, comparison, only_check)
            found = (each for each in rules.check(comparison) if each.code == rules.SCOPE_REMOVED)
            lost = sorted(
                (each for each in found if comparison.touches(each, part.scope)), key=lambda each: each.span
            )
            parts.append(replace(part, findings=tuple(lost)))
        report = build_report(replace(result, projects=tuple(parts)), Path.cwd())
        for path, message in report.errors:
            tell("error", f"{path}: {message}")
        if report.items:
            write_report(text.render(report, terminal.use_colour(sys.stdout, colour)), None)
    sys.exit(FAILED if report.errors else FINDINGS if report.items or (only_check and is_stale) else 0)


def _note(reason: str | None, by: str | None) -> "Note":
    from datetime import date

    from cachelint.lock.model import Note
    from cachelint.project import git
    from cachelint.report.terminal import escape

    name = by if by is not None else git.user_name(Path.cwd())
    return Note(escape(" ".join((reason or "").split())), escape(name.strip()), date.today().isoformat())


def _accept(comparisons: "list[Comparison]", ids: tuple[str, ...], note: "Note | None") -> "list[Comparison]":
    """Nothing is written until every id has been accepted."""
    from cachelint.lock.update import accepted
    from cachelint.project.errors import ProjectError

    for name in dict.fromkeys(ids):
        holders = [
            at
            for at, each in enumerate(comparisons)
            if name in {*each.lock, *(entry.id for entry in each.entries)}
        ]
        if not holders or note is None:
            raise ProjectError(f"no entry has the id {name!r}; `cachelint inventory` lists them")
        if len(holders) > 1:
            raise ProjectError(
                f"several projects have an entry {name}; run this inside the one that you mean"
            )
        comparison = comparisons[holders[0]]
        comparisons[holders[0]] = comparison.with_lock(accepted(comparison, name, note))
    return comparisons


def _update(part: "ProjectResult", comparison: "Comparison", only_check: bool) -> bool:
    """Whether the lock was out of date."""
    from cachelint.lock.file import write_lock
    from cachelint.lock.update import updated
    from cachelint.project.roots import LOCK_FILE
    from cachelint.project.sources import is_deleted
    from cachelint.report.text import count
    from cachelint.report.view import relative

    def covers(path: str) -> bool:
        # A first lock is always whole. A hook is not told of the files that a commit deletes.
        return part.lock is None or comparison.outline.rests_on(path, part.scope) or is_deleted(root / path)

    root = part.project.root
    lock, name = updated(comparison, covers), relative(root / LOCK_FILE, Path.cwd())
    is_stale = lock != part.lock
    if part.lock is not None:
        _tell_changes(part.lock, lock)
    if is_stale and only_check:
        tell(name, f"{'missing' if part.lock is None else 'out of date'}; run `cachelint lock`")
        return True
    if is_stale:
        write_lock(root / LOCK_FILE, lock)
    unread = sum(
        each.verdict == "unresolved" and not (each.review and not each.review.lapsed)
        for each in lock.values()
    )
    summary = f"{'written' if is_stale else 'unchanged'}, {count(len(lock), 'entry', 'entries')}"
    summary += f", {unread:,} unresolved and not reviewed" * bool(unread)
    if held := {loss.id for loss in comparison.losses}:
        summary += f"; {len(held):,} kept as locked, having lost an input"
    tell(name, summary)
    return is_stale


def _tell_changes(before: "Lock", after: "Lock") -> None:
    from cachelint.inventory import short_key

    for name in sorted({*before, *after}):
        if before.get(name) != after.get(name):
            entry = after.get(name) or before[name]
            how = "added" if name not in before else "changed" if name in after else "dropped"
            places = "".join(f" `{short_key(site.key)}` in {site.path}" for site in entry.sites[:1])
            review = entry.review and ("its review has lapsed" if entry.review.lapsed else "reviewed")
            tell(how, f"{name}{places}" + f" ({review or entry.verdict})" * (name in after))
