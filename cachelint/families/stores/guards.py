"""Access checks around a cache: before the read, on a hit, or only on a miss."""

import ast
import re
from collections.abc import Iterable, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores.accesses import accesses
from cachelint.families.stores.checking import (
    COMPARISONS,
    could_check,
    involve_caller,
    is_check_name,
    is_checked_outside,
)
from cachelint.families.stores.homes import Home
from cachelint.families.stores.lookups import Lookup
from cachelint.families.stores.operations import Operation, Store
from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Const,
    Exit,
    Guard,
    Item,
    Op,
    Value,
    plain,
    walk,
    written_name,
)
from cachelint.principals.inputs import Input
from cachelint.words import Kind

_REFUSAL = re.compile(r"permission|forbidden|denied|unauthori|403", re.IGNORECASE)


class Guards:
    def __init__(self, context: Context, operations: Sequence[Operation]) -> None:
        self._context = context
        self.lookup = Lookup(accesses(context).events if operations else (), operations)
        self._events, self._reads = self.lookup.events, self.lookup.reads

    def is_authorised(self, part: Input) -> bool:
        """Whether every hit comes after some check of this part against the authenticated principal."""
        wanted = {stage.signature() for stage in self._context.evaluator.steps(part.value)}
        if isinstance(part.value, Attr) and words.words(part.value.name) in (("id",), ("pk",)):
            wanted.add(part.value.base.signature())
        after_read, checks = False, []
        for event in self._events:
            after_read |= event in self._reads
            if event in self.lookup.miss_only or event in self.lookup.own or not could_check(event):
                continue
            built_from = walk(event, 40)
            # What is done with the entry mentions its key too, and checks nothing.
            if after_read and not (self._reads.isdisjoint(built_from) and self._can_stop(event)):
                continue
            if self._builds_key(event):
                continue
            if any(each.signature() in wanted for value in built_from for each in self._stages(value, part)):
                checks.append(event)
        return is_checked_outside(self._context, part) or involve_caller(self._context, checks)

    def is_verified_later(self) -> bool:
        """Whether what was read goes through something named like a check."""
        position = next(
            (n for n, event in enumerate(self._events) if event in self._reads), len(self._events)
        )
        return any(isinstance(event, Call) and is_check_name(event.name) for event in self._events[position:])

    def owner_comparison(self) -> Value | None:
        """Where something read from the entry is compared with the caller."""
        for event in self._events if self._reads else ():
            if isinstance(event, Op) and event.operator in COMPARISONS and len(event.operands) == 2:
                stored = [side for side in event.operands if self._is_from_entry(side)]
                if len(stored) == 1:
                    other = event.operands[event.operands[0] is stored[0]]
                    if any(part.kind and part.exact for part in self._context.keys.read(other)):
                        return event
        return None

    def refusal(self, comparison: Value) -> Value | None:
        """The error that a failed comparison leads to."""
        if not any(part.is_principal for part in self._context.keys.read_all(comparison.children())):
            return None
        for event in self._events:
            if isinstance(event, Exit) and event.guards and comparison in walk(event.guards[-1].test, 12):
                if _REFUSAL.search(ast.dump(event.node)) or (
                    event.how == "raise" and self.lookup.fills_on_miss
                ):
                    return event
        return None

    def gate(self) -> Value | None:
        """A permission check that a hit skips."""
        missed = self.lookup.miss_only
        if not self.lookup.fills_on_miss:
            return None
        checks = [e for e in self._events if isinstance(e, Call) and self._is_permission_check(e)]
        if checks:
            return checks[0] if missed.issuperset(checks) else None
        for event in self._events:
            if isinstance(event, Exit) and event.how == "raise" and event in missed and event.guards:
                test = event.guards[-1].test
                if _REFUSAL.search(ast.dump(event.node)) and self._reads.isdisjoint(walk(test, 30)):
                    names = (getattr(value, "name", "") for value in walk(test, 8))
                    if any(self._context.evaluator.vocabulary.kind(name) == Kind.USER for name in names):
                        return test
        return None

    def _can_stop(self, event: Value) -> bool:
        """Once the entry is read, only what can end the call keeps it from the caller."""
        tests = (each.guards[-1].test for each in self._events if isinstance(each, Exit) and each.guards)
        return is_check_name(getattr(event, "name", "")) or any(event in walk(test, 12) for test in tests)

    def _stages(self, value: Value, part: Input) -> Iterable[Value]:
        """A part that came through a helper is known as the record's field, and not as `body.field`."""
        is_same_field = isinstance(value, Attr) and part.label.endswith(f".{value.name}")
        return self._context.evaluator.steps(value) if is_same_field else [value]

    def _builds_key(self, event: Value) -> bool:
        """A helper that is given an id and the caller, and gives a key, has checked nothing."""
        operands = (argument for own in self.lookup.own for argument in own.children()[1:])
        return any(plain(operand) is event for operand in operands)

    def _is_from_entry(self, value: Value) -> bool:
        made = plain(value)
        is_part = isinstance(made, (Attr, Item, Call)) and made not in self._reads
        return is_part and not self._reads.isdisjoint(walk(made, 30))

    def _is_permission_check(self, call: Call) -> bool:
        first = words.words(call.name)[:1]
        is_statement = words.mentions(call.name, "verifying")
        is_question = first in (("has",), ("can",), ("may",), ("is",), ("user",))
        if not words.mentions(call.name, "permission") or not (is_statement or is_question):
            return False
        stops = any(
            isinstance(e, Exit) and e.how == "raise" and e.guards and call in walk(e.guards[-1].test, 8)
            for e in self._events
        )
        given = self._context.inputs.read_all([*call.arguments, *filter(None, [call.receiver])])
        return (stops or is_statement) and any(
            e.kind in (Kind.USER, Kind.REQUEST, Kind.RIGHTS) for e in given
        )


def is_authorised_before(context: Context, part: Input, read: Value) -> bool:
    """As `Guards.is_authorised`, for a read of something other than a key-value store."""
    store = Store(Home("", "", "process"), "", True)
    return Guards(context, [Operation("read", store, (), None, read)]).is_authorised(part)


def absent_under(context: Context, guards: Sequence[Guard]) -> set[Kind | None]:
    """The identities that a caller cannot have, for the code to get here, as on an anonymous branch."""
    absent: set[Kind | None] = set()
    pending = list(guards)
    for test, truth in pending:
        made = plain(test)
        while isinstance(made, Op) and made.operator == "Not":
            made, truth = plain(made.operands[0]), not truth
        is_conjunction = truth and isinstance(made, Op) and made.operator == "And"
        if is_conjunction or (not truth and isinstance(made, Choice) and made.fallback):
            pending += [Guard(operand, truth) for operand in made.children()]
            continue
        if isinstance(made, Op) and made.operator in ("Is", "IsNot", "In", "NotIn"):
            if made.operator in ("In", "NotIn") and not context.inputs.read(made.operands[1]):
                continue  # A miss in the process's own table says nothing of the caller.
            truth = truth == (made.operator in ("IsNot", "In"))
            made = made.operands[0]
        elif isinstance(made, Call) and made.name == "isinstance" and len(made.args) == 2:
            is_nobody = "anonymous" in words.words(written_name(made.args[1]))
            made, truth = made.args[0], not (truth and is_nobody)
        elif isinstance(made, Attr) and made.name in ("is_authenticated", "is_anonymous"):
            truth = truth == (made.name == "is_authenticated")
            made = made.base
        if not truth and isinstance(made, Const):
            absent.add(context.evaluator.vocabulary.kind(str(made.value)))
        elif not truth and not (isinstance(made, Call) and made.arguments[1:]):
            absent.update(each.kind for each in context.inputs.read(made) if each.direct and each.exact)
    absent -= {Kind.RIGHTS}  # To lack one right is not to lack them all.
    if absent & {Kind.USER, Kind.CREDENTIAL}:
        absent |= {Kind.USER, Kind.RIGHTS}
    return absent - {None}
