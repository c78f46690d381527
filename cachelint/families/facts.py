"""What the analysis hands to the checks: plain frozen records that can be stored as JSON."""

import dataclasses
import functools
import json
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

from cachelint.findings import FileError, Related, Span

if TYPE_CHECKING:
    from cachelint.families.deployment.facts import DeploymentFacts
    from cachelint.principals.learning import Principals
    from cachelint.project.config import Config

T = TypeVar("T")

_SCALARS = frozenset({str, int, bool, float, type(None)})
_FIELDS: dict[type, tuple[str, ...]] = {}
_MAKERS: dict[str, Callable[[list[Any]], Any]] = {"frozenset": frozenset}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


@dataclass_transform(frozen_default=True)
def fact(cls: type[T]) -> type[T]:
    """Declare a record whose fields are scalars, spans, other records, and tuples of those."""
    # Each method that `dataclass` writes, and a missing docstring, costs time at every start.
    cls.__doc__ = cls.__doc__ or cls.__name__
    _register(dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls), cls.__name__)
    name, *fields = _FIELDS[cls]
    values = operator.attrgetter("__class__.__name__", *fields)
    methods = {
        "__eq__": lambda self, other: type(other) is type(self) and values(self) == values(other),
        "__hash__": lambda self: hash(values(self)),
        "__repr__": lambda self: f"{name}({', '.join(f'{each}={getattr(self, each)!r}' for each in fields)})",
    }
    for method in methods.keys() - vars(cls).keys():
        setattr(cls, method, methods[method])
    return cls


def register_records(module: ModuleType) -> None:
    """Lets the dataclasses and named tuples that a module defines be stored like facts."""
    for name, cls in vars(module).items():
        if isinstance(cls, type) and cls.__module__ == module.__name__:
            _register(cls, f"{module.__name__}.{name}")


def _register(cls: Any, name: str) -> None:
    assert name not in _MAKERS, f"two facts are named {name}"
    if not dataclasses.is_dataclass(cls):
        _FIELDS[cls], _MAKERS[name] = (name, *cls._fields), functools.partial(tuple.__new__, cls)
        return
    fields = [field.name for field in dataclasses.fields(cls)]
    kind: Any = cls

    def make(values: list[Any]) -> Any:
        # Several times faster than a frozen dataclass's own constructor.
        record = object.__new__(kind)
        record.__dict__.update(zip(fields, values, strict=True))
        return record

    _FIELDS[kind], _MAKERS[name] = (name, *fields), make


_register(Span, "Span")
_register(Related, "Related")
_register(FileError, "FileError")


def to_plain(value: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in _FIELDS:
        name, *fields = _FIELDS[kind]
        return {name: [to_plain(getattr(value, field)) for field in fields]}
    if kind is tuple or kind is list:
        return [to_plain(item) for item in value]
    if kind is frozenset:
        return {"frozenset": [to_plain(item) for item in sorted(value)]}
    if isinstance(value, (str, int)):  # A member of an enumeration is stored as its value.
        return value
    raise TypeError(f"a fact cannot hold a {kind.__name__}")


def from_plain(plain: Any) -> Any:
    if type(plain) is list:
        return tuple([item if type(item) in _SCALARS else from_plain(item) for item in plain])
    if type(plain) is dict:
        ((name, fields),) = plain.items()
        return _MAKERS[name]([item if type(item) in _SCALARS else from_plain(item) for item in fields])
    return plain


def to_text(record: object) -> str:
    return _encode(to_plain(record))


def from_text(text: str) -> Any:
    return from_plain(json.loads(text))


@fact
class CallChain:
    """The calls through which an operation was reached."""

    at: Span
    entry: str
    """The traced function, as "path:name"."""
    via: tuple[str, ...]
    """The functions between it and the operation."""
    provisional: bool
    """Callers know more: where the operation was also reached through `entry`, that view replaces this."""


def settled(found: Iterable[T]) -> list[T]:
    """Of records with a `chain`, those that no caller's view replaces."""
    pairs: list[tuple[T, CallChain]] = [(record, record.chain) for record in found]  # type: ignore[attr-defined]
    passed = {(chain.at, name) for _, chain in pairs for name in chain.via if name != chain.entry}
    return [record for record, c in pairs if not (c.provisional and (c.at, c.entry) in passed)]


@dataclasses.dataclass(frozen=True)
class Facts:
    """All that is known of one project."""

    config: "Config"
    records: Mapping[type, Sequence[Any]]
    deployment: "DeploymentFacts"
    principals: "Principals"

    @property
    def identity_words(self) -> Mapping[str, int]:
        return self.principals.mentions

    def of(self, kind: type[T]) -> Sequence[T]:
        return self.records.get(kind, ())

    @property
    def tenant_word(self) -> str | None:
        """What the project calls a tenant, if it shows any sign of them."""
        counts = {word: count for word, count in self.identity_words.items() if word != "user"}
        return max(sorted(counts), key=counts.__getitem__) if counts else None

    @property
    def has_tenants(self) -> bool:
        return self.config.tenancy == "multi" or (
            self.config.tenancy == "auto" and self.tenant_word is not None
        )

    @property
    def has_principals(self) -> bool:
        return self.has_tenants or "user" in self.identity_words
