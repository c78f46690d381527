"""What a stored value depends on, given what its key holds."""

from collections.abc import Sequence

from cachelint.families.context import Context
from cachelint.families.identity.access import access_of
from cachelint.families.identity.atoms import Atom
from cachelint.families.identity.inputs import InputReader
from cachelint.families.stores.operations import Operation
from cachelint.families.stores.protections import is_ruled_out
from cachelint.flow.values import (
    Call,
    Function,
    Op,
    walk,
)
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind
from cachelint.summaries.evaluator import MOST_STATEMENTS

_MOST_AMBIENT_DEPTH = 4


_STATEMENTS_PER_VALUE = 300


def inputs_of(
    context: Context, writes: Sequence[Operation], key: Sequence[Atom], computes: bool
) -> list[Atom]:
    evaluator = context.evaluator
    evaluator.fuel = _STATEMENTS_PER_VALUE
    held: set[int] = set()
    for atom in key:
        for stage in evaluator.steps(atom.value) if not atom.cut else ():
            held.add(stage.signature())
            # An object is covered by its id, its token or its URL.
            access = access_of(evaluator, stage)
            if access and (_names_its_object(access.name) or (atom.is_principal and atom.via == atom.kind)):
                held.update(inner.signature() for inner in evaluator.steps(access.base))
    if any(atom.cut for atom in key):
        parts = (part for operation in writes for value in operation.key for part in walk(value, 60))
        held.update(part.signature() for part in parts if isinstance(part, Op) and part.operator == "Slice")
    frames = {frame for operation in writes for frame in operation.event.frame.chain()}
    reader = InputReader(
        evaluator, context.models, held, {p for frame in frames for p in frame.parameters.values()}
    )
    found = []
    for operation in writes:
        origin = operation.origin
        assert operation.value is not None
        assert origin.stored is not None
        atoms = reader.read(origin.stored)
        if operation.action == "fetch" and operation.store.library != "variable":
            atoms += (
                reader.read(Call(operation.value).like(operation.value))
                if _is_loader(context, operation)
                else ()
            )
        # Far down, nearly everything touches the present user somewhere, as for logging or a connection.
        is_doubtful = not computes or any(part.kind == Kind.RIGHTS for part in key)
        deepest = origin.frame.depth + (1 if is_doubtful else _MOST_AMBIENT_DEPTH)
        atoms = tuple(
            atom
            for atom in atoms
            if atom.source != "context"
            or atom.value.frame.depth <= deepest - 2 * (atom.kind not in PRINCIPALS and not is_doubtful)
        )
        guards = operation.event.guards
        found += [
            atom for atom in atoms if not (atom.kind and guards and is_ruled_out(context, atom, guards))
        ]
    evaluator.fuel = MOST_STATEMENTS
    return [atom._replace(kind=Kind.ADAPTER) if _is_callers_endpoint(atom) else atom for atom in found]


def _is_callers_endpoint(atom: Atom) -> bool:
    """Like an adapter, it decides whose model answers."""
    names = words.words(atom.label)
    is_endpoint = names[-1:] == ("endpoint",) or names[-2:] in (("api", "base"), ("base", "url"))
    return is_endpoint and not atom.kind and atom.source == "parameter"


def _is_loader(context: Context, operation: Operation) -> bool:
    return operation.value is not None and isinstance(context.evaluator.reduce(operation.value), Function)


def _names_its_object(name: str) -> bool:
    return words.words(name) in (("id",), ("pk",), ("uuid",), ("token",), ("url",), ("api", "key"))
