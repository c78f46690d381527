"""From an expression to the identity that it holds, and the code that gives its id."""

from collections.abc import Sequence
from typing import NamedTuple

from cachelint.fixes.identities.mentions import Mention, Mentions
from cachelint.fixes.identities.scalars import id_of
from cachelint.fixes.plan import Import
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.paths import (
    Meaning,
    Path,
    meaning_of,
    unaliased,
)
from cachelint.fixes.source.syntax import (
    function_of,
)


class Identity(NamedTuple):
    kind: str
    code: str
    path: Path
    """Without local aliases, so that two spellings of one identity have the same names."""
    meaning: Meaning
    is_ambient: bool = False
    """It comes from the request's context, and not from the function's arguments."""
    doubt: str = ""
    """What may go wrong if it is used here, as a sentence."""
    imports: tuple[Import, ...] = ()
    warning: str = ""
    """The same, for wherever it is used."""


class Namer:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._trace = flow.trace
        self.mentions = Mentions(flow.trace)

    def kind_of(self, names: Sequence[str]) -> str | None:
        meaning = meaning_of(names)
        kind = self._trace.vocabulary.kind(names[-1].removesuffix("_var"))
        is_field = meaning.form and len(names) > 1 and meaning.noun not in names[-1].lower()
        if is_field and names[-2] != "session":  # A bare `session` is more often a database's.
            return self._trace.vocabulary.kind(f"{meaning.noun}_id")
        return kind

    def identity(self, kind: str, mention: Mention) -> Identity:
        path, code = unaliased(mention.path), mention.code
        meaning = max(
            meaning_of(mention.path.names), meaning_of(path.names), key=lambda each: bool(each.form)
        )
        meaning = meaning if meaning.owner else meaning_of([*self.by_class(mention)[:1], *path.names[1:]])
        if not meaning.form and (function := function_of(mention.path.root)):
            for other in self.mentions.of(function):  # `principal.user_id`, for `principal`.
                *holder, field = other.path.names
                if (
                    tuple(holder) == mention.path.names
                    and self.kind_of([field]) == kind
                    and meaning_of([field]).form
                ):
                    return self.identity(kind, other)
        if not meaning.form:
            code, field = id_of(self._flow, mention.code, mention.node or mention.path.root, path, kind)
            if field:
                path, meaning = path._replace(names=(*path.names, field)), meaning._replace(form="id")
        return Identity(kind, code, path, meaning, scopes.is_global(path.root))

    def by_class(self, mention: Mention) -> tuple[str, ...]:
        """`self` in `class Team`, or `t: Team`, is a team."""
        is_whole = len(mention.path.names) == 1 or not meaning_of(mention.path.names).owner
        holder = mention.node if len(mention.path.names) == 1 else mention.path.root
        classes = self._trace.classes(holder) if holder and is_whole else []
        return (classes[0].name,) if classes and mention.code != "cls" else mention.path.names
