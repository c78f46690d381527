"""What became of a locked site's inputs: kept, renamed, gone from the function, or lost."""

import difflib
from collections.abc import Callable
from typing import Literal, NamedTuple

from cachelint.findings import Input, Use
from cachelint.lock.model import Site
from cachelint.lock.outline import Outline, segments

How = Literal["removed", "sometimes", "partly", "unread"]


class Change(NamedTuple):
    lost: tuple[tuple[str, How], ...] = ()
    is_reshaped: bool = False
    """An input came or went, which is more than a rename, and ends a review."""


def compare(old: Site, new: Use, outline: Outline) -> Change:
    if old.inputs == new.inputs:
        return Change()
    edit = _Edit(old, new, outline)
    present = {each.name: each for each in new.inputs}
    heirs = {each: present[each.name] for each in old.inputs if each.name in present}
    gained = [each for each in new.inputs if each not in heirs.values()]

    def inherit(test: Callable[[Input, Input], bool], is_shared: bool = False) -> None:
        for each in old.inputs:
            if each not in heirs:
                free = (heir for heir in gained if is_shared or heir not in heirs.values())
                if heir := next((heir for heir in free if test(each, heir)), None):
                    heirs[each] = heir

    inherit(edit.is_same_path)
    inherit(edit.is_same_principal)
    inherit(edit.is_renamed)
    inherit(edit.is_held_within, is_shared=True)
    gone: How = "unread" if any(each.origin == "unread" for each in gained) else "removed"
    lost: list[tuple[str, How]] = []
    for each in old.inputs:
        if each not in heirs:
            lost += [(each.name, gone)] * edit.still_has(each)
        elif each.held == "always" and (held := heirs[each].held) != "always":
            lost.append((each.name, held))
    return Change(
        tuple(lost), bool(lost) or len(heirs) < len(old.inputs) or len(set(heirs.values())) < len(new.inputs)
    )


def still_has(site: Site, outline: Outline) -> list[str]:
    """The inputs of a site that its function still has."""
    edit = _Edit(site, None, outline)
    return [each.name for each in site.inputs if edit.still_has(each)]


class _Edit:
    """The function of a site as it is now, against what the lock says of it."""

    def __init__(self, old: Site, new: Use | None, outline: Outline) -> None:
        self._old, self._outline = old, outline
        former = outline.definition(old.path, old.symbol)
        present = outline.definition(new.span.path, new.symbol) if new else former
        self._is_extracted = former is not None and present is not former
        self._names = frozenset[str]().union(*(each.names for each in (former, present) if each))
        self._renames = _renames(old.parameters, present.parameters if present else ())

    def still_has(self, old: Input) -> bool:
        root, *rest = segments(old.name)
        if old.origin != "local":
            return True
        if root == "self" and len(rest) == 1 and not old.scope:
            return self._outline.is_mentioned(rest[0]) or _stem(old.name) == ("self",)
        return root not in self._old.parameters or root in self._names or root in self._renames

    def is_same_path(self, old: Input, new: Input) -> bool:
        """`org_id` and `org.pk`, or the same steps from a renamed parameter."""
        root, *rest = segments(old.name)
        renamed = ".".join([self._renames.get(root, root), *rest])
        return _stem(new.name) in (_stem(old.name), _stem(renamed))

    def is_same_principal(self, old: Input, new: Input) -> bool:
        """`org_id` and `request.org.id`, but not `viewer.org_id` and `author.org_id`."""
        root, other = segments(old.name)[0], segments(new.name)[0]
        if (
            other != root
            and other in self._old.parameters
            and root in self._old.parameters
            and root in self._names
        ):
            return False
        if old.scope and new.scope:
            return old.scope == new.scope
        return _stem(old.name)[-1] == _stem(new.name)[-1] and new.origin != "unread"

    def is_renamed(self, old: Input, new: Input) -> bool:
        if new.origin == "unread" and old.origin != "unread":
            return False
        if old.scope and new.scope and old.scope != new.scope:
            return False
        before, after = segments(old.name), segments(new.name)
        if self._is_extracted or (
            before[0] in self._renames and after[0] == self._renames[before[0]] and not old.scope
        ):
            return True  # The names are another function's, or the parameter is another thing.
        if old.origin == "local" and before[0] not in (*self._names, *self._old.parameters):
            # A variable that is gone, or a caller's.
            return not old.scope or (before[1:] == after[1:] and after[0] not in self._old.parameters)
        differences = [(one, other) for one, other in zip(before, after, strict=False) if one != other]
        if len(before) != len(after) or len(differences) != 1:
            return False
        return not self._outline.is_mentioned(differences[0][0]) and self._outline.is_defined(
            differences[0][1]
        )

    def is_held_within(self, old: Input, new: Input) -> bool:
        """The key now holds the whole of what it held a part of, or spells out what could not be read."""
        whole = _stem(new.name)
        is_part = _stem(old.name)[: len(whole)] == whole and old.scope in ("", new.scope)
        return is_part or old.origin == "unread"


def _stem(name: str) -> tuple[str, ...]:
    """An object and its primary key are one input."""
    steps = segments(name)
    if len(steps) > 1 and steps[-1] in ("id", "pk"):
        return steps[:-1]
    return (*steps[:-1], steps[-1].removesuffix("_id").removesuffix("_pk"))


def _renames(before: tuple[str, ...], after: tuple[str, ...]) -> dict[str, str]:
    """Each parameter that gave its place to a new one."""
    gone = [name for name in before if name not in after]
    added = [name for name in after if name not in before]
    if len(gone) == len(added):
        return dict(zip(gone, added, strict=True))
    edits = difflib.SequenceMatcher(None, before, after).get_opcodes()
    pairs = (zip(before[a:b], after[c:d], strict=False) for how, a, b, c, d in edits if how == "replace")
    return {old: new for each in pairs for old, new in each if old in gone and new in added}
