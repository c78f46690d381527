"""What a salt is made from, and whether another principal could work it out."""

import re
from typing import Literal, NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.engines.facts import Override, Salt
from cachelint.families.engines.sources import own_name, reads_environment, scopes_of
from cachelint.families.keys import describe
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    External,
    Item,
    Map,
    Named,
    Op,
    Param,
    Present,
    Seq,
    Spread,
    Text,
    Value,
    walk,
)
from cachelint.principals.inputs import Input
from cachelint.summaries import containers
from cachelint.summaries.evaluator import Evaluator
from cachelint.words import PRINCIPALS, Kind

_HASHES = re.compile(r"(?:hashlib|hmac|xxhash|blake3|mmh3|zlib)\.|uuid\.uuid[35]|builtins\.hash$")
_REWRITES = re.compile(
    r"str|int|bytes|repr|abs|format|join|copy|[lr]?strip|lower|upper|casefold|replace|removeprefix|zfill"
    r"|\w*(?:en|de)code|(?:from)?hex|(?:un)?hexlify|(?:hex)?digest|(?:to|force)_bytes|dumps|quote|slugify"
    r"|get_secret_value|SecretStr"
)
_SCOPES = ("tenant", "user", "session", "credential")
_FEWEST_HEX_DIGITS = 16
_MOST_DEPTH = 40


class Ingredient(NamedTuple):
    what: Literal["constant", "setting", "secret", "identity", "client", "private", "unseen", "input", "cut"]
    """A secret is the same for everyone; what is private is unguessable and one principal's own."""
    value: Value
    hashed: bool = False
    is_key: bool = False
    """It is in the place of a MAC's key, or is named like one."""
    atom: Input | None = None
    fallback: bool = False


class _Place(NamedTuple):
    hashed: bool = False
    is_key: bool = False
    identity: bool = False
    fallback: bool = False
    tested: bool = False
    depth: int = 0


def judge(context: Context, value: Value, call: Call) -> tuple[Salt, Override | None]:
    found = ingredients(context, value)
    kinds = {each.what for each in found}
    weakness, culprit = _weakness(found)
    source = _where_made(context, value, call)
    salt = Salt(
        span=context.span(source),
        symbol=source.frame.symbol,
        sketch=describe.sketch(context.keys, value) if kinds != {"constant"} else "(a constant)",
        scopes=scopes_of(each.atom for each in found if each.atom and each.what != "client"),
        weakness=weakness,
        weak_span=culprit and context.span(culprit.value),
        unseen="unseen" in kinds and not any(each.hashed for each in found),
        is_random=any(
            each.what == "private" and _is_random(context.evaluator.origin(each.value)) for each in found
        ),
    )
    return salt, _chosen_by_client(context, found)


def _where_made(context: Context, value: Value, call: Call) -> Value:
    """The expression that computes the salt, so that one helper gives one finding."""
    stages = list(context.evaluator.steps(value))
    if built := next(
        (s for s in stages if isinstance(s, Call) and _is_our_builder(context.evaluator, s)), None
    ):
        return built
    computed = [stage for stage in stages if isinstance(stage, (Call, Text, Op, Const, Attr, Item, Choice))]
    if computed and not any(isinstance(stage, Param) for stage in stages):
        return next((stage for stage in computed if isinstance(stage, (Attr, Item))), computed[-1])
    if computed:
        return computed[0]
    # A parameter that is sent as it is has no expression of its own, so the call that passes it on stands in.
    calls = [call, *(frame.call for frame in call.frame.chain() if frame.call)]
    return next((each for each in calls if each.frame is stages[-1].frame), call)


def is_keyed_digest(context: Context, value: Value) -> bool:
    # Most of a prompt is the work of long functions, which are not worth reading.
    nearby = (part for stage in context.evaluator.steps(value) for part in walk(stage, 20))
    if not any(isinstance(part, Call) and part.name.endswith(("digest", "salt")) for part in nearby):
        return False
    found = ingredients(context, value)
    kinds = {each.what for each in found if each.hashed}
    return {"identity", "secret"} <= kinds and not _weakness(found)[0]


def ingredients(context: Context, value: Value) -> list[Ingredient]:
    return _Mixer(context).read(value, _Place())


def _weakness(found: list[Ingredient]) -> tuple[str, Ingredient | None]:
    first = {each.what: each for each in reversed(found)}
    if "client" in first and not first["client"].hashed and "identity" not in first:
        return "", None
    own = [each for each in found if each.what in ("private", "unseen")]
    if not own and not first.keys() & {"identity", "input", "client"}:
        return "constant", None
    written = next((e for e in found if e.what == "constant" and e.is_key and e.hashed), None)
    if written and (written.fallback or "secret" not in first) and not any(each.is_key for each in own):
        return "secret-fallback" if written.fallback else "secret-in-source", written
    if own or "secret" in first:
        return ("short", first["cut"]) if "cut" in first else ("", None)
    source = first.get("identity") or first.get("client") or first["input"]
    if source.what == "input" and not source.hashed:
        return "", None
    return "unkeyed" if source.hashed else "bare", source


def _chosen_by_client(context: Context, found: list[Ingredient]) -> Override | None:
    sent = next((each for each in found if each.what == "client"), None)
    if sent is None or sent.atom is None:
        return None
    if not any(each.what in ("identity", "private", "unseen") for each in found):
        if not sent.hashed:
            return Override(sent.atom.label, context.span(sent.value), "value")
        if sent.atom.client in ("body", "header") and not _is_checked(sent.value):
            return Override(sent.atom.label, context.span(sent.value), "input", certain=False)
    return None


def _is_checked(sent: Value) -> bool:
    """Whether the code compares it with something, or hands it to a check."""
    for event in (event for frame in sent.frame.chain() for event in frame.events):
        is_comparison = isinstance(event, Op) and event.operator in ("Eq", "NotEq", "In", "NotIn")
        is_check = isinstance(event, Call) and re.search(r"check|verify|require|authori|ensure", event.name)
        if (is_comparison or is_check) and any(v.signature() == sent.signature() for v in walk(event, 12)):
            return True
    return False


def _is_our_builder(evaluator: Evaluator, call: Call) -> bool:
    """`cachelint.guard.cache_salt`, or the copy of its module that a fix puts in the project."""
    if not call.keywords or call.args or not set(call.keywords) <= set(_SCOPES):
        return False
    if (function := evaluator.callee(call)) is None:
        return evaluator.origin(call.func).rpartition(".")[2] == "cache_salt"
    defined = evaluator.codebase.index(function.path).definitions
    return function.name == "cache_salt" and "ScopeError" in defined


def _is_random(dotted: str) -> bool:
    """A version 1 UUID is the time and the machine's address."""
    return dotted.startswith("secrets.") or dotted.rpartition(".")[2] in words.LISTS["random"] - {"uuid1"}


def _is_secret_name(name: str) -> bool:
    return words.mentions(name, "secret")


class _Mixer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._evaluator = context.evaluator
        self._seen: set[tuple[Value, bool, bool]] = set()

    def read(self, value: Value, place: _Place) -> list[Ingredient]:
        if (value, place.hashed, place.is_key) in self._seen:
            return []
        self._seen.add((value, place.hashed, place.is_key))
        if place.depth > _MOST_DEPTH:
            return [Ingredient("private", value)]
        place = place._replace(depth=place.depth + 1)
        for stage in self._evaluator.steps(value):
            if isinstance(stage, Call) and _is_our_builder(self._evaluator, stage):
                inner = place._replace(hashed=True, identity=True)
                scopes = [Named(word, v, "parameter").like(v) for word, v in stage.keywords.items()]
                return [Ingredient("secret", stage, True), *self._all(scopes, inner)]
            name = own_name(self._evaluator, stage)
            is_secret = _is_secret_name(name)
            if not is_secret and (atom := self._principal(stage, name)):
                return [Ingredient("client" if atom.client else "identity", stage, place.hashed, atom=atom)]
            if isinstance(stage, (Named, Param)):
                place = place._replace(
                    is_key=place.is_key or (place.hashed and is_secret),
                    identity=not is_secret
                    and (place.identity or self._evaluator.vocabulary.kind(name) in PRINCIPALS),
                )
            if isinstance(stage, Present) or getattr(stage, "scope", "") in ("module", "class", "field"):
                place = place._replace(tested=True)
        return self._made_of(value, stage, place)

    def _all(self, values: list[Value], place: _Place) -> list[Ingredient]:
        return [each for value in values for each in self.read(value, place)]

    def _principal(self, stage: Value, name: str) -> Input | None:
        is_passed = isinstance(stage, Named) and stage.scope == "parameter"
        if is_passed and not isinstance(self._evaluator.reduce(stage), Const):
            return None
        if not (is_passed or isinstance(stage, (Param, Attr, Item, Call, External))):
            return None
        if isinstance(stage, Call) and not self._evaluator.vocabulary.kind(name) and name != "get":
            return None
        if isinstance(stage, Call) and stage.arguments and self._evaluator.callee(stage):
            return None
        atoms = self._context.keys.read(stage)
        return next((a for a in atoms if a.is_principal and a.direct and not _is_secret_name(a.label)), None)

    def _made_of(self, value: Value, made: Value, place: _Place) -> list[Ingredient]:
        if isinstance(made, Const):
            is_unset = made.value is None or (not made.value and (place.tested or not place.fallback))
            key = place.is_key and not is_unset
            return [Ingredient("constant", made, place.hashed, key, fallback=place.fallback)]
        if isinstance(made, Choice):
            *preferred, last = made.options
            found = self._all(preferred, place)
            return found + self.read(last, place._replace(fallback=place.fallback or made.fallback))
        if isinstance(made, Op) and made.operator == "Slice":
            return self._sliced(made, place)
        if isinstance(made, (Text, Op, Seq, Spread, Map)):
            return self._all(list(made.children()), place._replace(identity=False))
        if isinstance(made, Changed) and containers.entries(self._evaluator, made) is None:
            base, *added = made.children()
            return self.read(base, place) + self._all(added, place._replace(hashed=True, is_key=False))
        if isinstance(made, Attr) and made.name in ("hex", "bytes", "int"):
            return self.read(made.base, place)
        if isinstance(made, Call) and (computed := self._computed(made, place)) is not None:
            return computed
        return self._leaf(value, made, place)

    def _sliced(self, cut: Op, place: _Place) -> list[Ingredient]:
        subject, lower, upper, _ = cut.operands
        length = self._evaluator.constant(upper) if not self._evaluator.constant(lower) else None
        is_hex = "hex" in own_name(self._evaluator, self._evaluator.reduce(subject))
        is_short = is_hex and isinstance(length, int) and 0 < length < _FEWEST_HEX_DIGITS
        return self.read(subject, place) + ([Ingredient("cut", cut)] if is_short and not place.hashed else [])

    def _computed(self, call: Call, place: _Place) -> list[Ingredient] | None:
        target = self._evaluator.reduce(call.func)
        dotted = target.dotted if isinstance(target, External) else ""
        if _is_random(dotted):
            is_everyones = call.frame.lifetime == "process" and call.frame.function is None
            return [Ingredient("secret" if is_everyones else "private", call, place.hashed, is_key=True)]
        if _HASHES.match(dotted):
            is_mac = dotted.startswith(("hmac.", "hashlib.pbkdf2", "hashlib.scrypt"))
            position = int("pbkdf2" in dotted) if is_mac else None
            key = self._evaluator.argument(call, "key", position)
            rest = [v for v in call.arguments if v is not key and not self._is_algorithm(v)]
            inner = place._replace(hashed=True, identity=False)
            return self._all(rest, inner) + (self.read(key, inner._replace(is_key=True)) if key else [])
        if _REWRITES.fullmatch(call.name) and not dotted.startswith(("jwt.", "jose.")):
            subject = call.receiver if call.receiver and not dotted else None
            is_joined = call.name in ("join", "format")
            if subject is None and dotted.startswith(("django.conf.", "flask.")):
                subject = call.receiver
            return self._all(
                [subject, *(call.args if is_joined else ())] if subject else [*call.args[:1]], place
            )
        return None

    def _is_algorithm(self, value: Value) -> bool:
        made = self._evaluator.reduce(value)
        return isinstance(made, External) and made.dotted.startswith(("hashlib.", "uuid."))

    def _leaf(self, value: Value, made: Value, place: _Place) -> list[Ingredient]:
        evaluator = self._evaluator
        is_secret = place.is_key or _is_secret_name(own_name(evaluator, made))
        atoms = self._context.keys.read(made) or self._context.keys.read(value)
        own = [atom for atom in atoms if atom.source != "deployment"]
        is_looked_up = isinstance(made, (Call, Item)) and any(
            atom.source != "deployment" for atom in self._context.keys.read_all(made.children()[1:])
        )
        if not is_looked_up and (reads_environment(evaluator, made) or self._is_setting(made, own)):
            found = [Ingredient("secret" if is_secret else "setting", made, place.hashed)]
            default = isinstance(made, Call) and evaluator.argument(made, "default", 1)
            fallback = place._replace(fallback=True, is_key=is_secret)
            return found + (self.read(default, fallback) if default else [])
        sent = next((atom for atom in own if atom.client and atom.direct), None)
        credential = next((atom for atom in own if atom.kind == Kind.CREDENTIAL), None)
        if credential and (credential.source != "instance" or not place.is_key):
            return [Ingredient("private", made, place.hashed, True, credential._replace(client=""))]
        if sent and not credential:
            return [Ingredient("client", made, place.hashed, atom=sent)]
        scope = next((atom for atom in own if atom.kind in PRINCIPALS), None)
        if place.is_key and scope is None and not is_looked_up:
            return [Ingredient("secret", made, place.hashed)]
        if place.identity and not is_secret:
            return [Ingredient("identity", made, place.hashed, atom=scope)]
        if isinstance(made, Param) and scope is None and not is_secret and place.hashed:
            return [Ingredient("input", made, True)]
        if any(atom.source == "parameter" and atom.direct for atom in own) and not (scope and scope.via):
            return [Ingredient("unseen", made, place.hashed, is_secret, scope)]
        # A tenant's salt is theirs alone, and their plan is not.
        scope = scope and scope._replace(exact=scope.exact or is_secret)
        is_unread = isinstance(made, Call) and not is_secret and not place.hashed
        return [Ingredient("unseen" if is_unread else "private", made, place.hashed, is_secret, scope)]

    def _is_setting(self, made: Value, own: list[Input]) -> bool:
        if isinstance(made, External):
            return not own
        return (
            not own and isinstance(made, (Attr, Item, Call)) and self._context.keys.is_deployment_wide(made)
        )
