"""Reads filters that are made by calls and operators, as in `Tag("a") == b` and `column.in_(ids)`."""

import re
import sys
from abc import abstractmethod

from cachelint.families.vectors import syntax
from cachelint.families.vectors.expressions import HANDS_ON_TEXT, HOLE, flatten
from cachelint.families.vectors.facts import PRINCIPALS, USER
from cachelint.families.vectors.held import (
    AFTER_AND,
    ONE_PART,
    Held,
    Mark,
    all_of,
    one_of,
)
from cachelint.families.vectors.identities import Source
from cachelint.families.vectors.mappings import MappingReader, keywords_of, no_scope
from cachelint.families.vectors.values import (
    EACH,
    column_of,
    name_of,
    words_in,
)
from cachelint.flow.values import (
    Attr,
    Call,
    Class,
    Const,
    Map,
    Op,
    Value,
    plain,
    walk,
)
from cachelint.summaries import containers, texts
from cachelint.summaries.access import access_of

_FIXED_MODULES = sys.stdlib_module_names - {"builtins", "contextvars", "uuid", "threading"}


class CallReader(MappingReader):
    @abstractmethod
    def _text(self, value: Value) -> Held: ...

    @abstractmethod
    def _inputs(self, value: Value) -> Held: ...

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
        held = self._entries(keywords_of(call), [*call.args, *([receiver] if receiver else [])], field)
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
            return no_scope(given, column_of(self._evaluator, call.receiver))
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
            return no_scope(self.read(operands[1]), column_of(self._evaluator, operands[0]))
        return self._equality(operation) if operator == "Eq" else self.read_all(operands)

    def _equality(self, operation: Op) -> Held:
        column, value = operation.operands[:2]
        if self.read(column).firm and not self.read(value).marks and not isinstance(value, Const):
            column, value = value, column
        return self._field(column_of(self._evaluator, column) or name_of(column), value)
