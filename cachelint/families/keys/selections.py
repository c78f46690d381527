"""Operations that keep only some of what they are given, so that the rest never reaches the key."""

from collections.abc import Sequence

from cachelint.flow.values import Attr, Call, Const, Item, Map, Text, Value
from cachelint.summaries import containers, texts
from cachelint.summaries.evaluator import Evaluator


def kept_by(evaluator: Evaluator, value: Call | Item) -> Sequence[Value] | None:
    """None where nothing is seen to be lost."""
    if isinstance(value, Item):
        split = evaluator.reduce(value.base) if evaluator.constant(value.index) == -1 else None
        if not (
            isinstance(split, Call) and split.name in ("split", "rsplit") and split.receiver and split.args
        ):
            return None
        is_whole = split.name == "rsplit" or len(split.arguments) == 1
        return _tail(evaluator, split.receiver, texts.literal(evaluator, split.args[0])) if is_whole else None
    if value.name == "basename" and value.args:
        return _tail(evaluator, value.args[0], "/")
    if value.receiver is None:
        is_of_a_mapping = len(value.args) == 1 and isinstance(evaluator.reduce(value.args[0]), Map)
        is_iterated = value.name in containers.SAME_ITEMS and is_of_a_mapping
        return containers.items(evaluator, value) if is_iterated else None  # `sorted(kwargs)` is its names.
    return _dumped_fields(evaluator, value, value.receiver)


def _tail(evaluator: Evaluator, text: Value, separator: str | None) -> Sequence[Value] | None:
    run = texts.pieces(evaluator, text)
    for position in reversed(range(len(run) - 1)):
        if separator and separator in (texts.literal(evaluator, run[position]) or ""):
            return [Text(run[position + 1 :]).like(text)]
    return None


def _dumped_fields(evaluator: Evaluator, call: Call, record: Value) -> Sequence[Value] | None:
    """For `query.model_dump(exclude={"tenant_id"})`, or an `include` that leaves an identity out."""
    word = next((word for word in ("include", "exclude") if word in call.keywords), None)
    listed = containers.items(evaluator, call.keywords[word]) if word else None
    instance = evaluator.instance(record) if listed else None
    if not listed or instance is None or not all(isinstance(each, Const) for each in listed):
        return None
    names = {evaluator.constant(each) for each in listed}
    fields = evaluator.objects.field_names(instance)
    kept = [name for name in fields if (name in names) == (word == "include")]
    if not any(evaluator.vocabulary.kind(name) for name in fields if name not in kept):
        return None
    return [Attr(record, name).like(call) for name in kept]
