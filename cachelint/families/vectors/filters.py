"""Reads a filter, however it is written: objects, mappings, operators or text."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence

from cachelint.families.context import Context
from cachelint.families.vectors import conditions, identities, syntax
from cachelint.families.vectors.branches import STRUCTURES, Branches
from cachelint.families.vectors.conditions import Condition
from cachelint.families.vectors.expressions import HANDS_ON_TEXT, HOLE, Expression, flatten, variants
from cachelint.families.vectors.facts import PRINCIPALS, RESOURCE, USER
from cachelint.families.vectors.held import (
    AFTER_AND,
    ALTERNATIVE,
    ONE_PART,
    ONLY_SCORES,
    OPTIONAL,
    REPLACED,
    Held,
    Mark,
    all_of,
    one_of,
)
from cachelint.families.vectors.identities import Source
from cachelint.families.vectors.values import (
    EACH,
    by_name,
    column_of,
    is_setting,
    members,
    name_of,
    outside_loop,
    words_in,
    written,
)
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Const,
    Element,
    Entry,
    Function,
    Instance,
    Item,
    Map,
    Named,
    Op,
    Param,
    Present,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    plain,
    walk,
)
from cachelint.summaries import containers, texts
from cachelint.summaries.access import access_of
from cachelint.summaries.evaluator import Evaluator

_FIXED_MODULES = sys.stdlib_module_names - {"builtins", "contextvars", "uuid", "threading"}
_MOST_VALUES = 4000
_CLAUSES = ("must", "should", "filters")
"""The attributes in which Qdrant's and LlamaIndex's filter objects keep their conditions."""
Variables = Callable[[str], Value | None]


class FilterReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._evaluator = context.evaluator
        self._known: dict[Value, Held] = {}
        self.branches = Branches(context.evaluator, self.read)
        self.relations: set[str] = set()
        """The fields that refer to another table's row."""

    def read(self, value: Value) -> Held:
        if value not in self._known:
            self._known[value] = Held()
            held = self._read(value) if len(self._known) < _MOST_VALUES else _unread(value)
            is_loose = any(mark.gap for mark in held.marks)
            self._known[value] = held.placed(self.branches.weakest(value)) if is_loose else held
        return self._known[value]

    def read_all(self, values: Iterable[Value]) -> Held:
        return all_of(self.read(value) for value in values)

    def kind_of(self, name: str) -> str:
        kind = identities.kind_of(self._evaluator.vocabulary, name)
        return kind or (RESOURCE if identities.field_stem(name) in self.relations else "")

    def of_condition(self, condition: Condition, at: Value, variables: Variables) -> Held:
        parts = [self.of_condition(part, at, variables) for part in condition.parts]
        if condition.how == "all":
            return all_of(parts)
        if condition.how == "each":
            return one_of(parts, ONE_PART)
        if condition.how == "any":
            # `:tenant IS NULL OR tenant_id = :tenant` is a filter under a test.
            switches = [part for part in condition.parts if part.how == "null" and part.variables]
            rest = [held for part, held in zip(condition.parts, parts, strict=True) if part not in switches]
            tests = [variables(part.variables[0]) or at for part in switches]
            return self.branches.perhaps(one_of(rest, ALTERNATIVE), tests)
        if condition.how == "null":
            return Held(public=bool(self.kind_of(condition.field)))
        given = [variables(name) for name in condition.variables]
        unknown = Held((Mark(Source(condition.field or "value", at), ""),))
        held = all_of(self.read(value) if value else unknown for value in given)
        if not given:
            if condition.literal.lower() in ("false", "0"):
                return Held()
            held = Held(public=syntax.is_public(condition.literal))
        return (
            _no_scope(held, condition.field)
            if condition.how == "range"
            else self._compared(condition.field, held)
        )

    def _read(self, value: Value) -> Held:
        if is_setting(value):
            return Held()
        stages = list(self._evaluator.steps(value))
        made = stages[-1]
        # What authentication gives is taken as it is, however it comes by it.
        for stage in stages:
            injected = plain(stage.base) if isinstance(stage, (Attr, Item)) else stage
            if isinstance(injected, Param) and injected.provider:
                held = self._inputs(value)
                if held.marks and all(mark.kind for mark in held.marks):
                    return held
        if isinstance(made, Const):
            return self._text(made) if isinstance(made.value, str) else Held()
        if (condition := self._as_condition(stages)) is not None:
            return condition
        if changed := _changed_attributes(self._evaluator, stages):
            return self._amended(made, changed)
        built = self._structure(made) if isinstance(made, STRUCTURES) or not _is_shared(stages) else None
        held = self._inputs(value) if built is None else built
        if any(isinstance(stage, Present) for stage in stages) and not isinstance(made, (Map, Changed)):
            # That a filter is not empty says nothing of its optional parts if it has others.
            is_decided = len(held.marks) == 1 or all(mark.gap for mark in held.marks)
            held = held.insisted_on() if is_decided else held
        return self._under_names(stages, held) if held.marks else held

    def _amended(self, made: Value, changed: dict[str, Value]) -> Held:
        """A filter object after `f.must = ...` or `f.must.append(...)`."""
        if isinstance(made, Call) and made.name[:1].isupper():
            return self.read(
                Call(made.func, made.args, {**made.keywords, **changed}, made.spreads).like(made)
            )
        return all_of([self.read(made), *(self._field(name, value) for name, value in changed.items())])

    def _as_condition(self, stages: Sequence[Value]) -> Held | None:
        """A predicate, or a field that is filled with a filter out of sight."""
        value, made = stages[0], stages[-1]
        if _is_unfilled_field(stages):
            return Held((Mark(Source(written(value), value, configured=True), ""),))
        if (built := self._by_chained_builder(value)) is not None:
            return built
        if isinstance(made, Function) and made.closure and not _is_shared(stages):
            return self.read(Call(made, [Unknown().like(made)]).like(made))
        return None

    def _by_chained_builder(self, value: Value) -> Held | None:
        """`Where().tenant(t).build()`: each link changes the object, which tracing does not follow."""
        links, stage = [], plain(value)
        while isinstance(stage, Call) and stage.receiver and self._evaluator.callee(stage):
            links.append(stage)
            stage = plain(stage.receiver)
        builder = self._evaluator.instance(stage) if len(links) > 1 else None
        if builder is None or any(self._evaluator.instance(link) is not builder for link in links[1:]):
            return None
        given = (self._in(link.name, self._entries(_keywords(link), link.args)) for link in links)
        return all_of([*given, self.read(stage)])

    def _under_names(self, stages: Sequence[Value], held: Held) -> Held:
        """What the names that a value goes by add to what it is made of."""
        if (rights := self._as_rights(stages, held)) is not None:
            return rights
        for name in _names_of(stages, held):
            if (kind := self.kind_of(name)) and not held.firm:
                return Held((Mark(held.marks[0].source._replace(label=name), kind, gap=held.marks[0].gap),))
        return held

    def _as_rights(self, stages: Sequence[Value], held: Held) -> Held | None:
        """A principal that a helper looks up, or an allow-list, goes by its name and not by what was read."""
        looked_up = next((n for n, stage in enumerate(stages[:-1]) if isinstance(stage, Call)), 0)
        for stage in stages[:looked_up]:
            if isinstance(stage, Named) and self.kind_of(stage.name) in PRINCIPALS and stage.name[-1] != "s":
                return Held((Mark(Source(stage.name, stage), self.kind_of(stage.name)),))
        for name in _names_of(stages, held):
            if syntax.has_word(name, "allow-list"):
                return Held((Mark(held.marks[0].source._replace(label=name), USER, listed=True),))
            if self.kind_of(name) and not held.firm:
                break
        return None

    def _inputs(self, value: Value) -> Held:
        sources = identities.sources_of(self._context, value)
        return Held(
            tuple(
                Mark(each, each.kind, "", "is not passed by the caller" if each.omitted else "", each.listed)
                for each in sources
                if each.kind or not each.omitted
            )
        )

    def _structure(self, made: Value) -> Held | None:
        """None for what is itself an input."""
        if isinstance(made, Choice):
            return self.branches.choice(made)
        if isinstance(made, Spread):
            return self.branches.perhaps(self._member(made.value), outside_loop(made.tests, made.value))
        if isinstance(made, Map):
            return self._entries(made.entries)
        if isinstance(made, Seq):
            return self._sequence(made)
        if isinstance(made, Text):
            return self._text(made)
        if isinstance(made, Changed):
            return self._changed(made)
        if isinstance(made, Op):
            return self._operation(made)
        if isinstance(made, Call):
            return self._call(made)
        if isinstance(made, Instance) and made.call:
            return self._call(made.call)
        if isinstance(made, Attr) and made.name in _CLAUSES:
            owner = self._evaluator.reduce(made.base)
            if isinstance(owner, Call) and owner.name[:1].isupper():
                return self.read(owner.keywords[made.name]) if made.name in owner.keywords else Held()
        if isinstance(made, Element):
            return self.read(made.base)
        if isinstance(made, Item) and texts.literal(self._evaluator, made.index) is None:
            return self.read_all(made.children())
        return None

    def _member(self, value: Value) -> Held:
        """Ids that are taken from a principal's rows list what that principal may see."""
        # In `where(*conditions)`, the list knows which of its members may be absent.
        held = self.read(value.base if isinstance(value, Element) else value)
        rows = self.read_all(part.base for part in walk(value, 8) if isinstance(part, Element))
        owners = [mark._replace(field="", listed=True) for mark in rows.firm if mark.kind in PRINCIPALS]
        return Held(tuple(owners)) if owners and not any(mark.field for mark in held.marks) else held

    def _text(self, value: Value) -> Held:
        written_out = variants(self._evaluator, value, self.branches.excuses)
        if not written_out or not conditions.is_expression(written_out[0].text):
            return self._literally(value)

        def of(text: Expression) -> Held:
            return self.of_condition(conditions.parse(text.text), value, text.hole)

        return one_of([of(text) for text in written_out], OPTIONAL)

    def _literally(self, text: Value) -> Held:
        is_public = isinstance(text, Const) and syntax.is_public(str(text.value))
        return Held(public=True) if is_public else self.read_all(text.children())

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
        return Held(tuple(marks), is_public, held.fixed_owner or (kind in PRINCIPALS and not marks))

    def _field(self, name: str, value: Value) -> Held:
        if name in syntax.ANY_OF:
            return self._any_of([value])
        held = self._bool_query(value) if name == "bool" else self.read(value)
        constant = ... if held.marks else self._evaluator.constant(value, ...)
        if constant is None or name.endswith("__isnull"):
            return Held(public=self.kind_of(name.removesuffix("__isnull")) in PRINCIPALS)
        if constant is False:
            return Held()
        return _no_scope(held, name) if re.search(r"(\$|__|^)[gl]te?$", name) else self._in(name, held)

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
        field = next((column_of(self._evaluator, named[key]) for key in syntax.KEY if key in named), field)
        held = self.read_all(operands)
        for key, value, tests in rest or entries:
            if key is None:
                held = self._merged(held, value)
            else:
                entry = self._field(texts.literal(self._evaluator, key) or "", value)
                held = all_of([held, self.branches.perhaps(entry, outside_loop(tests, value))])
        return self._in(field, held)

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
            return all_of([self._merged(before, change.args[0]), self._entries(_keywords(change))])
        if change.name == "setdefault" and len(change.args) == 2 and not before.firm:
            added = self._field(texts.literal(self._evaluator, change.args[0]) or "", change.args[1])
            return self._merged(added, changed.base)
        if change.name in ("pop", "remove", "discard"):
            return before.without(texts.literal(self._evaluator, change.args[0]) if change.args else None)
        return all_of([before, self._entries(_keywords(change), change.args)])

    def _overwritten(self, mapping: Value, name: str, change: Assign) -> Held:
        """What is left of a mapping once one of its entries is given a new value."""
        before = self.read(mapping)
        old = containers.look_up(self._evaluator, mapping, change.key) if name and before.firm else None
        if old is None or (change.value and mapping in walk(change.value)):
            return before
        gone = {(mark.source.label, mark.field) for mark in self._field(name, old).marks}
        return before._replace(marks=tuple(m for m in before.marks if (m.source.label, m.field) not in gone))

    def _call(self, call: Call) -> Held | None:
        name, receiver = call.name, call.receiver
        if name in syntax.NONE_OF:
            return Held()
        if name in syntax.NOTHING and not call.arguments:
            return Held(public=True)
        if name in syntax.NO_VALUE:
            fields = words_in(self._evaluator, call.arguments).split() + (
                [column_of(self._evaluator, receiver)] if receiver else []
            )
            return Held(public=any(self.kind_of(field) in PRINCIPALS for field in fields))
        if name in syntax.ANY_OF:
            return self._any_of(call.arguments)
        if name in HANDS_ON_TEXT and HOLE.sub("", flatten(self._evaluator, call).text):
            return self._text(call)
        if name in syntax.COMPARISON and receiver:
            return self._in(column_of(self._evaluator, receiver), self.read_all(call.arguments))
        if access_of(self._evaluator, call) or not call.arguments:
            if (
                self._evaluator.origin(call.func).partition(".")[0] in _FIXED_MODULES
                and not call.arguments
                and not any(m.kind for m in self._inputs(call).marks)
            ):
                return Held()
            inner = self.read(receiver) if receiver and not call.arguments else Held()
            return inner if any(m.field for m in inner.marks) or name in syntax.BUILDER else None
        first = texts.literal(self._evaluator, call.args[0]) if call.args and name[:1].isupper() else None
        field = first if first and re.fullmatch(r"[\w.]+", first) else ""
        held = self._entries(_keywords(call), [*call.args, *([receiver] if receiver else [])], field)
        if name[:1].isupper() or name in syntax.BUILDER:
            return held
        return self._result_of(call, held)

    def _result_of(self, call: Call, given: Held) -> Held:
        """Of a call that cannot be seen into."""
        own = self._inputs(call).marks
        if any(mark.source.ambient and mark.source.value is call for mark in own):
            return Held(own)
        is_unread = self._evaluator.callee(call) is not None
        unread = (Mark(Source(f"{call.name}()", call, direct=False, unread=True), ""),) if is_unread else ()
        return self._looked_up(call, given, Held(unread))

    def _looked_up(self, call: Call, given: Held, unread: Held) -> Held:
        """What a call gives for a principal is what they may see."""
        if call.receiver and not self.read(call.receiver).marks and self._is_column(call.receiver):
            return _no_scope(given, column_of(self._evaluator, call.receiver))
        marks = [
            m._replace(gap="", listed=True, source=m.source._replace(nullable=False, client=False))
            if m.kind in PRINCIPALS
            else m
            for m in given.marks
            if not (m.source.configured and m.kind == USER)
        ]
        return Held(tuple(mark for mark in marks if mark.kind) or (*marks, *unread.marks))

    def _is_column(self, value: Value) -> bool:
        return any(isinstance(self._evaluator.reduce(part), Class) for part in walk(value, 4))

    def _compares_column(self, value: Value) -> bool:
        if not (isinstance(made := plain(value), Op) and made.operator == "Eq"):
            return False
        column = made.operands[0]
        return isinstance(column, Attr) and isinstance(self._evaluator.reduce(column.base), Class)

    def _operation(self, operation: Op) -> Held:
        operator, operands = operation.operator, operation.operands
        if operator in ("NotEq", "NotIn", "Invert"):
            return Held()
        if operator == EACH:
            return one_of([self.read(part) for part in operands], ONE_PART)
        if operator == "BitOr":
            is_merge = any(isinstance(self._evaluator.reduce(operand), Map) for operand in operands)
            return self._merged(self.read(operands[0]), operands[1]) if is_merge else self._any_of(operands)
        if operator == "Add" and containers.items(self._evaluator, operation) is None:
            return self._text(operation)
        if operator == "And" and self._compares_column(operands[0]):
            return all_of([self.read(operands[0]), self.read_all(operands[1:]).loosened(AFTER_AND)])
        if operator in ("Gt", "GtE", "Lt", "LtE"):
            return _no_scope(self.read(operands[1]), column_of(self._evaluator, operands[0]))
        return self._equality(operation) if operator == "Eq" else self.read_all(operands)

    def _equality(self, operation: Op) -> Held:
        column, value = operation.operands[:2]
        if self.read(column).firm and not self.read(value).marks and not isinstance(value, Const):
            column, value = value, column
        return self._field(column_of(self._evaluator, column) or name_of(column), value)


def _changed_attributes(evaluator: Evaluator, stages: Sequence[Value]) -> dict[str, Value]:
    """Tracing keeps `f.must` as a variable of its own, apart from `f`."""
    return {
        clause: variables[f"{stage.name}.{clause}"]
        for stage in stages
        if isinstance(stage, Named) and (variables := stage.frame.variables)
        for clause in _CLAUSES
        if f"{stage.name}.{clause}" in variables
        and evaluator.reduce(variables.get(stage.name, stage)) is stages[-1]
    }


def _keywords(call: Call) -> list[Entry]:
    named = [Entry(Const(name).like(value), value) for name, value in call.keywords.items()]
    return [*(Entry(None, spread) for spread in call.spreads), *named]


def _names_of(stages: Sequence[Value], held: Held) -> list[str]:
    """Those that a value goes by, unless what it is made of already says what it is."""
    if isinstance(stages[-1], (Map, Text)) or any(m.field or m.kind in PRINCIPALS for m in held.marks):
        return []
    return [stage.name for stage in stages if isinstance(stage, (Named, Param, Attr))]


def _is_shared(stages: Sequence[Value]) -> bool:
    return any(isinstance(stage, Named) and stage.scope in ("module", "class") for stage in stages)


def _is_unfilled_field(stages: Sequence[Value]) -> bool:
    """Its default is empty, and the object was made out of sight."""
    made = stages[-1]
    is_default = isinstance(made, Call) and made.name == "dict" and not made.arguments
    return (
        is_default
        and made.frame.lifetime == "instance"
        and any(isinstance(s, Named) and s.scope == "field" for s in stages)
    )


def _no_scope(held: Held, field: str) -> Held:
    return Held(tuple(mark._replace(kind="", field=field or "range") for mark in held.marks))


def _unread(value: Value) -> Held:
    return Held((Mark(Source(written(value), value, unread=True), ""),))
