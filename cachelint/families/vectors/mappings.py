"""Reads filters that are made of keys and values: mappings, keyword arguments and lists of them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from cachelint.families.context import Context
from cachelint.families.vectors import identities, syntax
from cachelint.families.vectors.branches import Branches
from cachelint.families.vectors.facts import PRINCIPALS, RESOURCE
from cachelint.families.vectors.held import (
    ALTERNATIVE,
    ONLY_SCORES,
    OPTIONAL,
    REPLACED,
    Held,
    all_of,
    one_of,
)
from cachelint.families.vectors.values import (
    by_name,
    column_of,
    members,
    outside_loop,
)
from cachelint.flow.values import (
    Assign,
    Call,
    Changed,
    Const,
    Element,
    Entry,
    Seq,
    Value,
    walk,
)
from cachelint.summaries import containers, texts


class MappingReader(ABC):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._evaluator = context.evaluator
        self.branches = Branches(context.evaluator, self.read)
        self.relations: set[str] = set()
        """The fields that refer to another table's row."""

    @abstractmethod
    def read(self, value: Value) -> Held: ...

    def read_all(self, values: Iterable[Value]) -> Held:
        return all_of(self.read(value) for value in values)

    def kind_of(self, name: str) -> str:
        kind = identities.kind_of(self._evaluator.vocabulary, name)
        return kind or (RESOURCE if identities.field_stem(name) in self.relations else "")

    def _in(self, field: str, held: Held) -> Held:
        """What it means for `held` to be given under this key, keyword or column."""
        if field in syntax.NONE_OF:
            return Held()
        if not field or field.startswith("$") or field in syntax.STRUCTURE:
            return held
        return self._compared(field, held)

    def _compared(self, field: str, held: Held) -> Held:
        kind = self.kind_of(field)
        marks = [
            m if m.field else m._replace(field=field, kind=m.kind if m.kind in PRINCIPALS else kind or m.kind)
            for m in held.marks
        ]
        is_public = held.public or (syntax.is_public(field) and not marks)
        fixed = held.fixed_fields if marks or held.fixed_fields else frozenset([field])
        names_owner = not marks and (kind in PRINCIPALS or identities.is_container(field))
        return Held(tuple(marks), is_public, held.fixed_owner or names_owner, fixed)

    def _field(self, name: str, value: Value) -> Held:
        if name in syntax.ANY_OF:
            return self._any_of([value])
        held = self._bool_query(value) if name == "bool" else self.read(value)
        constant = ... if held.marks else self._evaluator.constant(value, ...)
        if constant is None or name.endswith("__isnull"):
            return Held(public=self.kind_of(name.removesuffix("__isnull")) in PRINCIPALS)
        if constant is False:
            return Held()
        return no_scope(held, name) if re.search(r"(\$|__|^)[gl]te?$", name) else self._in(name, held)

    def _bool_query(self, query: Value) -> Held:
        """Elasticsearch requires a `should` only if it stands alone, or a minimum is set."""
        entries = containers.entries_or_whole(self._evaluator, query)
        given = by_name(self._evaluator, entries)
        is_accompanied = any(members(self._evaluator, given[k]) for k in ("must", "filter") if k in given)
        if "should" not in given or "minimum_should_match" in given or not is_accompanied:
            return self.read(query)
        rest = [entry for entry in entries if texts.literal(self._evaluator, entry.key) != "should"]
        return all_of([self._entries(rest), self._any_of([given["should"]]).loosened(ONLY_SCORES)])

    def _entries(self, entries: Sequence[Entry], operands: Sequence[Value] = (), field: str = "") -> Held:
        """A mapping, or a call's arguments. A `key` among them names the field for the rest."""
        named = {texts.literal(self._evaluator, key) or "": value for key, value, _ in entries if key}
        operator = next(
            (column_of(self._evaluator, named[k]).lower() for k in syntax.OPERATOR if k in named), ""
        )
        if operator in syntax.NONE_OF:
            return Held()
        rest = [
            e for e in entries if texts.literal(self._evaluator, e.key) not in (*syntax.KEY, *syntax.OPERATOR)
        ]
        if operator in syntax.ANY_OF:
            return self._any_of([*operands, *(entry.value for entry in rest)])
        field = next((self._field_named(named[key]) for key in syntax.KEY if key in named), field)
        held = self.read_all(operands)
        for key, value, tests in rest or entries:
            if key is None:
                held = self._merged(held, value)
            else:
                entry = self._field(texts.literal(self._evaluator, key) or "", value)
                held = all_of([held, self.branches.perhaps(entry, outside_loop(tests, value))])
        return self._in(field, held)

    def _field_named(self, key: Value) -> str:
        """Empty where a loop over conditions that were made elsewhere supplies it, so that it may be any."""
        is_looped = texts.literal(self._evaluator, key) is None and any(
            isinstance(part, Element) for part in walk(key, 8)
        )
        return "" if is_looped else column_of(self._evaluator, key)

    def _merged(self, before: Held, mapping: Value) -> Held:
        """A mapping that is merged in later can replace the scope's own entry."""
        added = self.read(mapping)
        given = [m.source for m in added.marks if not m.field and (m.source.client or m.source.parameter)]
        if before.firm and given and not added.firm:
            return all_of([before.loosened(f"{REPLACED} `{given[0].label}`"), added])
        return all_of([before, added])

    def _sequence(self, sequence: Seq) -> Held:
        """Also turbopuffer's `(field, "Eq", value)` and `("Or", [...])`."""
        words = [texts.literal(self._evaluator, item) or "" for item in sequence.items[:2]]
        if len(sequence.items) == 2 and words[0] in (*syntax.ANY_OF, *syntax.NONE_OF):
            return self._field(words[0], sequence.items[1])
        if len(sequence.items) == 3 and all(words):
            return self._in(
                words[1].lower() if words[1].startswith("Not") else "",
                self._field(words[0], sequence.items[2]),
            )
        return self.read_all(sequence.items)

    def _any_of(self, values: Sequence[Value]) -> Held:
        parts = [member for value in values for member in members(self._evaluator, value)]
        options = [self.read(part) for part in parts]
        # Django starts an `or` with a `Q()`, which adds nothing to it.
        return (
            one_of(options, OPTIONAL if any(m.gap for o in options for m in o.marks) else ALTERNATIVE)
            if options
            else Held()
        )

    def _changed(self, changed: Changed) -> Held:
        before, change = self.read(changed.base), changed.change
        if isinstance(change, Assign):
            name = texts.literal(self._evaluator, change.key) or ""
            if change.value is None:
                return before.without(name)
            return all_of([self._overwritten(changed.base, name, change), self._field(name, change.value)])
        if change.name == "clear":
            return Held()
        if change.name == "update" and change.args:
            return all_of([self._merged(before, change.args[0]), self._entries(keywords_of(change))])
        if change.name == "setdefault" and len(change.args) == 2 and not before.firm:
            added = self._field(texts.literal(self._evaluator, change.args[0]) or "", change.args[1])
            return self._merged(added, changed.base)
        if change.name in ("pop", "remove", "discard"):
            return before.without(texts.literal(self._evaluator, change.args[0]) if change.args else None)
        return all_of([before, self._entries(keywords_of(change), change.args)])

    def _overwritten(self, mapping: Value, name: str, change: Assign) -> Held:
        """What is left of a mapping once one of its entries is given a new value."""
        before = self.read(mapping)
        old = containers.look_up(self._evaluator, mapping, change.key) if name and before.firm else None
        if old is None or (change.value and mapping in walk(change.value)):
            return before
        gone = {(mark.source.label, mark.field) for mark in self._field(name, old).marks}
        return before._replace(marks=tuple(m for m in before.marks if (m.source.label, m.field) not in gone))


def keywords_of(call: Call) -> list[Entry]:
    named = [Entry(Const(name).like(value), value) for name, value in call.keywords.items()]
    return [*(Entry(None, spread) for spread in call.spreads), *named]


def no_scope(held: Held, field: str) -> Held:
    return Held(tuple(mark._replace(kind="", field=field or "range") for mark in held.marks))
