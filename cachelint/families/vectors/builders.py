"""Queries that are built by a chain of calls, as in SQLAlchemy, Django and LanceDB."""

from collections.abc import Callable, Iterator

from cachelint.families.context import Context
from cachelint.families.vectors import syntax
from cachelint.families.vectors.following import around
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Entry,
    Exit,
    Map,
    Op,
    Seq,
    Value,
    plain,
)

_MOST_LINKS = 120
QUERY_STEPS = frozenset(
    "select query where filter filter_by join order_by limit options annotate all select_from".split()
)
_RUNNERS = frozenset("execute exec scalars all first to_list to_pandas to_arrow do".split())


def links(context: Context, query: Value) -> list[Value]:
    """The query and every earlier stage of it, latest first."""
    found, seen = [context.evaluator.reduce(query)], set()
    for stage in found:
        for earlier in _earlier(context, stage) if len(found) < _MOST_LINKS else ():
            made = context.evaluator.reduce(earlier)
            if made not in seen:
                seen.add(made)
                found.append(made)
    return found


def finished(context: Context, start: Call) -> Value:
    """The query that later code builds on `start`. If it runs several, they are the options of a choice."""
    uses = list(_uses(context, start))
    own = [(event, stages) for event, stages in uses if event.frame is start.frame]
    if any(getattr(event, "name", "") in _RUNNERS for event, _ in own):
        uses = own  # Its callers get rows, and cannot add to the query.
    continued = {stage for _, stages in uses for stage in stages[1:]}
    run = {
        stages[0]: event
        for event, stages in uses
        if isinstance(event, Call) and event.name in _RUNNERS
        if stages[0] is not event or event not in continued
    }
    returned = {s[0]: event for event, s in uses if isinstance(event, Exit) and s[0] not in continued}
    endings = returned | run
    longest = max((stages for _, stages in reversed(uses)), key=len, default=[start])[0]
    if len(endings) < 2:
        return longest
    tests = [guard.test for event in endings.values() for guard in event.guards if guard not in start.guards]
    choice: Choice = Choice(list(endings), list(dict.fromkeys(tests))).like(start)
    return choice


def _uses(context: Context, start: Call) -> Iterator[tuple[Call | Exit, list[Value]]]:
    """Each later event that extends, takes or returns a query built on `start`, with that query's links."""
    for event in around(context, start)[1]:
        if isinstance(event, Call):
            used = [event, *event.args[:1]] if event.receiver else list(event.args[:1])
        elif isinstance(event, Exit):
            used = [event.value]
        else:
            continue
        for value in used:
            if start in (stages := links(context, value)):
                yield event, stages


def conditions(
    context: Context, query: Value, accepts: Callable[[Call], bool], mutable: bool = False
) -> Value:
    """The arguments of the accepted calls as one filter, with the branches that the query took."""
    known: dict[Value, Value] = {}

    def of(value: Value) -> Value:
        stage = context.evaluator.reduce(value)
        if stage not in known:
            known[stage] = Const(None).like(stage)
            parts = [of(earlier) for earlier in _earlier(context, stage)] if len(known) < _MOST_LINKS else []
            call = stage.change if isinstance(stage, Changed) and mutable else stage
            if isinstance(call, Call) and call.name in syntax.NOTHING and not call.arguments:
                parts.append(call)
            elif isinstance(call, Call) and accepts(call):
                fields = [Entry(Const(name).like(each), each) for name, each in call.keywords.items()]
                given = [*call.args, Map(fields).like(call), *call.spreads]
                parts += [value for value in given if value not in _earlier(context, stage)]
            made = Choice(parts, stage.tests) if isinstance(stage, Choice) and parts else Seq(parts)
            known[stage] = made.like(stage)
        return known[stage]

    return of(query)


def _is_query(value: Value) -> bool:
    options = value.options if isinstance(value, Choice) else [value]
    return any(isinstance(made := plain(option), Call) and made.name in QUERY_STEPS for option in options)


def _earlier(context: Context, stage: Value) -> list[Value]:
    if isinstance(stage, Call) and (stage.receiver is None or context.evaluator.callee(stage)):
        # A helper that cannot be followed is taken to add to the query that it is given.
        given = [value for value in stage.arguments if _is_query(context.evaluator.reduce(value))]
        return given[:1] if stage.name not in ("select", "Q") and not stage.name[:1].isupper() else []
    if isinstance(stage, Call):
        return [stage.receiver] if stage.receiver else []
    if isinstance(stage, (Attr, Changed)):
        return [stage.base]
    if isinstance(stage, Op) and stage.operator == "Slice":
        return [stage.operands[0]]
    return list(stage.options) if isinstance(stage, Choice) else []
