"""When a site cannot be judged where it stands, and its callers or subclasses must be traced."""

from collections.abc import Sequence

from cachelint.families import coverage
from cachelint.families.context import Context
from cachelint.families.parts import Part
from cachelint.families.stores.anchors import is_only_packed
from cachelint.families.stores.facts import Site
from cachelint.families.stores.operations import Operation
from cachelint.flow.values import Attr, Function, Param, plain, walk
from cachelint.principals.inputs import Input
from cachelint.words import PERSONAL, Kind


def key_hooks(context: Context, operation: Operation) -> set[str]:
    """Methods and attributes of `self` that make the key, which a subclass may replace."""
    function = context.subject
    receiver = function.receiver if isinstance(function, Function) else None
    parts = (value for part in operation.key for value in walk(part, 60))
    return {value.name for value in parts if isinstance(value, Attr) and plain(value.base) is receiver}


def needs_callers(context: Context, site: Site, main: Operation, inputs: Sequence[Input]) -> bool:
    """Whether the function is a wrapper: its callers supply the store, the key or the value."""
    if (
        context.frame.enclosing
        and not _is_decided(site)
        and any(_is_wrapped_function(context, each) for each in inputs)
    ):
        return True  # a decorator, whose options may change the key at each use
    if _is_decided(site) or (not site.grants and any(map(_settles, site.key))):
        return False
    is_open = site.unseen is not None and site.unseen.source == "parameter"
    if site.lifetime == "unknown" or (is_open and not site.computes):
        return True
    return _is_handed_in(context, main, inputs) and (is_open or coverage.row_id(site.key) is None)


def is_generic_write(context: Context, site: Site, main: Operation) -> bool:
    """`self._entries[key] = value`, which is no cache in itself, but which callers may use as one."""
    is_open = site.unseen is not None and site.unseen.source == "parameter"
    given = (p for p in context.frame.parameters.values() if isinstance(p, Param) and not p.receiver_class)
    is_handed_in = main.value is not None and any(is_only_packed(main.value, each) for each in given)
    return main.action == "write" and (is_open or (is_handed_in and not site.library))


def gains_from_callers(site: Site) -> bool:
    """Whether a site that can be judged where it stands might be judged better where it is called."""
    if _is_decided(site) or any(map(_settles, site.key)):
        return False
    if site.unseen:
        return site.computes
    missing = [
        part
        for part in site.inputs
        if coverage.is_private(part) and coverage.coverage(part, site.key) == coverage.Coverage.NO
    ]
    if coverage.row_id(site.key) or site.lifetime == "instance":
        # They show whether the id was checked, and whether the object outlives a request.
        return site.computes and any(
            p.exact and p.kind in (Kind.TENANT, Kind.USER, Kind.CREDENTIAL, Kind.MODEL) for p in missing
        )
    if missing and all(
        p.kind == Kind.CREDENTIAL or ("." in p.label and p.kind != Kind.MODEL) for p in missing
    ):
        # They may pass the operator's own settings.
        return all(part.source == "parameter" and not part.label.startswith("request") for part in missing)
    if site.computes and not missing and not coverage.scopes(site.key):
        # What they pass tells what an input means. A singleton's optional argument is a setting.
        given = (p for p in site.inputs if p.source == "parameter" and not (site.keyless and p.optional))
        return any(not (p.kind or p.covered or p.tested) for p in given)
    if any(p.switched or (p.kind == Kind.SESSION and p.source == "parameter") for p in site.key):
        return True  # They set the switch, or take the conversation's id from the client.
    # They may put an identity inside some other argument.
    return bool(missing) and any(
        p.source == "parameter" and not p.kind and p.form == "other" for p in site.key
    )


def _is_decided(site: Site) -> bool:
    return site.lifetime == "call" or site.coordinates or bool(site.dropped) or not site.writes


def _is_wrapped_function(context: Context, found: Input) -> bool:
    given = found.root
    return found.called and given is found.value and found.value.frame is not context.frame


def _settles(part: Part) -> bool:
    is_a_conversations = part.kind == Kind.SESSION and "session" not in part.label.lower()
    return bool(coverage.scopes([part]) & PERSONAL) and not (part.switched or is_a_conversations)


def _is_handed_in(context: Context, main: Operation, inputs: Sequence[Input]) -> bool:
    """Whether the traced function's caller supplies the value, or the function that computes it."""
    if any(each.called and each.source == "parameter" and each.root is each.value for each in inputs):
        return True
    stored = main.origin.stored
    given = [p for p in context.frame.parameters.values() if isinstance(p, Param) and not p.receiver_class]
    uncovered = {each.root for each in inputs if not each.covered and not each.kind}
    return stored is not None and any(p in uncovered and is_only_packed(stored, p) for p in given)
