"""What the names of decorators, dependencies, headers and fields say about them."""

import re

from cachelint.flow.values import Attr, Call, Const, Global, Imported, Named, Op, Param, Value, walk
from cachelint.principals import words

_AUTHENTICATES = re.compile(
    r"\b(auth|authn|authenticat\w+|authori[sz]\w+|jwt|oauth\d?|bearer|security|protect(ed)?|permissions?|perms?"
    r"|(login|token|key|roles?|scopes?|user|member|tenant|session) (required|accepted)|passes test|has access"
    r"|requires? (login|user|token|api key|roles?|scopes?|tenant|member|session)|(signed|logged) in"
    r"|(verify|validate|check) (\w+ )?(token|key|session|access))\b"
)
_ADMIN = re.compile(r"\b(admins?|administrator|staff|superuser|superadmin|operators?|ops|internal|sre)\b")
_OPERATOR_SECRET = re.compile(
    r"\b(metrics?|scrape\w*|prometheus|monitoring|master) (token|key|secret|auth|password|access)\b"
    r"|\b(scraper|localhost|loopback|remote addr|allowed ips|ip allowlist)\b|\b127 0 0 1\b"
)
_LIMITS = re.compile(r"\b(rate ?limit\w*|limiter|throttl\w+|quota|token bucket|slow ?api)\b")
_NO_CHECK = re.compile(
    r"\b(exempt|not required|allow any|no auth|skip|optional|or read only|csrf|throttle)\b"
)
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


def authenticates(phrase: str) -> bool:
    return bool(_AUTHENTICATES.search(phrase) or _ADMIN.search(phrase)) and not _NO_CHECK.search(phrase)


def is_for_operators(phrase: str) -> bool:
    return bool(_ADMIN.search(phrase) or _OPERATOR_SECRET.search(phrase))


def limits_rate(phrase: str) -> bool:
    return bool(_LIMITS.search(phrase))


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
