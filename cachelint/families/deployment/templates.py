"""Make Helm, Jinja and `${VARIABLE}` templates readable without rendering them."""

import re
from collections.abc import Mapping

from cachelint.families.deployment.words import Word

_ACTION = re.compile(r"\{\{-?\s*/\*.{0,4000}?\*/\s*-?\}\}|\{\{.{0,1000}?\}\}|\{%.{0,1000}?%\}", re.DOTALL)
_CONTROL = re.compile(r"\{%|\{\{-?\s*(?:/\*|(?:if|else|end|range|with|define)\b)|.*\|\s*nindent\b")
_VARIABLE = re.compile(r"\$\$|\$\{(\w+)(?::?-([^{}]*)|:?\?[^{}]*)?\}|\$\((\w+)\)|\$(\w+)")
LONGEST_VALUE = 20_000
"""Variables that double each other would otherwise fill the memory."""


def without_actions(source: Word) -> Word:
    """Values become `$___` and control flow becomes spaces, so every branch is read."""
    text = source.text

    def mask(action: re.Match[str]) -> str:
        spaces = re.sub(".", " ", action[0])
        before = text[max(0, action.start() - 200) : action.start()].rpartition("\n")[2]
        after = text[action.end() : action.end() + 200].partition("\n")[0]
        if _CONTROL.match(action[0]) or not (before + after).strip():
            return spaces
        width = len(spaces.partition("\n")[0])
        return "$".ljust(width, "_") + spaces[width:]

    return source.masked(_ACTION.sub(mask, text))


def interpolate(word: Word, variables: Mapping[str, Word]) -> Word:
    """Fills in known variables and `${NAME:-default}`; the others stay as they are."""
    if "$" not in word.text:
        return word
    text = ""
    sources: list[int] = []
    position = 0
    for match in _VARIABLE.finditer(word.text):
        known = variables.get(match[1] or match[3] or match[4] or "")
        if known and match[0] == word.text:
            return known
        value = "$" if match[0] == "$$" else known.text if known else match[2]
        if value is not None and len(text) + len(value) < LONGEST_VALUE:
            text += word.text[position : match.start()] + value
            sources += [*range(position, match.start()), *stretched(*match.span(), len(value))]
            position = match.end()
    return word.derive(text + word.text[position:], [*sources, *range(position, len(word.text))])


def stretched(start: int, end: int, length: int) -> list[int]:
    """Source indexes for a value of `length` characters that stands for `start` to `end`."""
    return [start] * (length - 1) + [end - 1] if length else []
