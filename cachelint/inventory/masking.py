"""Starring the secrets in an inventory, whose keys spell out constants from anywhere in a project."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cachelint.findings import Finding, InventoryEntry, Span, Use
from cachelint.project.files import Project
from cachelint.project.masking import MaskedSources
from cachelint.project.sources import Sources

_GUESSABLE_SALT = "CL402"
_SHORTEST = 4
_LITERAL = re.compile(r"""("[^"\n]*"|'[^'\n]*')""")
_OUTSIDE_FIELDS = re.compile(r"(\{[^{}]*\})|[^{}\s()]")


def mask_entries(
    entries: Sequence[InventoryEntry], project: Project, sources: Sources, findings: Iterable[Finding]
) -> list[InventoryEntry]:
    if not entries:
        return []
    masked = MaskedSources(sources, findings)
    texts = {text for entry in entries for text in (entry.key, entry.store, entry.reason)}
    texts.update(use.key for entry in entries for use in entry.uses)
    found = _secrets_in("\n".join(texts), project.python_files, masked)
    secrets = sorted(found, key=lambda secret: (-len(secret), secret))

    def mask(text: str, span: Span) -> str:
        for secret in secrets:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "*" * len(secret), text)
        return masked.finding(Finding("", text, span, "")).message

    def mask_entry(entry: InventoryEntry) -> InventoryEntry:
        def mask_key(holder: InventoryEntry | Use) -> str:
            key = holder.key
            if _GUESSABLE_SALT in entry.codes:
                key = _OUTSIDE_FIELDS.sub(lambda match: match[1] or "*", key)
            return mask(f"`{key}`", holder.span)[1:-1]

        return replace(
            entry,
            key=mask_key(entry),
            store=mask(f"`{entry.store}`", entry.span)[1:-1],
            reason=mask(entry.reason, entry.span),
            uses=tuple(use._replace(key=mask_key(use)) for use in entry.uses),
        )

    return list(map(mask_entry, entries))


def _secrets_in(quoted: str, paths: Iterable[str], masked: MaskedSources) -> set[str]:
    """The project's literals that `quoted` repeats, and that are secrets where they are written."""
    starts = {quoted[index : index + _SHORTEST] for index in range(len(quoted))}
    secrets = set()
    for path in paths:
        source = "\n".join(masked.unmasked.lines(path))
        for literal in _LITERAL.finditer(source):
            text = literal[0][1:-1]
            if (
                len(text) >= _SHORTEST
                and text[:_SHORTEST] in starts
                and text not in secrets
                and text in quoted
            ):
                number = source.count("\n", 0, literal.start()) + 1
                column = literal.start() - source.rfind("\n", 0, literal.start())
                shown = masked.lines(Span(path, number, 1, number, 1))[0]
                if set(shown[column : column + len(text)]) == {"*"} != set(text):
                    secrets.add(text)
    return secrets
