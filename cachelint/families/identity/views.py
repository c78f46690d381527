"""What a framework's generic view depends on, which its own code shows only through hooks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachelint.families.identity.atoms import Atom
from cachelint.families.identity.model_calls import written_name
from cachelint.families.identity.reader import Atoms, derived
from cachelint.flow.values import Attr, Call, Function, Super, Value
from cachelint.models import is_under, section
from cachelint.principals.words import Kind
from cachelint.summaries import containers

if TYPE_CHECKING:
    from cachelint.families.identity.inputs import InputReader


@section("generic-view")
@dataclass(frozen=True)
class GenericViewModel:
    imports: tuple[str, ...]
    methods: tuple[str, ...]
    """Inherited methods that build a response."""
    hooks: tuple[str, ...] = ()
    """The project's overrides that those methods call."""
    checked_methods: tuple[str, ...] = ()
    """Those that check the caller's rights to one object."""
    checks: str = ""
    """The class attribute that lists the checks."""
    shallow_checks: tuple[str, ...] = ()
    """Checks that do not look at the object."""


def inputs_of(reader: "InputReader", call: Call) -> Atoms:
    evaluator = reader.evaluator
    for model in reader.models.of(GenericViewModel):
        if call.name not in model.methods or call.receiver is None:
            continue
        made = evaluator.reduce(call.receiver)
        view = made.receiver if isinstance(made, Super) else call.receiver
        instance = evaluator.instance(view)
        if instance and any(
            is_under(b, model.imports) for b in evaluator.objects.library_bases(instance.cls)
        ):
            hooks = [Attr(view, name).like(call) for name in model.hooks]
            results = [
                Call(hook).like(call) for hook in hooks if isinstance(evaluator.reduce(hook), Function)
            ]
            atoms = derived(atom for atom in reader.read_all(results) if atom.kind)
            if call.name in model.checked_methods and (check := _object_check(reader, model, view)):
                atoms += (
                    Atom(check, call, "computed", Kind.USER, exact=False, via=Kind.RIGHTS, direct=False),
                )
            return atoms
    return ()


def _object_check(reader: "InputReader", model: GenericViewModel, view: Value) -> str | None:
    checks = containers.items(reader.evaluator, Attr(view, model.checks).like(view)) or ()
    names = (written_name(check).rpartition(".")[2] for check in checks)
    return next((name for name in names if name and name not in model.shallow_checks), None)
