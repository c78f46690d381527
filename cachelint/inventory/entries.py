"""Collecting a project's entries. They are cached, so that a warm run imports no analysis."""

import os
from dataclasses import replace
from typing import Any

from cachelint.findings import Input, InventoryEntry, Span, Use
from cachelint.inventory import with_a_use
from cachelint.pipeline import Outcome
from cachelint.project.cache import CacheFile, cache_folder
from cachelint.project.files import Project
from cachelint.project.sources import Sources


def entries_of(project: Project, outcome: Outcome, sources: Sources) -> list[InventoryEntry]:
    """In the order of the source, with secrets masked. Each has at least one use, and none has an id."""
    file = _cache_file("inventory", project, outcome.version)
    if (stored := file.load()) is not None:
        return list(map(_from_plain, stored))
    from cachelint.inventory.masking import mask_entries

    entries = mask_entries(_unmasked(outcome), project, sources, outcome.findings)
    file.save([vars(entry) for entry in entries])
    return entries


def unresolved_paths(project: Project, outcome: Outcome) -> list[str]:
    """The file of each unresolved entry. Unlike masking, this reads no source."""
    file = _cache_file("unresolved", project, outcome.facts_version)
    paths: list[str] | None = file.load()
    if paths is None:
        paths = [entry.span.path for entry in _unmasked(outcome) if entry.verdict == "unresolved"]
        file.save(paths)
    return paths


def _cache_file(kind: str, project: Project, version: str) -> CacheFile:
    folder = cache_folder(project.root) if version else None
    return CacheFile(folder, kind, (os.fspath(project.root), project.config), version)


def _unmasked(outcome: Outcome) -> list[InventoryEntry]:
    from cachelint import checks
    from cachelint.inventory.deployment import deployment_entries

    found = [*checks.inventory(outcome.facts), *deployment_entries(outcome.facts, outcome.findings)]
    return sorted(dict.fromkeys(map(with_a_use, found)), key=lambda entry: entry.span)


def _from_plain(plain: dict[str, Any]) -> InventoryEntry:
    entry = InventoryEntry(**plain)
    uses = (Use(*each) for each in entry.uses)
    return replace(
        entry,
        span=Span(*entry.span),
        scopes=tuple(entry.scopes),
        codes=tuple(entry.codes),
        inputs=tuple(map(Input._make, entry.inputs)),
        uses=tuple(
            use._replace(
                span=Span(*use.span),
                inputs=tuple(map(Input._make, use.inputs)),
                through=tuple(map(Span._make, use.through)),
            )
            for use in uses
        ),
    )
