"""The vocabulary of filter languages: field names, comparisons and alternatives."""

import re

from cachelint.families.vectors.values import name_of
from cachelint.flow.values import Call, Spread, Value
from cachelint.principals.words import PRINCIPALS, Kind, Vocabulary
from cachelint.summaries import containers, texts
from cachelint.summaries.evaluator import Evaluator

PUBLIC = re.compile(r"(?<![a-z])(public(?![.\w])|is_(shared|global)\b|^(shared|global)$)", re.IGNORECASE)
COMPARISONS = frozenset(
    {"equal", "equals", "eq", "in_", "contains_any", "contains", "all_of", "any_", "like"}
)
# `tenant_id = `, `meta["tenant"] == `, `@tenant:` and `org IN`; not a join, or a test against a literal.
_COMPARED = re.compile(
    r"""(?:@(\w+):|(\w+)["'`\]) ]*(?:::\w+\s*)?(?:==?|\b(?:in|eq)\b))"""
    r"""(?!=|\s*\w+\.\w|\s*(["'])[\w -]+\3)""",
    re.IGNORECASE,
)
_LOOKUPS = frozenset({"in", "exact", "id", "pk", "keyword", "raw"})
_TOKENS = re.compile(r"""'[^']*'|"[^"]*"|[()]|\bor\b|\|\||[^'"()|o]+|.""", re.IGNORECASE | re.DOTALL)


def field_kind(vocabulary: Vocabulary, name: str) -> Kind | None:
    """Of `tenant_id`, `metadata.tenant` or `document__owner__in`."""
    if not re.fullmatch(r"[\w.$-]+", name):
        return None
    parts = [part for part in re.split(r"\.|__", name) if part not in _LOOKUPS]
    last = parts[-1] if parts else ""
    kind = vocabulary.kind(re.sub(r"_ids$", "_id", last))
    if last in ("created_by", "uploaded_by", "owned_by"):
        return Kind.USER
    return kind if kind in PRINCIPALS else None


def compared_fields(vocabulary: Vocabulary, text: str) -> list[tuple[str, Kind]]:
    names = (match[1] or match[2] for match in _COMPARED.finditer(text))
    return [(name, kind) for name in names if (kind := field_kind(vocabulary, name))]


def alternatives(text: str) -> list[str]:
    """The text, split at each `or` outside brackets and quotes."""
    found, depth = [""], 0
    for token in _TOKENS.findall(text):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token.lower() in ("or", "||"):
            found.append("")
        else:
            found[-1] += token
    return found


def members(evaluator: Evaluator, value: Value) -> list[Value]:
    found = containers.items(evaluator, value)
    return [value] if found is None else [m.value if isinstance(m, Spread) else m for m in found]


def operator_of(evaluator: Evaluator, call: Call, keyword: str) -> str:
    """`condition=FilterCondition.OR` and `condition="or"` both give "or"."""
    given = call.keywords.get(keyword)
    return (texts.literal(evaluator, given) or name_of(evaluator.reduce(given))).lower() if given else ""
