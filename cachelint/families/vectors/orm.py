"""pgvector through SQLAlchemy, SQLModel, Peewee and Django."""

import re
from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.vectors import builders, databases, schema
from cachelint.families.vectors.facts import VectorTable
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.following import around
from cachelint.families.vectors.identities import field_stem
from cachelint.families.vectors.models import catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import EMBEDDING, comes_from, name_of
from cachelint.flow.values import Attr, Call, Class, Const, Global, Value, plain, walk
from cachelint.summaries import texts

_RANKERS = frozenset({"order_by", "annotate", "alias", "select", "query", "add_columns", "where", "filter"})
_ORDERING = frozenset({"order_by", "annotate"})
_NOT_CONDITIONS = (_RANKERS - {"where", "filter"}) | frozenset(
    "limit offset options values values_list only defer exclude label using execute scalars exec outerjoin "
    "select_related prefetch_related group_by distinct with_entities cte subquery list sync_to_async".split()
)
_MOST_REFERENCES = 2


def recognise(context: Context, reader: FilterReader, distance: Call) -> Iterator[Operation]:
    """A search for each query that ranks by this distance."""
    if not _is_distance(context, distance) or context.evaluator.callee(distance):
        return
    is_function = name_of(distance.receiver or distance) == "func"
    column = distance.args[0] if is_function and distance.args else distance.receiver
    rankings = list(_queries_using(context, distance))
    if not rankings and any(plain(ending.value) is distance for ending in distance.frame.exits):
        context.ask_callers()
    for ranking in rankings:
        query = builders.finished(context, ranking)
        # A query that selects a distance and orders by it spells it twice.
        if context.notes.setdefault((recognise, query), ranking) is ranking:
            operation = selection(context, reader, ranking, query, column)
            operation.results = ranking
            yield operation


def _is_distance(context: Context, call: Call) -> bool:
    if call.name in ("op", "text", "literal_column", "RawSQL") and call.args:
        text = texts.template(context.evaluator, call.args[0])
        is_of_vectors = call.name == "op" or EMBEDDING.search(text)
        return bool(schema.DISTANCE.search(text) and is_of_vectors and "select" not in text.lower())
    if "distance" in call.name and any(EMBEDDING.search(name_of(value)) for value in call.args):
        return True
    return call.name in catalog(context.models).named("postgres").marker


def selection(
    context: Context, reader: FilterReader, event: Call, query: Value, column: Value | None = None
) -> Operation:
    """Any query through an ORM, with its table and conditions."""
    evaluator = context.evaluator
    operation = Operation(event, catalog(context.models).named("postgres"))
    stages = builders.links(context, query)
    calls = [stage for stage in stages if isinstance(stage, Call)]
    operation.filters = [builders.conditions(context, query, lambda call: call.name not in _NOT_CONDITIONS)]
    operation.expressions = [v for call in calls if call.name in ("where", "filter") for v in call.args]
    operation.partitions = databases.schema_switches(context, event)
    operation.partitions += [value for call in calls if call.name == "using" for value in call.args]
    selected = [value for call in calls if call.name in ("select", "query") for value in call.args[:1]]
    starts = [call.receiver for call in reversed(calls) if isinstance(call.receiver, Attr)]
    mentions = [part for value in (column, *selected, *starts) if value for part in walk(value, 6)]
    model = next((m for part in mentions if isinstance(m := evaluator.reduce(part), Class)), None)
    if model is None:
        operation.title = name_of(column.base if isinstance(column, Attr) else stages[-1]).lower()
    elif _is_stand_in(context, model, mentions):
        operation.doubt = "a subclass decides which table it searches"
        operation.extras, operation.filters = operation.filters, []
        return operation
    else:
        operation.title, operation.tables = _table_of(context, model), list(described(context, model))
        reader.relations.update(_relations(context, model))
        _read_manager(context, operation, model)
    if not selected and not (
        model and any(evaluator.reduce(part) is model for start in starts for part in walk(start, 3))
    ):
        # The rows come from a relation, or from a query that was begun elsewhere.
        operation.filters += [stages[-1]]
        operation.extras += [stage.base for stage in stages[-2:] if isinstance(stage, Attr)]
    return operation


def _queries_using(context: Context, distance: Call) -> Iterator[Call]:
    """The call that brings the distance into each. One that builds on another is no new search."""
    evaluator = context.evaluator
    rankings: list[Call] = []
    for event in around(context, distance)[1]:
        if not isinstance(event, Call) or event.name not in (_ORDERING if rankings else _RANKERS):
            continue
        if any(comes_from(evaluator, value, distance) for value in event.arguments) and not any(
            comes_from(evaluator, event, earlier) for earlier in rankings
        ):
            rankings.append(event)
            yield event


def _table_of(context: Context, model: Class) -> str:
    evaluator = context.evaluator
    meta = evaluator.reduce(Attr(model, "Meta").like(model))
    for holder, name in ((model, "__tablename__"), (meta, "db_table"), (meta, "table_name")):
        if table := texts.literal(evaluator, Attr(holder, name).like(model)):
            return schema.table_name(table)
    if any(base.startswith("django.") for base in evaluator.objects.library_bases(model)):
        app = model.path.removesuffix(".py").partition("/models")[0].rpartition("/")[2]
        return f"{app}_{model.name}".lower().removeprefix("models_")
    return model.name.lower()


def described(context: Context, model: Class, depth: int = 0) -> Iterator[VectorTable]:
    """The model's table, and those that it refers to."""
    evaluator, table, fields = context.evaluator, _table_of(context, model), _fields(context, model)
    if context.notes.setdefault((described, model.path, model.name), depth + 1) <= depth:
        return
    context.notes[described, model.path, model.name] = depth
    references = []
    for part in (part for value in fields.values() for part in walk(value, 20)):
        if isinstance(part, Const) and isinstance(part.value, str):
            yield from schema.partitioned_by(table, part.value)
        elif isinstance(part, Call) and (target := _referred_to(part)):
            written = texts.literal(evaluator, target) or name_of(target)
            other = evaluator.reduce(
                target.base if isinstance(target, Attr) and target.name == "id" else target
            )
            if not isinstance(other, Class):
                other = _model_named(context, model, written.partition(".")[0]) or other
            references.append(
                _table_of(context, other) if isinstance(other, Class) else written.partition(".")[0].lower()
            )
            if isinstance(other, Class) and depth < _MOST_REFERENCES:
                yield from described(context, other, depth + 1)
    relations = _relations(context, model)
    columns = (f"{name}_id" if name in relations else name for name in fields)
    yield VectorTable(table, "columns", tuple(columns), tuple(references))


def _model_named(context: Context, near: Class, name: str) -> Class | None:
    """The class of a table that is referred to by name, if it is in this file or imported by it."""
    evaluator = context.evaluator
    index = evaluator.codebase.index(near.path)
    stem = name.replace("_", "").lower()
    for known in (*index.classes, *index.imports):
        if stem.startswith(known.lower().removesuffix("model")[:-1] or "-"):
            found = evaluator.reduce(Global(near.path, known).like(near))
            if isinstance(found, Class) and name in (found.name, _table_of(context, found)):
                return found
    return None


def _referred_to(call: Call) -> Value | None:
    if call.name in ("ForeignKey", "OneToOneField", "ForeignKeyField"):
        return call.args[0] if call.args else call.keywords.get("to")
    return call.keywords.get("foreign_key")


def _fields(context: Context, model: Class) -> dict[str, Value]:
    objects = context.evaluator.objects
    return {name: v for cls in objects.ancestry(model) for name, v in objects.body(cls).variables.items()}


def _relations(context: Context, model: Class) -> set[str]:
    return {
        field_stem(name)
        for name, value in _fields(context, model).items()
        if any(isinstance(part, Call) and _referred_to(part) for part in walk(value, 8))
    }


def _is_stand_in(context: Context, model: Class, mentions: list[Value]) -> bool:
    """`cls`, in a base class that has no vectors of its own."""
    has_vectors = any(EMBEDDING.search(name) for name in _fields(context, model))
    return not has_vectors and any(part is model for part in mentions)


def _read_manager(context: Context, operation: Operation, model: Class) -> None:
    """A default manager may add the tenant to every query."""
    evaluator = context.evaluator
    manager = evaluator.objects.class_member(model, "objects", model)
    if manager and evaluator.instance(manager):
        start: Call = Call(Attr(manager, "get_queryset").like(manager)).like(operation.event)
        operation.filters.append(builders.conditions(context, start, lambda call: call.name == "filter"))
    libraries = [evaluator.origin(manager) if manager else "", *evaluator.objects.library_bases(model)]
    if re.search(r"(?i)tenant|scope", " ".join(libraries)):
        operation.doubt = "the model's manager may add the tenant"
