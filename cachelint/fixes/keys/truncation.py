"""CL106, where an input is cut before it is hashed: no scope can mend that, but hashing all of it does."""

import ast
from collections.abc import Iterator

from cachelint.fixes.draft import Draft
from cachelint.fixes.keys.key import Key
from cachelint.fixes.plan import Substitute, Unsure
from cachelint.fixes.source.module import editable, place, source
from cachelint.fixes.source.syntax import ancestors, last_name
from cachelint.fixes.source.tracing import Trace
from cachelint.flow.values import Op, walk

_STRONG_HASHES = frozenset({"sha256", "sha384", "sha512", "sha3_256", "blake2b", "blake2s"})


def is_cut(trace: Trace, key: ast.expr) -> bool:
    return any(_cuts(trace, key))


def hash_whole_input(draft: Draft, key: Key) -> None:
    for use in (*key.uses, *key.shared_deletes):
        cuts = set(_cuts(draft.trace, use))
        if len(cuts) != 1 or use in key.shared_deletes:
            raise Unsure(f"the key at {place(use)} is not a strong hash of one cut input")
        draft.changes += (Substitute(editable(cut), source(cut.value)) for cut in cuts)


def _cuts(trace: Trace, key: ast.expr) -> Iterator[ast.Subscript]:
    pending = list(trace.values(key))
    for value in pending:
        for part in walk(value):
            if isinstance(part, Op) and part.operator == "Slice" and isinstance(part.node, ast.Subscript):
                if any(
                    isinstance(each, ast.Call) and last_name(each) in _STRONG_HASHES
                    for each in ancestors(part.node)
                ):
                    yield part.node
            elif (made := trace.evaluator.reduce(part)) not in pending and len(pending) < 100:
                pending.append(made)
