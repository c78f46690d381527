"""What the analysis hands to the checks: plain frozen records that can be stored as JSON."""

import dataclasses
import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast, dataclass_transform

import msgspec

from cachelint.findings import Span

if TYPE_CHECKING:
    from cachelint.families.deployment.facts import DeploymentFacts
    from cachelint.principals.learning import Principals
    from cachelint.project.config import Config

T = TypeVar("T")

_KINDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True)
def fact(cls: type[T]) -> type[T]:
    """Declare a record whose fields are scalars, spans, other records, and tuples of those.

    It is read back by its annotations, so they must be exact.
    """
    # Each method that `dataclass` writes, and a missing docstring, costs time at every start.
    cls.__doc__ = cls.__doc__ or cls.__name__
    name = cls.__name__
    assert name not in _KINDS, f"two facts are named {name}"
    _KINDS[name] = dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
    fields = [field.name for field in dataclasses.fields(cast(Any, cls))]
    values = operator.attrgetter("__class__.__name__", *fields)
    methods = {
        "__eq__": lambda self, other: type(other) is type(self) and values(self) == values(other),
        "__hash__": lambda self: hash(values(self)),
        "__repr__": lambda self: f"{name}({', '.join(f'{each}={getattr(self, each)!r}' for each in fields)})",
    }
    for method in methods.keys() - vars(cls).keys():
        setattr(cls, method, methods[method])
    return cls


def to_text(record: object) -> str:
    # msgspec's own JSON refuses the lone surrogates that file names and string literals can hold.
    plain = type(record).__name__, msgspec.to_builtins(record, order="deterministic")
    return json.dumps(plain, separators=(",", ":"), check_circular=False)


def from_text(text: str, kind: type | None = None) -> Any:
    """`kind` is needed for a record that was not declared with `fact`."""
    name, plain = json.loads(text)
    return msgspec.convert(plain, kind or _KINDS[name])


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
