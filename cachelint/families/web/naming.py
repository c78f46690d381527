"""What the names of decorators, dependencies, headers and fields say about them."""

import re

from cachelint import words
from cachelint.flow.values import Attr, Call, Const, Global, Imported, Named, Op, Param, Value, walk

_HIT_FLAG = re.compile(
    r"((is|was) )?(\w+ )?cache (hit|miss|status|state|result|age( seconds)?|used)|((is|was) )?cached( at)?"
    r"|((is|was|served|loaded) )?(from|hit|used) (\w+ )?cache|gptcache|(is|was) hit"
)
_COUNTER = re.compile(r"(\w+ )*(cache|keyspace) (hits|misses)( total)?|(\w+ )*(hit|miss) (rate|ratio|count)")
_TOKENS = re.compile(r"(\w+ )*(cached( \w+)? tokens|cache (read|hit)( input)? tokens)")
_OUTCOME = re.compile(r"((tcp|cache|semantic|exact) )?(hit|miss)( from \w+| \w+)?")


def spaced(name: str) -> str:
    return " ".join(words.words(name))


def said(value: Value, limit: int = 30) -> str:
    """The words of the names and short strings that the value is written with."""
    names = []
    for part in walk(value, limit):
        if isinstance(part, (Attr, Global, Named, Param)):
            names.append(part.name)
        elif isinstance(part, Imported):
            names.append(part.dotted.rpartition(".")[2])
        elif isinstance(part, Const) and isinstance(part.value, str) and len(part.value) < 40:
            names.append(part.value)
    return " , ".join(map(spaced, names))


def says(phrase: str, word_list: str) -> bool:
    return any(f" {entry} " in f" {phrase} " for entry in words.LISTS[word_list])


def authenticates(phrase: str) -> bool:
    """`jwt_auth`, `require_admin`, and the likes of `login_required` and `verify_api_key`."""
    demands = any(says(name, "demanding") and says(name, "demanded") for name in phrase.split(" , "))
    return (demands or says(phrase, "signing-in") or says(phrase, "operator")) and not says(
        phrase, "no-check"
    )


def is_for_operators(phrase: str) -> bool:
    """Also a check of a scraper's secret, or of the caller's address."""
    names = (name for name in phrase.split(" , ") if says(name, "monitoring"))
    has_secret = any(
        says(name, "secret") or says(name, "guard") or says(name, "signing-in") for name in names
    )
    return has_secret or says(phrase, "operator") or says(phrase, "own-machine")


def limits_rate(phrase: str) -> bool:
    return says(phrase, "rate-limit")


def is_outcome(text: str) -> bool:
    """`HIT`, `miss` or `TCP_HIT`."""
    return len(text) < 40 and bool(_OUTCOME.fullmatch(spaced(text)))


def field_kind(name: str) -> str:
    """ "hit", "counter" or "tokens", for a field that tells of a cache."""
    phrase = spaced(name)
    patterns = (("tokens", _TOKENS), ("counter", _COUNTER), ("hit", _HIT_FLAG))
    return next((kind for kind, pattern in patterns if len(name) < 60 and pattern.fullmatch(phrase)), "")


def is_hit_flag(value: Value) -> bool:
    """Whether it is a variable such as `cache_hit`, give or take a conversion."""
    if isinstance(value, Op) and value.operator == "Not":
        return is_hit_flag(value.operands[0])
    if isinstance(value, Call):
        inner = value.receiver or next(iter(value.args), None)
        return value.name in ("str", "int", "bool", "lower") and inner is not None and is_hit_flag(inner)
    # Others, such as `cached` and `cache_status`, are as often the entry itself or the server's health.
    name = spaced(getattr(value, "name", ""))
    return field_kind(name) == "hit" and bool(re.search(r"\b(hit|miss|from|is|was)\b", name))
