"""The store operations that a function performs, itself or through the project's wrappers."""

import ast
from collections.abc import Iterator

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores import disk
from cachelint.families.stores.homes import is_cache_name, may_outlive_call
from cachelint.families.stores.lookups import is_served, tests_result
from cachelint.families.stores.models import method_named
from cachelint.families.stores.operations import Operation, operations, unknown_store
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Choice,
    Const,
    Item,
    Map,
    Named,
    Present,
    Seq,
    Value,
    plain,
    walk,
    written_name,
)
from cachelint.summaries import calls

_WRITING_VERBS = words.LISTS["writing"] | {"cache", "keep", "remember"}


class Accesses:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.events: list[Value] = []
        """In order, each wrapper's call after the events inside it."""
        self.operations: list[Operation] = []
        self._enter(context.frame)

    def _enter(self, frame: Frame) -> None:
        by_shape = dict(_by_shape(self._context, frame))
        found: dict[Value, list[Operation]] = {}
        for event in frame.events:
            before = len(self.operations)
            self._visit(event, is_in_a_shape=event in by_shape)
            found[event] = self.operations[before:]
        for event, (operation, partner) in by_shape.items():
            if not found[event]:
                # Where only one of the two can be followed, it tells the store and the key of both.
                known = next((each for each in found[partner] if each.action != "delete"), operation)
                self.operations.insert(
                    len(self.operations) * (operation.action == "write"),
                    operation._replace(store=known.store, key=known.key),
                )

    def _visit(self, event: Value, is_in_a_shape: bool) -> None:
        context, before = self._context, len(self.operations)
        is_opaque = True
        if isinstance(event, Call) and (is_in_a_shape or self._may_wrap(event)):
            callee = context.evaluator.callee(event)
            is_stub = callee is not None and calls.is_stub(context.evaluator.definition(callee))
            if not is_stub and (inner := context.entered(event)):
                self._enter(inner)
                is_opaque = is_cache_name(f"{written_name(event.func)} {inner.name}")
        self.events.append(event)
        if len(self.operations) == before and is_opaque:
            found = (*operations(context, event), *disk.operations(context, event))
            self.operations += (
                each
                for each in found
                if (each.store.library or not is_in_a_shape) and not _reads_a_field(each)
            )

    def _may_wrap(self, call: Call) -> bool:
        """A name only picks the calls to look into. What is found inside decides."""
        context = self._context
        if context.is_followed(call):
            return True
        if not call.arguments or words.words(call.name)[-1:] == ("key",):
            return False
        holder = written_name(call.receiver).rpartition(".")[2] if call.receiver else ""
        is_verb = call.receiver is not None and method_named(context.models, call.name) is not None
        if is_cache_name(f"{holder} {call.name}") or (is_verb and call.name not in words.LISTS["everyday"]):
            return context.evaluator.callee(call) is not None
        if call.frame is not context.frame and holder in ("self", "cls", "super", ""):
            return _passes_on_argument(call) and _uses_store(context, call)
        return is_verb and may_outlive_call(context, call.receiver or call) and _uses_store(context, call)


def accesses(context: Context) -> Accesses:
    if Accesses not in context.notes:
        context.notes[Accesses] = Accesses(context)
    found: Accesses = context.notes[Accesses]
    return found


def _reads_a_field(operation: Operation) -> bool:
    """`entry["expires"]`, on an entry that was read already."""
    is_fixed = all(isinstance(part, Const) for part in operation.key)
    return operation.action == "read" and is_fixed and bool(operation.store.home.outer_keys)


def _passes_on_argument(call: Call) -> bool:
    given = set(call.frame.parameters.values())
    return any(not given.isdisjoint(walk(argument, 20)) for argument in call.arguments)


def _uses_store(context: Context, call: Call) -> bool:
    """Whether the index shows the callee calling something that a store could be behind."""
    callee = context.evaluator.callee(call)
    if callee is None or callee.closure is not None:
        return False
    called = context.evaluator.codebase.index(callee.path).definitions[callee.name].calls
    is_method = call.receiver is not None and method_named(context.models, call.name) is not None
    is_near = callee.path == call.frame.path
    has_verb = any(method_named(context.models, name.partition(".")[2]) for name in called.split())
    return is_cache_name(f"{callee.name} {called}") or (is_near and (has_verb or is_method))


def _by_shape(context: Context, frame: Frame) -> Iterator[tuple[Value, tuple[Operation, Value]]]:
    """Look up, compute on a miss and store, on one object, is a cache whatever its methods are called.

    The arguments that the read and the write share are the key. Each comes with the other's call.
    """
    earlier: dict[str, list[Call]] = {}
    handed_back = _handed_back(frame)
    for write in frame.events:
        if not isinstance(write, Call) or not write.arguments:
            continue
        holder = written_name(write.receiver) if write.receiver else ""
        may_write = len(write.arguments) > 1 and (
            holder or is_cache_name(write.name) or context.is_followed(write)
        )
        for read in earlier.get(holder, ()) if may_write else ():
            if read.name != write.name and (pair := _pair(context, read, write, read in handed_back)):
                yield read, (pair[0], write)
                yield write, (pair[1], read)
                break
        earlier.setdefault(holder, []).append(write)


def _pair(context: Context, read: Call, write: Call, is_returned: bool) -> tuple[Operation, Operation] | None:
    writes = not _WRITING_VERBS.isdisjoint(words.words(write.name)[:1])
    is_named = writes and is_cache_name(f"{written_name(read.func)} {write.name}")
    if not (is_named or is_returned):
        return None
    shared = {a.signature() for a in read.arguments} & {a.signature() for a in write.arguments}
    rest = [a for a in write.arguments if a.signature() not in shared and not isinstance(plain(a), Const)]
    builds_key = any(plain(argument) is read for argument in write.arguments[:1])
    if not shared or not rest or builds_key or not tests_result(read.frame, {read}):
        return None
    value = next((each for each in rest if is_served(read.frame, each, write)), rest[0] if is_named else None)
    if value is None or read in walk(value, 60) or not _is_statement(write):
        return None  # Nothing is handed back, or the new value is made from the old one, as in an update.
    if not writes and _is_assigned_or_returned(context, write):
        return None  # It is called for its result, and nothing says that it stores.
    if any(each.signature() not in shared and context.keys.read(each) for each in read.args):
        return None  # The two address different things.
    receiver = write.receiver or write.func
    if isinstance(context.evaluator.reduce(receiver), (Map, Seq)):
        return None
    store = unknown_store(context, receiver, is_named)
    read_key, write_key = (
        tuple(a for a in call.arguments if a.signature() in shared) for call in (read, write)
    )
    return Operation("read", store, read_key, None, read), Operation("write", store, write_key, value, write)


def _handed_back(frame: Frame) -> set[Value]:
    """What the function can return, at most unpacked."""
    pending, found = [ending.value for ending in frame.exits], set[Value]()
    for value in pending:
        if value in found:
            continue
        found.add(value)
        if isinstance(value, Call):
            pending += (value.arguments or value.children()) if len(value.arguments) < 2 else ()
        elif isinstance(value, (Named, Present, Attr, Item, Choice)):
            pending += value.options if isinstance(value, Choice) else value.children()[:1]
    return found


def _is_statement(write: Call) -> bool:
    """A write whose result is used makes a record, as in `create(name, owner)`, and keeps no copy."""
    later = write.frame.events[write.frame.events.index(write) + 1 :]
    return not any(write in walk(event, 12) for event in later)


def _is_assigned_or_returned(context: Context, call: Call) -> bool:
    function = call.frame.function
    nodes = ast.walk(context.evaluator.definition(function)) if function else ()
    taken = (node.value for node in nodes if isinstance(node, (ast.Assign, ast.AnnAssign, ast.Return)))
    return any(call.node is (each.value if isinstance(each, ast.Await) else each) for each in taken)
