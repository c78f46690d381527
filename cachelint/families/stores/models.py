"""The forms in which `rules/models` describes stores and memoizers."""

from dataclasses import dataclass, field
from typing import Literal

from cachelint.models import section

Action = Literal["read", "write", "append", "fetch", "delete", "scan", "count"]
WRITING: tuple[Action, ...] = ("write", "append", "fetch")


@dataclass(frozen=True)
class Method:
    names: tuple[str, ...]
    action: Action
    """"fetch" reads, and on a miss writes; "count" is a counter or a lock; "scan" matches a pattern."""
    key: tuple[str, ...] = ("key",)
    """The leading parameters, which together address the entry."""
    value: str = "value"
    value_position: int | None = None
    """By default, straight after the key."""
    many: bool = False
    """The first argument is a list of keys, or a mapping of keys to values."""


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
    key_function_position: int | None = None
    key_function_skips: int = 0
    """How many arguments of its own the library passes first."""
    constant_key: str = ""
    template_key: str = ""
    """The keyword for a `str.format` template over the arguments."""
    key_extenders: tuple[str, ...] = ()
    """Keywords, here or on the object, for functions whose results are added to the key."""
    store_position: int | None = None
    """Where the decorator is given its store, or a function from `self` to it."""
    private_if: dict[str, str] = field(default_factory=dict)
    """Keywords and the values that make the cache one per session."""
