"""Conditions that are written as text, and a reader for the stores' own filter languages."""

import re
from typing import Literal, NamedTuple


class Condition(NamedTuple):
    how: Literal["all", "any", "each", "equal", "range", "null", "opaque"]
    """`each` joins the parts of a hybrid search, whose results are merged."""
    parts: tuple["Condition", ...] = ()
    field: str = ""
    variables: tuple[str, ...] = ()
    """What the field is compared with: holes, and the names or positions of bound parameters."""
    literal: str = ""


ALWAYS = Condition("all")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_JOINERS = {
    "any": re.compile(r"\bor\b|\|\|?", re.IGNORECASE),
    "all": re.compile(r"\band\b|&&|\s(?=-?@[\w\0]+:)", re.IGNORECASE),
}
_RANKING = re.compile(
    r"=>\s*\[.*|^\s*select\b.*?\bwhere\b|\b(order\s+by|limit)\b.*", re.IGNORECASE | re.DOTALL
)
_COMPARISON = re.compile(
    r"(?P<negated>!=|<>|\bne\b|\bnot\s+(?:in|like)\b)|(?P<null>\bis\s+null\b)|(?P<range>[<>]=?|\b[gl][te]\b)"
    r"|==?|(?<=[\w\0]):(?=[{(\[$\0])|\b(?:in|eq|like|contains)\b(?!\([\w/]+,)|(?<=\w),",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"\0\d+\0|(?<=[$:@])\w+|(?<=\{)\w+(?=\})|(?<=%\()\w+|%s|\?")
_NOT_A_FIELD = frozenset({"search", "in", "any", "astext", "text"})


def is_expression(text: str) -> bool:
    """As opposed to a name or a value."""
    return "=>" in text or bool(re.search(r"[\s=@(]", text) and _COMPARISON.search(text))


def parse(text: str) -> Condition:
    """Milvus's and LanceDB's expressions, OData, YQL, Redis's queries and fragments of SQL."""
    return _parse(_RANKING.sub("", text))


def _parse(text: str) -> Condition:
    text = text.strip()
    outline = _outline(text)
    for how in ("any", "all"):
        ends = [0, *(end for match in _JOINERS[how].finditer(outline) for end in match.span()), len(text)]
        if len(ends) > 2:
            parts = (text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
            return Condition(how, tuple(_parse(part) for part in parts if part.strip()))
    if re.fullmatch(r"\(_*\)", outline):
        return _parse(text[1:-1])
    if re.fullmatch(r"\0\d+\0", text):
        return Condition("opaque", variables=(text,))
    operator = _COMPARISON.search(text)
    if not operator or operator["negated"] or re.match(r"(?i)not\b|[-!]", text):
        return ALWAYS
    before, after = text[: operator.start()], text[operator.end() :]
    names = [name for name in re.findall(r"[A-Za-z_][\w.]*", before) if name not in _NOT_A_FIELD]
    variables = _VARIABLE.findall(after if "\0" in after else _QUOTED.sub("", after))
    kind: Literal["null", "range", "equal"] = (
        "null" if operator["null"] else "range" if operator["range"] else "equal"
    )
    return Condition(kind, (), names[-1] if names else "", tuple(variables), after.strip(" '\"{})"))


def _outline(text: str) -> str:
    """The text with whatever is in quotes or brackets blanked out."""
    shown, depth = [], 0
    for character in _QUOTED.sub(lambda match: "_" * len(match[0]), text):
        depth -= character in ")]}"
        shown.append("_" if depth > 0 else character)
        depth += character in "([{"
    return "".join(shown)
