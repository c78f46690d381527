"""CL601 and CL602."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cachelint.findings import Finding, InventoryEntry, Related
from cachelint.inventory import short_key
from cachelint.lock.comparison import Comparison, Loss
from cachelint.lock.inputs import How

SCOPE_REMOVED, UNREVIEWED = "CL601", "CL602"
_NOUNS = {"vector-index": "filter or partition", "engine-call": "salt"}
_VERBS: dict[How, str] = {
    "removed": "lost {}",
    "sometimes": "now holds {} only on some paths",
    "partly": "now holds only a part or a weak hash of {}",
    "unread": "can no longer be shown to hold {}",
}
_ACTIONS = {"read": "read", "write": "written", "delete": "deleted"}


def check(comparison: Comparison) -> Iterator[Finding]:
    by_id: dict[str, list[Loss]] = {}
    for loss in comparison.losses:
        by_id.setdefault(loss.id, []).append(loss)
    for name, losses in by_id.items():
        yield _scope_removed(name, sorted(losses, key=lambda loss: (not loss.link, loss.span)), comparison)
    damaged = {loss.link.position for loss in comparison.losses if loss.link}
    for position, entry in enumerate(comparison.entries):
        if position not in damaged and (why := _why_unreviewed(comparison, position)):
            yield _unreviewed(entry, why)


def judged_entries(comparison: Comparison) -> Iterator[InventoryEntry]:
    """The inventory as the lock sees it: a loss fails an entry, and a review passes one."""
    losses = {loss.link.position: loss for loss in reversed(comparison.losses) if loss.link}
    for position, entry in enumerate(comparison.entries):
        review = comparison.review(position)
        if position in losses:
            reason = entry.reason if entry.codes else _message(losses[position], entry.category)
            yield replace(
                entry, verdict="fail", basis=None, reason=reason, codes=(*entry.codes, SCOPE_REMOVED)
            )
        elif entry.verdict == "unresolved" and review and not review.lapsed:
            reason = f"reviewed{f' by {review.by}' if review.by else ''}: {review.reason}"
            yield replace(entry, verdict="pass", basis="reviewed", reason=reason)
        else:
            yield replace(entry, codes=(UNREVIEWED,)) if _why_unreviewed(comparison, position) else entry


def _why_unreviewed(comparison: Comparison, position: int) -> str:
    if comparison.entries[position].verdict != "unresolved":
        return ""
    if review := comparison.review(position):
        return "changed after its review" if review.lapsed else ""
    verdicts = {comparison.lock[name].verdict for name in comparison.origins(position)}
    return (
        "is not in the lock" if not verdicts else "passed when it was locked" if verdicts == {"pass"} else ""
    )


def _message(loss: Loss, category: str) -> str:
    names: dict[How, list[str]] = {}
    for name, how in loss.lost:
        names.setdefault(how, []).append(f"`{name}`")
    changes = " and ".join(_VERBS[how].format(", ".join(listed)) for how, listed in names.items())
    subject = f"The {_NOUNS.get(category, 'key')} {changes}"
    before = short_key(loss.site.key)
    if not loss.link:
        return f"{subject}: it was `{before}`, and the call is no longer read as a use of it."
    after = short_key(loss.link.use.key)
    if loss.site.key != loss.link.use.key:
        return f"{subject}: it was `{before}`, and is now `{after}`."
    was, now = (", ".join(each.name for each in side.inputs) for side in (loss.site, loss.link.use))
    if was == now:
        return f"{subject}: it is still written `{after}`."
    remains = f"`{short_key(now)}`" if now else "nothing"
    return f"{subject}: it was made of `{short_key(was)}`, and is now made of {remains}."


def _scope_removed(name: str, losses: Sequence[Loss], comparison: Comparison) -> Finding:
    first = losses[0]
    related = {loss.span: f"the entry is {_ACTIONS[loss.site.action]} here" for loss in losses}
    for loss in losses:
        for span in loss.link.use.through if loss.link else ():
            related.setdefault(span, "by way of this call")
    if first.link and (entry := comparison.entries[first.link.position]).key == first.link.use.key:
        related.setdefault(entry.span, "the key is built here")
    return Finding(
        SCOPE_REMOVED,
        _message(first, comparison.lock[name].category),
        first.span,
        f'Put it back. If it is not needed, run `cachelint lock --accept {name} --reason "..."`.',
        tuple(Related(span, label) for span, label in related.items() if span != first.span),
        first.link.use.symbol if first.link else first.site.symbol,
    )


def _unreviewed(entry: InventoryEntry, why: str) -> Finding:
    uses = {
        use.span: f"the entry is {_ACTIONS[use.action]} here" for use in entry.uses if use.span != entry.span
    }
    return Finding(
        UNREVIEWED,
        f"`{short_key(entry.key)}` in {entry.store} {why}, and is unresolved: {entry.reason.rstrip('.')}.",
        entry.span,
        f'Read it. If it keeps principals apart, run `cachelint lock --accept {entry.id} --reason "..."`.',
        tuple(Related(*each) for each in uses.items()),
        entry.symbol,
    )
