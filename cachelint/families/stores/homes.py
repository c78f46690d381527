"""Where a store's entries live, and so who shares them."""

import ast
import functools
from dataclasses import dataclass
from typing import NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Const,
    External,
    Function,
    Global,
    Imported,
    Instance,
    Item,
    Map,
    Named,
    Param,
    Passed,
    Present,
    Seq,
    Value,
    plain,
    written_name,
)
from cachelint.models import is_under, section
from cachelint.summaries.containers import picked_from

_CONTAINERS = frozenset({"dict", "list", "defaultdict", "OrderedDict", "deque", "WeakValueDictionary"})


@section("per-request")
@dataclass(frozen=True)
class PerRequestModel:
    """Library classes of which an object is made for each request, or for each row that is loaded."""

    imports: tuple[str, ...]
    unless: str = ""
    """The class attribute that, if false, makes one object serve every request."""


class Home(NamedTuple):
    name: str
    identity: str
    lifetime: str
    """"process", "instance", "call", or "unknown" for an object that callers pass in."""
    outer_keys: tuple[Value, ...] = ()
    """For `stores[tenant]`, what picked this one out."""
    holder: Value | None = None
    """The object whose field it is."""
    closure: Frame | None = None
    """The call whose variable it is."""


@functools.lru_cache(maxsize=20_000)
def is_cache_name(name: str) -> bool:
    return words.mentions(name, "cache")


def may_outlive_call(context: Context, value: Value) -> bool:
    """A cheap first test, which traces nothing: false for what is plainly a call's own data."""
    known: dict[Value, bool] = context.notes.setdefault(may_outlive_call, {})
    if value not in known:
        known[value] = False
        known[value] = _may_outlive_call(context, value)
    return known[value]


def _may_outlive_call(context: Context, value: Value) -> bool:
    if isinstance(value, (Global, Imported, Class)) or is_cache_name(getattr(value, "name", "")):
        return True
    if (
        isinstance(value, Named)
        and value.scope == "closure"
        and isinstance(plain(value), (Map, Seq, Call, Const))
    ):
        return True
    if isinstance(value, Attr):
        return value.name == "app" or may_outlive_call(context, value.base) or _is_self(value.base)
    if isinstance(value, Choice):
        return any(may_outlive_call(context, option) for option in value.options)
    if isinstance(value, (Named, Present, Changed, Passed, Item)):
        return may_outlive_call(context, value.children()[0])
    if isinstance(value, Call):
        if value.name in ("get", "setdefault") and value.receiver:
            return may_outlive_call(context, value.receiver)
        return not value.arguments and value.receiver is None and value.name not in _CONTAINERS
    return isinstance(value, Param) and (value.provider is not None or isinstance(value.default, ast.Dict))


def _is_self(value: Value) -> bool:
    return getattr(value, "name", "") in ("self", "cls") or getattr(plain(value), "name", "") == "self"


def home_of(context: Context, value: Value) -> Home | None:
    """None where nothing says that the object outlives the call."""
    known: dict[Value, Home | None] = context.notes.setdefault(home_of, {})
    if value not in known:
        known[value] = None
        known[value] = _home_of(context, value)
    return known[value]


def _home_of(context: Context, value: Value) -> Home | None:
    field: Named | None = None
    holder: Value | None = None
    for stage in context.evaluator.steps(value):
        if isinstance(stage, Named) and stage.scope in ("module", "class"):
            return Home(stage.name, f"{stage.home}.{stage.name}", "process")
        if isinstance(stage, Named) and stage.scope == "field":
            field = field or stage
        elif isinstance(stage, Attr) and field is None:
            holder = stage.base
        if (picked := picked_from(stage)) and (outer := home_of(context, picked[0])):
            return outer._replace(outer_keys=(*outer.outer_keys, picked[1]))
    if isinstance(stage, (Changed, Choice)):
        options = [stage.base] if isinstance(stage, Changed) else stage.options
        homes = [home for option in options if (home := home_of(context, option))]
        inner = next((home for home in homes if home.lifetime != "call"), homes[0] if homes else None)
        if field is None or (inner and inner.lifetime == "process"):
            return inner
    if field is not None and holder is not None:
        return field_home(context, holder, field.name)
    return _made_at(context, stage, written_name(value))


def field_home(context: Context, holder: Value, name: str) -> Home | None:
    instance = context.evaluator.instance(holder)
    if instance is None:
        return None
    identity = f"{instance.cls.path}:{instance.cls.name}.{name}"
    if instance.call is not None and instance.call.frame.lifetime != "instance":
        return Home(name, identity, instance.call.frame.lifetime)
    owner = home_of(context, holder)
    if owner and owner.lifetime == "process":
        return Home(name, identity, "process", owner.outer_keys)
    return Home(
        name, identity, "call" if _serves_one_request(context, instance) else "instance", holder=holder
    )


def is_row(context: Context, value: Value) -> bool:
    """Whether it is an object of one of the project's tables."""
    origin = context.evaluator.origin(value)
    is_several = _is_manager(origin) or origin.endswith("QuerySet")
    return origin.startswith(("django.db.models", "django.contrib.auth")) and not is_several


def _is_manager(dotted: str) -> bool:
    """One object stands for a whole table, for as long as the process runs."""
    return dotted.endswith(("Manager", "Manager.from_queryset"))


def _serves_one_request(context: Context, instance: Instance) -> bool:
    objects = context.evaluator.objects
    bases = [base for base in objects.library_bases(instance.cls) if not _is_manager(base)]
    for model in context.models.of(PerRequestModel):
        if any(is_under(base, model.imports) for base in bases):
            switch = objects.class_member(instance.cls, model.unless, instance) if model.unless else None
            return bool(context.evaluator.constant(switch, True))
    constructor = objects.class_member(instance.cls, "__init__", instance)
    if not isinstance(constructor, Function):
        return False
    return any(
        parameter.arg == "request" for parameter in context.evaluator.definition(constructor).args.args
    )


def outlives_its_call(context: Context, frame: Frame) -> bool:
    """Whether a call's variables live on in an inner function that it returns or decorates."""
    if frame.lifetime == "process" or any(map(context.evaluator.decorator_names, frame.nested)):
        return True
    return any(context.evaluator.reduce(ending.value) in frame.nested for ending in frame.exits)


def _made_at(context: Context, made: Value, written: str) -> Home | None:
    name = written.rpartition(".")[2]
    identity = f"{made.frame.qualified}.{name}"
    if isinstance(made, Function) and made.closure is None:
        return Home(name, made.qualified, "process")
    if isinstance(made, Param) and isinstance(made.default, ast.Dict):
        return Home(name, identity, "process")  # one default serves every call
    if isinstance(made, Param):
        return Home(name, identity, "unknown") if is_cache_name(name) else None
    if isinstance(made, Attr) and isinstance(function := context.evaluator.reduce(made.base), Function):
        is_lasting = function.closure is None or outlives_its_call(context, function.closure)
        lifetime = "process" if is_lasting else "call"
        return Home(name, f"{function.qualified}.{name}", lifetime, closure=function.closure)
    if isinstance(made, (Attr, External)):
        names = (made.dotted if isinstance(made, External) else written_name(made)).split(".")
        if "app" in names or "current_app" in names:
            return Home(name, f"app.{name}", "process")
        is_import = isinstance(made, External) and not context.keys.read(made) and names[0] != "os"
        return Home(name, ".".join(names), "process") if is_import and len(names) > 1 else None
    if not isinstance(made, (Map, Seq, Call, Instance)):
        return None
    if isinstance(made, Call) and made.name not in _CONTAINERS and not made.name[:1].isupper():
        return None
    if made.frame.lifetime == "process":
        return Home(name, identity, "process")
    enclosing = context.frame.enclosing
    while enclosing is not None:
        if made.frame is enclosing and outlives_its_call(context, enclosing):
            return Home(name, identity, "process", closure=enclosing)
        enclosing = enclosing.enclosing
    return Home(name, identity, "call")
