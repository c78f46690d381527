"""From one traced definition to its records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.vectors import (
    afterwards,
    clients,
    constructions,
    databases,
    following,
    guards,
    identities,
    injection,
    orm,
    partitions,
    ranking,
    schema,
    syntax,
    unused,
)
from cachelint.families.vectors.facts import (
    BY_OPERATOR,
    PRINCIPALS,
    RESOURCE,
    TENANT,
    Role,
    VectorPlace,
    VectorProduct,
    VectorScope,
    VectorTable,
    VectorUse,
)
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.held import OPTIONAL, REPLACED, Mark, all_of
from cachelint.families.vectors.identities import Source
from cachelint.families.vectors.names import NameReader
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import name_of, sources, written
from cachelint.flow.values import (
    Assign,
    Call,
    Changed,
    Class,
    Map,
    Param,
    Value,
    walk,
)
from cachelint.summaries import texts
from cachelint.summaries.evaluator import MOST_STATEMENTS

VECTOR_COLUMN = re.compile(
    r"(?i)\b(half|sparse)?vec(tor)?(field)?\(|^\s+embeddings?\w* ?[:=].*(column|field)\(", re.MULTILINE
)
_CONTENT = re.compile(r"(text|content|vector|embedding|key|path|folder|file|url|^id)s?$")
SCOPING_HOOKS = ("with_loader_criteria", "schema_translate_map", "search_path", "django_tenants")


def extract(context: Context) -> Iterator[object]:
    filters, names = FilterReader(context), NameReader(context)
    context.events, dispatched = following.events_of(context)
    operations = list(ranking.recognise(context, filters))
    for event in context.events:
        if isinstance(event, Call) and event not in dispatched:
            operation = databases.recognise(context, filters, event) or clients.recognise(context, event)
            operations += [operation] if operation else orm.recognise(context, filters, event)
    yield from _tables(context)
    for operation in operations:
        yield from operation.tables
        yield _Recorder(context, operation, filters, names).use()


def _tables(context: Context) -> Iterator[object]:
    """What the code itself says of tables, outside any migration."""
    path = context.frame.path
    source = context.evaluator.codebase.text(path, context.definition)
    if isinstance(context.subject, Class) and VECTOR_COLUMN.search(source):
        yield from orm.described(context, context.subject)
    if "with_loader_criteria" in source:
        yield VectorTable("", "hooked")
    if re.search(r"schema_translate_map|django_tenants|(?i:search_path)\W+(\w+\W+)?\w*[{%]", source):
        yield VectorTable("", "switched")
    if any(word in source.lower() for word in schema.MENTIONS):
        given = (
            value for event in context.frame.events if isinstance(event, Call) for value in event.args[:1]
        )
        for value in (*context.frame.variables.values(), *given):
            for part in walk(value, 2):
                text = texts.template(context.evaluator, part)
                yield from schema.described(path, text, line=getattr(part.node, "lineno", 1))


def _merges(value: Value) -> bool:
    if isinstance(value, Map):
        return any(entry.key is None for entry in value.entries)
    return isinstance(value, Changed) and name_of(value.change) in ("update", "setdefault")


class _Recorder:
    def __init__(
        self, context: Context, operation: Operation, filters: FilterReader, names: NameReader
    ) -> None:
        self._context, self._operation, self._filters, self._names = context, operation, filters, names
        self._frames = [frame for called in operation.event.frame.chain() for frame in called.nesting()]
        if operation.action != "write":
            # Finding the client can use up the allowance, and the filter matters more.
            context.evaluator.fuel = max(context.evaluator.fuel, MOST_STATEMENTS // 2)
        held = all_of([filters.read_all(operation.filters), operation.before])
        self._filter = held._replace(
            marks=tuple(constructions.as_given(context, names, m) for m in held.marks)
        )
        self._partition = partitions.read(context, names, operation)
        optional = [m for m in (*self._partition.marks, *self._filter.marks) if m.gap == OPTIONAL]
        if any(mark.kind for mark in optional) and guards.is_insisted_on(context, filters, operation):
            self._partition, self._filter = self._partition.insisted_on(), self._filter.insisted_on()
            if any(m.kind in PRINCIPALS for m in optional) and not (
                self._partition.firm or self._filter.firm
            ):
                operation.doubt = "an earlier test may insist on one of its scopes"

    def use(self) -> VectorUse:
        context, operation = self._context, self._operation
        event, store = operation.event, operation.store
        scopes = tuple(dict.fromkeys(self._scopes()))
        splices = (injection.find(context, event, expression) for expression in operation.expressions)
        splice = next(filter(None, splices), None)
        given = event.keywords.get(operation.argument) if isinstance(event, Call) else None
        index = partitions.index_name(self._names, operation)
        sent = guards.named_by_client(context, operation, (*self._partition.marks, *self._filter.marks))
        names = (
            index,
            operation.holder.rpartition(":")[2],
            event.frame.name,
            event.frame.path.rpartition("/")[2],
        )
        return VectorUse(
            context.chain(event, provisional=True, ask=bool(splice) or self._needs_callers(scopes)),
            operation.action,
            VectorProduct(
                store.name,
                store.mechanism,
                store.vendor,
                bool(store.clause or store.marker) or store.id == "unknown",
            ),
            self._place(event, name_of(event)),
            tuple(self._place(frame.call) for frame in event.frame.chain() if frame.call),
            index,
            operation.holder,
            scopes,
            operation.argument,
            context.span(given) if given else None,
            operation.function,
            self._doubt(),
            self._settled(),
            any(syntax.has_word(name, "public-corpus") for name in names),
            operation.bypasses_security,
            splice and self._place(splice.within, splice.label),
            operation.open_fields or bool(splice and splice.open_fields),
            context.span(operation.retriever) if operation.retriever else None,
            sent and self._place(sent.value, sent.label),
            tuple(sorted(self._filter.fixed_fields)),
        )

    def _needs_callers(self, scopes: Sequence[VectorScope]) -> bool:
        """Tracing callers is costly, so it stops once they can no longer change the verdict."""
        operation = self._operation
        if self._settled() or operation.action in ("create", "lookup"):
            return False
        marks = [*self._partition.marks, *self._filter.marks, *self._filters.read_all(operation.extras).marks]
        if owners := [mark for mark in marks if mark.kind in PRINCIPALS and not mark.gap]:
            # A caller may pass None, a constant, or an id that the client sent.
            taken = () if operation.action == "write" else self._context.frame.parameters
            ids = {name for name in taken if self._filters.kind_of(name) in PRINCIPALS}
            return all(m.source.nullable or (m.source.parameter and m.source.label in ids) for m in owners)
        is_open = any(mark.source.parameter for mark in marks)
        at_hand = (s for s in scopes if s.role in ("reach", "payload") or (s.role == "ignored" and s.field))
        return is_open or not any(scope.kind in PRINCIPALS for scope in at_hand)

    def _scopes(self) -> Iterator[VectorScope]:
        context, operation, filters = self._context, self._operation, self._filters
        yield from operation.known
        yield from (self._scope("partition", m, m.gap or self._when_null(m)) for m in self._partition.marks)
        yield from (self._scope("filter", m, m.gap or self._when_null(m)) for m in self._filter.marks)
        yield from (
            self._scope("argument", mark, mark.gap) for mark in filters.read_all(operation.extras).marks
        )
        for value, why in operation.void:
            yield from (
                self._scope("filter", m, why) for m in self._names.read(value).marks if m.kind in PRINCIPALS
            )
        for held, how in [
            *((filters.read(v), how) for v, how in operation.late),
            (operation.after, "the outer query"),
        ]:
            yield from (self._scope("late", mark, how) for mark in held.marks)
        yield from unused.dropped_in(context, "dropped", [*operation.names, *operation.partitions])
        if operation.action == "write":
            yield from self._stored()
        elif operation.action != "lookup":
            yield from self._checked_afterwards()
            own = unused.ignored_by(context, filters, (operation.retriever or operation.event).frame)
            yield from (replace(scope, is_handed=True) for scope in own)
            for caller in operation.event.frame.chain()[1:]:
                unread = unused.ignored_by(context, filters, caller)
                yield from (replace(scope, is_weak=True) for scope in unread if scope.kind)
            yield from unused.ids_taken(context, operation.event.frame)
            yield from unused.dropped_in(context, "ignored", [*operation.filters, *operation.expressions])
        yield from self._in_scope()

    def _checked_afterwards(self) -> Iterator[VectorScope]:
        context, operation = self._context, self._operation
        if operation.results is None or operation.action != "search":
            return
        later = following.around(context, operation.event)[1]
        is_result = afterwards.depends_on(context, operation.results)
        for event in later:
            mapping = afterwards.by_open_fields(event)
            if (
                mapping
                and not is_result(mapping)
                and any(m.is_whole_filter for m in self._filters.read(mapping).marks)
                and any(map(is_result, event.children()))
            ):
                operation.open_fields = True
                yield VectorScope("late", "", written(mapping), context.span(event), "Python code")
        # A link in the chain that builds the query is no check on its results.
        own = {
            part for value in (*operation.filters, *(v for v, _ in operation.late)) for part in walk(value)
        }
        for check in afterwards.checks(context, self._filters, later, is_result):
            if check.event not in own and own.isdisjoint(getattr(check.event, "arguments", ())[-1:]):
                source = check.mark.source._replace(value=check.event)
                yield self._scope("late", check.mark._replace(source=source), "Python code")

    def _when_null(self, mark: Mark) -> str:
        operation, reduce = self._operation, self._context.evaluator.reduce
        if not mark.source.nullable or operation.action == "write":
            return ""
        if operation.store.empty_matches_all:
            return "may be None, which matches every entry"
        is_whole = any(
            reduce(v) is reduce(mark.source.value) for v in (*operation.names, *operation.partitions)
        )
        return "may be None, which picks the default that all share" if is_whole else ""

    def _stored(self) -> Iterator[VectorScope]:
        """The fields of an entry that name an owner or a resource."""
        evaluator, filters = self._context.evaluator, self._filters
        for part in (part for value in self._operation.payload for part in sources(evaluator, value)):
            keys = [entry.key for entry in part.entries] if isinstance(part, Map) else []
            keys += [part.change.key] if isinstance(part, Changed) and isinstance(part.change, Assign) else []
            fields = [texts.literal(evaluator, key) or "" for key in keys]
            fields += (
                part.keywords
                if isinstance(part, Call) and (part.name[:1].isupper() or part.name == "dict")
                else ()
            )
            for field in fields:
                if (kind := filters.kind_of(field)) and identities.field_stem(field) not in ("", "id"):
                    yield self._scope("payload", Mark(Source(field, part), kind, field), "")
            if part.frame.depth and _merges(part):
                stamps = (
                    m for m in filters.read(part).marks if m.kind in PRINCIPALS and m.gap.startswith(REPLACED)
                )
                yield from (
                    self._scope("payload", m, m.gap) for m in stamps if m.source.value.frame is not part.frame
                )

    def _in_scope(self) -> Iterator[VectorScope]:
        """The principals that the code could use, and the resources that its object was made for."""
        context, evaluator = self._context, self._context.evaluator
        found = identities.in_scope(context, self._frames)
        if self._operation.action == "write":
            # Rights do not own entries, and a check that the route only passes stores nothing.
            found = [e for e in found if not (e.listed or unused.is_only_authenticated(context, e.value))]
        for receiver in dict.fromkeys(f.function.receiver for f in self._frames if f.function):
            owner = evaluator.instance(receiver) if receiver else None
            made = owner and evaluator.objects.method_frame(owner, "__init__")
            if (
                owner
                and self._operation.action in ("search", "retriever")
                and receiver is getattr(self._frames[0].function, "receiver", None)
            ):
                yield from unused.ignored_fields(context, owner)
            declared = evaluator.objects.body(owner.cls).variables if owner and not made else {}
            for name, value in (made.parameters if made else declared).items():
                kind = self._filters.kind_of(name)
                if kind == TENANT or (kind and words.is_identifier(name)):
                    found.append(Source(name, value, kind))
        own = self._operation.event.frame.nesting()
        if self._operation.action == "write":
            for name, value in own[0].parameters.items():
                if identities.is_session(evaluator.vocabulary, name):
                    yield VectorScope("reach", RESOURCE, name, context.span(value), is_handed=True)
        for frame in self._frames:
            is_own = frame in own and not (context.route and frame.qualified == context.own_frame.qualified)
            for each in identities.handed_to(context, frame):
                if is_own or each.kind == RESOURCE:
                    yield VectorScope(
                        "reach", each.kind, each.label, context.span(each.value), is_handed=is_own
                    )
        for each in found[:6]:
            holder, _, field = each.label.partition(".")
            is_passed = field.isidentifier() and holder in own[0].parameters and holder != "self"
            is_own = each.kind == TENANT and is_passed and not context.route
            yield VectorScope("reach", each.kind, each.label, context.span(each.value), is_handed=is_own)

    def _scope(self, role: Role, mark: Mark, note: str) -> VectorScope:
        source = mark.source
        return VectorScope(
            role,
            mark.kind,
            source.label,
            self._context.span(source.value),
            note,
            mark.listed,
            mark.field.removeprefix(partitions.HANDLE),
            "unread" if source.unread else "ambient" if source.ambient else "local",
            "setting" if source.configured else "handle" if mark.field == partitions.HANDLE else "",
            source.client
            and not (mark.kind and not note and guards.is_looked_at(self._context, self._operation, source)),
            is_whole_filter=mark.is_whole_filter,
            lost_at=self._context.span(source.lost_at) if note and source.lost_at else None,
        )

    def _place(self, value: Value, label: str = "") -> VectorPlace:
        return VectorPlace(self._context.span(value), value.frame.symbol, label)

    def _doubt(self) -> str:
        operation = self._operation
        if operation.action == "write":
            parts = [part for value in operation.payload for part in walk(value, 40)]
            is_given = any(
                isinstance(part, Param) and not (part.receiver_class or _CONTENT.search(part.name))
                for part in parts
            )
            return "what it stores is made elsewhere" if is_given else ""
        if self._filter.fixed_owner:
            return "it asks for the entries of one owner, who is named by a constant"
        context = self._context
        is_run_by_hand = guards.is_for_operator(context, self._frames[-1]) or guards.is_in_script(
            context, operation
        )
        return operation.doubt or (BY_OPERATOR if is_run_by_hand else "")

    def _settled(self) -> Literal["", "private", "public", "enforced", "operator"]:
        operation = self._operation
        if operation.settled:
            return operation.settled
        if self._filter.firm or self._partition.firm:
            return ""
        if self._filter.public:
            return "public"
        is_guarded = any(guards.admits_operator(*guard) for guard in operation.event.guards)
        frame = self._frames[-1 if operation.action == "write" else 0]
        return "operator" if is_guarded or guards.is_for_operator(self._context, frame) else ""
