"""When a site cannot be judged where it stands, and its callers or subclasses must be traced."""

from collections.abc import Sequence

from cachelint.families.context import Context
from cachelint.families.identity.atoms import Atom
from cachelint.families.stores import coverage
from cachelint.families.stores.anchors import is_only_packed
from cachelint.families.stores.facts import Site
from cachelint.families.stores.homes import is_cache_name
from cachelint.families.stores.operations import Operation
from cachelint.flow.values import (
    Call,
    Function,
    Param,
    plain,
    walk,
)
from cachelint.principals.words import PERSONAL, Kind

_THIN_WRAPPER = 12


def key_hooks(context: Context, operation: Operation) -> set[str]:
    """Methods of `self` that make the key, which a subclass may replace."""
    function = context.subject
    receiver = function.receiver if isinstance(function, Function) else None
    parts = (value for part in operation.key for value in walk(part, 60))
    return {v.name for v in parts if isinstance(v, Call) and v.receiver and plain(v.receiver) is receiver}


def callers_know_more(
    context: Context, site: Site, main: Operation, written: Sequence[Atom], inputs: Sequence[Atom]
) -> bool:
    given = [atom for atom in written if atom.source in ("parameter", "instance")]
    held = coverage.scopes(site.key)
    if site.lifetime == "call" or main.action == "count":
        return False
    if not site.writes:
        is_thin = main.event.frame is context.frame and len(context.frame.events) < _THIN_WRAPPER
        unseen = coverage.unseen_part(site.key)
        return (
            is_thin and unseen is not None and unseen.source == "parameter" and not is_cache_name(site.symbol)
        )
    if site.lifetime == "unknown":
        return not held & PERSONAL
    if unseen := coverage.unseen_part(site.key):
        is_own = unseen.source == "instance" and site.computes and main.event.frame.depth == 0
        may_leak = (site.grants or not held & PERSONAL) and not site.coordinates
        return (is_own or unseen.source == "parameter") and may_leak
    if site.coordinates or not (site.computes or main.store.is_known):
        return False
    is_about_one_row = coverage.resource_id(site.key) is not None
    if _is_handed_in(context, main, inputs):
        return not is_about_one_row and (not held & PERSONAL or site.grants)
    missing = coverage.uncovered(site)
    if main.event.frame.depth > 1 or not (missing or any(part.optional for part in site.key if part.kind)):
        return False
    if is_about_one_row or site.lifetime == "instance":
        return site.computes and any(
            part.exact and part.kind in (Kind.TENANT, Kind.USER, Kind.MODEL) for part in missing
        )
    # Callers may pass the operator's own credential, or an identity inside some other argument.
    if all(part.kind == Kind.CREDENTIAL for part in missing):
        return any(part.source == "parameter" for part in (missing or site.key))
    return any(atom.source == "parameter" and not atom.kind and atom.form == "other" for atom in given)


def _is_handed_in(context: Context, main: Operation, inputs: Sequence[Atom]) -> bool:
    """Whether the traced function's caller supplies the value, or the function that computes it."""
    if any(atom.called and atom.source == "parameter" and atom.root is atom.value for atom in inputs):
        return True
    stored = main.origin.stored
    given = [p for p in context.frame.parameters.values() if isinstance(p, Param) and not p.receiver_class]
    uncovered = {atom.root for atom in inputs if not atom.covered and not atom.kind}
    return stored is not None and any(p in uncovered and is_only_packed(stored, p) for p in given)
