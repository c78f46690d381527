"""Triggers read text, and expect the usual layout. Other code is shown to them in that layout too."""

import ast
import re
from collections.abc import Sequence

# Each starts with a literal, which lets the engine skip ahead. A false match only costs time.
_ODDITIES = tuple(
    re.compile(pattern)
    for pattern in (
        r"\n[ \t]*+(?:if|elif|else|try|except|for|while|with)\b"
        r"(?![^\n:]*lambda)[^\n#{]*:(?<![\"']:) ++\w[^\n#]*+(?<![:,(\[{])\n",
        r"def \w++\([^\n#]*\)(?: -> [^\n:]++)?: ++\w",
        r"; *+(?:return |[\w.\[\]]++(?: = |\())",
        r"\](?<=\s\]) ?(?:=|\.append|\.extend)",
        r"\]=(?!=)",
        r"\n(?:[A-Z_]++|[ \t]++\w++\.\w++)=(?!=)",
        r"\.(?<=[\w)]\.)[a-zA-Z_]\w*+ ++\(",
        r"@\(",
        r"\\\n[ \t]*+[.(\[=]",
    )
)
_AFTER_COLON = re.compile(r": ++(?:# [^\n\"]*+)?\n")
_BREAK_IN_BRACKETS = re.compile(r"\n(?:(?<=[(\[{]\n) *+| *+(?=[)\]}]))")


def usual_marks(text: str) -> str:
    """The same lines, with spaces for tabs, one kind of quote, and nothing after a header's colon."""
    return _AFTER_COLON.sub(":\n", text.replace("\t", "    ").replace("'", '"'))


def unwrapped(text: str) -> str:
    """Without the line breaks that a formatter puts just inside the brackets of a long line."""
    return _BREAK_IN_BRACKETS.sub("", text)


def oddities_in(text: str) -> list[re.Pattern[str]]:
    """Those of a whole file, which are then the only ones to look for in each of its definitions."""
    text = f"\n{text}\n"
    return [pattern for pattern in _ODDITIES if pattern.search(text)]


def usual_layout(text: str, nodes: Sequence[ast.AST], oddities: Sequence[re.Pattern[str]]) -> str | None:
    """The code of `nodes` with each statement on a line of its own; None if `text` shows no oddity."""
    if any(pattern.search(f"\n{text}\n") for pattern in oddities):
        try:
            return usual_marks("\n".join(map(ast.unparse, nodes)))
        except (RecursionError, ValueError):
            pass
    return None
