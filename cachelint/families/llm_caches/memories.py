"""Frameworks' chat memories: the key that names a conversation, or the object that holds one."""

from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.engines.holders import (
    Held,
    ask_who_made,
    given,
    holdings,
    identities,
    is_handed_in,
    parts,
)
from cachelint.families.engines.reach import at_hand
from cachelint.families.keys import describe
from cachelint.families.llm_caches.facts import Conversation
from cachelint.families.llm_caches.models import MemoryModel, model_of
from cachelint.families.parts import Part
from cachelint.flow.values import Attr, Call, Function, Value, plain, written_name
from cachelint.principals.inputs import Input
from cachelint.words import Kind

_MEMORY_ARGUMENTS = ("memory", "chat_memory", "model_context", "session")
_RUNS = frozenset({"invoke", "ainvoke", "stream", "astream", "astream_events", "update_state"})
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
_RESETS = frozenset({"reset", "clear", "on_reset", "areset", "aclear", "load_state"})
_MOST_DEPTH = 3


def extract(context: Context) -> Iterator[Conversation]:
    models = context.models.of(MemoryModel)
    classes, methods = context.models.derived(
        extract, lambda: ({c for m in models for c in m.classes}, {n for m in models for n in m.methods})
    )
    for call in context.events:
        if not isinstance(call, Call):
            continue
        is_maker = not classes.isdisjoint(written_name(call.func).split(".")[-2:])
        model = model_of(context.evaluator, models, call) if is_maker else None
        if model:
            yield from _keyed(context, model, call)
        if model or not call.keywords.keys().isdisjoint(_MEMORY_ARGUMENTS):
            for name in _MEMORY_ARGUMENTS if not context.evaluator.callee(call) else ():
                if (memory := given(context, call, name)) and call.frame.lifetime == "call":
                    yield from _objects(context, call, memory)
        if call.name in methods and call.receiver and _uses_own_memory(call):
            yield from _objects(context, call, call.receiver, method=call.name)
        if call.name in _RUNS:
            yield from _thread(context, call)
        elif call.name == "RunnableWithMessageHistory":
            yield from _history_factory(context, call)


def _uses_own_memory(call: Call) -> bool:
    is_reset = any(isinstance(event, Call) and event.name in _RESETS for event in call.frame.events)
    return not is_reset and call.keywords.keys().isdisjoint(("chat_history", *_MEMORY_ARGUMENTS))


def _keyed(context: Context, model: MemoryModel, made: Call) -> Iterator[Conversation]:
    """A memory whose messages are in a store, under a key."""
    stores = [value for name in model.store if (value := given(context, made, name, model.store_position))]
    if (
        model.key_with_each_call
        or not model.key
        or not (model.external or any(_is_shared_store(context, store) for store in stores))
    ):
        return
    key = given(context, made, model.key[0], model.key_position)
    if model.random_key and context.evaluator.constant(key, key and ...) is None:
        return
    others = [value for name in model.key[1:] if (value := given(context, made, name))]
    picks = [atom for store in stores for held in holdings(context, store) for atom in held.picks]
    added = identities([*context.keys.read_all([*others, *stores]), *picks])
    yield _under_key(context, made, _class_name(made), model.key[0], key, added)


def _is_shared_store(context: Context, store: Value) -> bool:
    if context.evaluator.constant(store, ...) in (None, ":memory:"):
        return False
    held = next(holdings(context, store), None)
    return held is None or held.lifetime != "call" or not held.made.name.startswith("Simple")


def _under_key(
    context: Context, use: Call, store: str, argument: str, key: Value | None, added: Sequence[Input]
) -> Conversation:
    atoms = context.keys.read(key) if key else ()
    is_random = any(atom.form == "random" and atom.value.frame.lifetime != "process" for atom in atoms)
    unseen = is_handed_in(atoms) or any(
        a.source == "computed" and a.form != "random" and not a.kind for a in atoms
    )
    found = identities(atoms) + list(added)
    reach = at_hand(context, use.frame)
    has_session = any(atom.kind == Kind.SESSION and not atom.optional for atom in found)
    return Conversation(
        chain=context.chain(use, provisional=not (is_random or has_session)),
        store=store,
        span=context.span(use),
        symbol=use.frame.symbol,
        argument=argument,
        sketch=describe.sketch(context.keys, key) if key else "",
        key=parts(context, found),
        reach=reach,
        shared=not is_random,
        unseen=unseen,
    )


def _objects(
    context: Context, use: Call, memory: Value, method: str = "", outer: Held | None = None, depth: int = 0
) -> Iterator[Conversation]:
    """The objects behind `memory` that hold messages themselves, and keyed ones that were made earlier."""
    while isinstance(source := plain(memory), Attr) and source.name in ("chat_memory", "memory"):
        if next(holdings(context, memory), None):
            break
        memory, method = source.base, ""
    if not {"memory", "history"}.isdisjoint(words.words(written_name(memory))):
        ask_who_made(context, memory)
    for held in dict.fromkeys(holdings(context, memory)):
        model = model_of(context.evaluator, context.models.of(MemoryModel), held.made)
        if model is None or (method and method not in model.methods):
            continue
        if outer and held.made.frame is outer.made.frame:
            held = Held(held.made, outer.lifetime, (*outer.picks, *held.picks))
        if method and model.key_with_each_call:
            key = given(context, use, model.key[0]) or _last_positional_key(use)
            key = key or given(context, held.made, model.key[0], model.key_position)
            address = [
                *held.made.args[:1],
                *filter(None, (given(context, held.made, n) for n in model.key[1:])),
            ]
            if key:
                added = identities(context.keys.read_all(address))
                yield _under_key(context, use, _class_name(held.made), model.key[0], key, added)
                continue
        inner = [value for name in model.wraps if (value := given(context, held.made, name))]
        for value in inner if depth < _MOST_DEPTH else ():
            yield from _objects(context, use, value, outer=held, depth=depth + 1)
        if not inner and model.remembers and held.lifetime != "call":
            yield from _holding(context, use, model, held, at_hand(context, use.frame))


def _last_positional_key(use: Call) -> Value | None:
    """RedisVL's writers take it after the message, or after the prompt and the reply."""
    position = {"store": 2, "add_message": 1, "add_messages": 1}.get(use.name, len(use.args))
    return use.args[position] if position < len(use.args) else None


def _holding(
    context: Context, use: Call, model: MemoryModel, held: Held, reach: Sequence[Part]
) -> Iterator[Conversation]:
    made = held.made
    key = given(context, made, model.key[0], model.key_position) if model.key else None
    own = identities([*held.picks, *(context.keys.read(key) if key else ())])
    if held.lifetime == "instance":
        # An object may serve one conversation, unless its methods are told whose each call is.
        reach = [part for part in reach if part.source in ("parameter", "context")]
    is_unsure = held.lifetime == "instance" or is_handed_in(held.picks) or not reach
    yield Conversation(
        chain=context.chain(use, provisional=is_unsure),
        store=_class_name(made),
        span=context.span(made),
        symbol=made.frame.symbol,
        argument="",
        sketch=", ".join(f"{{{atom.label}}}" for atom in own),
        key=parts(context, own),
        reach=tuple(reach),
        shared=True,
        unseen=is_handed_in(held.picks) and not own and made.frame.function is not None,
    )


def _class_name(made: Call) -> str:
    names = written_name(made.func).split(".")
    return names[-2] if names[-1].startswith("from_") and len(names) > 1 else names[-1]


def _thread(context: Context, call: Call) -> Iterator[Conversation]:
    """LangGraph's `thread_id`, and the `session_id` of a LangChain runnable with a history."""
    position = 0 if call.name == "update_state" else 1
    if context.evaluator.argument(call, "config", position) is None:
        return
    keys = {name: given(context, call, f"config.configurable.{name}", position) for name in _THREAD_KEYS}
    name, key = next(((name, key) for name, key in keys.items() if key), ("", None))
    if key is None or _has_own_checkpointer(context, call):
        return
    others = [given(context, call, "config.configurable.checkpoint_ns", position)]
    if name != "thread_id":
        others.append(given(context, call, "config.configurable", position))
    store = "LangGraph checkpointer" if name == "thread_id" else "message history"
    added = [atom for atom in identities(context.keys.read_all(filter(None, others))) if atom.label != name]
    yield _under_key(context, call, store, name, key, added)


def _has_own_checkpointer(context: Context, call: Call) -> bool:
    """Whether the graph keeps no state, or keeps it in an object that no other session gets."""
    graph = call.receiver and next(holdings(context, call.receiver), None)
    if not graph or not context.evaluator.origin(graph.made.func).startswith(
        ("langgraph", "langchain.agents")
    ):
        return False
    saver = given(context, graph.made, "checkpointer", 0 if graph.made.name == "compile" else None)
    if saver is None:
        return not graph.made.spreads
    held = next(holdings(context, saver), None)
    if held is None or "Memory" not in held.made.name:
        return False
    picks = (*held.picks, *(graph.picks if held.made.frame is graph.made.frame else ()))
    return any(atom.kind == Kind.SESSION for atom in picks) or held.lifetime == graph.lifetime == "call"


def _history_factory(context: Context, call: Call) -> Iterator[Conversation]:
    """A factory is asked for one session's history, so it must not give every session the same."""
    evaluator = context.evaluator
    factory = given(context, call, "get_session_history", 1)
    function = factory and evaluator.reduce(factory)
    if not isinstance(function, Function):
        return
    frame = evaluator.trace(function, None)
    asked = [value for value in frame.parameters.values() if value is not function.receiver]
    reach = [Part(getattr(v, "name", ""), context.span(v), "parameter", Kind.SESSION) for v in asked[-1:]]
    result = evaluator.result(frame)
    for held in holdings(context, result) if result else ():
        model = model_of(evaluator, context.models.of(MemoryModel), held.made)
        if model and held.lifetime == "process" and not held.picks:
            yield from _holding(context, call, model, held, reach)
        elif model and held.made.frame is frame and function.closure:
            yield from _keyed(context, model, held.made)
