"""What is recorded of each use of a store."""

from collections.abc import Iterable

from cachelint.families.facts import CallChain, fact
from cachelint.families.identity.atoms import Atom
from cachelint.families.stores.models import WRITING
from cachelint.findings import Input, Span


@fact
class Part:
    """A part of a key, or an input of a value. The fields are those of `Atom`."""

    label: str
    span: Span
    source: str
    kind: str | None = None
    exact: bool = True
    via: str | None = None
    form: str = "other"
    client: str = ""
    optional: str = ""
    switched: bool = False
    omitted: bool = False
    hashed: bool = False
    weak: str = ""
    cut: bool = False
    ambiguous: str = ""
    unframed: bool = False
    covered: bool = False
    authorised: bool = False
    """Checked against the authenticated principal on the way to every hit."""
    from_store: bool = False
    """Added by the client or by the store's location, and not written in the key."""


def part_of(atom: Atom, span: Span, authorised: bool = False, from_store: bool = False) -> Part:
    copied = {name: getattr(atom, name) for name in _COPIED}
    return Part(span=span, authorised=authorised, from_store=from_store, **copied)


def key_inputs(parts: Iterable[Part]) -> tuple[Input, ...]:
    found = (
        Input(
            part.label,
            "unread" if part.form == "opaque" else "ambient" if part.source == "context" else "local",
            "sometimes" if part.optional else "partly" if part.cut or part.weak else "always",
            str(part.kind) if part.kind and part.exact else "",
        )
        for part in parts
        if part.source != "deployment"
    )
    return tuple(dict.fromkeys(found))


_COPIED = [name for name in Part.__annotations__ if name in Atom._fields]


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
    """The identities that the caching function has at hand."""
    uses: tuple[Use, ...]
    hashed_text: str = ""
    """Constants that go into a hash in the key, and so tell it from other keys of the same sketch."""
    memoizer: bool = False
    keyless: bool = False
    computes: bool = False
    """It reads the entry, and fills it on a miss."""
    coordinates: bool = False
    """A lock, a counter or a flag."""
    conversation: bool = False
    """The value is a history of messages."""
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
