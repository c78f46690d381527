"""Access checks around a cache: before the read, on a hit, or only on a miss."""

import ast
import re
from collections.abc import Sequence

from cachelint.families.context import Context
from cachelint.families.identity.atoms import Atom
from cachelint.families.identity.model_calls import written_name
from cachelint.families.stores.homes import Home
from cachelint.families.stores.operations import Operation, Store, events_of
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Exit,
    Function,
    Guard,
    Item,
    Op,
    Param,
    Value,
    plain,
    walk,
)
from cachelint.principals.words import PRINCIPALS, Kind

_CHECK = re.compile(
    r"permi[st]|(^|_)(perms?|acl|can|may|owns?|owner|owned|access(ible)?|authori[sz]\w*|member(ship)?|allowed|admin)(_|$)"
)
_GUARDS = re.compile(
    r"permi[st]|(^|_)(access(ible)?|authori[sz]\w*|admin|superuser|owns|owner_\w+|member_of)(_|$)"
)
_VERIFIES = re.compile(r"(^|_)(check|verify|validate|ensure|require[sd]?|assert|enforce|guard)(_|$)")
_RECORDS = re.compile(r"(^|\.)_?(log(ger|ging)?|print|metrics?|span|tracer|statsd|audit)\b", re.IGNORECASE)
_COMPARISONS = frozenset({"Eq", "NotEq", "Is", "IsNot", "In", "NotIn"})
_REFUSAL = re.compile(r"permission|forbidden|denied|unauthori|403", re.IGNORECASE)


class Protections:
    def __init__(self, context: Context, operations: Sequence[Operation]) -> None:
        self._context = context
        frames = {frame for operation in operations for frame in operation.event.frame.chain()}
        self._events = [event for event in events_of(context) if event.frame in frames]
        self._reads = {
            value
            for operation in operations
            if operation.action in ("read", "fetch")
            for value in (
                operation.event,
                *(frame.call for frame in operation.event.frame.chain() if frame.call),
            )
        }
        self._own = {operation.event for operation in operations} | self._reads
        writes = [operation.event for operation in operations if operation.action in ("write", "append")]
        first = next((operation.event for operation in operations if operation.action == "read"), None)
        self._miss: set[Guard] = set()
        if first is not None and writes:
            later = [guard for guard in writes[-1].guards if guard not in first.guards]
            self._miss = {guard for guard in later if self._is_about_hit(guard, first)}
        # A hit that returns only if it is still fresh leaves no condition on the write.
        returns = (e for e in self._events if isinstance(e, Exit) and e.how == "return" and e.guards)
        self.fills_on_miss = bool(self._miss) or any(
            ending.frame in writes[-1].frame.chain()
            and ending.guards[-1] not in writes[-1].guards
            and not self._reads.isdisjoint(walk(ending.value, 12))
            for ending in (returns if first is not None and writes else ())
        )

    def is_authorised(self, atom: Atom) -> bool:
        """Whether every hit comes after some check of this part against the authenticated principal."""
        wanted = {stage.signature() for stage in self._context.evaluator.steps(atom.value)}
        after_read = False
        for event in self._events:
            after_read |= event in self._reads
            if self._is_miss_only(event) or event in self._own or not _could_check(event):
                continue
            built_from = walk(event, 40)
            # What is done with the entry mentions its key too, and checks nothing.
            if after_read and not self._reads.isdisjoint(built_from):
                continue
            if any(value.signature() in wanted for value in built_from) and self._involves_caller(event):
                return True
        return self._is_checked_outside(atom)

    def is_verified_later(self) -> bool:
        """Whether what was read goes through something named like a check."""
        position = next(
            (n for n, event in enumerate(self._events) if event in self._reads), len(self._events)
        )
        names = (event.name for event in self._events[position:] if isinstance(event, Call))
        return any(_CHECK.search(name) or _VERIFIES.search(name) for name in names)

    def owner_comparison(self) -> Value | None:
        """Where something read from the entry is compared with the caller."""
        for event in self._events if self._reads else ():
            if isinstance(event, Op) and event.operator in _COMPARISONS and len(event.operands) == 2:
                stored = [side for side in event.operands if self._is_from_entry(side)]
                if len(stored) == 1:
                    other = event.operands[event.operands[0] is stored[0]]
                    if any(atom.kind and atom.exact for atom in self._context.keys.read(other)):
                        return event
        return None

    def refusal(self, comparison: Value) -> Value | None:
        """The error that a failed comparison leads to."""
        if not any(
            atom.is_principal for side in comparison.children() for atom in self._context.keys.read(side)
        ):
            return None
        for event in self._events:
            if isinstance(event, Exit) and event.guards and comparison in walk(event.guards[-1].test, 12):
                said = ast.dump(event.node)
                if _REFUSAL.search(said) or (event.how == "raise" and self.fills_on_miss):
                    return event
        return None

    def gate(self) -> Value | None:
        """A permission check that a hit skips."""
        if not self._miss:
            return None
        checks = [e for e in self._events if isinstance(e, Call) and self._is_permission_check(e)]
        if checks and all(self._is_miss_only(check) for check in checks):
            return checks[0]
        for event in self._events if not checks else ():
            if isinstance(event, Exit) and event.how == "raise" and self._is_miss_only(event):
                test = event.guards[-1].test
                if event.guards[-1] not in self._miss and _REFUSAL.search(ast.dump(event.node)):
                    names = (getattr(value, "name", "") for value in walk(test, 8))
                    if any(self._context.evaluator.vocabulary.kind(name) == Kind.USER for name in names):
                        return test
        return None

    def _is_about_hit(self, guard: Guard, read: Value) -> bool:
        if isinstance(guard.test, Op) and guard.test.operator == "Except":
            return isinstance(read, Item)
        pending = [guard.test]
        for value in pending:
            if value in self._reads:
                return True
            if len(pending) < 30 and not isinstance(value, Changed):
                pending += value.options if isinstance(value, Choice) else value.children()
        return False

    def _is_miss_only(self, event: Value) -> bool:
        return not self._miss.isdisjoint(event.guards)

    def _is_from_entry(self, value: Value) -> bool:
        made = plain(value)
        is_part = isinstance(made, (Attr, Item, Call)) and made not in self._reads
        return is_part and not self._reads.isdisjoint(walk(made, 30))

    def _involves_caller(self, event: Value) -> bool:
        if isinstance(event, Call) and (_CHECK.search(event.name) or _VERIFIES.search(event.name)):
            return True
        operands = event.children()[1:] if isinstance(event, Call) else event.children()
        if isinstance(event, Call) and event.receiver:
            operands = [event.receiver, *operands]
        return any(
            (atom.kind in PRINCIPALS or atom.kind in (Kind.RIGHTS, Kind.CREDENTIAL)) and not atom.client
            for operand in operands
            for atom in self._context.inputs.read(operand)
        )

    def _compares_with_caller(self, event: Value) -> bool:
        if not _could_check(event):
            return False
        is_sent = any(atom.client for part in event.children() for atom in self._context.inputs.read(part))
        return is_sent and self._involves_caller(event)

    def _is_permission_check(self, call: Call) -> bool:
        name = call.name.lower()
        if (
            not _CHECK.search(name)
            or name.endswith(("_url", "_header", "_headers"))
            or name.startswith(("get_", "list_", "load_", "fetch_", "_get_"))
        ):
            return False
        if not (
            _VERIFIES.search(name)
            or name.lstrip("_").startswith(("has_", "can_", "may_", "authori", "is_", "user_"))
        ):
            return False
        stops = any(
            isinstance(e, Exit) and e.how == "raise" and e.guards and call in walk(e.guards[-1].test, 8)
            for e in self._events
        )
        is_statement = _VERIFIES.search(name) or name.startswith("authori")
        atoms = self._context.inputs.read_all([*call.arguments, *filter(None, [call.receiver])])
        return bool(stops or is_statement) and any(
            a.kind in (Kind.USER, Kind.REQUEST, Kind.RIGHTS) for a in atoms
        )

    def _is_checked_outside(self, atom: Atom) -> bool:
        """By a decorator or a dependency of the traced function."""
        context = self._context
        name = atom.label.rpartition(".")[2].rpartition("[")[2].strip("']")
        providers = [
            p.provider for p in context.frame.parameters.values() if isinstance(p, Param) and p.provider
        ]
        if isinstance(atom.root, Param) and atom.root.provider:
            # It hands on what the client sent, so only a comparison in it can be a check.
            source = context.evaluator.step(atom.root)
            if source and any(self._compares_with_caller(event) for event in source.frame.events):
                return True
            providers = [provider for provider in providers if provider is not atom.root.provider]
        for value in (inner for outer in (*context.decorators, *providers) for inner in walk(outer, 20)):
            if isinstance(value, (Const, Call)):
                continue
            made = context.evaluator.reduce(value)
            if _GUARDS.search(written_name(value).rpartition(".")[2].lower()) and not isinstance(
                made, Function
            ):
                return True
            if isinstance(made, Function) and made.closure is None:
                text = context.evaluator.codebase.text(made.path, made.name)
                refuses = re.search(r"\braise\b|abort\(|40[34]", text) or _CHECK.search(made.name)
                if refuses and (re.search(rf"\b{re.escape(name)}\b", text) or _GUARDS.search(made.name)):
                    return True
        return False


def is_authorised_before(context: Context, atom: Atom, read: Value) -> bool:
    """As `Protections.is_authorised`, for a read of something other than a key-value store."""
    store = Store(Home("", "", "process"), "", True)
    return Protections(context, [Operation("read", store, (), None, read)]).is_authorised(atom)


def _could_check(event: Value) -> bool:
    if isinstance(event, Op):
        return event.operator in _COMPARISONS
    return isinstance(event, Call) and not _RECORDS.search(written_name(event.func))


def is_ruled_out(context: Context, atom: Atom, guards: Sequence[Guard]) -> bool:
    """Whether the code only gets here when this identity is absent, as for an anonymous caller."""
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
            truth = truth == (made.operator in ("IsNot", "In"))
            made = made.operands[0]
        elif isinstance(made, Attr) and made.name in ("is_authenticated", "is_anonymous"):
            truth = truth == (made.name == "is_authenticated")
            made = made.base
        if truth:
            continue
        if isinstance(made, Const):
            absent = {context.evaluator.vocabulary.kind(str(made.value))}
        else:
            absent = {found.kind for found in context.inputs.read(made) if found.direct and found.exact}
        if atom.kind in absent or (
            atom.kind in (Kind.USER, Kind.RIGHTS) and absent & {Kind.USER, Kind.CREDENTIAL}
        ):
            return True
    return False
