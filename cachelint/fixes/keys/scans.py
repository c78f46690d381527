"""Whether scans, and patterns in deployment files, will still find a key once it is scoped."""

import ast
import re

from cachelint.fixes.keys.key import Key, Side
from cachelint.fixes.keys.routes import Route
from cachelint.fixes.keys.shapes import HOLE, MARK, WILDCARD, covers
from cachelint.fixes.keys.stores import Store
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import call_of, last_name, parent, text_of
from cachelint.flow.values import Call

_SIDES: tuple[Side, ...] = ("start", "end")
_TESTS: dict[str, tuple[Side, ...]] = {"startswith": ("start",), "endswith": ("end",)}


def as_pattern(shape: str) -> str:
    return re.sub(r"(?:[*?]|\[[^]]+\])+", WILDCARD, shape)


def check_scan(key: Key, route: Route, store: Store, is_reached: bool = False) -> None:
    """Raises Unsure if it would lose the key, on whichever side of it the scope goes."""
    scan, routes = route.operation, key.routes
    for batch in (each for each in routes.flow.trace.stages(scan.store) if isinstance(each, Call)):
        if "many" in batch.name and key.uses.keys().isdisjoint(getattr(batch.node, "args", ())):
            return  # It walks the result of a batch read of other keys.
    for shape in ["*"] if scan.key is scan.node else routes.shapes(route):
        written = f"{shape}*" if scan.method.endswith("prefix") else shape
        pattern = as_pattern(written)
        if not key.likenesses([pattern], is_reached):
            continue
        if HOLE in pattern and (callers := routes.from_callers(route)) is not None:
            for longer in callers.near([WILDCARD]):
                check_scan(key, longer, store)
        elif HOLE not in pattern and "?" not in written and all(covers(pattern, each) for each in key.frames):
            if inspected := routes.stores.listing(scan, store).inspected:
                reason = f"the keys of a scan are picked by their text at {place(inspected[0])}"
                _keep_text(key, route, store, set(_SIDES), reason)
        elif pattern.strip(WILDCARD) != HOLE or is_reached:
            reason = f"the pattern at {place(route.entry)} would no longer match the key"
            is_open = {"start": written.endswith("*"), "end": written.startswith("*")}
            _keep_text(key, route, store, {side for side in _SIDES if is_open[side]}, reason)


def check_deployment(key: Key) -> None:
    """An ACL's `~summary:*`, or a script that clears the cache."""
    code = key.routes.flow.code
    for lead in filter(None, (shape.partition(HOLE)[0] for shape in key.stored)):
        rest = "" if lead[-1].isalnum() else r"[^\s\"']*"
        pattern = re.compile(rf"(?<![\w-]){re.escape(lead)}{rest}\*([^\s\"']?)".encode())
        for path in code.project.deployment_files:
            if after_stars := pattern.findall(code.read(path)):
                reason = f"{path} has a pattern for `{lead}`, which would no longer match the key"
                _choose_side(key, set() if any(after_stars) else {"start"}, reason)


def _keep_text(key: Key, route: Route, store: Store, sides: set[Side], reason: str) -> None:
    """The keys that it finds will be longer, so they may only be tested and go back to the store."""
    listing = key.routes.stores.listing(route.operation, store)
    if not {*listing.inspected, *key.routes.stores.table(store).fed}.issuperset(listing.ends):
        raise Unsure(reason)
    _choose_side(key, sides.intersection(*(_sides_read(key, each) for each in listing.inspected)), reason)


def _choose_side(key: Key, sides: set[Side], reason: str) -> None:
    # A wrapper must not hash the key, or put text of its own on the side where the scope goes.
    is_free = {
        "start": all(frame.find(MARK) == len(frame) - 1 for frame in key.frames),
        "end": all(frame.rfind(MARK) == 0 for frame in key.frames),
    }
    possible = [side for side in _SIDES if side in sides and is_free[side] and key.known_by in (None, side)]
    if not possible:
        raise Unsure(reason)
    key.known_by = possible[0]


def _sides_read(key: Key, listed: ast.expr) -> tuple[Side, ...]:
    """The sides of a listed key that are enough for this test of it to give the same answer."""
    holder = parent(listed)
    if isinstance(holder, ast.Compare):
        is_searched = isinstance(holder.ops[0], ast.In) and listed is not holder.left
        return _SIDES if is_searched and isinstance(listed, ast.Name) else ()
    call = call_of(holder) if isinstance(holder, ast.Attribute) else None
    if call and last_name(call) in ("split", "partition") and call.args:
        is_first = getattr(getattr(parent(call), "slice", None), "value", None) == 0
        separator = text_of(call.args[0])
        if is_first and separator and all(separator in each for each in key.stored):
            return ("start",)
    return _TESTS.get(last_name(call), ())
