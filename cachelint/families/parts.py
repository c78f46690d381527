"""An input as the checks see it: with its place in the source, and fit to be stored."""

from collections.abc import Iterable

from cachelint import findings
from cachelint.families.facts import fact
from cachelint.findings import Span
from cachelint.principals.inputs import Input


@fact
class Part:
    """A part of a key, or an input of a value. The fields are those of `Input`."""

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
    waived: bool = False
    omitted: bool = False
    hashed: bool = False
    weak: str = ""
    cut: bool = False
    ambiguous: str = ""
    unframed: bool = False
    tested: bool = False
    covered: bool = False
    axes: tuple[str, ...] = ()
    authorised: bool = False
    """Checked against the authenticated principal on the way to every hit."""
    from_store: bool = False
    """Added by the client or by the store's location, and not written in the key."""


_COPIED = [name for name in Part.__annotations__ if name in Input._fields and name != "axes"]


def part_of(found: Input, span: Span, authorised: bool = False, from_store: bool = False) -> Part:
    copied = {name: getattr(found, name) for name in _COPIED}
    return Part(
        span=span, axes=tuple(sorted(found.axes)), authorised=authorised, from_store=from_store, **copied
    )


def key_inputs(parts: Iterable[Part]) -> tuple[findings.Input, ...]:
    found = (
        findings.Input(
            part.label,
            "unread" if part.form == "opaque" else "ambient" if part.source == "context" else "local",
            "sometimes"
            if part.optional and not part.optional.startswith("defaults")
            else "partly"
            if part.cut or part.weak
            else "always",
            str(part.kind) if part.kind and part.exact else "",
        )
        for part in parts
        if part.source != "deployment" and not part.omitted
    )
    return tuple(dict.fromkeys(found))
