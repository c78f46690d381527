"""The whole of a key: what is written, and what the store and the objects in it add."""

from collections.abc import Sequence

from cachelint.families.context import Context
from cachelint.families.identity import describe
from cachelint.families.identity.atoms import Atom
from cachelint.families.identity.keys import KeyReader
from cachelint.families.stores import coverage
from cachelint.families.stores.operations import Operation, Store
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Const,
    Param,
    Seq,
    Value,
    plain,
)


def whole_key(operation: Operation) -> tuple[Value, ...]:
    return (*operation.store.home.outer_keys, *operation.key)


def inner_key(operation: Operation) -> list[Value]:
    """For an entry that is itself a mapping, read and put back with one more item: that item's key."""
    stored = operation.origin.stored
    stored = stored and plain(stored)
    if isinstance(stored, Changed) and isinstance(stored.change, Assign):
        return [] if isinstance(stored.change.key, Const) else [stored.change.key]
    return []


def sketch_of(context: Context, operation: Operation) -> str:
    return " ".join(describe.sketch(context.keys, part) for part in whole_key(operation))


def added_by_store(context: Context, store: Store) -> tuple[Atom, ...]:
    """Identities that the client was made for, and the object or call that the entries live and die with."""
    atoms: list[Atom] = []
    if store.client is not None:
        vouching = KeyReader(context.evaluator, context.models, context.config.scoped_clients)
        stages = list(context.evaluator.steps(store.client))
        factories = [stage for stage in stages if isinstance(stage, Call)]
        sources = [stages[-1], *(argument for call in factories for argument in call.arguments)]
        atoms += [
            atom for atom in context.keys.read_all(sources) if atom.is_principal and atom.source != "computed"
        ]
        for value in (
            store.client,
            *(call.func for call in factories),
            *context.evaluator.types.declared(store.client),
        ):
            atoms += vouching.declared_scoped(value)[:1]
    if store.home.holder is not None:
        atoms += [*context.keys.read(store.home.holder), *_identity_fields(context, store.home.holder)]
    if store.home.closure is not None:
        atoms += context.keys.read_all(store.home.closure.parameters.values())
    return tuple(a._replace(optional="") for a in atoms if not coverage.is_whole_key_name(a.label))


def held_objects(
    context: Context, written: Sequence[Atom], inputs: Sequence[Atom], by_address: Sequence[Value]
) -> tuple[Atom, ...]:
    """Identities in the fields of objects that the key holds whole."""
    weak = "its default `repr`, an address that is used again"
    found = [
        atom._replace(weak=weak, covered=False) for atom in inputs if atom.root in by_address and atom.kind
    ]
    for atom in written:
        instance = context.evaluator.instance(atom.value) if isinstance(atom.value, Param) else None
        if instance and atom.value not in by_address:
            found += _identity_fields(context, atom.value)
    return tuple(found)


def _identity_fields(context: Context, holder: Value) -> list[Atom]:
    instance = context.evaluator.instance(holder)
    if instance is None:
        return []
    names = context.evaluator.objects.field_names(instance)
    fields = [Attr(holder, name).like(holder) for name in names if context.evaluator.vocabulary.kind(name)]
    return [atom._replace(optional="") for atom in context.keys.read_all(fields) if atom.is_principal]


def whole_only(atom: Atom, inputs: Sequence[Atom]) -> Atom:
    """A cut input is a fault only where the value is made from all of it."""
    if (
        atom.cut
        and not atom.kind
        and not any(other.label == atom.label and not other.covered for other in inputs)
    ):
        return atom._replace(cut=False)
    return atom


def unless_pinned(atom: Atom, main: Operation) -> Atom:
    """An address is not used again while the entry itself keeps the object alive."""
    stored = plain(main.value) if main.value else None
    kept = stored.arguments if isinstance(stored, Call) and stored.name[:2].strip("_")[:1].isupper() else []
    kept += stored.items if isinstance(stored, Seq) else ()
    is_pinned = atom.weak.startswith("`id()`") and any(plain(item) is atom.value for item in kept)
    return atom._replace(weak="") if is_pinned else atom
