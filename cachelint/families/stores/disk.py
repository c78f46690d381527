"""Files used as cache entries."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.stores.homes import Home
from cachelint.families.stores.models import Action
from cachelint.families.stores.operations import Operation, Store
from cachelint.flow.values import Attr, Call, Changed, Named, Op, Value, plain, walk
from cachelint.summaries import texts

_TESTS = frozenset({"exists", "is_file", "isfile"})
_READERS = frozenset({"read_text", "read_bytes"})
_WRITERS = frozenset({"write_text", "write_bytes"})
_EXPORTERS = frozenset({"to_parquet", "to_pickle", "to_csv", "to_json", "stream_to_file", "write_to_file"})


def operations(context: Context, event: Value) -> Iterator[Operation]:
    if isinstance(event, Call) and (found := _file_operation(context, event)):
        action, path, value = found
        names = [getattr(part, "name", "") for part in walk(path, 30) if isinstance(part, (Attr, Named))]
        is_named = any("cache" in name.lower() for name in (*names, event.frame.name))
        yield Operation(
            action, Store(Home("files", "disk", "process"), "disk", is_named), (path,), value, event
        )


def _file_operation(context: Context, call: Call) -> tuple[Action, Value, Value | None] | None:
    name, receiver, args = call.name, call.receiver, call.args
    if name in _TESTS and (path := args[0] if len(args) == 1 else receiver) and _is_path(context, call, path):
        return "read", path, None
    if receiver is None:
        return None
    if name in _READERS:
        return "read", receiver, None
    if name == "unlink" and not args:
        return "delete", receiver, None
    if name in _WRITERS and args:
        return "write", receiver, args[0]
    if name in _EXPORTERS and args:
        return "write", args[0], receiver
    if name == "write" and args and (path := _opened(context, receiver)):
        return "write", path, args[0]
    if name in ("dump", "save") and len(args) > 1:
        origin = context.evaluator.origin(receiver)
        value, target = args[1::-1] if origin == "numpy" else args[:2]
        if path := _opened(context, target) or (target if origin in ("numpy", "torch", "joblib") else None):
            return "write", path, value
    return None


def _is_path(context: Context, call: Call, path: Value) -> bool:
    """Not `queryset.exists()` or `redis.exists(key)`."""
    if call.args:
        return context.evaluator.origin(call.func).startswith("os.path")
    made = context.evaluator.reduce(path)
    return (isinstance(made, Op) and made.operator == "Div") or context.evaluator.origin(path).startswith(
        "pathlib"
    )


def _opened(context: Context, handle: Value) -> Value | None:
    made = plain(handle)
    while isinstance(made, Changed):
        made = plain(made.base)
    if not isinstance(made, Call) or made.name != "open":
        return None
    takes_path = made.receiver is None or context.evaluator.origin(made.receiver) in (
        "aiofiles",
        "gzip",
        "io",
    )
    mode = texts.literal(context.evaluator, context.evaluator.argument(made, "mode", int(takes_path))) or "r"
    if "w" not in mode:
        return None
    return (made.args[0] if made.args else None) if takes_path else made.receiver
