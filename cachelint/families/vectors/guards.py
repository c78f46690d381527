"""The tests on the way to a search: who may run it, and what was checked or insisted on before."""

import re
from collections.abc import Sequence

from cachelint.families.context import Context
from cachelint.families.stores.checking import could_check
from cachelint.families.vectors import identities, syntax
from cachelint.families.vectors.facts import PRINCIPALS
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.following import around
from cachelint.families.vectors.held import Mark
from cachelint.families.vectors.identities import Source
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import name_of, sources, subjects_of
from cachelint.flow.frames import Frame
from cachelint.flow.values import Attr, Call, Choice, Const, Exit, Op, Value, plain, walk

_PAGES = ("streamlit", "gradio", "chainlit")
"""Frameworks that run a script for each visitor."""


def is_insisted_on(context: Context, reader: FilterReader, operation: Operation) -> bool:
    """An earlier test turns away a caller for whom the filter, or what decides on it, is empty."""
    parts = (
        part
        for value in (*operation.filters, *operation.partitions)
        for part in sources(context.evaluator, value)
    )
    choices = [part for part in parts if isinstance(part, Choice) and _drops_scope(reader, part)]
    deciding = {*choices, *(plain(test) for choice in choices for test in choice.tests)}
    helpers = {choice.frame for choice in choices}.difference(operation.event.frame.chain())
    refusals = (e for frame in helpers for e in frame.events if isinstance(e, Exit) and e.how == "raise")
    for test, _ in (*operation.event.guards, *(guard for each in refusals for guard in each.guards[-1:])):
        subjects = [plain(subject) for subject in subjects_of(test)]
        # Something that is filled under the same tests stands for the filter.
        subjects += [plain(t) for each in subjects if isinstance(each, Choice) for t in each.tests]
        is_about_none = any(isinstance(part, Const) and part.value is None for part in test.children())
        if not is_about_none and not deciding.isdisjoint(subjects):
            return True
    return False


def _drops_scope(reader: FilterReader, choice: Choice) -> bool:
    held = {mark.source.label for option in choice.options for mark in reader.read(option).firm}
    return any(mark.gap and mark.source.label in held for mark in reader.read(choice).marks)


def is_looked_at(context: Context, operation: Operation, source: Source) -> bool:
    """Whether anything but the search takes what the client sent, and so may have checked it."""
    event = operation.event
    if context.route is None or identities.is_checked(context, source.value, event):
        return True
    own = {event, plain(source.value), *(frame.call for frame in event.frame.chain())}
    own.update(part for value in operation.filters for part in walk(value))
    calls = (other for other in around(context, event)[0] if isinstance(other, Call) and other not in own)
    acting = (call for call in calls if could_check(call) and not call.name[:1].isupper())
    given = (part for call in acting for part in walk(call, 30))
    return any(_stands_for(context, part, source) for part in given)


def _stands_for(context: Context, value: Value, source: Source) -> bool:
    if value.signature() == source.value.signature():
        return True
    is_field = isinstance(value, Attr) and source.label.endswith(f".{value.name}")
    return is_field and any(each.label == source.label for each in identities.sources_of(context, value))


def named_by_client(context: Context, operation: Operation, marks: Sequence[Mark]) -> Source | None:
    """The tenant or user that the client names, although the request has an authenticated one."""
    # The server's own id is no defence if it only stands in when the client sends none.
    owners = [m.source for m in marks if m.kind in PRINCIPALS and (m.source.client or m.listed or not m.gap)]
    if context.route is None or not owners or not all(owner.client for owner in owners):
        return None
    if any(mark.kind and not mark.gap and not mark.source.client for mark in marks):
        return None  # It only narrows a scope that the server chose.
    known = identities.in_scope(context, [context.own_frame])
    is_signed_in = any(not (each.client or getattr(each.value, "client", False)) for each in known)
    is_open = is_signed_in and not identities.is_checked(context, owners[0].value, operation.event)
    has_stand_in = any(mark.kind in PRINCIPALS and not mark.source.client for mark in marks)
    return (
        owners[0]
        if is_open and not (has_stand_in and _may_be_refused(context, operation, owners[0]))
        else None
    )


def _may_be_refused(context: Context, operation: Operation, sent: Source) -> bool:
    """Some caller is turned away for sending it. Since it is optional, that is no test for its presence."""
    given = (*operation.names, *operation.partitions, *operation.filters)
    frames = {part.frame for value in given for part in sources(context.evaluator, value)}
    refusals = (e for frame in frames for e in frame.events if isinstance(e, Exit) and e.how == "raise")
    tested = (part for each in refusals for test, _ in each.guards[-1:] for part in walk(test, 30))
    return any(_stands_for(context, plain(part), sent._replace(value=plain(sent.value))) for part in tested)


def is_for_operator(context: Context, frame: Frame) -> bool:
    """By its name, its folder, its route or what guards it."""
    if frame.name.strip("_") in ("main", "async_main") and not _imports_any(context, frame.path, _PAGES):
        return True
    names = [frame.name, *frame.path.split("/")[:-1]]
    if frame.qualified == context.own_frame.qualified:
        providers = filter(None, (getattr(value, "provider", None) for value in frame.parameters.values()))
        checks = [part for value in (*context.decorators, *providers) for part in walk(value, 12)]
        names += [context.route.path if context.route else "", *map(name_of, checks)]
        if "command" in names and _imports_any(context, frame.path, ("click", "typer")):
            return True
    return any(syntax.has_word(" ".join(names), each) for each in ("privileged", "upkeep"))


def is_in_script(context: Context, operation: Operation) -> bool:
    """Under `if __name__ == "__main__"`, in a file that is no page of a web application."""
    tested = (part for test, _ in operation.event.guards for part in walk(test, 4))
    is_main = any(isinstance(part, Const) and part.value == "__main__" for part in tested)
    return is_main and not _imports_any(context, context.frame.path, _PAGES)


def _imports_any(context: Context, path: str, packages: tuple[str, ...]) -> bool:
    imports = context.evaluator.codebase.index(path).imports.values()
    return any(dotted.partition(".")[0] in packages for dotted in imports)


def admits_operator(test: Value, truth: bool) -> bool:
    if isinstance(test, Op) and test.operator == "Not":
        return admits_operator(test.operands[0], not truth)
    holds = truth != (isinstance(test, Op) and test.operator in ("NotEq", "NotIn"))
    if any(re.search(r"(?i)multi_?tenan", name_of(part)) for part in walk(test, 3)):
        return not holds
    return holds and syntax.is_privileged(walk(test, 3))
