"""Home-made KV caches: hash chains over tokens, and stores of attention state that tokens key."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.engines import scripts
from cachelint.families.engines.facts import KvCache, OwnKvCache
from cachelint.families.engines.reach import at_hand
from cachelint.families.engines.sources import scopes_of
from cachelint.families.keys import describe
from cachelint.families.parts import part_of
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Element,
    Function,
    Global,
    Item,
    Named,
    Op,
    Param,
    Passed,
    Present,
    Value,
    plain,
    walk,
    written_name,
)
from cachelint.principals.inputs import Input
from cachelint.words import Kind

_TOKENS = re.compile(
    r"(?:^|[._])(?:(?:token|input|prompt)_ids|token_(?:blocks?|chunks?)|(?:prompt|prefix|block|chunk|page)_tokens)$|(?:^|\.)tokens$"
)
_PARENT = re.compile(r"parent|prev|^prefix$|last_hash|prefix_hash|running|rolling|chain")
_STATE = re.compile(r"past_key|prefill|(?:^|_)kv(?:_|$)|^forward$")
_HASH_HELPERS = re.compile(r"hash|digest|key|chain|link|block|prefix|sha|md5|blake|^_?h$")
_BLOCK_SIZE = re.compile(r"(?:block|page|chunk)_size$|tokens_per_(?:block|page|chunk)$")
_MOST_STEPS = 12
_HASH_NAMES = re.compile(r"sha\d|sha3_|md5|blake|xxh|^hash$|^new$|^digest$|crc32|^update$|^hash\d+$")
_HASH_LIBRARIES = ("hashlib.", "hmac.", "xxhash.", "blake3.", "mmh3.", "zlib.", "builtins.hash")
_KEYED_METHODS = frozenset(
    {"get", "set", "put", "setex", "setdefault", "insert", "store", "lookup", "exists"}
)


class Access(NamedTuple):
    event: Value
    store: Value
    key: Value
    value: Value | None


def extract(context: Context) -> Iterator[object]:
    def follow(call: Call) -> bool:
        may_hash = call.frame.depth < 3 and _HASH_HELPERS.search(call.name) is not None
        return context.is_followed(call) or (may_hash and _is_given_tokens(call))

    if not isinstance(context.subject, Function):
        return
    events = list(context.walk(context.frame, follow))
    calls = [event for event in events if isinstance(event, Call)]
    for call in calls:
        if _is_on_a_principals_object(context, call):
            yield OwnKvCache(call.name)
    if not any(_mentions_tokens(name) for name in _names_in(events)):
        return
    native = [call for call in calls if _hashes_every_block(context, call)]
    hashes = [*(call for call in calls if _is_hash(context, call)), *native]
    link = next((call for call in hashes if call in native or _is_link(context, call)), None)
    # Reading what a key is made of is slow, so only those of stores that may matter are read.
    candidates = [a for a in map(_access, events) if a and _store_name(a) and (link or _holds_state(a))]
    accesses = [a for a in candidates if _has_tokens(context, [a.key]) and not _runs_project_code(context, a)]
    if link:
        fed = [value for call in hashes for value in (*call.arguments, *filter(None, [call.receiver]))]
        # A helper that hashes whatever it is given is not the chain.
        while link.frame.call and not any(map(_mentions_tokens, link.frame.parameters)):
            link = link.frame.call
        if link.frame.path != context.frame.path and scripts.is_run_by_its_module(context):
            return  # That a benchmark passes no salt says nothing of the engine that it drives.
        cache = _cache(context, "chain", link, link, fed, accesses)
        is_primed = any(_may_have_a_salted_hasher(context, call) for call in native)
        yield dataclasses.replace(cache, unseen=cache.unseen or is_primed)
        return
    for name in dict.fromkeys(map(_store_name, accesses)):
        own = [access for access in accesses if _store_name(access) == name]
        if main := next((access for access in own if access.value and _is_write(access)), None):
            yield _cache(context, "store", main.event, main.key, [], own)


def _names_in(events: Sequence[Value]) -> Iterator[str]:
    for frame in dict.fromkeys(event.frame for event in events):
        yield from frame.variables
    yield from (part.name for event in events for part in walk(event, 6) if isinstance(part, Attr))


def _mentions_tokens(name: str) -> bool:
    return _TOKENS.search(name) is not None


def _is_given_tokens(call: Call) -> bool:
    parts = (part for argument in call.arguments for part in walk(argument, 16))
    return any(isinstance(part, (Named, Param, Attr)) and _mentions_tokens(part.name) for part in parts)


def _has_tokens(context: Context, values: Sequence[Value]) -> bool:
    parts = (part for value in values for part in walk(value, 40))
    if any(isinstance(part, (Named, Param, Attr)) and _mentions_tokens(part.name) for part in parts):
        return True
    return any(_mentions_tokens(atom.label) for atom in context.keys.read_all(values))


def _is_on_a_principals_object(context: Context, call: Call) -> bool:
    holder = call.receiver
    if not holder or not isinstance(plain(holder), (Item, Call, Choice)) or not _is_given_tokens(call):
        return False
    for stage in context.evaluator.steps(holder):
        if isinstance(stage, (Item, Call)) and _scopes(context.keys.read_all(stage.children()[1:])):
            return True
    return False


def _is_hash(context: Context, call: Call) -> bool:
    if not _HASH_NAMES.search(call.name):
        return False
    return context.evaluator.origin(call.func).startswith(_HASH_LIBRARIES)


def _hashes_every_block(context: Context, call: Call) -> bool:
    """A whole chain made by a library or an extension module, which is told the size of a block."""
    if "hash" not in call.name.lower() or not _is_given_tokens(call) or context.evaluator.callee(call):
        return False
    names = (*call.keywords, *map(written_name, call.arguments))
    return any(_BLOCK_SIZE.search(name.lower()) for name in names)


def _may_have_a_salted_hasher(context: Context, call: Call) -> bool:
    """Whether a hasher that the call is handed was fed a scope before, perhaps through its wrapper."""
    hashers = (each for each in call.arguments if "hasher" in words.words(written_name(each)))
    fed = _given(context.inputs.read_all(each.base if isinstance(each, Attr) else each for each in hashers))
    return any(each.is_principal or words.mentions(each.label, "salt-like") for each in fed)


def _is_link(context: Context, call: Call) -> bool:
    """Whether it hashes one block of tokens after others, or each prefix in turn."""
    parts = [part for argument in call.arguments for part in walk(argument, 60)]
    if not _has_tokens(context, call.arguments):
        return False
    names = [part.name for part in parts if isinstance(part, (Named, Param, Attr))]
    if call.name == "update" and call.receiver:
        names += [part.name for part in walk(call.receiver, 30) if isinstance(part, (Named, Param))]
    places = [f"{frame.name} {frame.path.rpartition('/')[2]}" for frame in call.frame.chain()]
    said = set(words.words(" ".join([*names, *places])))
    is_stepwise = any(isinstance(part, Element) for part in parts) and (
        any(isinstance(part, Op) and part.operator == "Slice" for part in parts)
        or not {"block", "chunk", "page"}.isdisjoint(said)
    )
    return (is_stepwise or any(map(_PARENT.search, names))) and not words.LISTS["block-chain"].isdisjoint(
        said
    )


def _access(event: Value) -> Access | None:
    if isinstance(event, Assign) and event.how == "item" and event.value and not isinstance(event.key, Const):
        return Access(event, event.base, event.key, event.value)
    if isinstance(event, Item) and not isinstance(event.index, Const):
        return Access(event, event.base, event.index, None)
    if isinstance(event, Op) and event.operator in ("In", "NotIn"):
        return Access(event, event.operands[1], event.operands[0], None)
    if isinstance(event, Call) and event.name in _KEYED_METHODS and event.receiver and event.args:
        return Access(event, event.receiver, event.args[0], event.args[-1] if event.args[1:] else None)
    return None


def _runs_project_code(context: Context, access: Access) -> bool:
    return isinstance(access.event, Call) and context.evaluator.callee(access.event) is not None


def _store_name(access: Access) -> str:
    """The field, global or parameter that the store is, or is reached from. Empty for a call's own data."""
    store = access.store
    for _ in range(_MOST_STEPS):
        if isinstance(store, (Attr, Global, Param)):
            return written_name(store).removeprefix("self.")
        if isinstance(store, Call):
            if not (store.name in _KEYED_METHODS and store.receiver):
                return written_name(access.store) if store.name.endswith(("Redis", "from_url")) else ""
            store = store.receiver
        elif isinstance(store, (Named, Present, Changed, Passed, Item, Choice)):
            store = store.children()[0]
    return ""


def _is_write(access: Access) -> bool:
    return not isinstance(access.event, Call) or access.event.name not in ("get", "lookup", "exists")


def _spells_out_tokens(key: Value) -> bool:
    """False for one part of what a call returned, and for an attribute of it."""
    made = plain(key)
    return not (isinstance(made, (Attr, Item)) and isinstance(plain(made.base), (Call, Item)))


def _holds_state(access: Access) -> bool:
    own = set(words.words(_store_name(access)))
    owner = set(words.words(access.event.frame.name.rpartition(".")[0]))
    if _mentions_tokens(_store_name(access)) or (access.value and isinstance(plain(access.value), Const)):
        return False
    if isinstance(plain(access.key), Element) and own.isdisjoint({"children", "child", "next"}):
        # One token is a key only in a tree, and a loop over other tokens is far more common.
        source = plain(access.key).children()[0]
        if _mentions_tokens(written_name(source)) and owner.isdisjoint({"radix", "prefix", "trie"}):
            return False
    # Every field of a KV manager has its owner's words, and most are tables of tasks by id.
    for said in (own, owner) if _spells_out_tokens(access.key) else (own,):
        if said & words.LISTS["kv-store"] or (
            "prefix" in said and said & {"cache", "caches", "store", "states"}
        ):
            return True
    parts = walk(access.value, 12) if access.value else ()
    return any(_STATE.search(getattr(part, "name", "")) for part in parts)


def _scopes(atoms: Sequence[Input]) -> tuple[str, ...]:
    salted = any("salt" in words.words(atom.label) and atom.source != "deployment" for atom in _given(atoms))
    # One of a prompt's tokens is no credential.
    scopes = scopes_of(atom for atom in atoms if words.words(atom.label)[-1:] != ("token",))
    return scopes or ((Kind.TENANT.value,) if salted else ())


def _given(atoms: Sequence[Input]) -> list[Input]:
    return [atom for atom in atoms if not atom.omitted]


def _holder_atoms(context: Context, store: Value) -> Sequence[Input]:
    """What picks the store, and the principal that the object which made it was made for."""
    evaluator = context.evaluator
    atoms = list(context.keys.read(store))
    for part in walk(store, 12):
        if isinstance(part, (Item, Call)):
            atoms += context.keys.read_all(part.children()[1:])
        elif isinstance(part, Attr) and (instance := evaluator.instance(part.base)):
            made = evaluator.reduce(part)
            frame = evaluator.objects.method_frame(instance, "__init__")
            if frame and made.frame is frame and not isinstance(made, Param):
                atoms += context.keys.read_all(list(frame.parameters.values())[1:])
            atoms += context.keys.read(part.base)
    return atoms


def _may_be_salted_in_place(context: Context, key: Value) -> bool:
    """Whether the helper that makes the key hands a salt to a library, which may write into its arguments."""
    evaluator = context.evaluator
    helpers = {stage.frame for stage in evaluator.steps(key)} - set(key.frame.chain())
    calls = (e for frame in helpers for e in frame.events if isinstance(e, Call) and not evaluator.callee(e))
    given = context.inputs.read_all(argument for call in calls for argument in call.arguments)
    return any("salt" in words.words(each.label) for each in _given(given))


def _cache(
    context: Context, shape: str, event: Value, key: Value, fed: Sequence[Value], accesses: Sequence[Access]
) -> KvCache:
    atoms = context.keys.read_all([*fed, *(access.key for access in accesses)])
    holders = [atom for access in accesses for atom in _holder_atoms(context, access.store)]
    scopes = _scopes(atoms) or _scopes(holders)
    handed_in = [atom for atom in _given(atoms) if atom.source in ("parameter", "instance")]
    unseen = any(_PARENT.search(atom.label) or words.mentions(atom.label, "salt-like") for atom in handed_in)
    dropped = next((atom for atom in atoms if atom.omitted and _scopes([atom._replace(omitted=False)])), None)
    is_certain = bool(scopes) and not any(
        atom.optional or not atom.kind for atom in handed_in if _scopes([atom])
    )
    name = _store_name(accesses[0]) if accesses else ""
    frame = event.frame
    owner = frame.name.rpartition(".")[0]
    while isinstance(key, Named) and key.scope == "local":
        key = key.value
    return KvCache(
        chain=context.chain(event, provisional=not is_certain or bool(handed_in)),
        shape=shape,
        name=name,
        home=f"{frame.path}:{owner or name}" if shape == "store" else frame.qualified,
        span=context.span(key if key.frame is frame and not isinstance(key, (Named, Param)) else event),
        symbol=frame.symbol,
        sketch=describe.sketch(context.keys, key),
        scopes=scopes,
        unseen=unseen
        or (not scopes and _may_be_salted_in_place(context, key))
        or any(atom.form == "opaque" for atom in atoms),
        dropped=dropped and part_of(dropped, context.span(dropped.value)),
        reach=at_hand(context, frame),
        uses=tuple(dict.fromkeys(context.span(access.event) for access in accesses))[:4],
        caller=context.span(frame.call) if frame.call else None,
    )
