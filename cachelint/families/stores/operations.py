"""Reads, writes and deletes of a store, whatever form they take in the code."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.identity.model_calls import written_name
from cachelint.families.stores.anchors import Origin, origin_of
from cachelint.families.stores.homes import Home, home_of, is_cache_name, may_outlive_call
from cachelint.families.stores.models import WRITING, Action, Method, StoreModel
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Assign,
    Call,
    Changed,
    Const,
    External,
    Function,
    Item,
    Map,
    Op,
    Seq,
    Spread,
    Value,
)
from cachelint.models import is_under
from cachelint.principals import words
from cachelint.summaries import containers, texts


class Store(NamedTuple):
    home: Home
    library: str
    is_known: bool
    """False if only the way it is used can show that it is a cache."""
    client: Value | None = None
    """The object that is called, which may add a scope of its own."""


class Operation(NamedTuple):
    action: Action
    store: Store
    key: tuple[Value, ...]
    value: Value | None
    event: Value

    @property
    def origin(self) -> Origin:
        return origin_of(self.event, self.key[0] if self.key else None, self.value)


def _methods(action: Action, names: str, **details: object) -> dict[str, Method]:
    method = Method(tuple(names.split()), action, **details)  # type: ignore[arg-type]
    return {prefix + name: method for name in method.names for prefix in ("", "a", "async_")}


_MAPPING = _methods("read", "get") | _methods("fetch", "setdefault") | _methods("delete", "pop")
_USUAL = (
    _methods("read", "get lookup load fetch read retrieve get_json get_obj get_value get_cache get_cached")
    | _methods("write", "set put store save write insert set_json set_obj set_value set_cache set_cached")
    | _methods("fetch", "get_or_set get_or_create get_or_compute get_or_load get_or_fetch remember")
    | _methods("delete", "delete invalidate evict remove delete_cache")
)
_VERBS: dict[str, Action] = {"get": "read", "read": "read", "set": "write", "put": "write", "write": "write"}
_WRAPPER_VERBS = frozenset({"get", "read", "load", "lookup", "delete", "invalidate"})
# Methods that all sorts of objects have.
_EVERYDAY = frozenset(
    "get lookup load fetch read pop add remove delete keys exists replace setdefault insert write".split()
)
_MOST_WRAPPERS = 3
_LONGEST_WRAPPER = 30
_SHORTEST_GENERAL = 6
_SCOPING = re.compile(
    r"tenant|org|workspace|prefix|namespace|scope|_key\(|_k\(|\{\w*(key|name)\}|\+ (key|name)|[, ]key\)[],]"
)
_KEY_KEYWORDS = ("key", "name", "cache_key", "k")


def events_of(context: Context) -> list[Value]:
    """The context's events, with those inside the project's own thin wrappers around a store."""
    if events_of not in context.notes:
        context.notes[events_of] = list(context.walk(context.frame, lambda call: _is_followed(context, call)))
    events: list[Value] = context.notes[events_of]
    return events


def _is_followed(context: Context, call: Call) -> bool:
    if context.is_followed(call):
        return True
    if call.frame.depth > _MOST_WRAPPERS or not call.arguments:
        return False
    method = _method_named(context, call.name)
    if method is None or call.receiver is None:
        parts = words.words(call.name)
        if not is_cache_name(call.name) or _WRAPPER_VERBS.isdisjoint(parts) or "cached" in parts[1:-1]:
            return False
    elif not is_cache_name(written_name(call.receiver)) and not _is_also_written(
        context, call.receiver, call.frame
    ):
        if method.action != "fetch" and not (_is_self_call(call) and call.frame.depth):
            return False
    callee = context.evaluator.callee(call)
    if callee is None:
        return False
    node = context.evaluator.definition(callee)
    if _is_stub(node) or context.evaluator.size(callee) > _LONGEST_WRAPPER:
        return False
    # A general-purpose cache class that does nothing to its keys is as good as a library's.
    is_general = method is not None and is_cache_name(written_name(call.func)) and _takes_whole_key(node)
    if not is_general or callee.closure is not None or context.evaluator.size(callee) <= _SHORTEST_GENERAL:
        return True
    return bool(_SCOPING.search(context.evaluator.codebase.text(callee.path, callee.name)))


def _takes_whole_key(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> bool:
    names = [parameter.arg for parameter in node.args.args if parameter.arg not in ("self", "cls")]
    return bool(names) and names[0] in _KEY_KEYWORDS


def is_wrapper_name(context: Context, qualified: str) -> bool:
    """Whether calls of this method are found and followed without its asking for them."""
    owner, _, name = qualified.rpartition(".")
    method = _method_named(context, name) if owner else None
    return method is not None and (
        name in _known_methods(context) or name in _EVERYDAY or is_cache_name(name)
    )


def _is_self_call(call: Call) -> bool:
    return getattr(call.receiver, "name", "") in ("self", "cls", "super")


def _is_stub(node: ast.AST) -> bool:
    body = getattr(node, "body", None)
    last = body[-1] if isinstance(body, list) else None
    is_inert = isinstance(last, (ast.Pass, ast.Raise)) or isinstance(
        getattr(last, "value", None), ast.Constant
    )
    return (
        is_inert
        and isinstance(body, list)
        and len(body) <= 2
        and isinstance(body[0], (ast.Expr, ast.Pass, ast.Raise, ast.Return))
    )


def operations(context: Context, event: Value) -> Iterator[Operation]:
    if isinstance(event, Call):
        yield from _of_call(context, event)
    elif isinstance(event, Assign) and event.how == "item":
        if store := _mapping(context, event.base):
            action: Action = "delete" if event.value is None else "write"
            yield Operation(action, store, (event.key,), event.value, event)
    elif isinstance(event, Item):
        if not isinstance(event.index, Const) or is_cache_name(written_name(event.base)):
            if store := _mapping(context, event.base):
                yield Operation("read", store, (event.index,), None, event)
    elif isinstance(event, Op) and event.operator in ("In", "NotIn"):
        if not isinstance(event.operands[1], Seq) and (store := _mapping(context, event.operands[1])):
            yield Operation("read", store, (event.operands[0],), None, event)


def library_of(context: Context, value: Value) -> StoreModel | None:
    origin = context.evaluator.origin(value)
    if not origin:
        return None
    return next((model for model in context.models.of(StoreModel) if is_under(origin, model.imports)), None)


def _mapping(context: Context, value: Value) -> Store | None:
    if not may_outlive_call(context, value):
        return None
    home = home_of(context, value)
    model = library_of(context, value)
    if model is not None and model.mapping and not model.in_process:
        return _library_store(context, model, value)
    if home is None or (home.lifetime == "call" and not is_cache_name(home.name)):
        return None
    is_known = is_cache_name(home.name) or bool(model and model.mapping)
    return Store(home, model.name if model else "dict", is_known)


def _library_store(context: Context, model: StoreModel, client: Value) -> Store:
    if model.in_process and (home := home_of(context, client)):
        return Store(home, model.name, True, client)
    made = context.evaluator.reduce(client)
    alias = texts.literal(context.evaluator, made.index) if isinstance(made, Item) else None
    name = written_name(client).rpartition(".")[2] or model.name
    return Store(Home(name, f"{model.name}:{alias or 'default'}", "process"), model.name, True, client)


def _of_call(context: Context, call: Call) -> Iterator[Operation]:
    evaluator = context.evaluator
    target = call.func if call.receiver else _bound_method(context, call)
    name, receiver = getattr(target, "name", call.name), getattr(target, "base", None)
    if receiver is None:
        yield from _of_function(context, call)
        return
    if name in ("append", "extend") and call.args and (store := _mapping(context, receiver)):
        yield Operation("append", store, (), call.args[0], call)
        return
    known = _method_named(context, name)
    if known is None or not call.arguments:
        return
    if name in _EVERYDAY and not may_outlive_call(context, receiver):
        if name not in ("get", "lookup", "load", "fetch", "read") or not _is_also_written(
            context, receiver, call.frame
        ):
            return
    model = library_of(context, receiver)
    if model and _is_followed(context, call):
        return  # a subclass's own method, whose operations stand for it
    if model and (method := next((method for method in model.methods if name in method.names), None)):
        scopes = tuple(call.keywords[word] for word in model.scope_arguments if word in call.keywords)
        yield from _by_method(context, call, method, _library_store(context, model, receiver), scopes)
    elif name in _MAPPING and _is_plain_mapping(context, receiver, model):
        if store := _mapping(context, receiver):
            yield from _by_method(context, call, _MAPPING[name], store, ())
    elif model is None and not isinstance(evaluator.reduce(receiver), (Map, Seq)):
        if not _is_looked_into(context, call):
            yield from _of_unknown_store(context, call, receiver, known)


def _is_also_written(context: Context, receiver: Value, frame: Frame) -> bool:
    known: dict[Frame, set[str]] = context.notes.setdefault(_is_also_written, {})
    if frame not in known:
        calls = (event for event in frame.events if isinstance(event, Call) and len(event.arguments) > 1)
        known[frame] = {
            written_name(call.receiver)
            for call in calls
            if call.receiver and (method := _method_named(context, call.name)) and method.action == "write"
        }
    return written_name(receiver) in known[frame]


def _method_named(context: Context, name: str) -> Method | None:
    return _USUAL.get(name) or _known_methods(context).get(name) or _MAPPING.get(name)


def _is_plain_mapping(context: Context, receiver: Value, model: StoreModel | None) -> bool:
    if model is not None:
        return model.mapping
    options = context.evaluator.options(receiver)
    origin = context.evaluator.origin(receiver)
    return any(isinstance(made, (Map, Changed)) for made in options) or origin.startswith(_MAPPING_TYPES)


_MAPPING_TYPES = ("builtins.dict", "collections.", "weakref.")


def _is_looked_into(context: Context, call: Call) -> bool:
    """Whether the call's own operations stand for it, or a project class shows that it is no store."""
    if _is_followed(context, call):
        return True
    callee = context.evaluator.callee(call)
    return callee is not None and not is_cache_name(f"{written_name(call.func)} {callee.name}")


def _of_unknown_store(context: Context, call: Call, receiver: Value, method: Method) -> Iterator[Operation]:
    written = written_name(receiver)
    name = written.rpartition(".")[2]
    home = home_of(context, receiver)
    is_named = is_cache_name(f"{name} {call.name}") or (call.name not in _USUAL and call.name in _DISTINCTIVE)
    made = context.evaluator.reduce(receiver)
    if isinstance(made, External) and made.dotted.startswith(_NOT_STORES):
        return
    if home is None or home.lifetime in ("unknown", "instance"):
        # An object that was handed in is a client of something that others use too.
        home = Home(name, home.identity if home else written, "process")
    scopes = tuple(
        value for word, value in call.keywords.items() if word in ("namespace", "version", "collection")
    )
    yield from _by_method(context, call, method, Store(home, "", is_named, receiver), scopes)


_DISTINCTIVE = frozenset(
    {"setex", "hset", "hget", "hgetall", "rpush", "lpush", "lrange", "mget", "mset", "get_or_set"}
)
_NOT_STORES = ("requests", "httpx", "os.", "json", "pickle", "flask.", "yaml")


def _of_function(context: Context, call: Call) -> Iterator[Operation]:
    """`cache_get(key)` and `set_cached(key, value)` from a module that cannot be seen."""
    parts = words.words(call.name)
    action = next((_VERBS[word] for word in parts if word in _VERBS), None)
    if action and len(parts) == 2 and is_cache_name(call.name) and context.evaluator.callee(call) is None:
        store = Store(Home("cache", "cache", "process"), "", False)
        yield from _by_method(context, call, Method((), action), store, ())


def _bound_method(context: Context, call: Call) -> Value | None:
    """For `write(key, value)`, the `cache.set` that was passed in as `write`."""
    if isinstance(call.func, (Function, Call)) or not getattr(call.func, "scope", ""):
        return None
    return next((stage for stage in context.evaluator.steps(call.func) if hasattr(stage, "base")), None)


def _known_methods(context: Context) -> dict[str, Method]:
    return context.models.derived(
        _known_methods,
        lambda: {
            name: method
            for model in reversed(context.models.of(StoreModel))
            for method in model.methods
            for name in method.names
        },
    )


def _by_method(
    context: Context, call: Call, method: Method, store: Store, scopes: tuple[Value, ...]
) -> Iterator[Operation]:
    evaluator = context.evaluator
    found = (evaluator.argument(call, name, position) for position, name in enumerate(method.key))
    key = [part for part in found if part is not None]
    if not key and not store.library:
        key = [call.keywords[word] for word in _KEY_KEYWORDS if word in call.keywords][:1]
    if not key:
        return
    position = len(method.key) if method.value_position is None else method.value_position
    value = evaluator.argument(call, method.value, position) or call.keywords.get("mapping")
    action = method.action
    if action in WRITING and value is None and not method.many:
        return
    if evaluator.constant(call.keywords.get("nx")) is True:
        action = "count"
    if not store.library and len(call.args) > 2 and method in (_USUAL["set"], _USUAL["get"]):
        # An unknown `set(tenant, key, value)`: all that stands before the value may address it.
        addressing = [a for a in call.args if not isinstance(evaluator.constant(a), (int, float))]
        if action == "write" and len(addressing) > 2 and not _is_duration(addressing[-1]):
            key, value = addressing[:-1], addressing[-1]
    if not store.library and action == "read" and len(call.args) > 1 and context.keys.read(call.args[1]):
        key = list(call.args)
    if not method.many:
        yield Operation(action, store, (*key, *scopes), value if action != "read" else None, call)
    elif action == "write":
        for entry in containers.entries_or_whole(evaluator, key[0]):
            yield Operation(action, store, (entry.key or entry.value, *scopes), entry.value, call)
    else:
        for item in containers.items(evaluator, key[0]) or (call.args if len(call.args) > 1 else key[:1]):
            yield Operation(
                action, store, (item.value if isinstance(item, Spread) else item, *scopes), None, call
            )


def _is_duration(value: Value) -> bool:
    return not {"ttl", "timeout", "expire", "exp", "seconds", "expiry", "time", "timedelta"}.isdisjoint(
        words.words(written_name(value))
    ) or isinstance(value, Op)
