"""Hashes, and the ways in which they lose what was put in."""

from typing import TYPE_CHECKING

from cachelint.flow.values import Call, Changed, Op, Value, walk
from cachelint.principals.inputs import Inputs, derived
from cachelint.summaries.evaluator import Evaluator

if TYPE_CHECKING:
    from cachelint.families.keys.reader import KeyReader

ENOUGH_BITS = 128
_HASH_LIBRARIES = ("hashlib.", "hmac.", "xxhash.", "blake3.", "mmh3.", "zlib.", "binascii.crc", "uuid.uuid")
_BUILT_IN = {"builtins.hash": "`hash()`", "builtins.id": "`id()`, an address that is used again"}
_CHECKSUMS = ("crc", "adler32", "xxh32", "xxh64", "xxh3_64", "mmh3.hash")
_FINISHERS = frozenset({"hexdigest", "digest", "intdigest"})


def hashed(reader: "KeyReader", call: Call) -> Inputs | None:
    """The parts that went into a hash call; None for any other call."""
    evaluator = reader.evaluator
    origin = evaluator.origin(call.func)
    is_finisher = call.name in _FINISHERS and call.receiver is not None and origin != "hmac.digest"
    if not (is_finisher or origin in _BUILT_IN or origin.startswith(_HASH_LIBRARIES)):
        return None
    if origin.startswith("zlib.") and not any(name in origin for name in _CHECKSUMS):
        return None
    inputs = [*filter(None, [call.receiver]), *(() if is_finisher else call.arguments)]
    weak = _BUILT_IN.get(origin, "")
    if not is_finisher and any(name in origin for name in _CHECKSUMS) and "128" not in origin:
        weak = f"the checksum `{call.name}`"
    size = evaluator.constant(
        call.keywords.get("digest_size") or (call.args[0] if is_finisher and call.args else None)
    )
    if isinstance(size, int) and size * 8 < ENOUGH_BITS:
        weak = f"a digest of {size * 8} bits"
    parts = derived(reader.read_all(inputs))
    return tuple(part._replace(hashed=True, framed=True, weak=part.weak or weak) for part in parts)


def fed(evaluator: Evaluator, hasher: Value) -> list[Value]:
    """What a hash object was given, in order, by its constructor and by `update`."""
    run: list[Value] = []
    while isinstance(made := evaluator.reduce(hasher), Changed):
        if not isinstance(made.change, Call) or made.change.name != "update":
            return []
        run += reversed(made.change.args)
        hasher = made.base
    if isinstance(made, Call) and evaluator.origin(made.func).startswith("hashlib."):
        sized = "digest_size" in made.keywords or "key" in made.keywords or made.name == "new"
        run += [made] if sized else reversed(made.args)
    else:
        run.append(hasher)
    return run[::-1]


def shortened(reader: "KeyReader", operation: Op) -> Inputs:
    """The parts of a slice, a mask or a remainder."""
    evaluator = reader.evaluator
    subject, *bounds = operation.operands
    parts = derived(reader.read(subject))
    bits = _bits_kept(evaluator, operation, [evaluator.constant(bound, ...) for bound in bounds])
    if bits is None:  # It may be a template that cannot be seen, filled in with `%`.
        return derived(reader.read_all(operation.operands)) if operation.operator == "Mod" else parts
    weak = f"a digest cut to {bits} bits" if bits < ENOUGH_BITS else ""
    return tuple(
        part._replace(weak=part.weak or weak) if part.hashed else part._replace(cut=part.form != "random")
        for part in parts
    )


def _bits_kept(evaluator: Evaluator, operation: Op, bounds: list[object]) -> int | None:
    """None where nothing is certainly lost."""
    if operation.operator != "Slice":
        size = bounds[0] if isinstance(bounds[0], int) else _power(evaluator, operation.operands[1])
        return None if size is None else (size - (operation.operator == "Mod")).bit_length()
    lower, upper = bounds[:2]
    if isinstance(upper, int) and upper > 0 and (lower is None or isinstance(lower, int)):
        length = upper - (lower or 0)
    elif upper is None and isinstance(lower, int) and lower < 0:
        length = -lower
    else:
        return None
    calls = [v.name for v in walk(evaluator.reduce(operation.operands[0]), 6) if isinstance(v, Call)]
    is_text = next((name for name in calls if "hex" in name or "b64" in name or name == "digest"), "hex")
    return length * (4 if "hex" in is_text else 6 if "b64" in is_text else 8)


def _power(evaluator: Evaluator, value: Value) -> int | None:
    made = evaluator.reduce(value)
    if isinstance(made, Op) and made.operator in ("Pow", "LShift"):
        base, exponent = (evaluator.constant(operand) for operand in made.operands)
        if isinstance(base, int) and isinstance(exponent, int) and 0 < base <= 16 and 0 <= exponent <= 512:
            return int(base**exponent) if made.operator == "Pow" else base << exponent
    return None
