"""The forms in which `rules/models` describes stores and memoizers."""

from dataclasses import dataclass, field
from typing import Literal

from cachelint import words
from cachelint.models import Models, section

Action = Literal["read", "write", "append", "fetch", "claim", "delete", "scan", "count"]
WRITING: tuple[Action, ...] = ("write", "append", "fetch", "claim")


@dataclass(frozen=True)
class Method:
    names: tuple[str, ...]
    action: Action
    """"fetch" reads, and on a miss writes; "claim" writes if the key is absent: a lock, or a fill."""
    key: tuple[str, ...] = ("key",)
    """The leading parameters, which together address the entry."""
    value: str = "value"
    value_position: int | None = None
    """By default, straight after the key."""
    many: bool = False
    """The first argument is a list of keys, or a mapping of keys to values."""
    passes: str = ""
    """For a fetch, the keyword whose value is passed on to the function that computes the entry."""


@section("store")
@dataclass(frozen=True)
class StoreModel:
    name: str
    imports: tuple[str, ...]
    """The classes, factories or objects through which the store is reached."""
    methods: tuple[Method, ...] = ()
    scope_arguments: tuple[str, ...] = ()
    """Keywords of any method that become part of the key."""
    mapping: bool = False
    """It can be used like a dict."""
    in_process: bool = False
    """Entries live in the object, and last only as long as it does."""


@section("memoizer")
@dataclass(frozen=True)
class MemoizerModel:
    name: str
    imports: tuple[str, ...]
    methods: tuple[str, ...] = ()
    """Where the decorator is a method of an object made by one of `imports`, its names."""
    keyed_by: Literal["value", "repr", "str"] = "value"
    separator: str = ""
    """What the arguments' text is joined with, where nothing else frames it."""
    drops_self: bool = False
    keeps_first: bool = False
    """Only the first argument is in the key."""
    drops_self_if: str = ""
    """A keyword, or a function that the decorator is wrapped in."""
    drops_prefix: str = ""
    """Parameters whose names start with this are left out."""
    ignore: str = ""
    """The keyword that lists parameters to leave out."""
    only: str = ""
    """The keyword, or first argument, that names the one parameter to keep."""
    key_function: str = ""
    """The keyword for a function that is given the arguments and gives the whole key."""
    other_key_function: str = ""
    """A second such keyword, which wins."""
    key_function_position: int | None = None
    key_function_skips: int = 0
    """How many arguments of its own the library passes first."""
    constant_key: str = ""
    template_key: str = ""
    """The keyword for a `str.format` template over the arguments."""
    template_key_position: int | None = None
    key_factory: str = ""
    """The keyword, here or on the object, for a function that makes the key function."""
    argument_hashers: str = ""
    """The keyword for a mapping from classes to the functions that stand in for their objects."""
    bypass: str = ""
    """The keyword for a function that, where it is true, has the cache skipped."""
    key_names: bool = False
    """The decorator's own arguments are expressions, as text, that make the whole key."""
    key_extenders: tuple[str, ...] = ()
    """Keywords, here or on the object, for functions whose results are added to the key."""
    store_position: int | None = None
    """Where the decorator is given its store, or a function from `self` to it."""
    users_switch_tenants: bool = False
    """In this framework one user works in several tenants, so the user does not stand for the tenant."""
    private_if_set: str = ""
    """The keyword that puts the user in the key."""
    private_if: dict[str, str] = field(default_factory=dict)
    """Keywords and the values that make the cache one per session."""


def method_named(models: Models, name: str) -> Method | None:
    """What a method of this name usually does, for a store whose library is not known."""
    known = models.derived(method_named, lambda: _by_name(models))
    if name not in known:
        known[name] = _by_verb(name)
    return known[name]


def _by_name(models: Models) -> dict[str, Method | None]:
    methods = (method for model in reversed(models.of(StoreModel)) for method in model.methods)
    return {
        name: method for method in methods for name in method.names if name not in words.LISTS["everyday"]
    }


def _by_verb(name: str) -> Method | None:
    verbs = [word for word in words.words(name) if word != "async"]
    if "_".join(verbs).removeprefix("a") in words.LISTS["filling"]:
        return Method((name,), "fetch")
    is_plain = len(verbs) == 1 or words.LISTS["cache"].union(("json", "obj", "value")).issuperset(verbs[1:])
    for action, word_list in _VERBS if verbs and is_plain else ():
        if not words.LISTS[word_list].isdisjoint((verbs[0], verbs[0].removeprefix("a"))):
            return Method((name,), action)
    return None


_VERBS: tuple[tuple[Action, str], ...] = (("read", "reading"), ("write", "writing"), ("delete", "deleting"))
