"""The whole of a key: what is written, and what the store and the objects in it add."""

from collections.abc import Sequence, Set

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.keys import describe
from cachelint.families.stores.operations import Operation, Store
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Const,
    Instance,
    Named,
    Op,
    Param,
    Seq,
    Unknown,
    Value,
    plain,
    walk,
)
from cachelint.principals.inputs import Input
from cachelint.words import PRINCIPALS, Kind

_REST = ("args", "kwargs", "kw", "kwds")


def whole_key(operation: Operation) -> tuple[Value, ...]:
    return (*operation.store.home.outer_keys, *operation.key)


def as_compared(context: Context, part: Value) -> Value:
    """An object enters a key only by the fields that it compares."""
    evaluator = context.evaluator
    instance = evaluator.instance(part)
    if instance is None:
        return part
    if method := evaluator.objects.class_member(instance.cls, "__eq__", part):
        run = evaluator.expand(Call(method, [Unknown().like(part)]).like(part))
        if not run or any(isinstance(event, Call) and event.name != "isinstance" for event in run.events):
            return part
        sides = (side for event in run.events if isinstance(event, Op) for side in event.operands)
        kept = [side for side in sides if part in walk(side, 20)]
    else:
        names = evaluator.objects.field_names(instance) if evaluator.objects.is_record(instance.cls) else []
        kept = [Attr(part, name).like(part) for name in names if _is_compared(context, instance, name)]
        if len(kept) == len(names):
            return part
    fields: Seq = Seq(kept).like(part)
    return fields


def _is_compared(context: Context, record: Instance, name: str) -> bool:
    declared = context.evaluator.objects.class_member(record.cls, name, record)
    made = declared and plain(declared)
    options = made.keywords if isinstance(made, Call) else {}
    return context.evaluator.constant(options.get("compare") or options.get("eq")) is not False


def inner_key(operation: Operation, reads: Set[Value]) -> list[Value]:
    """For an entry that is itself a mapping, read and put back with one more item: that item's key."""
    stored = operation.origin.stored
    stored = stored and plain(stored)
    if isinstance(stored, Changed) and isinstance(stored.change, Assign):
        is_whole = isinstance(stored.change.key, Const) or reads.isdisjoint(walk(stored.base, 30))
        return [] if is_whole else [stored.change.key]
    return []


def ids_spelled_out(context: Context, operation: Operation) -> tuple[Input, ...]:
    """An id stays one where a script passes a literal for it to the function that computes the value."""
    parts = (
        {value for each in operation.key for value in walk(each, 100)} if operation.origin.frame.call else ()
    )
    given = (p for p in operation.origin.frame.parameters.values() if isinstance(p, Named) and p in parts)
    return tuple(
        Input(parameter.name, parameter, "computed", form="id")
        for parameter in given
        if words.is_identifier(parameter.name) or words.ends_with(parameter.name, "partition")
        if context.evaluator.constant(parameter) and not context.keys.read(parameter)
    )


def sketch_of(context: Context, operation: Operation) -> str:
    return " ".join(
        describe.sketch(context.keys, as_compared(context, part)) for part in whole_key(operation)
    )


def unseen_part(context: Context, key: Sequence[Input], inputs: Sequence[Input], sketch: str) -> Input | None:
    """A part that may hold any identity, since it is put together somewhere out of sight.

    One that also feeds the value is an input, and no ready-made key.
    """
    feeding = {each.label for each in inputs if each.source == "parameter" or each.covered}
    # A memoized function that looks its principal up is not also passed it.
    is_ambient = any(each.is_principal and each.source == "context" for each in inputs)
    for part in sorted(key, key=lambda part: part.source != "parameter"):
        if part.form == "opaque":
            return part
        if (
            part.client
            or part.kind
            or part.source == "deployment"
            or (is_ambient and not sketch and part.label in _REST)
            or (part.source == "computed" and not context.inputs.read(part.value))
            or not feeding.isdisjoint((part.label, part.label.rpartition(".")[0]))
        ):
            continue
        is_whole = sketch == f"{{{part.label}}}" and part.source == "parameter" and part.form == "other"
        # The prefix of a client that was handed in is taken for a constant of the deployment.
        is_a_clients = part.source == "instance" and part.label.count(".") > 1
        if is_whole or (words.ends_with(part.label, "key-prefix") and not is_a_clients):
            # A factory's argument is fixed as early as a constructor's.
            is_a_factorys = part.root is not None and part.root.frame in context.own_frame.nesting()[1:]
            return part._replace(source="instance") if is_a_factorys else part
    return None


def added_by_store(context: Context, store: Store) -> tuple[Input, ...]:
    """Identities that the client was made for, and the object or call that the entries live and die with."""
    parts: list[Input] = []
    if store.client is not None:
        stages = list(context.evaluator.steps(store.client))
        factories = [stage for stage in stages if isinstance(stage, Call)]
        sources = [stages[-1], *(argument for call in factories for argument in call.arguments)]
        parts += [
            part
            for part in context.keys.read_all(sources)
            if part.is_principal and part.source != "computed"
            if not part.label.endswith("username")  # A client's login separates no entries.
        ]
        # A mapping class of the project's may put the present principal in every key.
        lookup = Call(Attr(store.client, "__getitem__").like(store.client), [Const("").like(store.client)])
        if context.evaluator.callee(lookup.like(store.client)):
            parts += [
                each for each in context.inputs.read(lookup) if each.is_principal and each.source == "context"
            ]
        # A store that hangs on a principal, as `request.event.cache` does, may well be that principal's own.
        owned = (
            part for part in context.keys.read(store.client) if part.kind in PRINCIPALS and not part.exact
        )
        parts += [part._replace(kind=None, via=part.kind, form="other") for part in owned]
        for value in (
            store.client,
            *(call.func for call in factories),
            *context.evaluator.types.declared(store.client),
        ):
            parts += context.keys.vouched_for(value, context.config.scoped_clients)[:1]
    if store.home.holder is not None:
        parts += [*context.keys.read(store.home.holder), *_identity_fields(context, store.home.holder)]
    if store.home.closure is not None:
        parts += context.keys.read_all(store.home.closure.parameters.values())
    return tuple(a._replace(optional="") for a in parts if not words.ends_with(a.label, "key-prefix"))


def held_objects(
    context: Context, written: Sequence[Input], inputs: Sequence[Input], by_address: Sequence[Value]
) -> tuple[Input, ...]:
    """Identities in the fields of objects that the key holds whole."""
    weak = "its default `repr`, an address that is used again"
    found = [
        part._replace(weak=weak, covered=False) for part in inputs if part.root in by_address and part.kind
    ]
    for part in written:
        instance = context.evaluator.instance(part.value) if isinstance(part.value, Param) else None
        if instance and part.value not in by_address:
            found += _identity_fields(context, part.value)
    return tuple(found)


def row_served(store: Store, inputs: Sequence[Input]) -> tuple[Input, ...]:
    """An object that makes its entries from an id of its own keeps them for that one row."""
    own = (each for each in inputs if each.source == "instance" and each.form in ("id", "uuid"))
    ids = (each._replace(covered=False, optional="") for each in own if not each.kind)
    return tuple(ids)[:1] if store.home.holder else ()


def _identity_fields(context: Context, holder: Value) -> list[Input]:
    instance = context.evaluator.instance(holder)
    if instance is None:
        return []
    names = context.evaluator.objects.field_names(instance)
    fields = [Attr(holder, name).like(holder) for name in names if context.evaluator.vocabulary.kind(name)]
    named = (part for part in context.keys.read_all(fields) if part.is_principal and not _is_switch(part))
    return [part._replace(optional="") for part in named]


def _is_switch(part: Input) -> bool:
    """`use_managed_identity: bool` names nobody."""
    return isinstance(part.value, Param) and getattr(part.value.annotation, "id", "") == "bool"


def whole_only(part: Input, inputs: Sequence[Input]) -> Input:
    """A cut input is a fault only where the value is made from all of it."""
    if (
        part.cut
        and not part.kind
        and not any(other.label == part.label and not other.covered for other in inputs)
    ):
        return part._replace(cut=False)
    return part


def with_origin(context: Context, part: Input) -> Input:
    """Data that was worked out from a principal may or may not tell it from the others."""
    is_a_right = part.label == "condition" and any(isinstance(each, Call) for each in walk(part.value, 12))
    if part.source != "computed" or part.kind or part.via or (part.form == "number" and not is_a_right):
        return part
    part = part._replace(form="other") if is_a_right else part
    sources = (each for each in context.inputs.read(part.value) if each.exact and not each.tested)
    return part._replace(via=next((e.kind for e in sources if e.kind in (Kind.TENANT, Kind.USER)), None))


def unless_pinned(part: Input, main: Operation) -> Input:
    """An address is not used again while the entry itself keeps the object alive."""
    stored = plain(main.value) if main.value else None
    kept = stored.arguments if isinstance(stored, Call) and stored.name[:2].strip("_")[:1].isupper() else []
    kept += stored.items if isinstance(stored, Seq) else ()
    is_pinned = part.weak.startswith("`id()`") and any(plain(item) is part.value for item in kept)
    return part._replace(weak="") if is_pinned else part
