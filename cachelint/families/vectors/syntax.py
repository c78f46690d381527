"""The words of filters, from rules/models/words.toml."""

from collections.abc import Iterable

from cachelint.families.vectors.values import name_of
from cachelint.flow.values import Const, Value
from cachelint.words import LISTS, words

ANY_OF = LISTS["filter-any-of"]
NONE_OF = LISTS["filter-none-of"]
NO_VALUE = LISTS["filter-no-value"]
NOTHING = LISTS["filter-nothing"]
COMPARISON = LISTS["filter-comparison"]
STRUCTURE = LISTS["filter-structure"]
KEY = sorted(LISTS["filter-key"])
OPERATOR = sorted(LISTS["filter-operator"])
BUILDER = LISTS["filter-builder"] | set(dir(str))


def has_word(text: str, word_list: str) -> bool:
    """Whether some word of the text begins with one of the list's."""
    spaced = f"_{'_'.join(words(text))}_"
    return any(f"_{beginning}" in spaced for beginning in LISTS[word_list])


def is_public(word: str) -> bool:
    return word.lower().rpartition(".")[2] in LISTS["open-to-all"]


def is_privileged(parts: Iterable[Value]) -> bool:
    names = (str(part.value) if isinstance(part, Const) else name_of(part) for part in parts)
    said = " ".join(names)
    return has_word(said, "privileged") or has_word(said, "tenancy-switch")
