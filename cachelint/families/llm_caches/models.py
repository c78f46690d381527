"""The tables for framework caches and chat memories. docs/models/llm-caches.md explains them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from cachelint.flow.values import Call, written_name
from cachelint.models import is_under, section
from cachelint.summaries.evaluator import Evaluator


@section("llm-cache")
@dataclass(frozen=True)
class CacheModel:
    """A cache object."""

    library: str
    imports: tuple[str, ...]
    classes: tuple[str, ...]
    advice: str
    in_memory: bool = False
    """Its entries live and die with the object."""
    semantic: bool = False
    methods: tuple[str, ...] = ()
    """Those that read it."""
    keyed: tuple[str, ...] = ()
    """Their arguments that keep entries apart."""
    documents: tuple[str, ...] = ()
    """Their arguments that take documents, whose metadata is in the key."""
    prefix: str = ""
    """The argument that is matched as a prefix, so that it must not end in an id."""
    suffix: str = ""
    """One that is put after it, if it is given."""
    labels: tuple[str, ...] = ()
    """The constructor's arguments that name the object and keep nothing apart."""


@section("llm-cache-switch")
@dataclass(frozen=True)
class SwitchModel:
    """A cache that serves every call in the process, once it is on."""

    library: str
    imports: tuple[str, ...]
    advice: str
    on: tuple[str, ...] = ()
    """How the dotted names of the functions and attributes that turn it on end. With none, it starts on."""
    calls: tuple[str, ...] = ()
    """The calls and model classes that it serves."""
    own: str = ""
    """Their argument that takes a cache object to use instead, or False for none."""
    keyed: tuple[str, ...] = ()
    """Their arguments that are in the key, with dots between nested keys."""
    model_keyed: tuple[str, ...] = ()
    """The same for a model class, where one finding stands for all the models that lack them."""
    bypass: tuple[str, ...] = ()
    """Their arguments that skip the cache when true, or, after "!", when false."""


@section("chat-memory")
@dataclass(frozen=True)
class MemoryModel:
    classes: tuple[str, ...]
    imports: tuple[str, ...] = ()
    """With none, the class's name is telling enough."""
    key: tuple[str, ...] = ()
    """The argument that names the conversation, and any others that add to its address."""
    key_position: int | None = None
    key_with_each_call: bool = False
    """Its methods take the key too, by the same name, and theirs wins."""
    random_key: bool = False
    """Without a key it makes one up."""
    external: bool = False
    """Its messages outlive the object."""
    store: tuple[str, ...] = ()
    """Arguments that make them do so."""
    store_position: int | None = None
    wraps: tuple[str, ...] = ()
    """Arguments that take another memory, which then holds the messages."""
    remembers: bool = True
    """False if it keeps nothing unless it is given a memory."""
    methods: tuple[str, ...] = ()
    """Those that add to the conversation."""


class OfClasses(Protocol):
    @property
    def imports(self) -> tuple[str, ...]: ...

    @property
    def classes(self) -> tuple[str, ...]: ...


M = TypeVar("M", bound=OfClasses)


def model_of(evaluator: Evaluator, models: Sequence[M], call: Call) -> M | None:
    """The model of the class that the call makes, by its constructor or a `from_` method."""
    origin = evaluator.origin(call.func)
    *_, owner, name = f"..{origin or written_name(call.func)}".split(".")
    if not origin and evaluator.callee(call):
        return None
    name = owner if name.startswith("from_") else name
    return next(
        (m for m in models if name in m.classes and (not m.imports or is_under(origin, m.imports))), None
    )


def last_names(dotted: Iterable[str]) -> frozenset[str]:
    return frozenset(name.rpartition(".")[2] for name in dotted)
