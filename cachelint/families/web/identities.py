"""Whose identity shapes a view's response."""

import re
from collections.abc import Iterable, Iterator

from cachelint.families.context import Context
from cachelint.families.parts import Part, part_of
from cachelint.families.web.models import ViewBaseModel
from cachelint.families.web.views import View, traced_methods
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Class, Exit, Param, Value
from cachelint.models import is_under
from cachelint.principals.inputs import Input, Inputs
from cachelint.summaries import containers, texts
from cachelint.summaries.frameworks import read_by_serializer
from cachelint.words import PRINCIPALS, Kind

_PERSONAL = (*PRINCIPALS, Kind.CREDENTIAL, Kind.RIGHTS)
_READS_CALLER = re.compile(r"request\b|current_")
_REQUEST_FIELD = re.compile(r"\brequest\.\w+")
_PYTHONS_OWN = ("builtins", "typing", "abc")
_SAME_FOR_ALL = ("request.method", "request.scheme", "request.version", "request.LANGUAGE_CODE")
_MOST_PARTS = 8


def identities(context: Context, view: View) -> list[Input]:
    """Those in the URL too: not every cache keys on all of it."""
    return [atom for atom in _inputs(context, view) if is_identity(atom)]


def other_inputs(context: Context, view: View) -> tuple[Part, ...]:
    """Those of unknown meaning that are not in the URL. What was put on the request comes first."""
    others = [each for each in _inputs(context, view) if not each.client and not is_identity(each)]
    fields = [
        each._replace(label=found[0]) for each in others if (found := _REQUEST_FIELD.search(each.label))
    ]
    unknown = [each for each in others if each.source in ("gap", "context") or each.kind == Kind.REQUEST]
    unknown += _unseen_bases(context, view.cls) if view.cls and not view.stands_alone else ()
    return parts(context, [*(each for each in fields if each.label not in _SAME_FOR_ALL), *unknown])


def _unseen_bases(context: Context, cls: Class) -> list[Input]:
    """Another library's mixin may narrow what is shown to the caller, in code that cannot be read."""
    known = [dotted for model in context.models.of(ViewBaseModel) for dotted in model.imports]
    bases = context.evaluator.objects.library_bases(cls)
    return [Input(base, cls, "gap") for base in bases if not is_under(base, [*known, *_PYTHONS_OWN])]


def _inputs(context: Context, view: View) -> list[Input]:
    cls = None if view.stands_alone else view.cls
    frames = [*view.frames, *_filters(context, cls)]
    atoms = context.inputs.read_all(value for frame in frames for value in _outputs(frame))
    atoms += _of_serializer(context, cls)
    # A view's inherited `dispatch` runs its own handlers, and not the whole site as a middleware's does.
    atoms = tuple(a._replace(kind=None, source="gap") if a.label == "dispatch()" else a for a in atoms)
    provided = _provided(context, view)
    return [a._replace(client="") if getattr(a.root, "name", "") in provided else a for a in atoms]


def is_identity(atom: Input) -> bool:
    if atom.kind not in _PERSONAL or atom.source == "deployment" or atom.omitted or atom.client == "body":
        return False
    # Of a view's own fields, only the request is the caller's.
    return atom.source != "instance" or bool(_READS_CALLER.search(atom.label))


def caller_of(context: Context, view: View) -> Part | None:
    """An identity that shapes the response, other than from the path or the query."""
    atoms = [atom for atom in identities(context, view) if atom.client not in ("path", "query")]
    return next(iter(parts(context, sorted(atoms, key=lambda atom: is_from_host(atom.label)))), None)


def caller_or(context: Context, view: View, guard: Part | None) -> Part | None:
    """A tenant that the host may name says less than a check does."""
    caller = caller_of(context, view)
    return guard or caller if caller is None or is_from_host(caller.label) else caller


def is_from_host(label: str) -> bool:
    """`request.tenant` is taken to be, as with django-tenants, unless middleware shows otherwise."""
    return bool(re.search(r"(?i)host|netloc|request\.tenant\b|connection\.", label))


def parts(context: Context, atoms: Iterable[Input]) -> tuple[Part, ...]:
    distinct: dict[str, Input] = {}
    for atom in atoms:
        distinct.setdefault(atom.label, atom)
    ordered = sorted(distinct.values(), key=lambda atom: atom.kind not in _PERSONAL)
    return tuple(part_of(atom, context.span(atom.value)) for atom in ordered[:_MOST_PARTS])


def renders_template(view: View) -> bool:
    calls = (event for frame in view.frames for event in frame.events if isinstance(event, Call))
    return any(call.name in ("render", "render_template", "TemplateResponse") for call in calls)


def _outputs(frame: Frame) -> Iterator[Value]:
    for event in frame.events:
        if isinstance(event, Exit) and event.how != "raise":
            yield event.value
            yield from (guard.test for guard in event.guards if len(frame.exits) > 1)
        elif isinstance(event, Call) and event.name in ("append", "extend", "update") and event.guards:
            yield event.guards[-1].test
        elif isinstance(event, Call) and isinstance(event.receiver, Param):
            yield from event.arguments if event.name in ("write", "finish", "render") else ()


def _of_serializer(context: Context, cls: Class | None) -> Inputs:
    """For the handlers that a class inherits, which the project's code never calls."""
    named = cls and context.evaluator.objects.class_member(cls, "serializer_class", cls)
    if cls is None or named is None or not isinstance(serializer := context.evaluator.reduce(named), Class):
        return ()
    view: Param = Param("self").at(cls.node, Frame(cls.path, cls.name, "call"))
    view.receiver_class = cls
    return context.inputs.identify_all(
        read_by_serializer(context.inputs.dependencies, serializer, view, named)
    )


def _filters(context: Context, cls: Class | None) -> Iterator[Frame]:
    """REST framework hands its filter back ends the request."""
    evaluator = context.evaluator
    listed = cls and evaluator.objects.class_member(cls, "filter_backends", cls)
    for backend in map(evaluator.reduce, (listed and containers.items(evaluator, listed)) or ()):
        yield from traced_methods(context, backend, ["filter_queryset"]) if isinstance(backend, Class) else ()


def _provided(context: Context, view: View) -> set[str | None]:
    """The parameters that Litestar fills from a handler's or a controller's `dependencies`."""
    evaluator = context.evaluator
    tables = [layer.keywords.get("dependencies") for layer in view.layers if isinstance(layer, Call)]
    tables += [evaluator.objects.class_member(view.cls, "dependencies", view.cls)] if view.cls else []
    entries = (entry for table in tables if table for entry in containers.entries(evaluator, table) or ())
    return {texts.literal(evaluator, entry.key) for entry in entries}
