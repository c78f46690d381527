"""What a framework's inherited view methods depend on, which a project's code shows only through hooks."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachelint.flow.values import Attr, Call, Class, Function, Instance, Super, Value, written_name
from cachelint.models import is_under, section
from cachelint.summaries import containers
from cachelint.summaries.dependency import Dependencies, Dependency, derived

if TYPE_CHECKING:
    from cachelint.summaries.dependencies import DependencyReader

_READS_REQUEST = re.compile(r"""context(\[|\.get\()\s*["']request""")


@section("generic-view")
@dataclass(frozen=True)
class GenericViewModel:
    imports: tuple[str, ...]
    methods: tuple[str, ...]
    """Inherited methods that build a response."""
    hooks: tuple[str, ...] = ()
    """The project's overrides that those methods call. Each may call those before it."""
    checked_methods: tuple[str, ...] = ()
    """Those that check the caller's rights to one object."""
    checks: str = ""
    """The class attribute that lists the checks."""
    shallow_checks: tuple[str, ...] = ()
    """Checks that do not look at the object."""
    runs_resolvers: bool = False
    """The methods pass the request to resolvers that are registered elsewhere, and answer for its caller."""
    serializer: str = ""
    """The class attribute that names the serializer, which is given the request in its `context`."""


def of_view_method(reader: "DependencyReader", call: Call) -> Dependencies | None:
    evaluator = reader.evaluator
    for model in reader.models.of(GenericViewModel):
        if call.name not in model.methods or call.receiver is None:
            continue
        made = evaluator.reduce(call.receiver)
        view = made.receiver if isinstance(made, Super) else call.receiver
        instance = evaluator.instance(view)
        if not instance or not _extends(reader, instance.cls, model):
            continue
        if model.runs_resolvers:
            return (Dependency("handler", (f"{call.name}()",), call),)
        hooks = [Attr(view, name).like(call) for name in model.hooks[: _position(model.hooks, call.name)]]
        found = reader.read_all(
            Call(h).like(call) for h in hooks if isinstance(evaluator.reduce(h), Function)
        )
        serializer = evaluator.reduce(Attr(view, model.serializer).like(call))
        if isinstance(serializer, Class) and call.name not in model.hooks:
            found += read_by_serializer(reader, serializer, view, call)
        if call.name in model.checked_methods and (check := _object_check(reader, model, view)):
            found += (Dependency("check", (check,), call),)
        return derived(found)
    return None


def of_serializer(reader: "DependencyReader", instance: Instance) -> Dependencies:
    context = instance.call and instance.call.keywords.get("context")
    if context and any(_extends(reader, instance.cls, m) for m in reader.models.of(GenericViewModel)):
        return read_by_serializer(reader, instance.cls, context, instance)
    return ()


def _position(hooks: tuple[str, ...], name: str) -> int | None:
    return hooks.index(name) if name in hooks else None


def _extends(reader: "DependencyReader", cls: Class, model: GenericViewModel) -> bool:
    return any(is_under(base, model.imports) for base in reader.evaluator.objects.library_bases(cls))


def read_by_serializer(reader: "DependencyReader", cls: Class, context: Value, at: Value) -> Dependencies:
    """What the methods that render a response read of the request, which `context` holds."""
    evaluator, found = reader.evaluator, list[Dependency]()
    holder = Instance(cls, None, context).like(at)
    for known in evaluator.objects.ancestry(cls):
        for name in evaluator.codebase.definitions_matching(known.path, _READS_REQUEST, f"{known.name}."):
            method = name.rpartition(".")[2]
            if method.startswith("get_") or method == "to_representation":
                function = evaluator.objects.class_member(cls, method, holder)
                for each in reader.summary(function) or () if isinstance(function, Function) else ():
                    if each.path[1:3] == ("context", "request"):
                        found += reader.project(
                            context, each._replace(path=each.path[1:], aliases=frozenset())
                        )
    return derived(found)


def _object_check(reader: "DependencyReader", model: GenericViewModel, view: Value) -> str | None:
    checks = containers.items(reader.evaluator, Attr(view, model.checks).like(view)) or ()
    names = (written_name(check).rpartition(".")[2] for check in checks)
    return next((name for name in names if name and name not in model.shallow_checks), None)
