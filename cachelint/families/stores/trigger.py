"""Which definitions may use a store. A name or a pattern here only ever adds work; tracing decides."""

import re
from collections.abc import Set

from cachelint.families.stores.models import MemoizerModel, StoreModel
from cachelint.models import Models
from cachelint.program.index import USES_MAPPING
from cachelint.program.triggers import AnyOf, Trigger
from cachelint.words import LISTS

_SETTINGS = ("key_function", "django_tenants", "tenant_schemas")
_NAMED = AnyOf("cache", "redis", "memo(?!r)", "valkey", then=r"\w*(?:\(\))?[.\[(]")
_TYPED_READS = frozenset({"get_obj", "get_json", "get_value"})
_STORES_PAIR = re.compile(
    r"\.(?:a?set|put|store|save|write|insert|add)\w*(?:\([^(),\n]+(?:\([^()]*\))?,|\(\n|,)"
)
_HANDS_ON_WRITE = re.compile(r"\.[hm]?set(?:ex)?,")
_READS_BY_KEY = re.compile(r"""\.a?(?:get|delete)\((?:f["'](?!http|/|\{\w*url)|\w*key\b|request\.)""")
_FILLS_ATTRIBUTE = re.compile(r"if (?:not )?(?:hasattr\((\w+), |[\w().]+ != )?((?:self|cls|[A-Z]\w+)\.\w+)?")
_FILE_WRITES = frozenset(
    {"write_text", "write_bytes", "dump", "write", "save", "to_parquet", "to_pickle", "to_csv"}
)
_FILE_TESTS = frozenset({"exists", "is_file", "isfile"})
_BY_POSITION = re.compile(r"\.get_or_create\(\s*(?!\s|\w+=|\*)")
_ITEM_WRITE = re.compile(r"\] = ")
_HOLDER = re.compile(r"([\w.]+)\[")
_GROWS_HISTORY = re.compile(rf"(?i)(?:{'|'.join(LISTS['conversation'])})\.(?:append|extend)\(")
_NAMES_SESSION = AnyOf(*LISTS["session"], then="_id")
_AMBIENT = re.compile(r"\bg\.|current_\w+|\.get\(\)")
_IDENTITY = re.compile(r"tenant|user|org|workspace|team|account|request|_id\b|\bg\.|key|token")


def trigger(models: Models) -> Trigger:
    methods = {name for model in models.of(StoreModel) for method in model.methods for name in method.names}
    for model in models.of(MemoizerModel):
        methods.update(model.methods or [dotted.rpartition(".")[2] for dotted in model.imports])
        methods.add(model.drops_self_if)
    return Trigger(
        frozenset((methods | LISTS["filling"]) - LISTS["everyday"] - {""}), _SETTINGS, _by_structure
    )


def _by_structure(text: str, called: Set[str]) -> bool:
    if USES_MAPPING in called or "global " in text or "nonlocal " in text or _NAMED.search(text.lower()):
        return True
    if not _TYPED_READS.isdisjoint(called) and any(f".{name}(" in text for name in _TYPED_READS):
        return True
    if ("get_or_create" in called and _BY_POSITION.search(text)) or _fills_outer_mapping(text):
        return True
    if "append" in called and _NAMES_SESSION.search(text) and _GROWS_HISTORY.search(text):
        return True
    if "cached_property" in called and _AMBIENT.search(text):
        return True
    if not _FILE_TESTS.isdisjoint(called) and not _FILE_WRITES.isdisjoint(called):
        return True
    if ("set" in called and ".set(" in text and _STORES_PAIR.search(text)) or _HANDS_ON_WRITE.search(text):
        return True
    if not LISTS["reading"].isdisjoint(called) and (_READS_BY_KEY.search(text) or _reads_and_stores(text)):
        return True
    if "delete" in called and _READS_BY_KEY.search(text):
        return True
    return "def __init__" not in text and _fills_attribute(text)


def _reads_and_stores(text: str) -> bool:
    for match in _STORES_PAIR.finditer(text):
        holder = re.search(r"\w*$", text[max(0, match.start() - 40) : match.start()])
        if holder and holder[0] and any(f"{holder[0]}.{verb}" in text for verb in LISTS["reading"]):
            return True
    return False


def _fills_outer_mapping(text: str) -> bool:
    """Whether it sets an item that it also looks for, in a mapping that it did not make."""
    for match in _ITEM_WRITE.finditer(text):
        holder = _HOLDER.search(text, text.rfind("\n", 0, match.start()) + 1, match.start())
        if holder and (_looks_into(holder[1], text) or "KeyError" in text):
            if (
                "." in holder[1]
                or re.search(rf" {holder[1]} = [\w.]+[\[\n]", text)
                or f" {holder[1]} = " not in text
            ):
                return True
    return False


def _looks_into(holder: str, text: str) -> bool:
    if f" in {holder}:" in text or f"{holder}.get(" in text:
        return True
    # A module's record is tested by its fields: `if state["expires"] < now:`.
    is_outer = not re.search(rf"(?<![\w.]){re.escape(holder)}\b(?!\[)", text)
    return is_outer and re.search(rf"""if .*\b{re.escape(holder)}\[["']""", text) is not None


def _fills_attribute(text: str) -> bool:
    """Whether it sets an attribute that it found empty, with an identity somewhere in sight."""
    for holder, attribute in _FILLS_ATTRIBUTE.findall(text):
        if (attribute and f"{attribute} =" in text) or (holder and re.search(rf"{holder}\.\w+ =", text)):
            return not attribute.startswith("self.") or _IDENTITY.search(text) is not None
    return False
