"""Which findings have a fix, remembered beside the result cache so that a warm run plans nothing."""

import contextlib
import os
from collections.abc import Sequence
from typing import Literal

from cachelint.findings import Finding
from cachelint.fixes.fixer import FIXABLE, Fixer
from cachelint.fixes.plan import Plan, TooMuchCode
from cachelint.fixes.results import Refusal
from cachelint.project.cache import CacheFile, cache_folder, digest_of
from cachelint.project.cache_version import own_version
from cachelint.project.files import Project
from cachelint.project.snapshot import Snapshot

Grade = Literal["safe", "unsafe", "none", "unplanned"]
Effort = Literal["none", "quick", "full"]

QUICK_LINES = 40_000
"""Parsed for all the fixes of one report. A gate must not wait for fixes that nobody asked for."""


def grades(
    fixer: Fixer, findings: Sequence[Finding], effort: Effort, use_cache: bool
) -> dict[Finding, Grade]:
    """Findings of rules that have no fix are left out."""
    findings = [finding for finding in findings if finding.code in FIXABLE and effort != "none"]
    project = fixer.project
    file = _file_for(project, findings, effort) if findings and use_cache and not project.overlays else None
    known: list[Grade] | None = file.load() if file else None
    if known is None:
        known = _quick(fixer, findings) if effort == "quick" else [_grade(fixer.plan(f)) for f in findings]
        if file:
            file.save(known)
    return dict(zip(findings, known, strict=True))


def _quick(fixer: Fixer, findings: Sequence[Finding]) -> list[Grade]:
    found: list[Grade] = ["unplanned"] * len(findings)
    with contextlib.suppress(TooMuchCode):
        for number, finding in enumerate(findings):
            found[number] = _grade(fixer.plan_within(finding, QUICK_LINES))
    return found


def _grade(plan: Plan | Refusal) -> Grade:
    return "none" if isinstance(plan, Refusal) else "unsafe" if plan.unsafe else "safe"


def _file_for(project: Project, findings: Sequence[Finding], effort: Effort) -> CacheFile:
    """A plan may rest on any file, so a change to any of them is a new version."""
    root, folder = os.fspath(project.root), cache_folder(project.root)
    paths = [*project.python_files, *project.context_files, *project.deployment_files]
    snapshot = Snapshot(root, paths, {}, CacheFile(folder, "stamps", root).load() or {})
    version = digest_of(own_version(folder), paths, list(snapshot.versions.values()), findings)
    return CacheFile(folder, "fixes", (root, project.config, effort), version)
