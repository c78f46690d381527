"""One key: its stores, its text and, once they are found, its uses."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from cachelint.fixes.keys.operations import Action
from cachelint.fixes.keys.routes import Routes
from cachelint.fixes.keys.shapes import HOLE, Likeness, has_text, likeness, words_in
from cachelint.fixes.keys.stores import Store

Side = Literal["start", "end"]

_COLLECTIONS = (ast.List, ast.Set, ast.Dict, ast.Starred, ast.ListComp, ast.DictComp)


@dataclass(eq=False)
class Key:
    routes: Routes
    stores: dict[Store, object]
    """Each with its alias, where a library has several."""
    shapes: list[str]
    """As it is handed to the store, or to a wrapper."""
    stored: list[str]
    """As the store gets it."""
    frames: list[str]
    """What the wrappers put around it."""
    uses: dict[ast.expr, set[Action]] = field(default_factory=dict)
    origins: dict[ast.expr, set[ast.expr]] = field(default_factory=dict)
    """For each use, where its text is made."""
    shared_deletes: dict[ast.expr, None] = field(default_factory=dict)
    """The keys of deletes that serve other keys too."""
    escapes: dict[ast.expr, None] = field(default_factory=dict)
    """Where it is passed on as data."""
    may_return: bool = False
    """Some operation takes whole keys from data, so a key that is passed on may come back."""
    doubts: list[str] = field(default_factory=list)
    known_by: Side | None = None
    """Set if a scan or a pattern needs the key's text. The scope must then go on the other side of it."""

    @property
    def has_text(self) -> bool:
        return all(map(has_text, self.stored))

    @property
    def is_distinctive(self) -> bool:
        """Its text is more than a word, which could be anything's name."""
        return all(has_text(each) and not re.fullmatch(r"\w+", each) for each in self.shapes)

    @property
    def is_shared(self) -> bool:
        """Its store is no variable of the project's, so any code may reach it."""
        return any(store.kind != "mapping" for store in self.stores)

    def is_spelled(self, shape: str) -> bool:
        return any(likeness(ours, shape)[0] is Likeness.SAME for ours in self.shapes)

    def is_made_by(self, node: ast.expr) -> bool:
        """Whether the expression makes this key, and no other, whoever calls its function."""
        shapes = self.routes.shapes_at(node)
        return bool(shapes) and not isinstance(node, _COLLECTIONS) and all(map(self.is_spelled, shapes))

    def likenesses(self, shapes: Iterable[str], is_reached: bool = False) -> set[Likeness]:
        """Of those that are not shown to be others. With `is_reached`, our text flows into their inputs."""
        found = set()
        for theirs in shapes:
            likes = [likeness(ours, theirs) for ours in self.stored]
            possible = {like for like, needed in likes if is_reached or all(map(self._is_loose, needed))}
            found.add(next((like for like in Likeness if like in possible), Likeness.OTHER))
        return found - {Likeness.OTHER}

    def _is_loose(self, text: str) -> bool:
        """Whether a word of it is a string by itself somewhere, which could then be passed around."""
        words = [text.strip(f":-_./{HOLE}"), *words_in(text)]
        code = self.routes.flow.code
        return any(code.files_with(word, "[\"']{}[\"']") for word in words if HOLE not in word)
