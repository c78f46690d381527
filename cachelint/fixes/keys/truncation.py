"""CL106, where an input is cut before it is hashed: no scope can mend that, but hashing all of it does."""

import ast
from collections.abc import Sequence

from cachelint.findings import Finding
from cachelint.fixes.helper import Draft
from cachelint.fixes.keys.flow import KeyFlow
from cachelint.fixes.keys.sites import Verdict
from cachelint.fixes.plan import Substitute, Unsure
from cachelint.fixes.source.module import editable, place, source
from cachelint.fixes.source.syntax import Function, ancestors, is_within, last_name

_STRONG_HASHES = frozenset({"sha256", "sha384", "sha512", "sha3_256", "blake2b", "blake2s"})


def hash_whole_input(draft: Draft, verdict: Verdict, finding: Finding, everything: Sequence[Verdict]) -> bool:
    """False if the finding is about something else."""
    parts = [part for fault in verdict.faults if fault.code == finding.code for part in fault.parts]
    if finding.code != "CL106" or not any(part.cut and not part.kind for part in parts):
        return False
    flow = KeyFlow(draft.code)
    origin = draft.code.node(verdict.site.span)
    made_of = flow.ingredients(origin)
    slices = {node for part in made_of for node in ast.walk(part) if _is_cut_before_hashing(node)}
    if len(slices) != 1:
        raise Unsure(f"the key at {place(origin)} is not a strong hash of one cut input")
    (cut,) = slices
    assert isinstance(cut, ast.Subscript)
    is_in_builder = any(isinstance(part, Function) and is_within(cut, part) for part in made_of)
    for site in (other.site for other in everything if set(other.site.uses) & set(verdict.uses)):
        if site.span != verdict.site.span and not (is_in_builder and site.builder == verdict.site.builder):
            raise Unsure(f"the same key is also built at {site.span.path}:{site.span.line}")
    copies = [
        m for m in draft.code.modules_with(f"[{source(cut.slice)}]") for n in m.nodes if _is_twin(n, cut)
    ]
    if copies:
        raise Unsure(f"{copies[0].path} cuts an input in the same way, perhaps for the same key")
    draft.changes.append(Substitute(editable(cut), source(cut.value)))
    return True


def _is_cut_before_hashing(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)):
        return False
    return any(
        isinstance(outer, ast.Call) and last_name(outer) in _STRONG_HASHES for outer in ancestors(node)
    )


def _is_twin(node: ast.AST, cut: ast.Subscript) -> bool:
    is_alike = isinstance(node, ast.Subscript) and ast.dump(node.slice) == ast.dump(cut.slice)
    return is_alike and node is not cut and _is_cut_before_hashing(node)
