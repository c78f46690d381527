"""Reads a filter, however it is written: objects, mappings, operators or text."""

from collections.abc import Callable, Sequence

from cachelint.families.context import Context
from cachelint.families.vectors import conditions, identities, syntax
from cachelint.families.vectors.branches import STRUCTURES
from cachelint.families.vectors.calls import CallReader
from cachelint.families.vectors.conditions import Condition
from cachelint.families.vectors.expressions import Expression, variants
from cachelint.families.vectors.facts import PRINCIPALS, USER
from cachelint.families.vectors.held import (
    ALTERNATIVE,
    NOT_PASSED,
    ONE_PART,
    OPTIONAL,
    Held,
    Mark,
    all_of,
    one_of,
)
from cachelint.families.vectors.identities import Source
from cachelint.families.vectors.mappings import keywords_of, no_scope
from cachelint.families.vectors.values import (
    is_setting,
    outside_loop,
    written,
)
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Element,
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
from cachelint.summaries import texts
from cachelint.summaries.evaluator import Evaluator

_MOST_VALUES = 4000
_CLAUSES = ("must", "should", "filters")
"""The attributes in which Qdrant's and LlamaIndex's filter objects keep their conditions."""
Variables = Callable[[str], Value | None]


class FilterReader(CallReader):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._known: dict[Value, Held] = {}

    def read(self, value: Value) -> Held:
        if value not in self._known:
            self._known[value] = Held()
            held = self._read(value) if len(self._known) < _MOST_VALUES else _unread(value)
            is_loose = any(mark.gap for mark in held.marks)
            self._known[value] = held.placed(self.branches.weakest(value)) if is_loose else held
        return self._known[value]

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
            if not condition.literal:  # A flag, or a join's comparison of two columns.
                return Held(public=syntax.is_public(condition.field))
            held = Held(public=syntax.is_public(condition.literal))
        return (
            no_scope(held, condition.field)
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
        given = (self._in(link.name, self._entries(keywords_of(link), link.args)) for link in links)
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
                Mark(each, each.kind, "", NOT_PASSED if each.omitted else "", each.listed)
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
        parts = [text.receiver, *text.arguments] if isinstance(text, Call) and text.receiver else None
        return Held(public=True) if is_public else self.read_all(parts or text.children())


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


def _unread(value: Value) -> Held:
    return Held((Mark(Source(written(value), value, unread=True), ""),))
