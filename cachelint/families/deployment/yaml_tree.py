"""YAML as dicts, lists and located strings. No tag is acted on, and an alias shares its anchor's node."""

from collections.abc import Iterator
from typing import TypeAlias

import yaml

from cachelint.families.deployment.templates import without_actions
from cachelint.families.deployment.words import Unreadable, Word

Node: TypeAlias = "Word | list[Node] | dict[str, Node] | None"
Table: TypeAlias = dict[str, Node]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DEEPEST = 100
_MOST_MERGED_KEYS = 1_000_000
_MOST_TEMPLATE_REPAIRS = 30


def documents(source: Word) -> list[Node]:
    """In a template, lines that make no sense unrendered are dropped until the rest can be read."""
    masked = without_actions(source)
    is_template = masked.text != source.text
    for _ in range(_MOST_TEMPLATE_REPAIRS):
        try:
            return _Composer(masked).documents()
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            if not is_template or mark is None:
                line = mark.line + 1 if mark else 1
                raise Unreadable(f"invalid YAML on line {line}: {error.problem}") from None
            lines = masked.text.split("\n")
            if error.context_mark and "simple key" in (error.context or ""):
                mark = error.context_mark
            index = min(mark.line, len(lines) - 1)
            lines[index] = " " * len(lines[index])
            masked = masked.masked("\n".join(lines))
        except yaml.YAMLError as error:
            raise Unreadable(f"invalid YAML: {str(error).splitlines()[0]}") from None
    return []


def at(node: Node, *keys: str) -> Node:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def word_at(node: Node, *keys: str) -> Word | None:
    found = at(node, *keys)
    return found if isinstance(found, Word) else None


def text_at(node: Node, *keys: str) -> str:
    found = word_at(node, *keys)
    return found.text if found else ""


def is_true(node: Node) -> bool:
    return text_at(node).lower() in ("true", "yes", "on")


def items_at(node: Node, *keys: str) -> list[Node]:
    found = at(node, *keys)
    return found if isinstance(found, list) else []


def words_at(node: Node, *keys: str) -> list[Word]:
    return [item for item in items_at(node, *keys) if isinstance(item, Word)]


def table_at(node: Node, *keys: str) -> Table:
    found = at(node, *keys)
    return found if isinstance(found, dict) else {}


def scalars_at(node: Node, *keys: str) -> dict[str, Word]:
    return {key: value for key, value in table_at(node, *keys).items() if isinstance(value, Word)}


def tables(root: Node) -> Iterator[Table]:
    """Every mapping once, however many aliases lead to it."""
    seen = set()
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, list | dict) and id(node) not in seen:
            seen.add(id(node))
            pending += reversed(node.values() if isinstance(node, dict) else node)
            if isinstance(node, dict):
                yield node


class _Composer:
    """Builds from events, because the C composer recurses without limit."""

    def __init__(self, source: Word) -> None:
        self._source = source
        self._events = yaml.parse(source.text, Loader=_LOADER)
        self._anchors: dict[str | None, Node] = {}
        self._merged_keys = 0

    def documents(self) -> list[Node]:
        return [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        if depth > _DEEPEST:
            raise Unreadable(f"the YAML is nested more than {_DEEPEST} deep")
        if isinstance(event, yaml.AliasEvent):
            return self._anchors.get(event.anchor)
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event)
        else:
            children = []
            while isinstance(child := next(self._events), yaml.NodeEvent):
                children.append(self._node(child, depth + 1))
            node = self._table(children) if isinstance(event, yaml.MappingStartEvent) else children
        self._anchors[event.anchor] = node
        return node

    def _table(self, children: list[Node]) -> Table:
        table: Table = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if isinstance(key, Word) and key.text == "<<":
                for base in value if isinstance(value, list) else [value]:
                    table = table_at(base) | table
                    self._merged_keys += len(table) + 1
                    if self._merged_keys > _MOST_MERGED_KEYS:
                        raise Unreadable("the YAML's merge keys expand too far")
            elif isinstance(key, Word):
                table[key.text] = value
        return table

    def _scalar(self, event: yaml.ScalarEvent) -> Word | None:
        if not event.style and event.value in ("", "~", "null"):
            return None
        assert event.start_mark is not None
        assert event.end_mark is not None
        written = self._source.part(event.start_mark.index, event.end_mark.index)
        start = written.text.find("\n") + 1 if event.style in ("|", ">") else 0
        if (found := written.text.find(event.value, start)) >= 0:
            return written.part(found, found + len(event.value))
        return next(written.locate([event.value], start))
