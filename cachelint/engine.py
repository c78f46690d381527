"""The one way from paths to findings, shared by the command line, the editor, fixes and reviews."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachelint.findings import FileError, Finding
from cachelint.fixes import Fixer
from cachelint.fixes.grades import Effort, grades
from cachelint.project import suppressions
from cachelint.project.errors import ProjectError
from cachelint.project.files import Project, Scope
from cachelint.project.roots import LOCK_FILE, locate
from cachelint.project.selection import enabled_codes, ignored_per_file, matching_codes
from cachelint.project.sources import Sources, is_deleted
from cachelint.project.targets import find_projects

if TYPE_CHECKING:
    from cachelint.lock.comparison import Comparison
    from cachelint.lock.model import Lock
    from cachelint.pipeline import Outcome
    from cachelint.project.baseline import Baseline

Progress = Callable[[int, int], None]

_SCOPE_REMOVED = "CL601"
_LOCK_RULES = frozenset({_SCOPE_REMOVED, "CL602"})


@dataclass(frozen=True)
class Options:
    """What a command line can say. None leaves the choice to the configuration."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    strict: bool | None = None
    force_exclude: bool = False
    use_suppressions: bool = True
    baseline: Path | None = None
    use_baseline: bool = True
    update_baseline: bool = False
    """The one option that writes to a user's file. The new entries then count as baselined."""
    unsafe_fixes: bool = False
    """Whether a finding whose fix is unsafe counts as fixable."""
    fix_planning: Effort = "full"
    """How much may be spent to set `Finding.fixable`. Planning can cost more than the whole check."""
    use_cache: bool = True
    jobs: int | None = None


@dataclass(frozen=True)
class ProjectResult:
    """One project's part of a run. Paths are relative to `project.root`, and every tuple is sorted."""

    project: Project
    scope: Scope
    enabled: frozenset[str]
    outcome: "Outcome"
    """The analysis of the whole project, before selection, suppressions and the baseline."""
    sources: Sources
    files: tuple[str, ...]
    """The Python and deployment files in scope."""
    findings: tuple[Finding, ...]
    """Messages may quote secrets; `cachelint.report.view` masks them."""
    suppressed: tuple[Finding, ...]
    baselined: tuple[Finding, ...]
    errors: tuple[FileError, ...]
    """Files in scope that could not be analysed, and those that they need."""
    fixer: Fixer = field(compare=False, repr=False)
    """Gives the fix of any of these findings, or the reason that there is none."""
    unsafe_only: int = 0
    """How many more findings would be fixable with `unsafe_fixes`."""
    unplanned: int = 0
    """How many findings may have a fix that quick planning did not get to."""
    skipped: tuple[FileError, ...] = ()
    """Files in scope that could not be analysed, but can hold no cache and are needed by none."""
    lock: "Lock | None" = None
    """As it was read; None if the project has none."""
    _compare: Callable[[], "Comparison"] = field(kw_only=True, compare=False, repr=False)

    @property
    def comparison(self) -> "Comparison":
        """The whole project's inventory beside its lock, or beside an empty one."""
        return self._compare()


@dataclass(frozen=True)
class Result:
    projects: tuple[ProjectResult, ...]
    """Usually one; more where the paths span or hold several roots, none if all are missing or excluded."""
    errors: tuple[FileError, ...] = ()
    """Paths that do not exist and projects whose settings are bad, from the working directory."""
    baselines: tuple["Baseline", ...] = ()


def check(
    paths: Iterable[str | Path],
    options: Options | None = None,
    *,
    overlays: Mapping[Path, bytes] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Analyses the projects that hold `paths`, and keeps what concerns those paths.

    `overlays` stand in for files, which need not exist. Raises ProjectError for a bad selector,
    lock or baseline, and for bad settings unless there are other projects to report on.
    """
    options = options or Options()
    for selector in (*(options.select or ()), *options.extend_select, *options.ignore):
        matching_codes(selector)
    unsaved = {locate(path): text for path, text in (overlays or {}).items()}
    found, errors = _locate_all(paths, unsaved)
    targets, faults = find_projects(
        found, unsaved, strict=options.strict, force_exclude=options.force_exclude, check_models=_check_models
    )
    if faults and not targets:
        raise next(iter(faults.values()))
    errors += [FileError(os.path.relpath(root), str(fault)) for root, fault in faults.items()]
    baselines = _open_baselines([project for project, _ in targets], options)
    locks = [_open_lock(project) for project, _ in targets]
    results = tuple(
        _check_project(project, scope, options, baselines.get(project.root), lock, progress)
        for (project, scope), lock in zip(targets, locks, strict=True)
    )
    distinct = tuple(dict.fromkeys(baselines.values()))
    if options.update_baseline:
        for baseline in distinct:
            baseline.update()
    return Result(results, tuple(errors), distinct)


def _check_models(raw: Mapping[str, Any]) -> None:
    from cachelint.families.registry import check_models  # Slow to import, and few projects have models.

    check_models(raw)


def _locate_all(
    paths: Iterable[str | Path], unsaved: Mapping[Path, bytes]
) -> tuple[list[Path], list[FileError]]:
    found, missing = [], []
    for path in paths:
        located = locate(path)
        try:
            if located not in unsaved:
                os.stat(path)
            found.append(located)
        except OSError as error:
            missing.append(FileError(str(path), error.strerror or str(error)))
    return found, missing


def _open_baselines(projects: Sequence[Project], options: Options) -> dict[Path, "Baseline"]:
    """Each project's baseline by root. They are read first, so that a bad one fails before the analysis."""
    roots_by_file: dict[Path, list[Path]] = {}
    for project in projects if options.use_baseline else ():
        configured = project.config.baseline and project.root / project.config.baseline.replace("\\", "/")
        if path := options.baseline or configured:
            roots_by_file.setdefault(Path(os.path.realpath(path)), []).append(project.root)
    if not roots_by_file:
        if options.update_baseline and projects:
            raise ProjectError("--update-baseline needs --baseline FILE, or `baseline` in the configuration")
        return {}
    from cachelint.project.baseline import Baseline

    baselines = {}
    for path, roots in roots_by_file.items():
        baselines.update(dict.fromkeys(roots, Baseline(path, roots, may_be_missing=options.update_baseline)))
    return baselines


def _open_lock(project: Project) -> "Lock | None":
    if not os.path.lexists(project.root / LOCK_FILE):
        return None
    from cachelint.lock.file import read_lock

    return read_lock(project.root / LOCK_FILE)


def _compare(project: Project, outcome: "Outcome", sources: Sources, lock: "Lock | None") -> "Comparison":
    from cachelint.inventory.entries import entries_of
    from cachelint.lock.comparison import Comparison
    from cachelint.lock.outline import Outline

    unread = Scope(error.path for error in (*outcome.errors, *project.unreadable))
    return Comparison(lock or {}, entries_of(project, outcome, sources), Outline(project, sources), unread)


def _check_project(
    project: Project,
    scope: Scope,
    options: Options,
    baseline: "Baseline | None",
    lock: "Lock | None",
    progress: Progress | None,
) -> ProjectResult:
    def in_scope(finding: Finding) -> bool:
        if finding.code == _SCOPE_REMOVED:
            return compare().touches(finding, scope)
        return finding.span.path in scope or any(each.span.path in scope for each in finding.related)

    enabled = enabled_codes(project.config, options.select, options.extend_select, options.ignore)
    outcome = _analyse(project, options, progress)
    errors = {*outcome.errors, *project.unreadable}
    analysed = {*project.python_files, *project.deployment_files}
    files = sorted(path for path in analysed if path in scope)
    analysed -= {error.path for error in errors}
    sources = Sources(project)

    compare = functools.cache(lambda: _compare(project, outcome, sources, lock))
    found = list(outcome.findings)
    if lock is not None and enabled & _LOCK_RULES:
        from cachelint.lock import rules

        found += rules.check(compare())
    findings = {finding for finding in found if finding.code in enabled}
    suppressed: set[Finding] = set()
    comments_judged = analysed.intersection(files) if options.use_suppressions else set()
    if options.use_suppressions:
        comments = suppressions.Suppressions(sources)
        if suppressions.CODE in enabled:
            findings.update(_bad_suppressions(project, comments_judged, comments, enabled, found, options))
        suppressed = set(filter(comments.hide, findings)) | ignored_per_file(project.config, findings)
        findings -= suppressed

    def could_find(code: str, path: str) -> bool:
        seen = path in (comments_judged if code == suppressions.CODE else analysed)
        return code in enabled and (seen or is_deleted(project.root / path))

    baselined: set[Finding] = set()
    if baseline:
        from cachelint.project.masking import MaskedSources

        masked = MaskedSources(sources, outcome.findings)
        # What the lock reports is accepted in the lock, with a reason.
        eligible = {finding for finding in findings if finding.code not in _LOCK_RULES}
        baselined = baseline.match(
            project, _ordered(eligible), masked, scope=scope, is_reported=in_scope, could_find=could_find
        )
        if options.update_baseline:
            baselined = eligible
    reported = _ordered(filter(in_scope, findings - baselined))
    fixer = Fixer(project, outcome, enabled)
    graded = grades(fixer, reported, options.fix_planning, options.use_cache)
    allowed = ("safe", "unsafe") if options.unsafe_fixes else ("safe",)
    locked = {site.path for entry in (lock or {}).values() for site in entry.sites}
    failed, skipped = _split_errors(errors, outcome.concerned, locked, scope)
    return ProjectResult(
        project=project,
        scope=scope,
        enabled=enabled,
        outcome=outcome,
        sources=sources,
        files=tuple(files),
        findings=tuple(replace(each, fixable=graded.get(each) in allowed) for each in reported),
        suppressed=_ordered(filter(in_scope, suppressed)),
        baselined=_ordered(filter(in_scope, baselined)),
        errors=failed,
        skipped=skipped,
        fixer=fixer,
        unsafe_only=0 if options.unsafe_fixes else list(graded.values()).count("unsafe"),
        unplanned=list(graded.values()).count("unplanned"),
        lock=lock,
        _compare=compare,
    )


def _split_errors(
    errors: Iterable[FileError], concerned: Mapping[str, Sequence[str]], locked: set[str], scope: Scope
) -> tuple[tuple[FileError, ...], tuple[FileError, ...]]:
    """Those that fail this run, and those that it skips."""
    failed: list[FileError] = []
    skipped: list[FileError] = []
    for error in sorted(errors):
        paths = concerned.get(error.path, [error.path])
        if error.path in scope:
            (failed if paths or error.path in locked else skipped).append(error)
        elif users := [path for path in paths if path in scope]:
            failed.append(error._replace(message=f"{error.message}; checking {users[0]} needs this file"))
    return tuple(failed), tuple(skipped)


def _analyse(project: Project, options: Options, progress: Progress | None) -> "Outcome":
    from cachelint.pipeline import analyse

    return analyse(project, jobs=options.jobs, use_cache=options.use_cache, progress=progress)


def _bad_suppressions(
    project: Project,
    paths: Iterable[str],
    comments: suppressions.Suppressions,
    enabled: frozenset[str],
    found: Sequence[Finding],
    options: Options,
) -> list[Finding]:
    paths = [path for path in paths if suppressions.may_hold_any(project, path)]
    judged = [each for each in comments.in_files(paths) if each.code in enabled - {suppressions.CODE}]
    unused = suppressions.unused(judged, found)
    if unused and not project.config.strict:
        # A team that runs --strict in CI must not be told by its hook to remove what CI needs.
        strict = replace(project, config=replace(project.config, strict=True))
        unused = suppressions.unused(unused, _analyse(strict, options, None).findings)
    return comments.malformed(paths) + [suppressions.report_unused(each, found) for each in unused]


def _ordered(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda each: (each.span, each.code, each.message, each.related)))
