"""Reads, writes and deletes of a store, whatever form they take in the code."""

from collections.abc import Iterator
from typing import NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores.anchors import Origin, origin_of
from cachelint.families.stores.homes import Home, home_of, is_cache_name, may_outlive_call
from cachelint.families.stores.models import WRITING, Action, Method, StoreModel, method_named
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Entry,
    External,
    Function,
    Global,
    Item,
    Map,
    Op,
    Seq,
    Spread,
    Value,
    plain,
    written_name,
)
from cachelint.models import is_under
from cachelint.summaries import containers, texts


class Store(NamedTuple):
    home: Home
    library: str
    is_known: bool
    """False if only the way it is used can show that it is a cache."""
    client: Value | None = None
    """The object that is called, which may add a scope of its own."""
    users_switch_tenants: bool = False


class Operation(NamedTuple):
    action: Action
    store: Store
    key: tuple[Value, ...]
    value: Value | None
    event: Value

    @property
    def origin(self) -> Origin:
        return origin_of(self.event, self.key[0] if self.key else None, self.value)


_MAPPING = {
    "get": Method(("get",), "read"),
    "setdefault": Method(("setdefault",), "fetch"),
    "pop": Method(("pop",), "delete"),
    "update": Method(("update",), "write", many=True),
}
_MAPPING_TYPES = ("builtins.dict", "collections.", "weakref.")
_KEY_KEYWORDS = ("key", "name", "cache_key", "k")


def operations(context: Context, event: Value) -> Iterator[Operation]:
    if isinstance(event, Call):
        yield from _of_call(context, event)
    elif isinstance(event, Assign) and event.how == "item":
        if store := _mapping(context, event.base):
            action: Action = "delete" if event.value is None else "write"
            yield Operation(action, store, (event.key,), event.value, event)
    elif isinstance(event, Item):
        if not isinstance(event.index, Const) or not isinstance(event.index.value, int):
            if store := _mapping(context, event.base):
                yield Operation("read", store, (event.index,), None, event)
    elif isinstance(event, Op) and event.operator in ("In", "NotIn"):
        if not isinstance(event.operands[1], Seq) and (store := _mapping(context, event.operands[1])):
            yield Operation("read", store, (event.operands[0],), None, event)


def unknown_store(context: Context, receiver: Value, is_known: bool) -> Store:
    written = written_name(receiver)
    home = home_of(context, receiver)
    if home is None or home.lifetime in ("unknown", "instance"):
        # An object that was handed in is a client of something that others use too.
        home = Home(written.rpartition(".")[2], home.identity if home else written, "process")
    return Store(home, "", is_known, receiver)


def _library_of(context: Context, value: Value) -> StoreModel | None:
    origin = context.evaluator.origin(value)
    models = context.models.of(StoreModel) if origin else ()
    model = next((model for model in models if is_under(origin, model.imports)), None)
    reads = (
        name
        for method in (model.methods if model else ())
        if method.action == "read"
        for name in method.names
    )
    return (
        model if set(origin.split(".")).isdisjoint(reads) else None
    )  # What was read is data, and no client.


def _mapping(context: Context, value: Value) -> Store | None:
    if not may_outlive_call(context, value):
        return None
    home = home_of(context, value)
    model = _library_of(context, value)
    if model is not None and not model.in_process:
        return _library_store(context, model, value) if model.mapping and _is_client(context, value) else None
    if (
        home is None
        or _is_read_out(context, value)
        or (home.lifetime == "call" and not is_cache_name(home.name))
    ):
        return None
    owner = home.identity.partition(":")[2]  # the class or function, without its file
    is_known = is_cache_name(f"{home.name} {owner if home.lifetime != 'call' else ''}") or bool(
        model and model.mapping
    )
    return Store(
        home, model.name if model else "dict", is_known, value if context.evaluator.instance(value) else None
    )


def _is_client(context: Context, value: Value) -> bool:
    """Not its class, as in `Redis[str]`, nor its `connection_kwargs`, nor what its methods give back."""
    evaluator = context.evaluator
    made = evaluator.reduce(value)
    if isinstance(made, (Changed, Choice)):
        options = [made.base] if isinstance(made, Changed) else evaluator.options(made)
        return any(_library_of(context, each) and _is_client(context, each) for each in options)
    member = made.func if isinstance(made, Call) else made
    holder = evaluator.reduce(member.base) if isinstance(member, (Attr, Item)) else None
    is_part = holder is not None and not isinstance(holder, External) and _library_of(context, holder)
    return not (is_part or isinstance(made, (External, Seq)))


def _is_read_out(context: Context, value: Value) -> bool:
    """Whether it is a copy that a library's store gave back."""
    origin = context.evaluator.origin(value)
    return any(is_under(origin, m.imports) and not m.in_process for m in context.models.of(StoreModel))


def _library_store(context: Context, model: StoreModel, client: Value) -> Store:
    if model.in_process and (home := home_of(context, client)):
        return Store(home, model.name, True, client)
    made = context.evaluator.reduce(client)
    alias = texts.template(context.evaluator, made.index) if isinstance(made, Item) else None
    if alias == "{}" and isinstance(made, Item):
        alias = written_name(made.index)
    name = written_name(client).rpartition(".")[2] or model.name
    return Store(Home(name, f"{model.name}:{alias or 'default'}", "process"), model.name, True, client)


def _of_call(context: Context, call: Call) -> Iterator[Operation]:
    target = call.func if call.receiver else _bound_method(context, call)
    name, receiver = getattr(target, "name", call.name), getattr(target, "base", None)
    if receiver is None or not call.arguments:
        return
    if name in ("append", "extend") and call.args and (store := _mapping(context, receiver)):
        yield Operation("append", store, (), call.args[0], call)
        return
    usual = method_named(context.models, name)
    if usual is None and name not in _MAPPING:
        return
    if name in words.LISTS["everyday"] and not (
        name == "set" or _is_sub_client(receiver) or may_outlive_call(context, receiver)
    ):
        return
    model = _library_of(context, receiver)
    if model and (method := _modelled(context, model, receiver, name)):
        scopes = tuple(call.keywords[word] for word in model.scope_arguments if word in call.keywords)
        yield from _by_method(context, call, method, _library_store(context, model, receiver), scopes)
    elif name in _MAPPING and _is_plain_mapping(context, receiver, model):
        if store := _mapping(context, receiver):
            if name == "pop" and _is_used(call):  # as to move an entry to the fresh end of an LRU
                yield from _by_method(context, call, _MAPPING["get"], store, ())
            yield from _by_method(context, call, _MAPPING[name], store, ())
    elif (
        usual
        and model is None
        and not _is_read_out(context, receiver)
        and not isinstance(context.evaluator.reduce(receiver), (Map, Seq))
    ):
        is_named = is_cache_name(f"{written_name(receiver).rpartition('.')[2]} {name}")
        is_named |= name in words.LISTS["store-command"]
        is_lasting = (
            name in ("get", "set") and isinstance(receiver, Global) and not context.inputs.read(receiver)
        )
        if is_named or is_lasting:
            scopes = tuple(
                v for word, v in call.keywords.items() if word in ("namespace", "version", "collection")
            )
            yield from _by_method(context, call, usual, unknown_store(context, receiver, is_named), scopes)


def _is_used(call: Call) -> bool:
    return any(plain(variable) is call for variable in call.frame.variables.values())


def _is_sub_client(receiver: Value) -> bool:
    """As in `redis.json().get(key)`."""
    return isinstance(receiver, Call) and isinstance(receiver.receiver, Global) and not receiver.arguments


def _modelled(context: Context, model: StoreModel, receiver: Value, name: str) -> Method | None:
    through = f"{context.evaluator.origin(receiver).rpartition('.')[2]}.{name}"
    return next((m for wanted in (through, name) for m in model.methods if wanted in m.names), None)


def _is_plain_mapping(context: Context, receiver: Value, model: StoreModel | None) -> bool:
    if model is not None:
        return model.mapping
    options = context.evaluator.options(receiver)
    origin = context.evaluator.origin(receiver)
    return any(isinstance(made, (Map, Changed)) for made in options) or origin.startswith(_MAPPING_TYPES)


def _bound_method(context: Context, call: Call) -> Value | None:
    """For `write(key, value)`, the `cache.set` that was passed in as `write`."""
    if isinstance(call.func, (Function, Call)) or not getattr(call.func, "scope", ""):
        return None
    return next((stage for stage in context.evaluator.steps(call.func) if hasattr(stage, "base")), None)


def _by_method(
    context: Context, call: Call, method: Method, store: Store, scopes: tuple[Value, ...]
) -> Iterator[Operation]:
    evaluator = context.evaluator
    found = (evaluator.argument(call, name, position) for position, name in enumerate(method.key))
    key = [part for part in found if part is not None and evaluator.constant(part, ...) is not None]
    position = len(method.key) if method.value_position is None else method.value_position
    value = evaluator.argument(call, method.value, position) or call.keywords.get("mapping")
    if value is None and method.action == "append" and len(call.args) > position:
        value = call.args[position]  # `rpush(key, *rows)`
    if not store.library:
        key, value = _guessed_arguments(context, call, method, key, value)
    action = "claim" if evaluator.constant(call.keywords.get("nx")) is True else method.action
    if action == "read" and (generator := call.keywords.get("generator")):
        action, value = "fetch", generator
    if not key or (action in WRITING and value is None and not method.many):
        return
    if value is not None and action == "fetch" and isinstance(evaluator.reduce(value), Function):
        value = Call(value).like(value)
    if value is not None and (passed := call.keywords.get(method.passes)):
        value = Seq([value, passed]).like(value)
    if not method.many:
        yield Operation(action, store, (*key, *scopes), value if action != "read" else None, call)
    elif action == "write":
        for entry in containers.entries_or_whole(evaluator, _as_mapping(context, key[0])):
            yield Operation(action, store, (entry.key or entry.value, *scopes), entry.value, call)
    else:
        is_variadic = len(call.args) > 1 and action != "fetch"
        for item in containers.items(evaluator, key[0]) or (call.args if is_variadic else key[:1]):
            one = item.value if isinstance(item, Spread) else item
            yield Operation(action, store, (one, *scopes), value if action == "fetch" else None, call)


def _as_mapping(context: Context, pairs: Value) -> Value:
    """`zip(keys, values)`, in a list or a dict or bare, as the mapping that it stands for."""
    made = context.evaluator.reduce(pairs)
    while isinstance(made, Call) and made.name in ("list", "dict") and len(made.args) == 1:
        made = context.evaluator.reduce(made.args[0])
    if not (isinstance(made, Call) and made.name == "zip" and len(made.args) == 2):
        return pairs
    keys = containers.items(context.evaluator, made.args[0]) or made.args[:1]
    entries = [Entry(k.value if isinstance(k, Spread) else k, made.args[1]) for k in keys]
    mapping: Map = Map(entries).like(pairs)
    return mapping


def _guessed_arguments(
    context: Context, call: Call, method: Method, key: list[Value], value: Value | None
) -> tuple[list[Value], Value | None]:
    """In an unknown `set(tenant, key, value)`, all that stands before the value may address it."""
    key = key or [call.keywords[word] for word in _KEY_KEYWORDS if word in call.keywords][:1]
    if method.key != ("key",) or method.many:
        return key, value
    given = [argument for argument in call.args if not _is_duration(context, argument)]
    named = {word: each for word, each in call.keywords.items() if not words.mentions(word, "duration")}
    if method.action in WRITING and len(given) > 1 and method.value not in named:
        *key, value = given
    elif method.action == "read" and len(given) > 1:
        key = [each for each in given if each is given[0] or context.keys.read(each)]
    identities = [each for word, each in named.items() if context.evaluator.vocabulary.kind(word)]
    return [*key, *identities], value


def _is_duration(context: Context, value: Value) -> bool:
    is_number = type(context.evaluator.constant(value)) in (int, float)
    is_product = isinstance(value, Op) and value.operator == "Mult"
    return is_number or is_product or words.mentions(written_name(value), "duration")
