"""Python values as the words of a command line."""

from collections.abc import Sequence

from cachelint.families.context import Context
from cachelint.families.engines.facts import Argument
from cachelint.families.engines.sources import own_name
from cachelint.flow.values import Call, Choice, Const, Element, Map, Param, Spread, Value, walk
from cachelint.summaries import containers, texts


def text_of(context: Context, value: Value) -> str:
    """With `${name}` for each part that is not constant."""
    return "".join(_piece(context, piece) for piece in texts.pieces(context.evaluator, value))


def argument_of(context: Context, value: Value) -> Argument:
    made = context.evaluator.reduce(value)
    is_written_here = made.frame.path == value.frame.path and not isinstance(made, Param)
    return Argument(text_of(context, value), context.span(made if is_written_here else value))


def members_of(context: Context, sequence: Value | None) -> list[Value]:
    """The items that it may hold, or else one that stands for them all."""
    if sequence is None or context.evaluator.constant(sequence, ...) is None:
        return []
    if isinstance(choice := context.evaluator.reduce(sequence), Choice) and choice.fallback:
        return [member for option in choice.options for member in members_of(context, option)]
    found = containers.items(context.evaluator, sequence)
    return [sequence] if found is None else flattened(context, found)


def flattened(context: Context, members: Sequence[Value]) -> list[Value]:
    found = []
    for member in members:
        while isinstance(member, Spread):
            member = member.value
        inner = containers.items(context.evaluator, member.base) if isinstance(member, Element) else None
        found += [member] if inner is None else flattened(context, inner)
    return found


def _piece(context: Context, piece: Value) -> str:
    evaluator = context.evaluator
    made = evaluator.reduce(piece)
    if isinstance(made, Const):
        return made.value.decode("utf-8", "replace") if isinstance(made.value, bytes) else str(made.value)
    if isinstance(made, Call) and made.name in ("str", "quote") and len(made.args) == 1:
        return text_of(context, made.args[0])
    if isinstance(made, Map) or (isinstance(made, Call) and made.name.endswith(("dumps", "Config", "dict"))):
        # Nested settings, of which only the names that they hold matter.
        nested = [inner for part in walk(made, 30) for inner in walk(evaluator.reduce(part), 30)]
        named = (v.value for v in nested if isinstance(v, Const) and isinstance(v.value, str))
        return " ".join(dict.fromkeys(text for text in named if text.isidentifier()))
    return f"${{{own_name(evaluator, made) or own_name(evaluator, piece) or 'value'}}}"
