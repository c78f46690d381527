"""Every name and position in rules/models is in a real release of the library that it describes."""

import itertools
import re
import tomllib
from pathlib import Path

import pytest

MODELS = Path(__file__).parents[2] / "rules" / "models"
TABLES = [
    (section, table)
    for path in sorted(MODELS.glob("*.toml"))
    if path.name != "words.toml"
    for section, tables in tomllib.loads(path.read_text("utf-8")).items()
    for table in tables
]
WITHOUT_WHEELS = {"llama_cpp", "tensorrt_llm", "frappe", "odoo", "vecs"}
BUILT_ON = [
    ("langchain", "langchain_core"),
    ("langchain_qdrant", "qdrant_client"),
    ("llama_index.llms", "openai"),
    ("django.core.cache", "django_redis"),
]
"""Packages that give another its base classes, receive its `**kwargs`, or extend it."""

# A key that is listed nowhere here holds names of arguments, so that a new key is checked too.
OURS = {
    *("imports", "name", "library", "id", "like", "advice", "mechanism", "vendor", "engine", "style", "kind"),
    *("keyed-by", "separator", "drops-prefix", "serves", "needs", "output", "header", "value", "action"),
    *("status-header", "in-memory", "marker", "clause", "paths", "telling", "discards"),
}
CALLABLES = {
    *("calls", "classes", "methods", "names", "openers", "on", "made-by", "configured-by", "hooks"),
    *("checked-methods", "shallow-checks", "query-classes", "retriever-classes", "switches", "chained"),
    "shared-fallback",
}


def strings(value):
    if isinstance(value, dict):
        return list(value)
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def callables(table):
    written = [name for key in CALLABLES for name in strings(table.get(key))]
    return [name.rpartition(".")[2] for name in (*written, *table.get("imports", ()))]


def positions(table):
    """(the callables, an argument, its position), of which one callable must bear out each."""
    for key, place in table.items():
        if key.endswith("-position") and (named := strings(table.get(key.removesuffix("-position")))):
            for group in [[name] for name in table["classes"]] if "classes" in table else [callables(table)]:
                yield group, named[0], place
    for argument, place in table.get("positions", {}).items():
        yield callables(table), argument, place
    for opener, arguments in table.get("openers", {}).items():
        yield from (([opener], argument, place) for place, argument in enumerate(arguments))
    for method in (each for each in table.get("methods", ()) if isinstance(each, dict)):
        leading = list(method.get("positional") or method.get("key") or ())
        for name in method["names"]:
            yield from (([name], argument, place) for place, argument in enumerate(leading))
            if "value" in method or "value-position" in method:
                yield [name], method.get("value", "value"), method.get("value-position", len(leading) or 1)


def arguments(table):
    skipped = OURS | CALLABLES | ({"key", "positional"} if "names" in table else set())
    listed = (name for key, value in table.items() if key not in skipped for name in strings(value))
    # Of a dotted path, only the start is an argument. The rest is a key that a server reads.
    names = (name.lstrip("!").partition(".")[0] for name in listed)
    return [name for name in names if name.isidentifier() and name != "cache_salt"]


def faults(table, library):
    for dotted in table.get("imports", ()):
        if dotted.partition(".")[0] not in WITHOUT_WHEELS and not library.has_import(dotted):
            yield f"no release in releases.txt has `{dotted}`"
    methods = [each for each in table.get("methods", ()) if isinstance(each, dict)]
    for part in (table, *methods):
        for name in (name for key in sorted(CALLABLES) for name in strings(part.get(key))):
            if not library.binds(name.rpartition(".")[2]):
                yield f"`{name}` is not defined"
    # A table's own arguments may belong to any of the library's objects; a method's are that method's.
    yield from (f"nothing takes `{name}`" for name in arguments(table) if not library.mentions(name))
    for method in methods:
        for name, argument in itertools.product(method["names"], arguments(method)):
            if any(library.definitions(name)) and not takes(library, name, argument):
                yield f"`{name}` takes no `{argument}`"
    for group, argument, place in positions(table):
        found = (positional for name in group for positional, _ in library.signatures(name))
        is_defined = any(any(library.definitions(name)) for name in group)
        if is_defined and not any(
            each[place : place + 1] == [argument] or "*" in each[: place + 1] for each in found
        ):
            yield f"`{argument}` is not argument {place} of `{group[0]}`"


def takes(library, method, argument):
    """By name, or through `**kwargs` where the library knows the word."""
    accepted = {name for _, by_name in library.signatures(method) for name in by_name}
    return argument in accepted or ("**" in accepted and library.mentions(argument))


def packages(table):
    """With those of the table that it is like, and of the tables that are like it."""
    related = (
        other
        for _, other in TABLES
        if ("id" in other and other["id"] == table.get("like"))
        or ("like" in other and other["like"] == table.get("id"))
    )
    imports = [dotted for each in (table, *related) for dotted in each.get("imports", ())]
    return imports + [more for start, more in BUILT_ON for dotted in imports if dotted.startswith(start)]


CHECKED = [
    pytest.param(table, id=f"{section}-{table['imports'][0]}")
    for section, table in TABLES
    if {dotted.partition(".")[0] for dotted in table.get("imports", ())} - WITHOUT_WHEELS
]


@pytest.mark.parametrize("table", CHECKED)
def test_model_is_true_to_its_library(table, library):
    found = "; ".join(dict.fromkeys(faults(table, library(packages(table)))))
    assert not found, found


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        ({"imports": ["redis.Cachet"]}, "no release"),
        ({"classes": ["Radish"]}, "`Radish` is not defined"),
        ({"methods": [{"names": ["hget", "hfetch"]}]}, "`hfetch` is not defined"),
        ({"methods": [{"names": ["hget"], "filter": ["ex"]}]}, "`hget` takes no `ex`"),
        ({"scope-arguments": ["name_space"]}, "nothing takes `name_space`"),
        (
            {"methods": [{"names": ["setex"], "key": ["name"], "value-position": 1}]},
            "`value` is not argument 1",
        ),
    ],
)
def test_a_wrong_model_is_caught(wrong, fault, library):
    (found,) = faults(wrong, library(["redis"]))
    assert re.match(fault, found)
