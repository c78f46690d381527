"""pgvector through SQLAlchemy, SQLModel, Peewee and Django."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.vectors import builders, schema, sql
from cachelint.families.vectors.facts import VectorTable
from cachelint.families.vectors.models import catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import comes_from, name_of, sources
from cachelint.flow.values import Attr, Call, Class, Const, Op, Value, walk
from cachelint.summaries import texts

_RANKERS = frozenset({"order_by", "annotate", "alias", "select", "query", "add_columns", "where", "filter"})
_NOT_CONDITIONS = (_RANKERS - {"where", "filter"}) | frozenset(
    "limit offset options values values_list only defer exclude label using execute scalars exec".split()
)
_PLAIN_MANAGERS = frozenset({"objects", "query", "c", "columns"})


def recognise(context: Context, distance: Call) -> Operation | None:
    store = catalog(context.models).named("postgres")
    evaluator = context.evaluator
    is_operator = distance.name == "op" and any(
        sql.DISTANCE.fullmatch(texts.literal(evaluator, value) or "") for value in distance.args
    )
    if not (is_operator or distance.name in store.marker) or evaluator.callee(distance):
        return None
    ranking = next(_queries_using(context, distance), None)
    if ranking is None:
        return None
    query = builders.finished(context, ranking)
    operation = selection(context, ranking, query, distance.receiver)
    operation.results = ranking
    return operation


def selection(context: Context, event: Call, query: Value, column: Value | None = None) -> Operation:
    """Any query through an ORM, with its table and conditions."""
    evaluator = context.evaluator
    operation = Operation(event, catalog(context.models).named("postgres"))
    stages = builders.links(context, query)
    calls = [stage for stage in stages if isinstance(stage, Call)]
    operation.filters = [builders.conditions(context, query, lambda call: call.name not in _NOT_CONDITIONS)]
    operation.expressions = [v for call in calls if call.name in ("where", "filter") for v in call.args]
    operation.partitions = sql.schema_switches(context, event)
    operation.partitions += [value for call in calls if call.name == "using" for value in call.args]
    root = stages[-1]
    selected = [value for call in calls if call.name in ("select", "query") for value in call.args[:1]]
    candidates = [part for value in (column, root, *selected) if value for part in walk(value, 6)]
    model = next((m for part in candidates if isinstance(m := evaluator.reduce(part), Class)), None)
    if model:
        operation.title = _table_of(context, model)
        operation.tables = list(_described(context, model, operation.title))
    else:
        operation.title = name_of(column.base if isinstance(column, Attr) else root).lower()
    managers = [stage for stage in stages if isinstance(stage, Attr)]
    if model and evaluator.reduce(root) is not model and not selected:
        model = None
    if not model and not selected:
        operation.filters += [manager.base for manager in managers]
        operation.doubt = (
            "" if any(m.name in _PLAIN_MANAGERS for m in managers) else "its rows are picked elsewhere"
        )
    elif model and any(_is_relation(context, model, name) for call in calls for name in call.keywords):
        operation.doubt = "it is limited to the rows of one related object"
    elif model and _has_scoping_manager(context, model):
        operation.doubt = "the model's manager may add the tenant"

    return operation


def _queries_using(context: Context, distance: Call) -> Iterator[Call]:
    for event in context.events[context.events.index(distance) + 1 :]:
        if not isinstance(event, Call) or event.name not in _RANKERS:
            continue
        if any(comes_from(context.evaluator, value, distance) for value in event.arguments):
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


def _described(context: Context, model: Class, table: str, depth: int = 0) -> Iterator[VectorTable]:
    evaluator = context.evaluator
    fields = {
        name: value
        for cls in evaluator.objects.ancestry(model)
        for name, value in evaluator.objects.body(cls).variables.items()
    }
    references = []
    for value in fields.values():
        for part in walk(value, 20):
            if isinstance(part, Const) and isinstance(part.value, str):
                yield from schema.partitioned_by(evaluator.vocabulary, table, part.value)
            elif isinstance(part, Call) and part.name == "ForeignKey" and part.args:
                target = evaluator.reduce(part.args[0])
                if isinstance(target, Class) and depth < 2:
                    references.append(_table_of(context, target))
                    yield from _described(context, target, references[-1], depth + 1)
                else:
                    references.append((texts.literal(evaluator, target) or "").partition(".")[0].lower())
    yield VectorTable(
        table, "columns", schema.owner_kind(evaluator.vocabulary, list(fields)), tuple(references)
    )


def _is_relation(context: Context, model: Class, lookup: str) -> bool:
    field = context.evaluator.objects.class_member(model, lookup.removesuffix("__in"), model)
    return field is not None and name_of(context.evaluator.reduce(field)) in ("ForeignKey", "relationship")


def _has_scoping_manager(context: Context, model: Class) -> bool:
    evaluator = context.evaluator
    manager = evaluator.objects.class_member(model, "objects", model)
    names = (
        [name_of(part) for part in sources(evaluator, manager) if not isinstance(part, Op)] if manager else []
    )
    made = evaluator.instance(manager) if manager else None
    names += [*evaluator.objects.library_bases(model), *([made.cls.name] if made else [])]
    return any(word in name.lower() for name in names for word in ("tenant", "scoped"))
