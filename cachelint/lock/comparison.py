"""A lock beside today's inventory."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cachelint.findings import Finding, Input, InventoryEntry, Span, Use
from cachelint.inventory import new_id
from cachelint.lock import inputs
from cachelint.lock.inputs import Change, How
from cachelint.lock.model import Entry, Lock, Note, Site
from cachelint.lock.outline import Outline
from cachelint.lock.pairing import Access, pair
from cachelint.project.files import Scope


class Link(NamedTuple):
    """A locked site, and the use that it has become."""

    id: str
    site: Site
    position: int
    """Of the present entry."""
    use: Use
    change: Change


class Loss(NamedTuple):
    id: str
    site: Site
    span: Span
    lost: tuple[tuple[str, How], ...]
    link: Link | None
    """None where the function still makes the call, but no cache is found there."""


class Comparison:
    def __init__(
        self, lock: Lock, entries: Sequence[InventoryEntry], outline: Outline, unread: Scope
    ) -> None:
        """The `unread` files could not be analysed, or not wholly."""
        self.lock, self.outline, self.unread = lock, outline, unread
        self.uses = [_locked_uses(entry) for entry in entries]
        self._found = entries
        before = [(name, site) for name, entry in lock.items() for site in entry.sites]
        after = [(position, use) for position, uses in enumerate(self.uses) for use in uses]
        pairs = pair(
            [access for entry in lock.values() for access in _accesses(entry, entry.sites, outline)],
            [access for each in zip(entries, self.uses, strict=True) for access in _accesses(*each, outline)],
            outline,
        )
        # What is missing from a file that was not wholly analysed has neither moved nor gone.
        pairs = {
            old: new
            for old, new in pairs.items()
            if (site := before[old][1]).path not in unread
            or site[:2] == (after[new][1].span.path, after[new][1].symbol)
        }
        unpaired = [each for old, each in enumerate(before) if old not in pairs]
        self.unseen = {name for name, site in unpaired if site.path in unread}
        """The entries with a site that could not be looked for."""
        self.links = [
            Link(*before[old], *after[new], inputs.compare(before[old][1], after[new][1], outline))
            for old, new in sorted(pairs.items())
        ]
        self._links_to: dict[int, list[Link]] = {}
        for link in self.links:
            self._links_to.setdefault(link.position, []).append(link)
        self.hidden = list(self._hidden([each for each in unpaired if each[1].path not in unread]))
        """The sites whose call is still made, though it is no longer read as a cache."""

    def with_lock(self, lock: Lock) -> "Comparison":
        return Comparison(lock, self._found, self.outline, self.unread)

    @functools.cached_property
    def entries(self) -> list[InventoryEntry]:
        """With their ids. A locked entry's id goes to the one that has most of its sites."""
        ids: dict[int, str] = {}
        free = set(self.lock)
        for (name, position), _ in Counter((link.id, link.position) for link in self.links).most_common():
            if name in free and position not in ids:
                ids[position] = name
                free.remove(name)
        taken = set(self.lock)
        for position, entry in enumerate(self._found):
            if position not in ids:
                ids[position] = new_id(entry, taken)
                taken.add(ids[position])
        return [replace(entry, id=ids[position]) for position, entry in enumerate(self._found)]

    @functools.cached_property
    def losses(self) -> list[Loss]:
        found = [
            Loss(each.id, each.site, each.use.span, each.change.lost, each)
            for each in self.links
            if each.change.lost
        ]
        for name, site in self.hidden:
            if names := inputs.still_has(site, self.outline):
                lost: tuple[tuple[str, How], ...] = tuple((each, "unread") for each in names)
                found.append(Loss(name, site, self.outline.calls_like(site)[0], lost, None))
        return found

    def touches(self, finding: Finding, scope: Scope) -> bool:
        """A key can lose an input in any file that its own imports."""
        paths = {finding.span.path, *(each.span.path for each in finding.related)}
        return any(self.outline.rests_on(path, scope) for path in sorted(paths))

    def origins(self, position: int) -> list[str]:
        """The ids of the locked entries whose sites this entry has."""
        return list(dict.fromkeys(link.id for link in self._links_to.get(position, ())))

    def review(self, position: int) -> Note | None:
        """It lapses when an input comes or goes, or a use is added that has other inputs than the rest."""
        locked = self.lock.get(self.entries[position].id)
        if locked is None or locked.review is None:
            return None
        sizes = {len(site.inputs) for site in locked.sites}
        has_lapsed = any(link.change.is_reshaped for link in self._links_to[position])
        has_lapsed |= any(len(use.inputs) not in sizes for use in self.uses[position])
        return locked.review._replace(lapsed=locked.review.lapsed or has_lapsed)

    def notes(self, position: int) -> tuple[Note, ...]:
        """The losses that were accepted, and then the review."""
        accepted = (note for name in self.origins(position) for note in self.lock[name].accepted)
        return (*dict.fromkeys(accepted), *filter(None, [self.review(position)]))

    def _hidden(self, unpaired: Sequence[tuple[str, Site]]) -> Iterator[tuple[str, Site]]:
        followed = {(link.id, link.site.path, link.site.symbol) for link in self.links}
        for name, site in unpaired:
            if (name, site.path, site.symbol) not in followed:
                if len(self.outline.calls_like(site)) > self._listed_calls(site):
                    yield name, site

    def _listed_calls(self, site: Site) -> int:
        uses = (use for entry in self._found for use in entry.uses)
        spans = {use.span for use in uses if (use.span.path, use.symbol) == (site.path, site.symbol)}
        return sum(self.outline.call_at(span) == site.call for span in spans)


def storable(text: str) -> str:
    """Valid Unicode, which does not tell the length of a masked secret."""
    return re.sub(r"\*{3,}", "***", text.encode(errors="backslashreplace").decode())


def _locked_uses(entry: InventoryEntry) -> list[Use]:
    """A delete that loses an input serves nobody another's entry, so it counts only where it is alone."""
    uses = [use for use in entry.uses if use.action != "delete"] or entry.uses
    return [use._replace(key=storable(use.key), inputs=_locked_inputs(use)) for use in uses]


def _locked_inputs(use: Use) -> tuple[Input, ...]:
    """Of two ways in which a key holds one input, the firmer counts."""
    found = sorted(use.inputs, key=lambda each: (each.held == "always", each))
    by_name = {each.name: each._replace(name=storable(each.name), scope=str(each.scope)) for each in found}
    return tuple(sorted(by_name.values()))


def _accesses(entry: Entry | InventoryEntry, sites: Sequence[Site | Use], outline: Outline) -> list[Access]:
    def call(site: Site | Use) -> str:
        return site.call if isinstance(site, Site) else outline.call_at(site.span)

    signs = [
        (
            each.path if isinstance(each, Site) else each.span.path,
            each.symbol,
            each.action,
            each.key,
            each.inputs,
        )
        for each in sites
    ]
    whole = entry.verdict, frozenset(signs)
    return [
        Access(
            *sign,
            entry.category,
            storable(entry.store),
            whole,
            functools.cache(functools.partial(call, site)),
        )
        for sign, site in zip(signs, sites, strict=True)
    ]
