"""Whether the parts of a joined string can run into each other."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cachelint.flow.values import Call, Choice, Op, Spread, Text, Value, walk
from cachelint.principals.inputs import Inputs, derived, merged
from cachelint.summaries import texts
from cachelint.summaries.evaluator import Evaluator

if TYPE_CHECKING:
    from cachelint.families.keys.reader import KeyReader


_WORD = re.compile(r"[A-Za-z]{3}")


class _Field(NamedTuple):
    parts: Inputs
    after_separator: bool
    is_fixed_width: bool
    is_free_text: bool
    is_length: bool
    stretch: int
    """A word between two fields, as in `:peer:`, starts a new stretch. Free text holds one only by design."""

    @property
    def label(self) -> str:
        return self.parts[0].label


def joined(reader: "KeyReader", run: Sequence[Value]) -> Inputs:
    """The parts of pieces written one after another, each principal marked if its edges are unclear."""
    fields: list[_Field] = []
    constant: Inputs = ()
    separated, stretch = True, 0
    for piece in _opened(reader.evaluator, run):
        parts = reader.read(piece)
        if all(part.source in ("instance", "deployment") and not part.kind for part in parts):
            constant += derived(parts)
            separated = separated or texts.literal(reader.evaluator, piece) != ""
            stretch += bool(_WORD.search(texts.literal(reader.evaluator, piece) or ""))
            continue
        made = reader.evaluator.reduce(piece)
        # A piece that is itself joined brings its own separators, and a URL's path starts with one.
        is_joined = isinstance(made, (Choice, Spread)) and any(part.unframed for part in parts)
        is_fixed = all(part.framed or part.form in ("uuid", "random") for part in parts)
        is_free = not is_joined and any(part.form == "text" and not part.framed for part in parts)
        is_length = any(isinstance(v, Call) and v.name == "len" for v in walk(made, 5))
        separated |= is_joined or all(part.client == "path" and part.label.endswith("path") for part in parts)
        fields.append(_Field(parts, separated, is_fixed, is_free, is_length, stretch))
        separated = is_joined
    is_length_framed = any(field.is_length for field in fields)
    found = list(constant)
    for position, field in enumerate(fields):
        why = "" if is_length_framed else _ambiguity(fields, position)
        for part in derived(field.parts):
            if why and part.is_principal and not part.ambiguous and not part.hashed:
                part = part._replace(ambiguous=why)
            is_loose = len(fields) > 1 and not part.framed and not is_length_framed
            found.append(part._replace(unframed=True) if is_loose else part)
    return merged(found)


def loses_characters(evaluator: Evaluator, call: Call) -> bool:
    """False for escaping, which replaces a character by something longer."""
    if call.name not in ("replace", "sub"):
        return True
    position = int(call.name == "replace" or len(call.args) > 2)
    replacement = texts.literal(evaluator, call.args[position]) if position < len(call.args) else None
    return replacement is not None and len(replacement) <= 1


def _opened(evaluator: Evaluator, run: Sequence[Value]) -> list[Value]:
    """With `f"{a}:{b}".encode()` and the like opened into their pieces."""
    found: list[Value] = []
    for piece in run:
        made = evaluator.reduce(piece)
        if isinstance(made, Call) and made.name == "encode" and made.receiver:
            made = evaluator.reduce(made.receiver)
        is_joined = isinstance(made, Text) or (isinstance(made, Op) and made.operator == "Add")
        found += texts.pieces(evaluator, made) if is_joined else [piece]
    return found


def _ambiguity(fields: Sequence[_Field], position: int) -> str:
    field = fields[position]
    for left in (position - 1, position):
        if 0 <= left < len(fields) - 1 and not fields[left + 1].after_separator:
            first, second = fields[left : left + 2]
            if not first.is_fixed_width and not second.is_fixed_width:
                return f"has no separator between it and `{(first if field is second else second).label}`"
    before = [other for other in fields[:position] if other.is_free_text and other.stretch == field.stretch]
    after = [
        other for other in fields[position + 1 :] if other.is_free_text and other.stretch == field.stretch
    ]
    if (before and after) or (field.is_free_text and (before or after)):
        neighbour = after[0] if after else before[-1]
        return f"stands beside free text, `{neighbour.label}`, and either can contain the separator"
    return ""
