"""Starring the secrets in an inventory, whose keys spell out constants from anywhere in a project."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cachelint.findings import Finding, InventoryEntry, Span
from cachelint.project.files import Project
from cachelint.project.masking import MaskedSources
from cachelint.project.quoting import SHORTEST, Origins, literal_pieces
from cachelint.project.sources import Sources

_GUESSABLE_SALT = "CL402"
_OUTSIDE_FIELDS = re.compile(r"(\{[^{}]*\})|[^{}\s()]")


def mask_entries(
    entries: Sequence[InventoryEntry], project: Project, sources: Sources, findings: Iterable[Finding]
) -> list[InventoryEntry]:
    if not entries:
        return []
    masked = MaskedSources(sources, findings)
    texts = {text for entry in entries for text in (entry.key, entry.store, entry.reason)}
    texts.update(use.key for entry in entries for use in entry.uses)
    elsewhere = _literals_in("\n".join(texts), project.python_files, masked)

    def mask_entry(entry: InventoryEntry) -> InventoryEntry:
        nearby = masked.origins([entry.span, *(use.span for use in entry.uses)])
        origins = nearby | elsewhere

        def mask_key(key: str) -> str:
            if _GUESSABLE_SALT in entry.codes:
                key = _OUTSIDE_FIELDS.sub(lambda match: match[1] or "*", key)
            return origins.code(key)

        return replace(
            entry,
            key=mask_key(entry.key),
            store=origins.code(entry.store),
            reason=origins.sentence(entry.reason),
            uses=tuple(use._replace(key=mask_key(use.key)) for use in entry.uses),
        )

    return list(map(mask_entry, entries))


def _literals_in(quoted: str, paths: Iterable[str], masked: MaskedSources) -> Origins:
    """The project's literals that `quoted` repeats, each secret or plain as it is where it is written."""
    starts = {quoted[index : index + SHORTEST] for index in range(len(quoted))}
    secret: set[str] = set()
    plain: set[str] = set()
    for path in paths:
        source = "\n".join(masked.unmasked.lines(path))
        for start, end in literal_pieces(source):
            text = source[start:end]
            if text[:SHORTEST] in starts and text not in secret and text in quoted:
                number = source.count("\n", 0, start) + 1
                column = start - source.rfind("\n", 0, start) - 1
                shown = masked.lines(Span(path, number, 1, number, 1))[0][column : column + len(text)]
                if shown == text:
                    plain.add(text)
                elif set(shown) == {"*"}:
                    secret.add(text)
    # Where the same text is secret in one place and plain in another, the secret wins.
    return Origins(secret, {text for text in plain - secret if any(each in text for each in secret)})
