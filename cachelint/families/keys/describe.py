"""A key as a person would sketch it: `answer:{tenant_id}:{hash(question)}`."""

import re

from cachelint.families.keys.reader import KeyReader
from cachelint.flow.values import Call, Choice, Const, Seq, Value
from cachelint.summaries import texts

_FIELD = re.compile(r"\{[^{}]*\}")


def sketch(reader: KeyReader, value: Value) -> str:
    for stage in reader.evaluator.steps(value):
        if isinstance(stage, Call) and stage.name == "scoped_key" and stage.args and stage.keywords:
            # Inside the builder, every key has the same shape.
            labels = dict.fromkeys(part.label for part in reader.read_all(stage.keywords.values()))
            return f"{{hash({', '.join(labels)})}}:{sketch(reader, stage.args[0])}"
    made = reader.evaluator.reduce(value)
    keys = [
        each for each in reader.evaluator.options(made) if reader.evaluator.constant(each, ...) is not None
    ]
    if isinstance(made, Choice) and len(keys) == 1:
        return sketch(reader, keys[0])  # None stands for "do not cache", and is no key.
    if isinstance(made, Seq):
        return f"({', '.join(_flat(reader, item) for item in made.items)})"
    return _flat(reader, value)


def skeleton(sketched: str) -> str:
    """The constant text alone, which is the same wherever one key is built."""
    return _FIELD.sub("{}", sketched)


def _flat(reader: KeyReader, value: Value) -> str:
    return "".join(_piece(reader, piece) for piece in texts.pieces(reader.evaluator, value))


def _piece(reader: KeyReader, piece: Value) -> str:
    if (text := texts.literal(reader.evaluator, piece)) is not None:
        return text.replace("{", "(").replace("}", ")")
    if isinstance(made := reader.evaluator.reduce(piece), Const):
        return repr(made.value)
    parts = reader.read(piece)
    labels = ", ".join(dict.fromkeys(part.label for part in parts)) or "constant"
    return f"{{hash({labels})}}" if parts and all(part.hashed for part in parts) else f"{{{labels}}}"
