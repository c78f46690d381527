"""What a stored value depends on, given what its key holds."""

import ast
from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores.effective_key import whole_key
from cachelint.families.stores.guards import absent_under
from cachelint.families.stores.homes import is_row
from cachelint.families.stores.lookups import Lookup
from cachelint.families.stores.operations import Operation
from cachelint.flow.values import Call, Const, Element, Named, Op, Seq, Value, plain, walk, written_name
from cachelint.principals.inputs import Input
from cachelint.summaries.access import access_of
from cachelint.summaries.dependencies import DependencyReader
from cachelint.summaries.dependency import Dependency, derived
from cachelint.words import Kind

_NAMES_ITS_OBJECT = (("id",), ("pk",), ("uuid",), ("token",), ("url",), ("api", "key"))


def inputs_of(
    context: Context, writes: Sequence[Operation], key: Sequence[Input], lookup: Lookup
) -> list[Input]:
    key = [part for part in key if not (part.omitted or (part.switched and part.kind))]
    # Under one person's key, nothing that a callee reads of the request can be someone else's.
    is_personal = any(map(_names_one_person, key))
    follows_calls = not is_personal or writes[0].store.users_switch_tenants if writes else False
    reader = context.inputs.dependencies.holding(set(_held(context, writes, key)), follows_calls)
    paths = [_object_path(context, part) for part in key if not part.cut and part.source != "computed"]
    found = []
    for operation in writes:
        stored = operation.origin.stored
        assert stored is not None
        dependencies = (*reader.read(stored), *derived(reader.read_all(verdict_tests(operation, lookup))))
        inputs = [*context.inputs.identify_all(dependencies), *_spelled_out(context, reader, operation)]
        inputs += (*_written_onto(context, operation, lookup), *_looped_over(context, operation))
        absent = absent_under(context, operation.event.guards) if any(each.kind for each in inputs) else ()
        found += [_in_view_of(each, paths) for each in inputs if each.kind not in absent]
    if any(_is_from_path(context, each) for each in found) and _holds_path(context, writes, key):
        found = [each._replace(covered=True) if _is_from_path(context, each) else each for each in found]
    if not any(part.source != "deployment" for part in key):
        return [each._replace(form="id") if _is_column(context, each) else each for each in found]
    return found


def _holds_path(context: Context, writes: Sequence[Operation], key: Sequence[Input]) -> bool:
    """Whether the key is made from the request's whole path."""
    made_from = context.inputs.read_all(part for write in writes for part in write.key)
    return not any(part.cut for part in key) and any(
        each.client == "path" and each.label.rpartition(".")[2] in words.LISTS["path-part"]
        for each in made_from
    )


def _is_from_path(context: Context, found: Input) -> bool:
    """A Django view is not always known to be one, but it takes its ids straight after `request`."""
    parameters = context.own_frame.parameters
    is_views_id = list(parameters)[:1] == ["request"] and found.label in parameters and not found.kind
    return not found.covered and (found.client == "path" or is_views_id)


def _is_column(context: Context, found: Input) -> bool:
    """Under a key that is the same for every row, any column of the row picks the value as an id would."""
    is_field = found.source == "instance" and not found.kind
    return is_field and found.root is not None and is_row(context, found.root)


def _names_one_person(part: Input) -> bool:
    is_sound = not (part.optional or part.client or part.weak or part.cut) and part.source != "computed"
    is_issued = words.words(part.label)[-1:] not in (("name",), ("login",), ("handle",))
    return part.kind in (Kind.USER, Kind.CREDENTIAL) and part.exact and is_sound and is_issued


def verdict_tests(write: Operation, lookup: Lookup) -> list[Value]:
    """For a constant that records how a check came out, the checks."""
    made = plain(write.value) if write.value else None
    pieces = made.children() if isinstance(made, Seq) else [made]  # often beside the time it was made
    if not any(isinstance(piece and plain(piece), Const) for piece in pieces):
        return []
    missed = lookup.miss_only - lookup.own
    tests = (guard.test for guard in write.event.guards)
    return [test for test in tests if any(isinstance(v, Call) and v in missed for v in walk(test, 12))]


def _held(context: Context, writes: Sequence[Operation], key: Sequence[Input]) -> Iterator[int]:
    evaluator = context.evaluator
    for part in key:
        for stage in evaluator.steps(part.value) if not part.cut else ():
            yield stage.signature()
            access = access_of(evaluator, stage)
            if access and _names_its_object(context, part, written_name(access.base), access.name):
                for holder in evaluator.steps(access.base):
                    yield holder.signature()
                    if isinstance(holder, Call):  # and so what the row was looked up by
                        yield from (argument.signature() for argument in holder.arguments if not part.kind)
    values = [value for operation in writes for each in operation.key for value in walk(each, 60)]
    yield from (variable.signature() for variable in _worked_out(context, values, key))
    if any(part.cut for part in key):
        yield from (
            value.signature() for value in values if isinstance(value, Op) and value.operator == "Slice"
        )


def _worked_out(context: Context, values: Sequence[Value], key: Sequence[Input]) -> Iterator[Value]:
    """Variables that the key holds whole, though their parts do not show what they were worked out from."""
    whole = {part.label for part in key if not part.cut and part.form != "number"}
    for variable in (value for value in values if isinstance(value, Named)):
        parts = context.keys.read(variable)
        if any(part.source == "computed" for part in parts) and whole.issuperset(p.label for p in parts):
            yield variable


def _names_its_object(context: Context, part: Input, holder: str, field: str) -> bool:
    """`order.id` and `order.order_id` do. `user_team.team_id` does not: that object links two principals."""
    noun = words.words(holder.rpartition(".")[2])
    if words.words(field) in (*_NAMES_ITS_OBJECT, (*noun, "id")):
        return True
    is_link = {Kind.TENANT, Kind.USER}.issubset(map(context.evaluator.vocabulary.kind, noun))
    return part.is_principal and part.via == part.kind and not is_link


def _object_path(context: Context, part: Input) -> str:
    holder, _, field = part.label.rpartition(".")
    return holder if holder and _names_its_object(context, part, holder, field) else part.label


def _in_view_of(found: Input, held_paths: Sequence[str]) -> Input:
    if any(found.label == path or found.label.startswith((f"{path}.", f"{path}[")) for path in held_paths):
        return found._replace(covered=True)
    names = words.words(found.label)
    is_endpoint = names[-1:] == ("endpoint",) or names[-2:] in (("api", "base"), ("base", "url"))
    if is_endpoint and not found.kind and found.source == "parameter":
        return found._replace(kind=Kind.ADAPTER)  # Like an adapter, it decides whose model answers.
    return found


def _written_onto(context: Context, write: Operation, lookup: Lookup) -> list[Input]:
    """Credentials that each caller puts on an object which the process keeps and shares."""
    if write.store.library != "dict" or write.value is None:
        return []
    kept = {*lookup.reads, plain(write.value)}
    changes = (
        event
        for event in lookup.events
        if isinstance(event, Call) and event.receiver and words.words(event.name)[:1] in (("set",), ("use",))
        if not kept.isdisjoint(walk(event.receiver, 8))
    )
    given = context.inputs.read_all(argument for change in changes for argument in change.arguments)
    return [each for each in given if each.kind == Kind.CREDENTIAL]


def _spelled_out(context: Context, reader: DependencyReader, write: Operation) -> Iterator[Input]:
    """Identities that a caller passes as literals, or takes from rows that it goes through."""
    stored = write.origin.stored
    reached = set(walk(stored, 200)) if stored else set()
    for frame in write.event.frame.chain():
        for parameter in frame.parameters.values():
            if not isinstance(parameter, Named) or parameter not in reached or reader.read(parameter):
                continue
            parts = [part for part in context.keys.read(parameter) if part.kind and part.source == "computed"]
            if parts and context.evaluator.vocabulary.kind(parameter.name):
                spelled = context.inputs.identify(Dependency("computed", (parameter.name,), parameter))
                yield spelled


def _looped_over(context: Context, write: Operation) -> Iterator[Input]:
    """Tenants that a loop goes through, storing each one's value under the same key."""
    frame, event, stored = write.origin
    made_from = walk(stored, 200) if stored else []
    keywords = [pair for call in made_from if isinstance(call, Call) for pair in call.keywords.items()]
    for variable in made_from:
        if not isinstance(variable, Named) or variable.scope != "element" or variable.frame is not frame:
            continue
        # `tenant_id=row.id` says what `row` is.
        names = [variable.name, *(word for word, value in keywords if variable in walk(value, 2))]
        name = next((each for each in names if context.evaluator.vocabulary.kind(each) == Kind.TENANT), "")
        if name and not _is_keyed_by_round(write, variable) and _runs_every_round(context, event, variable):
            found = context.inputs.identify(Dependency("computed", (variable.name,), variable, direct=False))
            yield context.inputs.renamed(found, name)


def _is_keyed_by_round(write: Operation, variable: Named) -> bool:
    own = {variable, *(each for each in walk(variable, 4) if isinstance(each, Element))}
    return any(not own.isdisjoint(walk(part, 200)) for part in whole_key(write))


def _runs_every_round(context: Context, event: Value, variable: Named) -> bool:
    """False after the loop, and in one that stops at the first match."""
    function = variable.frame.function
    for loop in ast.walk(context.evaluator.definition(function)) if function else ():
        if isinstance(loop, (ast.For, ast.AsyncFor)) and variable.node in ast.walk(loop.target):
            inside = list(ast.walk(loop))
            return event.node in inside and not any(isinstance(n, (ast.Break, ast.Return)) for n in inside)
    return False
