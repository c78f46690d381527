"""Django settings that change what every key or every query means."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.parts import Part, part_of
from cachelint.families.stores.facts import KeyFunction, SchemaPerTenant
from cachelint.flow.values import Call, Const, Entry, Value
from cachelint.summaries import containers, texts
from cachelint.words import Kind

_SCHEMA_PACKAGES = ("django_tenants.", "tenant_schemas.")


def settings_facts(context: Context) -> Iterator[KeyFunction | SchemaPerTenant]:
    variables, evaluator = context.frame.variables, context.evaluator
    for alias, options, _ in _entries(context, variables.get("CACHES")):
        function = containers.look_up(evaluator, options, Const("KEY_FUNCTION").like(options))
        if alias is not None and function is not None:
            yield KeyFunction(f"Django:{texts.literal(evaluator, alias)}", _added_parts(context, function))
    engines = [
        containers.look_up(evaluator, options, Const("ENGINE").like(options))
        for _, options, _ in _entries(context, variables.get("DATABASES"))
    ]
    for setting in (*engines, *_items(context, variables.get("MIDDLEWARE"))):
        if setting is not None and (texts.literal(evaluator, setting) or "").startswith(_SCHEMA_PACKAGES):
            shared, own = (
                {texts.literal(evaluator, app) or "" for app in _items(context, variables.get(name))}
                for name in ("SHARED_APPS", "TENANT_APPS")
            )
            yield SchemaPerTenant(context.span(setting), tuple(sorted(shared - own)))
            return


def _entries(context: Context, value: Value | None) -> list[Entry]:
    return list(containers.entries(context.evaluator, value) or ()) if value else []


def _items(context: Context, value: Value | None) -> list[Value]:
    return list(containers.items(context.evaluator, value) or ()) if value else []


def _added_parts(context: Context, setting: Value) -> tuple[Part, ...]:
    evaluator = context.evaluator
    dotted = texts.literal(evaluator, setting)
    function = evaluator.names.imported(context.frame.path, dotted, setting) if dotted else setting
    call = Call(function, [Const("key").like(setting)] * 3).like(setting)
    if evaluator.origin(function).startswith("django."):
        return ()
    if evaluator.callee(call) is None:
        # One that cannot be seen is there to add something, and the known ones add the tenant.
        return (
            Part("KEY_FUNCTION", context.span(setting), "context", Kind.TENANT, form="id", from_store=True),
        )
    parts = [part._replace(optional="") for part in context.keys.read(call) if part.kind]
    return tuple(part_of(part, context.span(part.value), from_store=True) for part in parts)
