"""Reads what names an index or a partition, where text is no condition and there are no fields."""

import itertools
import re
import sys
from collections.abc import Sequence

from cachelint.families.vectors.facts import RESOURCE
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.held import WILDCARD, Held, all_of
from cachelint.families.vectors.values import column_of, is_setting, name_of
from cachelint.flow.values import Call, Const, Op, Seq, Value, plain
from cachelint.summaries import texts


class NameReader(FilterReader):
    def sketch(self, value: Value) -> str:
        """The name as a report shows it: `{input}` for what varies, `$name` for a setting."""
        evaluator = self._evaluator
        if isinstance(made := evaluator.reduce(value), Seq):
            return "/".join(map(self.sketch, made.items))
        return "".join(map(self._piece, texts.pieces(evaluator, value)))

    def _piece(self, piece: Value) -> str:
        evaluator = self._evaluator
        if isinstance(made := evaluator.reduce(piece), Const):
            return str(made.value)
        if marks := self.read(piece).marks:
            return f"{{{marks[0].source.label}}}"
        if is_setting(piece):
            return f"${name_of(plain(piece))}"
        named = [stage for stage in evaluator.steps(piece) if name_of(stage) and not isinstance(stage, Call)]
        return f"${name_of(named[-1]) if named else column_of(evaluator, made)}"

    def _call(self, call: Call) -> Held | None:
        # An embedding model's key and settings pick no entries.
        return Held() if re.search(r"Embedd(ings?|er|ingFunction)$", call.name) else super()._call(call)

    def _as_condition(self, stages: Sequence[Value]) -> Held | None:
        return None

    def _as_rights(self, stages: Sequence[Value], held: Held) -> Held | None:
        return None

    def _text(self, value: Value) -> Held:
        held, pieces = self._literally(value), texts.pieces(self._evaluator, value)
        for piece, following in itertools.pairwise(pieces):
            if (texts.literal(self._evaluator, following) or "").startswith("*"):
                open_ended = self.read(piece).marks
                held = Held(tuple(m._replace(gap=WILDCARD) if m in open_ended else m for m in held.marks))
        return held

    def _compared(self, field: str, held: Held) -> Held:
        return held

    def _merged(self, before: Held, mapping: Value) -> Held:
        return all_of([before, self.read(mapping)])

    def _equality(self, operation: Op) -> Held:
        return self.read_all(operation.operands)

    def _looked_up(self, call: Call, given: Held, unread: Held) -> Held:
        # A method of some object may be the project's own, and leave its argument out.
        origin = self._evaluator.origin(call.func).partition(".")[0]
        is_proven = not unread.marks and (call.receiver is None or origin in sys.stdlib_module_names)
        marks = [m if is_proven else m._replace(kind=m.kind and RESOURCE) for m in given.marks]
        return Held((*marks, *unread.marks))
