"""The constant text of keys and patterns, with `{}` for each part that varies."""

import ast
import re
from collections.abc import Mapping

from cachelint.families.keys.describe import skeleton
from cachelint.fixes.source.syntax import parent, text_of

FIELD = "{}"
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?[sdr]")
_WORD = re.compile(r"[^\W\d_]{2,}")


def lead_of(template: str) -> str:
    """Its first constant piece that holds a word."""
    return next((piece.lstrip("(") for piece in template.split(FIELD) if _WORD.search(piece)), "")


def word_of(template: str) -> str:
    return next(iter(_WORD.findall(lead_of(template))), "")


def is_key_like(template: str) -> bool:
    """Such as `report:{}`, and unlike an encoding's name or a sentence."""
    return FIELD in template and " " not in template and bool(word_of(template))


def around(part: ast.AST, known: Mapping[ast.AST, str] | None = None) -> tuple[ast.AST, str]:
    """The whole string expression that something is part of, and its template."""
    whole = part
    while isinstance(holder := parent(whole), (ast.FormattedValue, ast.JoinedStr, ast.BinOp)):
        whole = holder
    return whole, of(whole, known)


def of(node: ast.AST, known: Mapping[ast.AST, str] | None = None) -> str:
    if (text := text_of(node)) is not None:
        return _PLACEHOLDER.sub(FIELD, text)
    if isinstance(node, ast.JoinedStr):
        return "".join(of(each, known) for each in node.values)
    if isinstance(node, ast.FormattedValue):
        return of(node.value, known)
    if isinstance(node, ast.BinOp):
        return of(node.left, known) + (of(node.right, known) if isinstance(node.op, ast.Add) else "")
    return (known or {}).get(node, FIELD)


def may_be(written: str, template: str) -> bool:
    """Whether a string, with `{}` for what varies, may be the key, its start or a pattern for it."""
    bare = lead_of(template).rstrip(":/._- ")
    if written == bare != template or not written.replace(FIELD, "").strip():
        return False
    is_open = written.endswith(FIELD) or written[-1] in ":/._-"
    return _covers(written + "*" * is_open, template) or _covers(template, written, r"[^:\s]*")


def may_match(sketch: str, template: str) -> bool:
    pattern = skeleton(sketch)
    if not re.search(r"[^*{}]", pattern):
        return False
    return _covers(pattern, template) or (template.startswith(FIELD) and not pattern[0].isalpha())


def _covers(pattern: str, template: str, field: str = ".*") -> bool:
    parts = re.split(r"(\{\}|\*)", pattern)[:24]
    expression = "".join(field if p == FIELD else ".*" if p == "*" else re.escape(p) for p in parts)
    expression = re.sub(r"(\.\*)+", ".*", expression)
    # A field of the template may hold whatever the pattern spells out in its place.
    fixed = pattern.partition("*")[0].partition(FIELD)[0]
    start, has_field, _ = template.partition(FIELD)
    is_narrower = "*" in pattern and bool(has_field and start) and fixed.startswith(start)
    return is_narrower or re.fullmatch(expression, template[:200], re.DOTALL) is not None
