"""Files to facts to findings, for one project. When nothing has changed, no analysis code is imported."""

import functools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from cachelint.findings import FileError, Finding, Missing, Related, Span
from cachelint.project.cache import CacheFile, cache_folder, digest_of
from cachelint.project.cache_version import own_version
from cachelint.project.errors import ProjectError
from cachelint.project.files import Project
from cachelint.project.limits import collector_paused
from cachelint.project.snapshot import FileChanged, Snapshot, Stamps

if TYPE_CHECKING:
    from cachelint.analysis.incremental import Analysis
    from cachelint.families.facts import Facts

Progress = Callable[[int, int], None]

MOST_REMEMBERED = 8
"""Projects, counted once for each configuration, whose analysis a long-lived process keeps in memory."""
_ATTEMPTS = 3


@dataclass(frozen=True)
class Outcome:
    findings: tuple[Finding, ...]
    """Of every rule, whether or not it is enabled."""
    errors: tuple[FileError, ...]
    _load_facts: Callable[[], "Facts"] = field(compare=False, repr=False)
    version: str = field(default="", compare=False)
    """A digest of all that it rests on, under which more can be cached; empty if nothing may be."""
    concerned: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a file in `errors`, the files whose findings may be wrong without it; by default, itself."""
    warnings: Sequence[str] = ()
    """About the configuration."""
    facts_version: str = field(default="", compare=False)
    """As `version`, for what follows from the facts alone."""

    @functools.cached_property
    def facts(self) -> "Facts":
        return self._load_facts()


def analyse(
    project: Project, *, jobs: int | None = None, use_cache: bool = True, progress: Progress | None = None
) -> Outcome:
    """Without `use_cache`, nothing is taken from an earlier call or kept for a later one."""
    total = len(project.python_files)

    def report(share: float) -> None:
        if progress:
            progress(int(total * share), total)

    outcome = _run(project, jobs, use_cache, report, needs_facts=False)
    report(1)
    return outcome


def forget() -> None:
    """Drops what is kept in memory between calls."""
    with _lock:
        _remembered.clear()


def _run(
    project: Project, jobs: int | None, use_cache: bool, report: Callable[[float], None], needs_facts: bool
) -> Outcome:
    with _lock, collector_paused():
        state = _recall(project) if use_cache else _State(project, None, "")
        for _ in range(_ATTEMPTS):
            try:
                return state.run(project, jobs, report, needs_facts)
            except FileChanged as change:
                path = change.args[0]
                state.stamps.pop(path, None)
    raise ProjectError(f"{project.root / path} kept changing while it was being checked")


class _Stored(NamedTuple):
    """An outcome as it is cached, after the digests of the files and of the facts that it rests on."""

    inputs: str
    facts: str
    findings: Sequence[dict[str, Any]]
    errors: Sequence[Sequence[str]]
    concerned: Mapping[str, Sequence[str]]
    warnings: Sequence[str]


class _State:
    """What is known of one project under one configuration, in memory and on disk."""

    def __init__(self, project: Project, folder: str | None, version: str) -> None:
        root, config = os.fspath(project.root), project.config
        self._version = version
        self._stamps_file = CacheFile(folder, "stamps", root)
        self._outcome_file = CacheFile(folder, "outcome", (root, config), version)
        self._results_file = CacheFile(folder, "results", (root, config), version)
        self._summaries_file = CacheFile(folder, "index", (root, config.models, config.tenant_words), version)
        self.stamps: Stamps = self._stamps_file.load() or {}
        self._analysis: Analysis | None = None
        self._last: tuple[str, Outcome] | None = None
        self._judged: tuple[str, tuple[Finding, ...]] = "", ()
        """The digest of the latest facts, and their findings."""

    def run(
        self, project: Project, jobs: int | None, report: Callable[[float], None], needs_facts: bool
    ) -> Outcome:
        groups = project.python_files, project.context_files, project.deployment_files
        paths = [path for group in groups for path in group]
        snapshot = Snapshot(os.fspath(project.root), paths, project.overlays, self.stamps)
        if snapshot.stamps != self.stamps and not snapshot.has_unsaved_text:
            self._stamps_file.save(snapshot.stamps)
        self.stamps = snapshot.stamps
        inputs = digest_of(groups, list(snapshot.versions.values()), snapshot.unread_stamps)
        if self._last and self._last[0] == inputs:
            return self._last[1]
        if plain := None if needs_facts or self._analysis else self._outcome_file.load():
            stored = _Stored(*plain)
            findings = tuple(map(_finding_from_plain, stored.findings))
            self._judged = stored.facts, findings
            if stored.inputs == inputs:
                return Outcome(
                    findings,
                    tuple(map(FileError._make, stored.errors)),
                    lambda: _run(project, jobs, True, lambda _: None, needs_facts=True).facts,
                    digest_of(self._version, inputs),
                    stored.concerned,
                    stored.warnings,
                    digest_of(self._version, stored.facts),
                )
        return self._analyse(project, snapshot, inputs, jobs, report)

    def _analyse(
        self,
        project: Project,
        snapshot: Snapshot,
        inputs: str,
        jobs: int | None,
        report: Callable[[float], None],
    ) -> Outcome:
        from cachelint import checks
        from cachelint.analysis.incremental import Analysis

        if self._analysis is None:
            self._analysis = Analysis(project.config, self._summaries_file, self._results_file)
        facts_digest, load_facts, errors = self._analysis.run(project, snapshot, jobs, report)
        if facts_digest != self._judged[0]:
            self._judged = facts_digest, tuple(checks.run(load_facts()))
        is_stored = self._version and not snapshot.has_unsaved_text
        version, facts_version = (
            digest_of(self._version, each) if is_stored and self._analysis.is_repeatable else ""
            for each in (inputs, facts_digest)
        )
        notes = self._analysis.concerned_by(project, errors), self._analysis.warnings(project)
        outcome = Outcome(self._judged[1], tuple(errors), load_facts, version, *notes, facts_version)
        self._last = (inputs, outcome) if self._analysis.is_repeatable else None
        if is_stored:
            self._analysis.save()
            if self._last:
                findings = [vars(finding) for finding in outcome.findings]
                self._outcome_file.save(_Stored(inputs, facts_digest, findings, errors, *notes))
        return outcome


_lock = threading.RLock()
_remembered: dict[str, _State] = {}


def _recall(project: Project) -> _State:
    folder = cache_folder(project.root)
    version = own_version(folder)
    key = digest_of(os.fspath(project.root), project.config, folder, version)
    state = _remembered.pop(key) if key in _remembered else _State(project, folder, version)
    _remembered[key] = state
    while len(_remembered) > MOST_REMEMBERED:
        del _remembered[next(iter(_remembered))]
    return state


def _finding_from_plain(plain: dict[str, Any]) -> Finding:
    plain["span"] = Span(*plain["span"])
    plain["related"] = tuple(Related(Span(*span), label) for span, label in plain["related"])
    plain["missing"] = tuple(
        Missing(kind, path, span and Span(*span), is_sent) for kind, path, span, is_sent in plain["missing"]
    )
    return Finding(**plain)
