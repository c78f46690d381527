"""From the operations on one key to a `Site`."""

import ast
import dataclasses
import re
from collections.abc import Iterable, Sequence

from cachelint.families.context import Context
from cachelint.families.identity import describe
from cachelint.families.identity.atoms import Atom
from cachelint.families.stores import coverage
from cachelint.families.stores.anchors import builder_of, key_expression
from cachelint.families.stores.callers import callers_know_more, key_hooks
from cachelint.families.stores.dependence import inputs_of
from cachelint.families.stores.effective_key import (
    added_by_store,
    held_objects,
    inner_key,
    sketch_of,
    unless_pinned,
    whole_key,
    whole_only,
)
from cachelint.families.stores.facts import Part, Site, Use, part_of
from cachelint.families.stores.models import WRITING
from cachelint.families.stores.operations import Operation, is_wrapper_name
from cachelint.families.stores.protections import Protections
from cachelint.families.stores.purposes import is_conversation, is_coordination
from cachelint.findings import Span
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Const,
    Function,
    Named,
    Param,
    Value,
    walk,
)
from cachelint.principals import words
from cachelint.principals.words import Kind

_GRANTS = re.compile(r"permission|perms?\b|rights|roles?\b|grants|entitlement|privilege|membership|\bacl")


_MOST_PARTS_WORTH_CLIMBING = 6


def site_of(
    context: Context,
    operations: Sequence[Operation],
    protections: Protections,
    by_address: Sequence[Value] = (),
    memoized: Frame | None = None,
) -> Site:
    writes = [operation for operation in operations if operation.action in WRITING]
    main = (writes or operations)[-1]
    store, is_memoizer = main.store, memoized is not None or main.event in context.decorators
    written = context.keys.read_all([*whole_key(main), *inner_key(main)])
    added = added_by_store(context, store)
    sketch = sketch_of(context, main)
    said = set(words.words(f"{describe.skeleton(sketch)} {store.home.name}"))
    coordinates = is_coordination(operations, said)
    computes = protections.fills_on_miss or main.action == "fetch"
    # Reading the value is the costly part, and nothing hangs on it in these cases.
    is_opaque = any(atom.form == "opaque" for atom in written)
    is_moot = coordinates or is_opaque or store.home.lifetime == "call"
    is_moot |= not computes and not context.config.strict and any(map(_is_row_id, written))
    inputs = [] if is_moot else inputs_of(context, writes, (*written, *added), computes)
    added += held_objects(context, written, inputs, by_address)
    written = tuple(unless_pinned(whole_only(atom, inputs), main) for atom in written)
    is_private = any(atom.kind and not atom.covered for atom in inputs) or any(
        a.source == "database" for a in inputs
    )
    key = [_key_part(context, protections, atom, is_private) for atom in written]
    key += [part_of(atom, context.span(atom.value), from_store=True) for atom in added]

    expression = (
        key_expression(main.key[0], context.evaluator.vocabulary.kind)
        if main.key and not is_memoizer
        else main.event
    )
    builder = builder_of(context.evaluator, expression) if expression is not main.event else None
    frame = (memoized or context.own_frame) if is_memoizer else main.origin.frame
    comparison = protections.owner_comparison()
    refusal = comparison and protections.refusal(comparison)
    gate = protections.gate()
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
        inputs=_parts(context, (atom for atom in inputs if atom.kind or atom.source == "database")),
        reach=_parts(context, context.reach(frame) if writes and not is_moot else ()),
        uses=tuple(dict.fromkeys(_use(context, operation) for operation in operations)),
        hashed_text=_hashed_text(expression) if any(atom.hashed for atom in written) else "",
        memoizer=is_memoizer,
        keyless=not whole_key(main),
        computes=computes,
        coordinates=coordinates,
        conversation=is_conversation(writes, said | set(words.words(frame.name))),
        grants=bool(
            _GRANTS.search(" ".join([*said, *words.words(f"{frame.name} {builder.name if builder else ''}")]))
        ),
        stores_identity=bool(inputs) and all(atom.direct and atom.exact and atom.kind for atom in inputs),
        owner_checked=comparison is not None,
        oracle=context.span(refusal) if refusal else None,
        gate=_gate_part(context, gate) if gate else None,
    )
    if is_memoizer or (is_opaque and len(written) > _MOST_PARTS_WORTH_CLIMBING):
        return site
    if site.lifetime != "call" and (hooks := key_hooks(context, main)):
        context.ask_subclasses(hooks)
    provisional = callers_know_more(context, site, main, written, inputs)
    is_wrapper = isinstance(context.subject, Function) and is_wrapper_name(context, context.subject.name)
    provisional |= is_wrapper and bool(coverage.unseen_part(site.key) or not site.writes)
    return dataclasses.replace(site, chain=context.chain(main.event, provisional, ask=not is_wrapper))


def _parts(context: Context, atoms: Iterable[Atom]) -> tuple[Part, ...]:
    distinct = {(atom.label, atom.kind, atom.covered): atom for atom in reversed(list(atoms))}
    return tuple(part_of(atom, context.span(atom.value)) for atom in reversed(distinct.values()))


def _is_row_id(atom: Atom) -> bool:
    return not atom.kind and atom.form in ("id", "uuid") and not coverage.is_widely_shared(atom.label)


def _key_part(context: Context, protections: Protections, atom: Atom, is_private: bool) -> Part:
    is_id = words.is_identifier(atom.label) or atom.form == "uuid"
    needs_check = (atom.client and (atom.kind or not atom.unframed)) or (
        is_private and is_id and not atom.is_principal
    )
    authorised = bool(needs_check) and protections.is_authorised(atom)
    authorised = authorised or bool(
        atom.client and not atom.kind and not is_id and protections.is_verified_later()
    )
    if atom.client == "path" and atom.kind == Kind.USER and not is_id and not authorised:
        atom = atom._replace(kind=None, form="text")  # whose page it is, and not who is asking
    return part_of(atom, context.span(atom.value), authorised)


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
