"""From one traced definition to its records."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.identity.atoms import Atom
from cachelint.families.stores.protections import is_authorised_before
from cachelint.families.vectors import afterwards, clauses, clients, injection, orm, ranking, schema, sql
from cachelint.families.vectors.expressions import flatten
from cachelint.families.vectors.facts import Role, VectorPlace, VectorProduct, VectorScope, VectorUse
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.scopes import ALTERNATIVE, OPTIONAL, PRIVILEGED, Held, Mark, ScopeReader
from cachelint.families.vectors.values import name_of, written
from cachelint.flow.values import (
    Call,
    Choice,
    Const,
    Named,
    Op,
    Param,
    Seq,
    Spread,
    Value,
    plain,
    walk,
)
from cachelint.principals import words
from cachelint.principals.words import Kind
from cachelint.summaries import texts

_PUBLIC_WORDS = frozenset(
    "public help faq faqs manual manuals documentation catalog catalogue product products wikipedia "
    "arxiv pubmed changelog glossary encyclopedia tutorials guides statutes regulations".split()
)
_UPKEEP = re.compile(r"health|warm_?up|benchmark|reindex|migrat|backfill")
_MOST_WRAPPER_EVENTS = 80
_OWNERS = (Kind.TENANT, Kind.USER)


def extract(context: Context) -> Iterator[object]:
    filters, names = ScopeReader(context), ScopeReader(context, naming=True)
    operations = list(ranking.recognise(context, filters))
    for event in context.events:
        if not isinstance(event, Call):
            continue
        operation = (
            sql.recognise(context, event)
            or clients.recognise(context, event)
            or orm.recognise(context, event)
        )
        if operation:
            operations.append(operation)
    yield from _schema_in_constants(context)
    for operation in operations:
        yield from operation.tables
        yield _Recorder(context, operation, filters, names).use()


def _schema_in_constants(context: Context) -> Iterator[object]:
    """Tables that the code sets up itself, with no migration."""
    source = context.evaluator.codebase.text(context.frame.path, context.definition).lower()
    if not any(word in source for word in schema.MENTIONS):
        return
    given = (value for event in context.frame.events if isinstance(event, Call) for value in event.args[:1])
    for value in (*context.frame.variables.values(), *given):
        for part in walk(value, 12):
            text = str(part.value) if isinstance(part, Const) else ""
            if any(word in text.lower() for word in schema.MENTIONS):
                yield from schema.tables_in(text, context.evaluator.vocabulary)


class _Recorder:
    def __init__(
        self, context: Context, operation: Operation, filters: ScopeReader, names: ScopeReader
    ) -> None:
        self._context = context
        self._operation = operation
        self._filters = filters
        self._partition = self._read_partition(names)
        self._filter = self._read_filter()

    def use(self) -> VectorUse:
        context, operation = self._context, self._operation
        event, store = operation.event, operation.store
        scopes = tuple(dict.fromkeys(self._scopes()))
        splices = (injection.find(context, event, expression) for expression in operation.expressions)
        splice = next(filter(None, splices), None) if operation.action != "write" else None
        given = event.keywords.get(operation.argument) if isinstance(event, Call) else None
        index = self._index()
        return VectorUse(
            context.chain(event, provisional=True, ask=self._needs_callers(scopes, bool(splice))),
            operation.action,
            VectorProduct(store.name, store.mechanism, store.vendor),
            self._place(event),
            tuple(self._place(frame.call) for frame in event.frame.chain() if frame.call),
            index,
            operation.holder,
            scopes,
            operation.argument,
            context.span(given) if given else None,
            "resource" if self._partition.resource else "elsewhere" if self._is_named_by_caller() else "",
            self._doubt(),
            operation.settled_by or self._exemption(),
            self._is_named_public(index),
            splice and self._place(splice.within, splice.label),
            operation.open_fields or bool(splice and splice.open_fields),
            context.span(operation.retriever) if operation.retriever else None,
            self._client_scope(),
        )

    def _client_scope(self) -> VectorPlace | None:
        context, operation = self._context, self._operation
        if context.route is None or operation.action not in ("search", "retriever"):
            return None
        owners = [a for a in context.keys.read_all([*self._given(), *operation.filters]) if a.kind in _OWNERS]
        is_signed_in = any(
            atom.kind in _OWNERS and not atom.client for atom in context.reach(context.own_frame)
        )
        if not owners or not is_signed_in or not all(atom.client for atom in owners):
            return None
        if is_authorised_before(context, owners[0], operation.event):
            return None
        return self._place(owners[0].value, owners[0].label)

    def _read_partition(self, names: ScopeReader) -> Held:
        held = names.read_all(self._given())
        marks = [mark for mark in held.marks if not (mark.configured and (mark.gap or mark.nullable))]
        for mark in names.read_all(self._operation.connections).firm:
            if not (mark.configured and (mark.kind == Kind.USER or mark.nullable)):
                marks.append(mark)
        return held._replace(marks=tuple(marks))

    def _is_insisted_on(self) -> bool:
        """An earlier test turns away a caller for whom the filter, or what decides on it, is empty."""
        parts = (part for value in self._operation.filters for part in walk(value, 30))
        choices = [part for part in parts if isinstance(part, Choice)]
        deciding = {*choices, *(plain(test) for choice in choices for test in choice.tests)}
        for test, _ in self._operation.event.guards:
            is_about_none = any(isinstance(part, Const) and part.value is None for part in test.children())
            if not is_about_none and not deciding.isdisjoint(_subjects(test)):
                return True
        return False

    def _needs_callers(self, scopes: Sequence[VectorScope], is_spliced: bool) -> bool:
        """Tracing callers is costly, so it stops once they can no longer change the verdict."""
        context, operation = self._context, self._operation
        if operation.settled_by or (operation.action in ("create", "lookup") and not is_spliced):
            return False
        if len(context.own_frame.events) > _MOST_WRAPPER_EVENTS:
            return False
        if any(not s.note and s.role in ("partition", "filter", "payload") for s in scopes):
            return is_spliced or any(mark.nullable for mark in self._partition.marks)
        if operation.action == "write":
            return bool(self._doubt()) and operation.event.frame.depth == 0
        if self._partition.resource or self._filter.resource:
            return False
        is_open = self._filter.unseen or self._is_named_by_caller() or any(s.note for s in scopes)
        return is_open or not any(scope.role == "reach" for scope in scopes)

    def _read_filter(self) -> Held:
        evaluator, operation = self._context.evaluator, self._operation
        held = self._filters.read_all(operation.filters)
        if held.marks and self._is_insisted_on():
            held = held._replace(
                marks=tuple(m._replace(gap="") if m.gap == OPTIONAL else m for m in held.marks)
            )
        if not held.marks and any(map(self._filters.is_opaque, operation.expressions)):
            held = held._replace(unseen=True)
        for expression in operation.expressions if held.firm else ():
            sides = clauses.alternatives(sql.condition_of(flatten(evaluator, expression).text))
            scoped = [bool(clauses.compared_fields(evaluator.vocabulary, side)) for side in sides]
            harmless = [
                bool(clauses.PUBLIC.search(side) or re.search(r"(?i)is null|_id\b", side)) for side in sides
            ]
            if any(scoped) and not all(map(max, scoped, harmless)):
                return held.loosened(ALTERNATIVE)
        return held

    def _scopes(self) -> Iterator[VectorScope]:
        context, operation = self._context, self._operation
        yield from operation.known
        for mark in self._partition.marks:
            yield self._scope(
                "partition", mark, mark.gap or self._when_null(mark, operation.action != "write")
            )
        for mark in self._filter.marks:
            yield self._scope(
                "filter", mark, mark.gap or self._when_null(mark, operation.store.empty_matches_all)
            )
        for value, why in operation.void:
            yield from (self._scope("filter", mark, why) for mark in self._filters.read(value).marks)
        for value, how in operation.late:
            yield from (self._scope("late", mark, how) for mark in self._filters.read(value).marks)
        if operation.action == "write":
            yield from self._stored()
        elif operation.results is not None and operation.action == "search":
            later = context.events[context.events.index(operation.event) + 1 :]
            is_result = afterwards.depends_on(context, operation.results)
            for check in afterwards.checks(context, self._filters, later, is_result):
                if not self._is_own_condition(check.event):
                    yield self._scope("late", check.mark._replace(value=check.event), "Python code")
        at_hand = [atom for atom in context.reach(*operation.event.frame.chain()) if _is_owner(atom)]
        for atom in (at_hand or self._held_by_object())[:3]:
            yield VectorScope("reach", str(atom.kind), atom.label, context.span(atom.value))

    def _is_own_condition(self, event: Value) -> bool:
        """A link in the chain that builds the query, and no check on its results."""
        given = {part for value in self._operation.filters for part in walk(value)}
        given.update(part for value, _ in self._operation.late for part in walk(value))
        return isinstance(event, Call) and any(argument in given for argument in event.arguments)

    def _when_null(self, mark: Mark, matters: bool) -> str:
        is_whole = any(
            self._context.evaluator.reduce(v) is self._context.evaluator.reduce(mark.value)
            for v in self._given()
        )
        if not (matters and mark.nullable):
            return ""
        if self._operation.store.empty_matches_all:
            return "may be None, which matches every entry"
        return "may be None, which picks the default that all share" if is_whole else ""

    def _given(self) -> Sequence[Value]:
        return [*self._operation.names, *self._operation.partitions]

    def _stored(self) -> Iterator[VectorScope]:
        """By names alone: what helpers add to an entry shows in the principals at hand."""
        for part in (part for value in self._operation.payload for part in walk(value, 80)):
            name = str(part.value) if isinstance(part, Const) else name_of(part)
            if (kind := self._filters.field_kind(name)) in _OWNERS and not isinstance(part, Call):
                yield self._scope("payload", Mark(kind, name, part), "")
                return

    def _held_by_object(self) -> list[Atom]:
        """A principal that the object was made for, as in `Retriever(tenant_id)`."""
        context, found = self._context, []
        for frame in self._operation.event.frame.chain():
            receiver = frame.function and frame.function.receiver
            owner = context.evaluator.instance(receiver) if receiver else None
            made = owner and context.evaluator.objects.method_frame(owner, "__init__")
            found += [atom for atom in (context.reach(made) if made else ()) if _is_owner(atom)]
        # A constructor's `user` or `username` is mostly the login to the store itself.
        return [atom for atom in found if atom.kind == Kind.TENANT or words.is_identifier(atom.label)]

    def _scope(self, role: Role, mark: Mark, note: str) -> VectorScope:
        return VectorScope(
            role, mark.kind.value, mark.label, self._context.span(mark.value), note, mark.listed
        )

    def _place(self, value: Value, label: str = "") -> VectorPlace:
        return VectorPlace(self._context.span(value), value.frame.symbol, label)

    def _index(self) -> str:
        evaluator, operation = self._context.evaluator, self._operation
        names = [
            "".join(self._piece(piece) for piece in texts.pieces(evaluator, name)) for name in operation.names
        ]
        if "{}" in operation.title:
            return operation.title.replace("{}", names[-1]) if names else operation.title
        return (
            operation.title
            if operation.title and not names[1:] and operation.store.id == "postgres"
            else ("/".join(dict.fromkeys(names)) or operation.title)
        )

    def _piece(self, piece: Value) -> str:
        made = self._context.evaluator.reduce(piece)
        if isinstance(made, Const):
            return str(made.value)
        atoms = self._context.keys.read(piece)
        return f"{{{atoms[0].label if atoms else written(made)}}}"

    def _is_named_by_caller(self) -> bool:
        atoms = self._context.keys.read_all(self._operation.names)
        roots = [atom.root or atom.value for atom in atoms if atom.source in ("parameter", "computed")]
        # An object that was given its index somewhere else may have been given the caller's own.
        passed = [
            name
            for name in self._operation.names
            if any(
                isinstance(s, Named) and s.scope == "parameter" for s in self._context.evaluator.steps(name)
            )
        ]
        is_given = any(atom.source == "instance" for atom in self._context.keys.read_all(passed))
        return is_given or any(root.frame.lifetime == "call" for root in roots)

    def _doubt(self) -> str:
        operation = self._operation
        if operation.action == "write":
            parts = [part for value in operation.payload for part in walk(value, 40)]
            is_given = any(
                isinstance(p, Param) and re.search(r"meta|payload|point|record|row", p.name) for p in parts
            )
            return "what it stores is made elsewhere" if is_given else ""
        if self._filter.unseen or any(self._filters.read(value).unseen for value, _ in operation.late):
            return "its filter is made elsewhere"
        return operation.doubt or ("it is limited to a resource by its id" if self._filter.resource else "")

    def _exemption(self) -> str:
        if self._filter.public and not self._filter.marks:
            return "it asks for public entries only"
        context, event = self._context, self._operation.event
        if self._filter.marks or self._partition.marks or self._operation.action == "write":
            return ""
        names = [context.frame.name, context.route.path if context.route else ""]
        if any(_admits_operator(*guard) for guard in event.guards):
            return "it is run by an operator, or where there is one tenant"
        names += [getattr(part, "name", "") for value in context.decorators for part in walk(value, 12)]
        providers = [getattr(value, "provider", None) for value in context.frame.parameters.values()]
        names += [getattr(provider, "name", "") for provider in providers]
        text = " ".join(names).lower()
        return "it is run by an operator" if PRIVILEGED.search(text) or _UPKEEP.search(text) else ""

    def _is_named_public(self, index: str) -> bool:
        frame = self._operation.event.frame
        names = (index, self._operation.holder.rpartition(":")[2], frame.name, frame.path.rpartition("/")[2])
        return any(not _PUBLIC_WORDS.isdisjoint(words.words(name)) for name in names)


def _admits_operator(test: Value, truth: bool) -> bool:
    if isinstance(test, Op) and test.operator == "Not":
        return _admits_operator(test.operands[0], not truth)
    is_unequal = isinstance(test, Op) and test.operator in ("NotEq", "NotIn")
    text = " ".join(str(p.value) if isinstance(p, Const) else name_of(p) for p in walk(test, 3)).lower()
    holds = truth != is_unequal
    return not holds if re.search(r"multi_?tenan", text) else holds and bool(PRIVILEGED.search(text))


def _is_owner(atom: Atom) -> bool:
    return atom.exact and atom.kind in _OWNERS


def _subjects(test: Value) -> Iterator[Value]:
    """What a condition is about: `x`, for `not x`, `len(x) == 0` and `any(k in x for k in ...)`."""
    made = plain(test)
    yield made
    if isinstance(made, (Op, Seq, Spread)) or (isinstance(made, Call) and made.name in ("len", "any")):
        for part in made.children():
            yield from _subjects(part)
