"""Which definitions may use a store."""

import functools
import re
from collections.abc import Set

from cachelint.families.stores.models import MemoizerModel, StoreModel
from cachelint.models import Models
from cachelint.program.triggers import Trigger

# Methods that built-in containers, files and queries have too, and so say nothing by themselves.
_COMMON = frozenset(
    {"get", "set", "add", "pop", "delete", "keys", "exists", "replace", "scan", "unlink", "has"}
)
_COMMON |= {"get_or_create", "inc", "dec", "increment"}
_WRITES = frozenset({"store", "save", "put", "write", "insert", "add"})
_FILE_WRITES = frozenset(
    {"write_text", "write_bytes", "dump", "write", "save", "to_parquet", "to_pickle", "to_csv"}
)
_FILE_TESTS = frozenset({"exists", "is_file", "isfile"})
_FILE_READS = frozenset(
    {"read_text", "read_bytes", "load", "read", "FileResponse", "send_file", "read_parquet"}
)
_SETTINGS = ("key_function", "django_tenants", "tenant_schemas")

_SET = re.compile(r"\.set\([^)]")
_CACHE_USE = re.compile(
    r"(?:cache|redis|memo|valkey|region)\w*(?:\(\))?(?:\.(?:a|async_)?(?:get|set|add|put|store|save|write|delete|pop|exi|key|invalidate)\w*\(|\[)"
)
_CACHE_HELPER = re.compile(
    r"_?a?(?:(?:get|set|put|read|write|delete)_\w*cached?|cache_(?:get|set|put|delete)\w*)$"
)
_GET_BY_KEY = re.compile(
    r"""\.(?:get|delete)\((?:f["'](?!http|/|\{\w*url)|\w*key\b|\w*slot\b|request\.|["'][\w:-]+["'] [+%])"""
)
_NOT_CLIENTS = frozenset({"self", "cls", "requests", "httpx", "app", "router"})
_CLIENT_FIELD = re.compile(r"(?:client|conn|connection|store|backend|db|\br|kv)$")
_SHORT_TEXT = 1500
_PASSED_WRITE = re.compile(r"\.(?:set|setex|put|set_obj|set_json|set_cache),")
_WRITE_CALL = re.compile(r"\.(?:store|save|put|write|insert|add)\(")
_LAZY_ATTRIBUTE = re.compile(r"if (?:not )?(?:[\w().]+ != )?((?:self|cls|[A-Z]\w+)\.\w+)(?: is |:| or | != )")
_LAZY_BY_HASATTR = re.compile(r"""if not hasattr\((?!self|request)(\w+), ["'](\w+)""")
_AMBIENT = re.compile(r"\bg\.|current_(?:user|tenant|org|work|team|acc)|\.get\(\)")
_ITEM_WRITE = re.compile(r"\](?: =|=(?!=)|\.append\(|\.extend\()|\.setdefault\(")
_HISTORY = re.compile(r"(?:history|messages|transcript|conversation|turns)\.(?:append|extend)\(")
_HOLDER = re.compile(r"([A-Za-z_][\w.]*)(?:\[|$)")
_RECEIVER = re.compile(r"[\w.]+$")


def trigger(models: Models) -> Trigger:
    methods = {name for model in models.of(StoreModel) for method in model.methods for name in method.names}
    for model in models.of(MemoizerModel):
        methods.update(model.methods or [dotted.rpartition(".")[2] for dotted in model.imports])
    methods.update(model.drops_self_if for model in models.of(MemoizerModel) if model.drops_self_if)
    methods.update(("get_or_compute", "get_or_load", "get_or_fetch", "remember"))
    return Trigger(frozenset(methods - _COMMON), _SETTINGS, _by_structure)


def _by_structure(text: str, called: Set[str]) -> bool:
    if "set" in called and _SET.search(text):
        return True
    if ("thread" in text or "executor" in text) and _PASSED_WRITE.search(text):
        return True
    lowered = text.lower()
    has_cache_word = "cache" in lowered
    if (
        has_cache_word
        or "redis" in lowered
        or "memo" in lowered
        or "region" in lowered
        or "valkey" in lowered
    ) and (_CACHE_USE.search(lowered) or any(map(_is_cache_helper, called))):
        return True
    if not _FILE_WRITES.isdisjoint(called) and (has_cache_word or not _FILE_READS.isdisjoint(called)):
        if not _FILE_TESTS.isdisjoint(called):
            return True
    if "write_text" in called or "write_bytes" in called or ("open" in called and has_cache_word):
        return True
    if "cached_property" in called and _AMBIENT.search(text):
        return True
    if "hasattr" in called and any(f"{m[1]}.{m[2]} =" in text for m in _LAZY_BY_HASATTR.finditer(text)):
        return True
    if "global " in text or ("nonlocal " in text and (has_cache_word or "wraps" in called)):
        return True
    if ("get" in called or "delete" in called) and len(text) < _SHORT_TEXT and _reads_outer_object(text):
        return True
    if not _WRITES.isdisjoint(called) and _reads_what_it_writes(text):
        return True
    return _fills_outer_mapping(text) or _fills_attribute(text) or _grows_outer_history(text, lowered, called)


@functools.lru_cache(maxsize=20_000)
def _is_cache_helper(name: str) -> bool:
    return "cache" in name and bool(_CACHE_HELPER.match(name))


def _before(text: str, position: int) -> str:
    return text[max(text.rfind("\n", 0, position) + 1, position - 200) : position]


def _reads_outer_object(text: str) -> bool:
    """Whether it passes a key to the `get` of a module-level object, a client under whatever name."""
    for match in _GET_BY_KEY.finditer(text):
        receiver = _RECEIVER.search(_before(text, match.start()))
        if receiver and receiver[0].startswith("self.") and _CLIENT_FIELD.search(receiver[0]):
            return True
        if receiver and receiver[0].islower() and "." not in receiver[0] and receiver[0] not in _NOT_CLIENTS:
            if _may_outlive_call(text, receiver[0]):
                return True
    return False


def _reads_what_it_writes(text: str) -> bool:
    for match in _WRITE_CALL.finditer(text):
        receiver = _RECEIVER.search(_before(text, match.start()))
        rest_of_line = text[match.end() : text.find("\n", match.end())]
        if receiver and ("," in rest_of_line or not rest_of_line):
            if any(f"{receiver[0]}.{read}(" in text for read in ("get", "lookup", "load", "fetch", "read")):
                return True
    return False


def _fills_outer_mapping(text: str) -> bool:
    """Whether it assigns to an item of something that is not its own variable, and reads that too."""
    for match in _ITEM_WRITE.finditer(text):
        for holder in _HOLDER.findall(_before(text, match.start())):
            if f"{holder}[" not in text and f"{holder}.setdefault" not in text:
                continue
            if "(" in match[0] or f" in {holder}" in text or f"{holder}.get(" in text or "KeyError" in text:
                if _may_outlive_call(text, holder):
                    return True
    return False


def _may_outlive_call(text: str, holder: str) -> bool:
    first = holder.partition(".")[0]
    if first in ("self", "cls") or ".app." in holder:
        return True
    position = text.find(f" {first} = ")
    if position < 0:
        position = text.find(f" {first}: ")
    if position < 0:
        header = text[: text.find(":\n")]
        return not (re.search(rf"\b{first}\b", header) or f"for {first} " in text or f" {first} in " in text)
    line = text[position : text.find("\n", position)]
    # An empty mapping that an inner function goes on using, or another name for something that lasts.
    is_closed_over = line.endswith(("{}", "dict()", "OrderedDict()")) and _returns_inner_function(
        text, position
    )
    return (
        is_closed_over
        or "app." in line
        or bool(re.search(r"= (self\.|cls\.|_|[A-Z_]+\b(?![a-z(]))\w*(\[|\.setdefault|$)", line))
    )


def _returns_inner_function(text: str, position: int) -> bool:
    inner = re.search(r"def (\w+)", text[position:])
    return inner is not None and (f"return {inner[1]}\n" in f"{text}\n" or "    @" in text[position:])


def _fills_attribute(text: str) -> bool:
    """Whether it sets an attribute that it found empty: a class's, or an object's near an identity."""
    for match in _LAZY_ATTRIBUTE.finditer(text) if "def __init__" not in text else ():
        if f"{match[1]} =" in text:
            if not match[1].startswith("self.") or _IDENTITY.search(text):
                return True
    return False


_IDENTITY = re.compile(r"tenant|user|org|workspace|team|account|request")


def _grows_outer_history(text: str, lowered: str, called: Set[str]) -> bool:
    if "append" not in called or not any(
        word in text for word in ("session_id", "conversation_id", "chat_id")
    ):
        return False
    for match in _HISTORY.finditer(lowered) if len(lowered) == len(text) else ():
        holder = _RECEIVER.search(_before(text, match.end() - len(".append(")))
        if holder and _may_outlive_call(text, holder[0]):
            return True
    return False
