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
    folder = cache_folder(project.root) if outcome.version else None
    file = CacheFile(folder, "inventory", (os.fspath(project.root), project.config), outcome.version)
    if (stored := file.load()) is not None:
        return list(map(_from_plain, stored))
    from cachelint import checks
    from cachelint.inventory.deployment import deployment_entries
    from cachelint.inventory.masking import mask_entries

    found = [*checks.inventory(outcome.facts), *deployment_entries(outcome.facts, outcome.findings)]
    ordered = sorted(dict.fromkeys(map(with_a_use, found)), key=lambda entry: entry.span)
    entries = mask_entries(ordered, project, sources, outcome.findings)
    file.save([vars(entry) for entry in entries])
    return entries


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
            use._replace(span=Span(*use.span), inputs=tuple(map(Input._make, use.inputs))) for use in uses
        ),
    )
