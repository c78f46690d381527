"""What is recorded of each use of a store."""

from cachelint.families.facts import CallChain, fact
from cachelint.families.parts import Part
from cachelint.families.stores.models import WRITING
from cachelint.findings import Span


@fact
class Use:
    action: str
    span: Span
    """The key as the store or its wrapper is given it."""
    symbol: str


@fact
class Site:
    """All that one traced function does with one key."""

    chain: CallChain
    store: str
    """The variable or object, as the code names it."""
    store_id: str
    """The same for two sites that may reach the same entries."""
    library: str
    """Empty for a store that is known only by its name or by how it is used."""
    lifetime: str
    """"process", "instance", "call", or "unknown" for a mapping that callers pass in."""
    span: Span
    """The key expression, outside any wrappers."""
    symbol: str
    sketch: str
    builder: str
    """The project function that makes the key, as "path:name"."""
    builder_span: Span | None
    key: tuple[Part, ...]
    inputs: tuple[Part, ...]
    reach: tuple[Part, ...]
    """The identities that are in scope in the caching function."""
    uses: tuple[Use, ...]
    dropped: tuple[Part, ...] = ()
    """Identities that the key's builder or the entry's accessor is given, and makes no use of."""
    unseen: Part | None = None
    """A part of the key that is put together out of sight, and so may hold any identity."""
    hashed_text: str = ""
    """Constants that go into a hash in the key, and so tell it from other keys of the same sketch."""
    builder_takes_any: bool = False
    """It joins its `*parts`, so each caller decides what the key holds."""
    memoizer: bool = False
    keyless: bool = False
    is_cache: bool = True
    """False for a mapping that nothing shows to be a cache, such as a registry."""
    computes: bool = False
    """It reads the entry, and fills it on a miss."""
    coordinates: bool = False
    """It stores no data: a lock, a counter or a flag."""
    conversation: bool = False
    """The value is a conversation's messages."""
    grants: bool = False
    """The value is a set of rights, which differ for one user from tenant to tenant."""
    stores_identity: bool = False
    """The value is just an identity, as in a table from codes to users."""
    owner_checked: bool = False
    """A hit is compared with the caller before it is used."""
    oracle: Span | None = None
    """Where a hit that is someone else's ends in an error."""
    gate: Part | None = None
    """A permission check that only a miss goes through."""

    @property
    def writes(self) -> bool:
        return any(use.action in WRITING for use in self.uses)

    @property
    def reads(self) -> bool:
        return any(use.action in ("read", "fetch") for use in self.uses)


@fact
class KeyFunction:
    """Settings that put something in every key of one store."""

    store_id: str
    parts: tuple[Part, ...]


@fact
class SchemaPerTenant:
    """Settings under which every query reads the present tenant's own tables."""

    span: Span
    shared_apps: tuple[str, ...]
