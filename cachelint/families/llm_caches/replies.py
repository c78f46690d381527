"""Frameworks' caches of model replies: their switches, the calls they serve, and cache objects."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cachelint.families.context import Context
from cachelint.families.engines.holders import (
    Held,
    ask_who_made,
    given,
    given_atoms,
    holdings,
    identities,
    is_handed_in,
    parts,
)
from cachelint.families.engines.reach import at_hand
from cachelint.families.keys import describe
from cachelint.families.llm_caches.facts import CacheSwitch, CacheUse, ServedCall
from cachelint.families.llm_caches.models import CacheModel, SwitchModel, last_names, model_of
from cachelint.families.parts import Part
from cachelint.families.stores.guards import is_authorised_before
from cachelint.flow.values import Assign, Attr, Call, Const, Op, Present, Value, walk, written_name
from cachelint.models import is_under
from cachelint.principals.inputs import Input
from cachelint.summaries import containers, texts
from cachelint.summaries.arguments import keyword_entries

_NOT_AN_ADDRESS = frozenset({"embedding", "embeddings", "vectorizer", "transformations", "filterable_fields"})
_SCOPE_LIKE = re.compile(r"(?:^|\.)name$|prefix|namespace|key|scope|collection|index|filter|cache")
_SETUP_CALLS = frozenset({"init", "init_similar_cache"})


def extract(context: Context) -> Iterator[object]:
    switches, caches = context.models.of(SwitchModel), context.models.of(CacheModel)
    names = context.models.derived(
        extract, lambda: [(last_names(model.on), last_names(model.calls)) for model in switches]
    )
    for event in context.events:
        if isinstance(event, Assign) and event.how == "attribute" and event.value is not None:
            name = str(context.evaluator.constant(event.key))
            for model, (on, _) in zip(switches, names, strict=True):
                if name in on and _is_one_of(context, Attr(event.base, name).like(event), model, model.on):
                    yield _switch(context, model, event, event.value)
        if not isinstance(event, Call):
            continue
        name = _true_name(context, event)
        for model, (on, calls) in zip(switches, names, strict=True):
            if name in on and _is_one_of(context, event.func, model, model.on):
                yield from _switched_by_call(context, model, event)
            elif name in calls and _is_one_of(context, event.func, model, model.calls):
                yield from _served(context, model, event)
        if event.receiver and any(name in model.methods for model in caches):
            yield from _uses(context, event, event.receiver, method=name)
        yield from _dspy_settings(context, event)


def _true_name(context: Context, call: Call) -> str:
    """Behind an import's alias."""
    imports = context.evaluator.codebase.index(call.frame.path).imports
    return call.name if call.receiver else imports.get(call.name, call.name).rpartition(".")[2]


def _is_one_of(context: Context, func: Value, model: SwitchModel, endings: Sequence[str]) -> bool:
    origin = context.evaluator.origin(func)
    return is_under(origin, model.imports) and any(f".{origin}".endswith(f".{end}") for end in endings)


def _switched_by_call(context: Context, model: SwitchModel, call: Call) -> Iterator[CacheSwitch]:
    evaluator = context.evaluator
    if call.name == "Router":
        if evaluator.constant(evaluator.argument(call, "cache_responses")):
            yield _switch(context, model, call, call)
    elif model.own != "cache_obj" or evaluator.argument(call, model.own, 1) is None:
        takes_cache = model.own == "cache" and call.arguments
        yield _switch(context, model, call, call.arguments[0] if takes_cache else call)


def _switch(context: Context, model: SwitchModel, event: Value, cache: Value) -> CacheSwitch:
    evaluator = context.evaluator
    is_off = all(isinstance(option, Const) and not option.value for option in evaluator.options(cache))
    makers = [event] if cache is event else [held.made for held in holdings(context, cache)]
    made = next((maker for maker in makers if isinstance(maker, Call)), None)
    settings = [texts.literal(evaluator, value) or "" for value in made.arguments] if made else []
    mode = made and evaluator.argument(made, "mode")
    is_opt_in = "default_off" in settings or (mode is not None and written_name(mode).endswith("default_off"))
    said = " ".join([made.name if made else "", *settings]).lower()
    return CacheSwitch(
        model.library,
        context.span(event),
        event.frame.symbol,
        model.advice,
        "off" if is_off else "on request" if is_opt_in else "on",
        semantic="semantic" in said or "similar" in said,
        racy=bool(identities(context.keys.read_all(made.arguments))) if made else False,
    )


def _served(context: Context, model: SwitchModel, call: Call) -> Iterator[object]:
    evaluator = context.evaluator
    own = given(context, call, model.own) if model.own else None
    if own is not None and evaluator.constant(own, ...) in (None, True):
        own = None
    if own is not None:
        yield from _uses(context, call, own)
    atoms = [atom for path in (*model.keyed, *model.model_keyed) for atom in given_atoms(context, call, path)]
    names = [path for path in model.keyed if "namespace" in path or path in ("rollout_id", "cache_key")]
    handed_in = is_handed_in(context.keys.read_all(v for path in names if (v := given(context, call, path))))
    spread = [entry.value for entry in keyword_entries(evaluator, call) if entry.key is None]
    options = given(context, call, "cache") if not model.own else None
    spread += (
        [e.value for e in containers.entries_or_whole(evaluator, options) if not e.key] if options else []
    )
    # The cache is off in most projects, so options that are handed in are followed to one caller only.
    has_options = is_handed_in(context.keys.read_all(spread))
    unseen = handed_in or (has_options and not call.frame.depth)
    scopes = identities(atoms)
    yield ServedCall(
        chain=context.chain(call, provisional=unseen or any(atom.optional for atom in scopes)),
        library=model.library,
        symbol=call.frame.symbol,
        advice=model.advice,
        scopes=_scopes(context, call, scopes),
        reach=at_hand(context, call.frame),
        bypasses=own is not None or any(_bypasses(context, call, rule) for rule in model.bypass),
        asks=evaluator.constant(given(context, call, "cache.use-cache")) is True,
        on_by_default=not model.on,
        mended_here=bool(model.keyed) or model.own != "cache",
        unseen=handed_in or (has_options and call.frame.depth > 0),
    )


def _scopes(context: Context, call: Call, atoms: Sequence[Input]) -> tuple[Part, ...]:
    checked = {atom.label for atom in atoms if atom.client and is_authorised_before(context, atom, call)}
    return tuple(replace(part, authorised=part.label in checked) for part in parts(context, atoms))


def _bypasses(context: Context, call: Call, rule: str) -> bool:
    wanted = not rule.startswith("!")
    return context.evaluator.constant(given(context, call, rule.removeprefix("!"))) is wanted


def _dspy_settings(context: Context, call: Call) -> Iterator[object]:
    evaluator = context.evaluator
    if call.name == "configure_cache" and is_under(evaluator.origin(call.func), ("dspy",)):
        tiers = (("enable_disk_cache", 0), ("enable_memory_cache", 1))
        if all(evaluator.constant(evaluator.argument(call, *tier)) is False for tier in tiers):
            yield CacheSwitch("DSPy", context.span(call), call.frame.symbol, "", "off")
    elif call.name != "LM" and (
        "rollout_id" in call.keywords or "config" in call.keywords or call.name == "copy"
    ):
        found = [given(context, call, path) for path in ("rollout_id", "config.rollout_id")]
        if call.name == "copy" and call.keywords and is_under(evaluator.origin(call.func), ("dspy",)):
            found.append(given(context, call, "extra_headers"))
        if scopes := identities(context.keys.read_all(filter(None, found))):
            yield ServedCall(
                context.chain(call), "DSPy", call.frame.symbol, "", parts(context, scopes), (), amends=True
            )


def _uses(context: Context, call: Call, cache: Value, method: str = "") -> Iterator[CacheUse]:
    if "cache" in f"{written_name(cache)} {context.evaluator.origin(cache)}".lower():
        ask_who_made(context, cache)
    for held in dict.fromkeys(holdings(context, cache)):
        model = model_of(context.evaluator, context.models.of(CacheModel), held.made)
        if model and (not method or method in model.methods):
            yield _use(context, call, model, held, bool(method))


def _use(context: Context, call: Call, model: CacheModel, held: Held, is_read: bool) -> CacheUse:
    evaluator, made = context.evaluator, held.made
    setups = _setups(context, made)
    ignored = _NOT_AN_ADDRESS.union(model.labels)
    address = [*made.args, *(v for n, v in made.keywords.items() if n not in ignored), *made.spreads]
    address += [value for setup in setups for value in setup.arguments if evaluator.reduce(value) is not made]
    atoms = list(context.keys.read_all(address))
    in_memory = model.in_memory and not _has_outside_store(context, made) and not setups
    atoms += held.picks if in_memory else ()
    keyed = [v for name in model.keyed if is_read and (v := _keyed_argument(context, call, name))]
    filters = [atom for value in keyed for atom in _filter_atoms(context, value)]
    filters += [
        atom for name in model.documents for atom in _metadata_atoms(context, given(context, call, name))
    ]
    scopes = identities(atoms) or identities(filters)
    prefix = given(context, made, model.suffix) if model.suffix else None
    prefix = prefix or (given(context, made, model.prefix, 0) if model.prefix else None)
    named = [v for n, v in made.keywords.items() if any(w in n for w in ("name", "prefix", "collection"))]
    named += [
        value
        for name in model.keyed
        if name in ("filter_expression", "attributes") and (value := given(context, call, name))
    ]
    reach = at_hand(context, call.frame)
    # With the principal at hand, only an input that is named like a scope may stand for it.
    naming = context.keys.read_all([*named, *filter(None, [prefix])])
    unseen = is_handed_in(a for a in naming if not reach or a.form == "opaque" or _SCOPE_LIKE.search(a.label))
    is_unsure = unseen or (in_memory and held.lifetime == "instance") or any(atom.optional for atom in scopes)
    shown = [*named[:1], *(value for value in address if identities(context.keys.read(value)))][:1]
    return CacheUse(
        chain=context.chain(call, provisional=is_unsure),
        library=model.library,
        store=made.name,
        made=context.span(made),
        symbol=call.frame.symbol,
        advice=model.advice,
        sketch="".join(describe.sketch(context.keys, value) for value in shown),
        scopes=_scopes(context, call, scopes),
        reach=reach,
        semantic=model.semantic,
        short_lived=in_memory and held.lifetime == "call",
        unseen=unseen,
        open_prefix=prefix is not None and _ends_in_an_id(context, prefix) and not identities(filters),
        holds_replies="Ingestion" not in made.name,
    )


def _metadata_atoms(context: Context, documents: Value | None) -> Sequence[Input]:
    """What the code is seen to put in the documents' metadata, which is hashed with their text."""
    built = (
        [context.evaluator.reduce(part) for part in walk(context.evaluator.reduce(documents), 30)]
        if documents
        else []
    )
    calls = (part for value in built for part in walk(value, 12) if isinstance(part, Call))
    return context.keys.read_all(call.keywords["metadata"] for call in calls if "metadata" in call.keywords)


def _keyed_argument(context: Context, call: Call, name: str) -> Value | None:
    return (
        context.evaluator.argument(call, None, int(name)) if name.isdecimal() else given(context, call, name)
    )


def _has_outside_store(context: Context, made: Call, depth: int = 0) -> bool:
    """A pipeline keeps its entries in its `cache`, and that in a key-value store of its own."""
    inner = given(context, made, "cache")
    if inner is None or depth > 2:
        return False
    held = next(holdings(context, inner), None)
    if held is None or held.made.frame.lifetime != made.frame.lifetime:
        return True
    is_wrapper = held.made.name.startswith(("Ingestion", "Simple"))
    return not is_wrapper or _has_outside_store(context, held.made, depth + 1)


def _setups(context: Context, made: Call) -> list[Call]:
    """GPTCache's `init`, which gives a `Cache()` its files."""
    frames = dict.fromkeys([made.frame, context.frame])
    calls = (e for frame in frames for e in frame.events if isinstance(e, Call) and e.name in _SETUP_CALLS)
    return [
        call
        for call in calls
        if any(
            held.made.node is made.node
            for value in (*filter(None, [call.receiver]), *call.arguments)
            for held in holdings(context, value)
        )
    ]


def _filter_atoms(context: Context, value: Value) -> list[Input]:
    """`Tag("tenant") == None` matches everything, so an id that may be absent is marked."""
    made = context.evaluator.reduce(value)
    if isinstance(made, Op) and made.operator in ("BitAnd", "Eq"):
        return [atom for operand in made.operands for atom in _filter_atoms(context, operand)]
    if isinstance(made, Op) and made.operator in ("BitOr", "NotEq"):
        return []
    options = context.evaluator.options(value)
    if len(options) > 1:
        branches = [_filter_atoms(context, option) for option in options]
        why = "" if all(map(identities, branches)) else "is added only under a condition"
        return [atom._replace(optional=atom.optional or why) for branch in branches for atom in branch]
    atoms = context.keys.read(value)
    is_lookup = isinstance(made, Call) and made.name == "get" and bool(made.args)
    is_tested = any(isinstance(stage, Present) for stage in context.evaluator.steps(value))
    return [
        a._replace(optional=a.optional or "may be None") if is_lookup and not is_tested else a for a in atoms
    ]


def _ends_in_an_id(context: Context, name: Value) -> bool:
    last = texts.pieces(context.evaluator, name)[-1]
    atoms = identities(context.keys.read(last))
    return bool(atoms) and all(atom.direct and not atom.hashed and atom.form != "uuid" for atom in atoms)
