"""From the operations on one key to a `Site`."""

import ast
import dataclasses
from collections.abc import Iterable, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.keys import describe
from cachelint.families.parts import Part, part_of
from cachelint.families.stores import dropped
from cachelint.families.stores.anchors import builder_of, key_expression
from cachelint.families.stores.callers import gains_from_callers, is_generic_write, key_hooks, needs_callers
from cachelint.families.stores.dependence import inputs_of
from cachelint.families.stores.effective_key import (
    added_by_store,
    as_compared,
    held_objects,
    ids_spelled_out,
    inner_key,
    row_served,
    sketch_of,
    unless_pinned,
    unseen_part,
    whole_key,
    whole_only,
    with_origin,
)
from cachelint.families.stores.facts import Site, Use
from cachelint.families.stores.guards import Guards
from cachelint.families.stores.lookups import Lookup
from cachelint.families.stores.models import WRITING
from cachelint.families.stores.operations import Operation
from cachelint.families.stores.purposes import holds_no_data, is_conversation, records_identity
from cachelint.findings import Span
from cachelint.flow.frames import Frame
from cachelint.flow.values import Attr, Call, Const, Function, Named, Param, Value, plain, walk
from cachelint.principals.inputs import Input
from cachelint.words import LISTS, PERSONAL, Kind

_MOST_PLAIN_INPUTS = 12
_FEW_CALLERS = 12
_MOST_EVENTS_TO_REPEAT = 120
"""A site that can be judged where it stands is traced again from its callers only if that costs little."""


def site_of(
    context: Context,
    operations: Sequence[Operation],
    guards: Guards | None = None,
    *,
    is_cache: bool = True,
    by_address: Sequence[Value] = (),
    memoized: Frame | None = None,
) -> Site:
    guards = guards or Guards(context, [])
    lookup = guards.lookup
    writes = [operation for operation in operations if operation.action in WRITING]
    main = (writes or operations)[-1]
    store, is_memoizer = main.store, memoized is not None or main.event in context.decorators
    addressed_by = [*whole_key(main), *inner_key(main, lookup.reads)]
    written = context.keys.read_all(as_compared(context, part) for part in addressed_by)
    written += ids_spelled_out(context, main)
    added = added_by_store(context, store)
    coordinates = holds_no_data(operations, lookup)
    is_moot = coordinates or store.home.lifetime == "call"
    inputs = inputs_of(context, writes, (*written, *added), lookup) if is_cache and not is_moot else []
    added += held_objects(context, written, inputs, by_address) + row_served(store, inputs)
    written = tuple(unless_pinned(whole_only(part, inputs), main) for part in written)
    is_private = any((each.kind and not each.covered) or each.source == "database" for each in inputs)
    written = tuple(with_origin(context, part) for part in written) if is_private else written
    key = [_key_part(context, guards, part, is_private) for part in written]
    key += [part_of(part, context.span(part.value), from_store=True) for part in added]

    has_expression = main.key and not is_memoizer
    expression = (
        key_expression(main.key[0], context.evaluator.vocabulary.kind) if has_expression else main.event
    )
    if has_expression and _is_named_by_caller(expression, main):
        expression = main.origin.event
    builder = (
        builder_of(context.evaluator, expression)
        if expression not in (main.event, main.origin.event)
        else None
    )
    frame = (memoized or context.own_frame) if is_memoizer else main.origin.frame
    sketch = sketch_of(context, main)
    said = set(words.words(f"{describe.skeleton(sketch)} {store.home.name} {frame.name}"))
    comparison = guards.owner_comparison()
    refusal = comparison and guards.refusal(comparison)
    gate = guards.gate() if is_cache else None
    whole = (*written, *added)
    unseen = unseen_part(context, written, inputs, "" if is_memoizer else sketch)
    site = Site(
        chain=context.chain(main.event),
        store=store.home.name,
        store_id=store.home.identity,
        library=store.library,
        lifetime=store.home.lifetime,
        span=_span_of_key(context, expression, main),
        symbol=(frame if is_memoizer else expression.frame).symbol,
        sketch=sketch,
        builder=builder.qualified if builder else "",
        builder_span=_returned(context, builder) if builder else None,
        key=tuple(dict.fromkeys(key)),
        inputs=_parts(context, _worth_keeping(inputs)),
        reach=_parts(context, context.reach(frame) if writes and is_cache and not is_moot else ()),
        uses=tuple(dict.fromkeys(_use(context, operation) for operation in operations)),
        dropped=_parts(
            context, () if is_moot else _dropped(context, operations, lookup, whole, inputs, is_cache)
        ),
        unseen=unseen and part_of(unseen, context.span(unseen.value)),
        hashed_text=_hashed_text(expression) if any(part.hashed for part in written) else "",
        builder_takes_any=bool(builder and context.evaluator.definition(builder).args.vararg),
        memoizer=is_memoizer,
        keyless=not whole_key(main),
        is_cache=is_cache,
        computes=lookup.fills_on_miss or main.action == "fetch",
        coordinates=coordinates,
        conversation=is_conversation(writes, said),
        grants=store.users_switch_tenants
        or not LISTS["grant"].isdisjoint({*said, *words.words(builder.name if builder else "")}),
        stores_identity=records_identity(writes, inputs),
        owner_checked=comparison is not None,
        oracle=context.span(refusal) if refusal else None,
        gate=_gate_part(context, gate) if gate else None,
    )
    if is_memoizer:
        return site
    if is_cache and site.lifetime != "call" and (hooks := key_hooks(context, main)):
        context.ask_subclasses(hooks)
    is_wrapper = (
        needs_callers(context, site, main, inputs) if is_cache else is_generic_write(context, site, main)
    )
    is_short = len(context.events) < _MOST_EVENTS_TO_REPEAT
    is_near = is_cache and is_short and main.origin.frame.depth < 2 and gains_from_callers(site)
    if is_wrapper or is_near:
        context.ask_callers(None if is_wrapper else _FEW_CALLERS)
    # A wrapper's read asks for no callers, but gives way to those that are traced through it anyway.
    chain = context.chain(main.event, is_wrapper or is_near or bool(unseen), ask=False)
    return dataclasses.replace(site, chain=chain)


def _dropped(
    context: Context,
    operations: Sequence[Operation],
    lookup: Lookup,
    key: Sequence[Input],
    inputs: Sequence[Input],
    is_cache: bool,
) -> list[Input]:
    main = operations[-1]
    if all(each.action not in (*WRITING, "read") for each in operations):
        return []
    found = list(dropped.by_builders(context, whole_key(main), key))
    is_specific = any(
        part.kind in PERSONAL or (words.is_identifier(part.label) and not part.kind) for part in key
    )
    is_keyed = all(each.key for each in operations) and (is_cache or main.action == "read")
    if is_keyed and not is_specific:
        found += dropped.by_accessor(context, operations, lookup, key, inputs)
    return found


def _worth_keeping(inputs: Sequence[Input]) -> list[Input]:
    plain_inputs = [each for each in inputs if not (each.kind or each.covered or each.tested)]
    plain_inputs.sort(
        key=lambda each: each.source not in ("gap", "database") and each.form not in ("id", "uuid")
    )
    return [*(each for each in inputs if each.kind), *plain_inputs[:_MOST_PLAIN_INPUTS]]


def _parts(context: Context, inputs: Iterable[Input]) -> tuple[Part, ...]:
    distinct: dict[object, Input] = {}
    for each in sorted(inputs, key=lambda each: each.tested):
        distinct.setdefault((each.label, each.kind, each.covered), each)
    return tuple(part_of(each, context.span(each.value)) for each in distinct.values())


def _key_part(context: Context, guards: Guards, part: Input, is_private: bool) -> Part:
    is_id = words.is_identifier(part.label) or part.form == "uuid"
    needs_check = (part.client and (part.kind or not part.unframed)) or (
        is_private and is_id and not part.is_principal
    )
    authorised = bool(needs_check) and guards.is_authorised(part)
    authorised = authorised or bool(
        part.client and not part.kind and not is_id and guards.is_verified_later()
    )
    if part.client == "path" and part.kind == Kind.USER and not is_id and not authorised:
        part = part._replace(kind=None, form="text")  # whose page it is, and not who is asking
    return part_of(part, context.span(part.value), authorised)


def _is_named_by_caller(expression: Value, main: Operation) -> bool:
    """Whether one wrapper serves many caches, which its callers tell apart by constants that they pass."""
    inner = expression.frame.chain()
    if main.origin.frame not in inner[1:]:
        return False
    wrapper = inner[inner.index(main.origin.frame) - 1]
    given = (plain(parameter) for parameter in wrapper.parameters.values())
    texts = {
        each
        for each in given
        if isinstance(each, Const) and isinstance(each.value, str) and each.frame is main.origin.frame
    }
    return not texts.isdisjoint(walk(expression, 100))


def _span_of_key(context: Context, expression: Value, main: Operation) -> Span:
    """A key that is just a parameter or a loop's variable is pointed at where it is used."""
    if not isinstance(expression, (Param, Named)):
        return context.span(expression)
    events = (main.event, *(frame.call for frame in main.event.frame.chain() if frame.call))
    use = next((event for event in events if event.frame is expression.frame), main.event)
    names = (node for node in ast.walk(use.node) if isinstance(node, ast.Name) and node.id == expression.name)
    return context.evaluator.codebase.span(use.frame.path, next(names, use.node))


def _hashed_text(expression: Value) -> str:
    constants = [value.value for value in walk(expression, 30) if isinstance(value, Const)]
    return " ".join(sorted({text for text in constants if isinstance(text, str) and text != "utf-8"}))


def _gate_part(context: Context, gate: Value) -> Part:
    named = next((value.name for value in walk(gate, 4) if isinstance(value, (Call, Attr))), "")
    return Part(named or "the permission check", context.span(gate), "computed", Kind.USER)


def _use(context: Context, operation: Operation) -> Use:
    origin = operation.origin
    return Use(operation.action, context.span(origin.event), origin.frame.symbol)


def _returned(context: Context, builder: Function) -> Span:
    body = context.evaluator.definition(builder).body
    last = body[-1] if isinstance(body, list) else body
    return context.evaluator.codebase.span(builder.path, getattr(last, "value", None) or last)
