"""The next lock. It never gives up an input that no person has accepted the loss of."""

from collections.abc import Callable
from dataclasses import replace

from cachelint.lock.comparison import Comparison, storable
from cachelint.lock.model import Entry, Lock, Note, Site
from cachelint.project.errors import ProjectError

_UNREAD = "(cannot be read)"


def updated(comparison: Comparison, covers: Callable[[str], bool]) -> Lock:
    """Entries change only where the run `covers` one of their files."""
    old = comparison.lock
    new = {entry.id: _entry(comparison, position) for position, entry in enumerate(comparison.entries)}
    for name, site in comparison.hidden:
        if name in old and not site.inputs and site.key == _UNREAD:
            kept = new.get(name) or replace(old[name], sites=())
            new[name] = replace(kept, sites=tuple(sorted((*kept.sites, site))))

    held = {loss.id for loss in comparison.losses} | comparison.unseen
    result = {}
    for group in _groups(comparison, {*old, *new}):
        before, after = ({name: lock[name] for name in group if name in lock} for lock in (old, new))
        paths = {site.path for lock in (before, after) for entry in lock.values() for site in entry.sites}
        is_held = not held.isdisjoint(group)
        result.update(before if is_held or before == after or not any(map(covers, sorted(paths))) else after)
    return result


def accepted(comparison: Comparison, name: str, note: Note) -> Lock:
    """The lock with a person's word on one entry: on its lost inputs, or else on its being unresolved."""
    lock = dict(comparison.lock)
    position = next((at for at, entry in enumerate(comparison.entries) if entry.id == name), None)
    damaged = {
        loss.id
        for loss in comparison.losses
        if loss.id == name or (loss.link and loss.link.position == position)
    }
    for each in damaged:
        losses = [loss for loss in comparison.losses if loss.id == each]
        sites = list(lock[each].sites)
        for loss in losses:
            unread = loss.site._replace(key=_UNREAD, inputs=(), parameters=())
            sites[sites.index(loss.site)] = comparison.outline.site(loss.link.use) if loss.link else unread
        lost = tuple(sorted({input_name for loss in losses for input_name, _ in loss.lost}))
        review = lock[each].review
        lock[each] = replace(
            lock[each],
            sites=tuple(sorted(sites)),
            review=review and review._replace(lapsed=True),
            accepted=(*lock[each].accepted, note._replace(lost=lost)),
        )
    if damaged:
        return lock
    if position is None:
        raise ProjectError(f"{name} has nothing to accept: it has lost no input, and is no longer found")
    entry = comparison.entries[position]
    if entry.verdict == "fail":
        raise ProjectError(f"{name} fails {', '.join(entry.codes)}: fix that, or suppress it with a comment")
    if entry.verdict == "pass":
        raise ProjectError(f"{name} has nothing to accept: it passes, and has lost no input")
    moved = [(link.id, link.site) for link in comparison.links if link.position == position]
    for origin, site in moved:
        sites = list(lock[origin].sites)
        sites.remove(site)
        lock[origin] = replace(lock[origin], sites=tuple(sites))
    reviewed = _entry(comparison, position)
    others = lock[name].sites if name in lock else ()
    lock[name] = replace(reviewed, sites=tuple(sorted((*reviewed.sites, *others))), review=note)
    return {each: entry for each, entry in lock.items() if entry.sites}


def _entry(comparison: Comparison, position: int) -> Entry:
    entry, review = comparison.entries[position], comparison.review(position)
    sites: list[Site] = sorted(map(comparison.outline.site, comparison.uses[position]))
    is_moot = review and review.lapsed and entry.verdict == "pass"
    return Entry(
        entry.category,
        storable(entry.store),
        entry.verdict,
        tuple(sites),
        None if is_moot else review,
        tuple(note for note in comparison.notes(position) if note.lost),
    )


def _groups(comparison: Comparison, names: set[str]) -> set[frozenset[str]]:
    """Entries that have traded sites change together, so that no site is dropped or recorded twice."""
    groups = {name: frozenset({name}) for name in names}
    for link in comparison.links:
        joined = groups[link.id] | groups[comparison.entries[link.position].id]
        groups.update(dict.fromkeys(joined, joined))
    return set(groups.values())
