"""Libraries' memoizing decorators, and the key that each really builds from the arguments."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores.homes import Home, home_of, is_cache_name
from cachelint.families.stores.models import MemoizerModel
from cachelint.families.stores.operations import Operation, Store
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Const,
    External,
    Function,
    Global,
    Guard,
    Op,
    Param,
    Text,
    Unknown,
    Value,
    written_name,
)
from cachelint.models import is_under
from cachelint.program.index import MODULE
from cachelint.program.parsing import ParseError
from cachelint.program.parsing.host import host_parse
from cachelint.summaries import containers, texts
from cachelint.summaries.arguments import passed_by_name


class Memoized(NamedTuple):
    operation: Operation
    run: Frame
    """Of the memoized function."""
    by_address: tuple[Value, ...]
    """Arguments that enter the key by their default `repr`."""


def memoized(context: Context) -> Iterator[Memoized]:
    evaluator = context.evaluator
    for decorator in context.decorators if isinstance(context.subject, Function) else ():
        if model := _model_of(context, decorator) or _guessed_model(context, decorator):
            yield from _with_model(context, model, decorator, context.own_frame)
        elif written_name(decorator).endswith("cached_property"):
            yield from _property_of_singleton(context, decorator)
        elif isinstance(context.subject, Function):
            yield from _applied_by(context, decorator, context.subject)
    # Applied by hand: `cached = lru_cache(maxsize=64)(function)`.
    for event in context.frame.events if context.frame.lifetime == "process" else ():
        if isinstance(event, Call) and len(event.args) == 1 and isinstance(event.args[0], Global):
            model = _model_of(context, event.func) if "cache" in written_name(event.func).lower() else None
            if model and isinstance(function := evaluator.reduce(event.args[0]), Function):
                decorator = event.func if isinstance(event.func, Call) else event
                yield from _with_model(context, model, decorator, evaluator.trace(function, None))
    # Given beside the function: `graph.add_node(function, cache_policy=CachePolicy())`.
    for call in (event for event in context.frame.events if isinstance(event, Call)):
        policy = evaluator.reduce(call.keywords["cache_policy"]) if "cache_policy" in call.keywords else None
        if policy and (model := _model_of(context, policy)):
            for node in (
                each for each in map(evaluator.reduce, call.arguments) if isinstance(each, Function)
            ):
                yield from _with_model(context, model, policy, evaluator.trace(node, None))


def _applied_by(context: Context, decorator: Value, function: Function) -> Iterator[Memoized]:
    """A project's decorator that hands the function on to a library's."""
    for event in context.handed_on(Call(decorator, [function]).like(decorator), function):
        if model := _model_of(context, event.func):
            applied = copy.copy(event.func if isinstance(event.func, Call) else event).like(decorator)
            yield from _with_model(context, model, applied, context.own_frame)
            return


def _with_model(context: Context, model: MemoizerModel, decorator: Value, run: Frame) -> Iterator[Memoized]:
    function, value = run.function, context.evaluator.result(run)
    call = decorator if isinstance(decorator, Call) else Call(decorator).like(decorator)
    if function is None or value is None:
        return
    if any(texts.literal(context.evaluator, call.keywords.get(k)) == v for k, v in model.private_if.items()):
        return
    if context.evaluator.constant(call.keywords.get(model.private_if_set)):
        return
    key = _custom_key(context, model, call, run)
    by_address: list[Value] = []
    if key is None:
        key = _default_key(context, model, call, function, list(run.parameters.values()), by_address)
    key += _extensions(context, model, call, run)
    store = Store(
        _home(context, model, call, function), model.name, True, call.receiver, model.users_switch_tenants
    )
    if bypass := call.keywords.get(model.bypass):
        decorator.guards = (Guard(context.evaluator.step(Call(bypass).like(bypass)) or bypass, False),)
    yield Memoized(Operation("fetch", store, tuple(key), value, decorator), run, tuple(by_address))


def _property_of_singleton(context: Context, decorator: Value) -> Iterator[Memoized]:
    """A cached property lasts as long as its object, so it is shared if the module keeps one."""
    evaluator, function = context.evaluator, context.own_frame.function
    value = evaluator.result(context.own_frame)
    if function is None or function.owner is None or function.receiver is None or value is None:
        return
    module = evaluator.codebase.index(function.path).definitions.get(MODULE)
    if module and f"= {function.owner.name}(" in evaluator.codebase.text(function.path, MODULE):
        home = Home(function.name.rpartition(".")[2], function.qualified, "process")
        store = Store(home, "cached_property", True)
        yield Memoized(
            Operation("fetch", store, (function.receiver,), value, decorator), context.own_frame, ()
        )


def _model_of(context: Context, decorator: Value) -> MemoizerModel | None:
    func = decorator.func if isinstance(decorator, Call) else decorator
    if isinstance(func, Call) and func.args:  # noself(cache)(ttl=...)
        func = func.args[0]
    origin = context.evaluator.origin(func)
    name = origin.rpartition(".")[2] or getattr(func, "name", "")
    models = context.models.of(MemoizerModel)
    for model in models:
        if origin in model.imports or (name in model.methods and is_under(origin, model.imports)):
            return model
    return None


def _guessed_model(context: Context, decorator: Value) -> MemoizerModel | None:
    """For a decorator from a library that has no model: its template or lambda, or else the arguments."""
    func = decorator.func if isinstance(decorator, Call) else decorator
    written = written_name(func)
    name = written.rpartition(".")[2]
    if (
        not is_cache_name(written)
        or words.mentions(name, "deleting")
        or words.mentions(name, "not-memoizing")
    ):
        return None
    if (
        context.route
        or context.evaluator.callee(Call(func).like(func))
        or context.evaluator.instance(decorator)
    ):
        return None
    given = {None: decorator.args[0]} if isinstance(decorator, Call) and decorator.args else {}
    given |= decorator.keywords if isinstance(decorator, Call) else {}  # type: ignore[arg-type]
    for word, argument in given.items():
        if word is not None and not words.mentions(word, "key-prefix"):
            continue
        position = 0 if word is None else None
        if isinstance(context.evaluator.reduce(argument), Function):
            return MemoizerModel("", (), key_function=word or "key", key_function_position=position)
        if (text := texts.literal(context.evaluator, argument)) and _is_template(context, written, text):
            return MemoizerModel("", (), template_key=word or "key", template_key_position=position)
    if name in ("memoize", "cache_on_arguments"):
        return MemoizerModel("", (), drops_self=name != "memoize", ignore="args_to_ignore")
    return None


def _is_template(context: Context, written: str, text: str) -> bool:
    """Text with no field may be a mere prefix, unless the object's other decorators show otherwise."""
    holder = re.escape(written.rpartition(".")[0] or written)
    uses = re.compile(rf"""@{holder}(?:\.\w+)?\(\s*(?:\w+=)?["']([^"'\n]*)""")
    codebase, path = context.evaluator.codebase, context.frame.path
    others = [
        t
        for name in codebase.definitions_matching(path, uses)
        for t in uses.findall(codebase.text(path, name))
    ]
    return any("{" in other for other in (text, *others)) or others.count(text) > 1


def _custom_key(context: Context, model: MemoizerModel, call: Call, run: Frame) -> list[Value] | None:
    evaluator, arguments = context.evaluator, list(run.parameters.values())
    if model.constant_key and model.constant_key in call.keywords:
        return [
            Const(texts.template(evaluator, call.keywords[model.constant_key]).replace("{}", "")).like(call)
        ]
    if model.key_names:
        return [value for name in call.args if (value := _expression(context, name, run))]
    for made in (call, *evaluator.types.lineage(call.func)) if model.key_factory else ():
        if factory := made.keywords.get(model.key_factory):
            generated = Call(factory, [Const("").like(factory)] * 2).like(factory)
            return [Call(generated, arguments).like(factory)]
    builder = call.keywords.get(model.other_key_function)
    if builder := builder or evaluator.argument(
        call, model.key_function or None, model.key_function_position
    ):
        inner = builder.args[0] if isinstance(builder, Call) and builder.args else builder
        if evaluator.origin(inner).endswith("methodkey"):
            return arguments[1:]
        own = [Unknown().like(call) for _ in range(model.key_function_skips)]
        by_name = passed_by_name(evaluator, run, evaluator.reduce(builder))
        by_position = [value for name, value in run.parameters.items() if name not in by_name]
        return [Call(builder, [*own, *by_position], by_name).like(builder)]
    if model.template_key and (
        template := evaluator.argument(call, model.template_key, model.template_key_position)
    ):
        pattern = texts.literal(evaluator, template)
        filled = pattern and texts.from_format(
            pattern, Call(template, (), dict(run.parameters)).like(template)
        )
        if filled is None or isinstance(filled, str):
            # A field that is no parameter comes from the library's context, which cannot be seen.
            return [Param("key").like(template)]
        return [_without_misspelt_fields(context, filled)]
    return None


def _expression(context: Context, text: Value, run: Frame) -> Value | None:
    """`"self.env.uid"`, as the function's own code would read it."""
    try:
        statements = host_parse(texts.literal(context.evaluator, text) or "").body
    except (SyntaxError, ParseError):
        return None
    if not statements or not isinstance(statements[0], ast.Expr):
        return None
    for node in ast.walk(statements[0]):
        ast.copy_location(node, text.node)
    scope = Frame(run.path, run.name, "call", run.function)
    scope.variables = dict(run.parameters)
    return context.evaluator.evaluate(statements[0].value, scope)


def _without_misspelt_fields(context: Context, filled: Value) -> Value:
    """A template's field that names no attribute is rendered as nothing."""

    def is_misspelt(piece: Value) -> bool:
        instance = context.evaluator.instance(piece.base) if isinstance(piece, Attr) else None
        is_closed = instance and all(
            base.startswith(("pydantic", "typing"))
            for base in context.evaluator.objects.library_bases(instance.cls)
        )
        return bool(is_closed) and context.evaluator.step(piece) is None

    kept: Text = Text([piece for piece in filled.children() if not is_misspelt(piece)]).like(filled)
    return kept


def _default_key(
    context: Context,
    model: MemoizerModel,
    call: Call,
    function: Function,
    arguments: Sequence[Value],
    by_address: list[Value],
) -> list[Value]:
    evaluator = context.evaluator
    listed = call.keywords.get(model.ignore)
    ignored = (
        {evaluator.constant(item) for item in (containers.items(evaluator, listed) or ())}
        if listed
        else set()
    )
    switch = model.drops_self_if
    is_switched = (
        evaluator.constant(call.keywords.get(switch)) is True or getattr(call.func, "name", "") == switch
    )
    if (function.receiver is not None and model.drops_self) or (switch and is_switched):
        ignored.add(0)
    if model.keeps_first:
        first = arguments[function.receiver is not None :][:1]
        record = evaluator.instance(first[0]) if first else None
        fields = evaluator.objects.field_names(record) if record else ()
        return [Attr(first[0], name).like(call) for name in fields] or list(first)
    if model.only:
        kept = texts.literal(evaluator, evaluator.argument(call, model.only, 0))
        ignored.update(name for argument in arguments if (name := getattr(argument, "name", "")) != kept)
    key = []
    for position, argument in enumerate(arguments):
        name = getattr(argument, "name", "")
        if (
            position in ignored
            or name in ignored
            or (model.drops_prefix and name.startswith(model.drops_prefix))
        ):
            continue
        if hasher := _hasher(context, call.keywords.get(model.argument_hashers), argument):
            key.append(Call(hasher, [argument]).like(hasher))
            continue
        is_by_value = model.keyed_by == "value"
        key.append(argument if is_by_value else _as_text(context, model, argument, by_address))
    if not model.separator:
        return key
    separator = Const(model.separator).like(call)
    return [Text([piece for part in key for piece in (separator, part)]).like(call)]


def _hasher(context: Context, hashers: Value | None, argument: Value) -> Value | None:
    declared = {each.signature() for each in context.evaluator.types.declared(argument)} if hashers else ()
    entries = containers.entries(context.evaluator, hashers) if hashers else None
    return next(
        (e.value for e in entries or () if e.key and context.evaluator.reduce(e.key).signature() in declared),
        None,
    )


def _as_text(context: Context, model: MemoizerModel, argument: Value, by_address: list[Value]) -> Value:
    instance = context.evaluator.instance(argument)
    if instance is None:
        return Op("Repr", [argument]).like(argument) if model.keyed_by == "repr" else argument
    objects = context.evaluator.objects
    for name in ("__caching_id__", *(("__str__",) if model.keyed_by == "str" else ()), "__repr__"):
        if isinstance(method := objects.class_member(instance.cls, name, argument), Function):
            shown: Call = Call(method).like(argument)
            return shown
    if not objects.library_bases(instance.cls) and not objects.is_record(instance.cls):
        by_address.append(argument)
    return argument


def _extensions(context: Context, model: MemoizerModel, call: Call, run: Frame) -> list[Value]:
    """What the user's hooks add to every key, such as a tenant from the context."""
    calls = [call, *context.evaluator.types.lineage(call.func)]
    hooks = [each.keywords[word] for each in calls for word in model.key_extenders if word in each.keywords]
    found: list[Value] = []
    for hook in hooks:
        is_function = isinstance(context.evaluator.reduce(hook), (Function, External))
        takes_arguments = "extra" in model.key_extenders
        given = list(run.parameters.values()) if takes_arguments else [Const("").like(hook)] * 2
        found.append(Call(hook, given).like(hook) if is_function else hook)
    return found


def _home(context: Context, model: MemoizerModel, call: Call, function: Function) -> Home:
    name = function.name.rpartition(".")[2]
    if model.store_position is not None and function.receiver is not None:
        getter = context.evaluator.argument(call, "cache", model.store_position)
        if isinstance(getter, Call) and getter.name == "attrgetter" and getter.args:
            field = texts.literal(context.evaluator, getter.args[0]) or ""
            found = home_of(context, Attr(function.receiver, field).like(getter))
        else:
            found = home_of(context, Call(getter, [function.receiver]).like(getter)) if getter else None
        return found or Home(name, function.qualified, "instance", holder=function.receiver)
    return Home(name, function.qualified, "process", closure=function.closure)
