"""What a sequence or mapping holds, through branches, updates and helper calls."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Element,
    Entry,
    Global,
    Item,
    Map,
    Op,
    Passed,
    Seq,
    Spread,
    Value,
    either,
    plain,
)

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator

_VIEWS = frozenset({"items", "keys", "values"})
SAME_ITEMS = frozenset({"list", "tuple", "sorted", "set", "frozenset", "reversed"})
_MOST_ENTRIES = 200


def literal_items(evaluator: "Evaluator", value: Value) -> Sequence[Value] | None:
    """The items, if all are certain and can be seen without tracing another function."""
    source = plain(value)
    while isinstance(source, Call) and source.name in SAME_ITEMS and len(source.args) == 1:
        source = plain(source.args[0])
    if isinstance(source, Call) and source.name in _VIEWS and source.receiver:
        source = plain(source.receiver)
    is_constant = isinstance(source, (Global, Attr)) and source.name.isupper()
    if not is_constant and not isinstance(source, (Seq, Map, Changed)):
        return None
    found = items(evaluator, value)
    if found is None or any(isinstance(item, Spread) for item in found):
        return None
    # An empty container that outlives the call is filled elsewhere.
    return None if not found and is_constant else found


def items(evaluator: "Evaluator", value: Value) -> Sequence[Value] | None:
    """What iterating over it yields. Items that may be absent or repeated are `Spread`s."""
    value = evaluator.reduce(value)
    if value not in evaluator.known_items:
        evaluator.known_items[value] = None
        found = _items(evaluator, value)
        evaluator.known_items[value] = found if found is None or len(found) <= _MOST_ENTRIES else None
    return evaluator.known_items[value]


def entries(evaluator: "Evaluator", value: Value) -> Sequence[Entry] | None:
    """A mapping's entries in the order they were set, so that later ones override earlier ones."""
    value = evaluator.reduce(value)
    if value not in evaluator.known_entries:
        evaluator.known_entries[value] = None
        evaluator.known_entries[value] = _entries(evaluator, value)
    return evaluator.known_entries[value]


def entries_or_whole(evaluator: "Evaluator", value: Value) -> Sequence[Entry]:
    found = entries(evaluator, value)
    return [Entry(None, value)] if found is None else found


def look_up(evaluator: "Evaluator", mapping: Value, key: Value, default: Value | None = None) -> Value | None:
    """`mapping[key]`, or `mapping.get(key, default)`, where the mapping's entries tell."""
    found = entries(evaluator, mapping)
    if found is None:
        return None
    wanted = evaluator.reduce(key)
    options: list[Value] = []
    tests: list[Value] = []
    for entry in reversed(found):
        if entry.key is None:
            return None
        known = evaluator.reduce(entry.key)
        if known.signature() == wanted.signature():
            options.append(entry.value)
            tests += entry.tests
            if not entry.tests:
                return either(options, tests)
        elif not isinstance(known, Const):
            return None
        elif not isinstance(wanted, Const):
            options.append(entry.value)
            tests.append(key)
    if default is not None and (options or _is_short_lived(evaluator, mapping)):
        options.append(default)
    if len(options) == 1 and not isinstance(wanted, Const):
        return None
    return either(options, tests) if options else None


def sliced(evaluator: "Evaluator", operation: Op) -> Value | None:
    """`args[1:]`, where the items and the bounds are certain."""
    subject, *bounds = operation.operands
    made = plain(subject)
    if not isinstance(made, Seq) or any(isinstance(item, Spread) for item in made.items):
        return None
    lower, upper, step = (evaluator.constant(bound, ...) for bound in bounds)
    if not (isinstance(lower, int | None) and isinstance(upper, int | None) and step is None):
        return None
    kept: Seq = Seq(made.items[lower:upper]).like(operation)
    return kept


def picked_from(value: Value) -> tuple[Value, Value] | None:
    """The mapping and the key, for `mapping[key]`, `.get(key)` and `.setdefault(key)`."""
    if isinstance(value, Item):
        return value.base, value.index
    if isinstance(value, Call) and value.name in ("get", "setdefault") and value.receiver and value.args:
        return value.receiver, value.args[0]
    return None


def _is_short_lived(evaluator: "Evaluator", mapping: Value) -> bool:
    made = evaluator.reduce(mapping)
    return isinstance(made, Map) and made.frame.lifetime == "call" and bool(made.entries)


def _items(evaluator: "Evaluator", value: Value) -> Sequence[Value] | None:
    if isinstance(value, Seq):
        return value.items
    if isinstance(value, Map):
        return _view(evaluator, value, "keys")
    if isinstance(value, Op) and value.operator == "Add":
        sides = [items(evaluator, side) for side in value.operands]
        if all(side is None for side in sides):
            return None
        pairs = zip(value.operands, sides, strict=True)
        return [item for side, known in pairs for item in ([_any_of(side)] if known is None else known)]
    if isinstance(value, Call):
        if value.name in _VIEWS and value.receiver:
            return _view(evaluator, value.receiver, value.name)
        if value.name in SAME_ITEMS and not value.receiver:
            return items(evaluator, value.args[0]) if value.args else []
        if value.name == "map" and len(value.args) == 2 and getattr(value.args[0], "name", "") == "str":
            return items(evaluator, value.args[1])
    if isinstance(value, Changed) and isinstance(change := value.change, Call) and change.args:
        before = items(evaluator, value.base)
        if before is not None and change.name in ("append", "add"):
            return [*before, change.args[0]]
        if before is not None and change.name == "insert":
            return [change.args[-1], *before]
        if before is not None and change.name == "extend":
            added = items(evaluator, change.args[0])
            return [*before, *([_any_of(change.args[0])] if added is None else added)]
    if isinstance(value, Choice):
        branches = [items(evaluator, option) for option in value.options]
        known = [branch for branch in branches if branch is not None]
        if len(known) == len(branches):
            return [
                item if all(item in branch for branch in known) else Spread(item, value.tests).like(item)
                for item in dict.fromkeys(item for branch in known for item in branch)
            ]
    return None


def _any_of(sequence: Value) -> Value:
    spread: Spread = Spread(Element(sequence).like(sequence)).like(sequence)
    return spread


def _view(evaluator: "Evaluator", mapping: Value, view: str) -> Sequence[Value] | None:
    found = entries(evaluator, mapping)
    if found is None or any(entry.key is None for entry in found):
        return None
    shown = []
    for key, value, tests in found:
        assert key is not None
        item = key if view == "keys" else value if view == "values" else Seq([key, value]).like(value)
        shown.append(Spread(item, tests).like(item) if tests else item)
    return shown


def _entries(evaluator: "Evaluator", value: Value) -> Sequence[Entry] | None:
    if isinstance(value, Map):
        return [inner for entry in value.entries for inner in _spliced(evaluator, entry)]
    if isinstance(value, Op) and value.operator == "BitOr":
        if all(entries(evaluator, side) is None for side in value.operands):
            return None
        return [entry for side in value.operands for entry in entries_or_whole(evaluator, side)]
    if isinstance(value, Changed):
        return _after_change(evaluator, value)
    if isinstance(value, Passed):
        return entries(evaluator, value.base)
    if isinstance(value, Choice):
        return _across_branches(evaluator, value)
    if isinstance(value, Call):
        if value.name == "dict" and not value.receiver:
            return _from_arguments(evaluator, value)
        if value.name in ("copy", "deepcopy") and (copied := value.args[0] if value.args else value.receiver):
            return entries(evaluator, copied)
    return None


def _spliced(evaluator: "Evaluator", entry: Entry) -> Sequence[Entry]:
    if entry.key is not None:
        return [entry]
    return [
        inner._replace(tests=inner.tests + entry.tests) for inner in entries_or_whole(evaluator, entry.value)
    ]


def _from_arguments(evaluator: "Evaluator", call: Call) -> list[Entry]:
    found = [entry for source in call.args for entry in entries_or_whole(evaluator, source)]
    found += [entry for source in call.spreads for entry in entries_or_whole(evaluator, source)]
    return found + [Entry(Const(name).like(value), value) for name, value in call.keywords.items()]


def _after_change(evaluator: "Evaluator", changed: Changed) -> Sequence[Entry] | None:
    change = changed.change
    if isinstance(change, Assign):
        before = entries_or_whole(evaluator, changed.base)
        if change.value is None:
            return _without(evaluator, before, change.key)
        return [*before, Entry(change.key, change.value)]
    if change.name not in ("update", "setdefault", "pop"):
        return None
    if change.name == "update":
        known = entries(evaluator, changed.base)
        # Hash objects have an `update` too; they are given bytes, where a mapping is given entries.
        if known is None and not change.keywords and not any(entries(evaluator, a) for a in change.args):
            return None
        return [*entries_or_whole(evaluator, changed.base), *_from_arguments(evaluator, change)]
    before = entries_or_whole(evaluator, changed.base)
    if change.name == "pop" and change.args:
        return _without(evaluator, before, change.args[0])
    return [Entry(change.args[0], change.args[1]), *before] if len(change.args) == 2 else before


def _without(evaluator: "Evaluator", before: Sequence[Entry], key: Value) -> list[Entry]:
    """A removed key is dropped; where an unseen mapping may hold it, an entry of None records the removal."""
    removed = evaluator.reduce(key).signature()
    kept = [e for e in before if e.key is None or evaluator.reduce(e.key).signature() != removed]
    if any(entry.key is None for entry in kept):
        kept.append(Entry(key, Const(None).like(key)))
    return kept


def _across_branches(evaluator: "Evaluator", choice: Choice) -> Sequence[Entry] | None:
    if all(entries(evaluator, option) is None for option in choice.options):
        return None

    def slot(entry: Entry) -> int:
        return evaluator.reduce(entry.key or entry.value).signature()

    branches = [entries_or_whole(evaluator, option) for option in choice.options]
    values: dict[int, list[Entry]] = {}
    for branch in branches:
        for number, entry in {slot(entry): entry for entry in branch}.items():
            values.setdefault(number, []).append(entry)
    merged = []
    for same in values.values():
        tests = tuple(dict.fromkeys(test for entry in same for test in entry.tests))
        if len(same) < len(branches):
            tests = tuple(dict.fromkeys((*tests, *(choice.tests or [choice]))))
        merged.append(Entry(same[0].key, either([entry.value for entry in same], choice.tests), tests))
    return merged
