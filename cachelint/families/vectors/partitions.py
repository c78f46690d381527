"""What picks the entries that an operation can reach at all."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.vectors import constructions
from cachelint.families.vectors.facts import PRINCIPALS, TENANT
from cachelint.families.vectors.held import Held, Mark
from cachelint.families.vectors.names import NameReader
from cachelint.families.vectors.operations import Operation

HANDLE = "<handle>"
"""The field of a mark that stands for the index itself, as a caller hands it in."""


def read(context: Context, names: NameReader, operation: Operation) -> Held:
    marks: list[Mark] = []
    for mark in _given(names, operation):
        is_setting = mark.source.configured and not mark.kind
        marks += constructions.as_made(context, names, mark) if is_setting else [mark]
    for value in (*operation.names, *operation.partitions):
        marks += () if names.read(value).marks else constructions.in_own_settings(context, names, value)
    for mark in names.read_all(operation.connections).firm:
        if not mark.source.configured or (mark.kind == TENANT and not mark.source.nullable):
            marks.append(mark)
    return Held(tuple(marks))


def index_name(names: NameReader, operation: Operation) -> str:
    parts = [names.sketch(name) for name in operation.names]
    if "{}" in operation.title and parts:
        return operation.title.replace("{}", parts[-1])
    return "/".join(dict.fromkeys(parts)) or operation.title


def _given(names: NameReader, operation: Operation) -> Iterator[Mark]:
    for mark in names.read_all([*operation.names, *operation.partitions]).marks:
        # A constructor's optional `user` is the login to the store, far more often than a caller.
        if not (mark.kind in PRINCIPALS and mark.source.configured and (mark.gap or mark.source.nullable)):
            yield mark
    for mark in names.read_all(operation.handles).marks:
        yield mark._replace(field=HANDLE) if mark.source.parameter and not mark.kind else mark
