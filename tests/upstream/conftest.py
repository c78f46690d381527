"""Libraries' source, read with astroid one file at a time. Nothing is inferred, so nothing is imported."""

import ast
import functools
import itertools
import os
import re
import sysconfig
import warnings
from pathlib import Path

import pytest
from astroid import MANAGER, nodes
from astroid.rebuilder import TreeRebuilder

HERE = Path(__file__).parent
HOME = Path(os.environ.get("CACHELINT_RELEASES") or HERE.parents[1] / ".releases")
PINS = re.findall(r"(?m)^[\w-]+==\S+", (HERE / "releases.txt").read_text("utf-8"))
_MAKER = re.compile(r"__init__|__call__|from_defaults")
_DEFINITION = re.compile(r"\n( *)(?:async def|def|class) (\w+)")


@pytest.fixture(scope="session")
def library():
    """`library(["redis", "valkey"])`: every pinned release of these packages, as one."""
    if not all((HOME / pin).is_dir() for pin in PINS):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"the libraries' releases are not all in {HOME}: run python3 scripts/fetch_releases.py")
    yield Library
    for cache in (_sources, _places, _definition, _names):
        cache.cache_clear()


class Library:
    """Text searches only choose what astroid is given, since it would take an hour over all of it."""

    def __init__(self, imports):
        self._packages = list(dict.fromkeys(dotted.partition(".")[0] for dotted in imports))

    def has_import(self, dotted):
        """A module, or a name in one. A lazy export is a string there."""
        package, (parent, _, name) = dotted.partition(".")[0], dotted.rpartition(".")
        sources = _sources(package)
        if any(f"{module}.".startswith(f"{dotted}.") for module, _ in sources):
            return True
        texts = [text for module, text in sources if module == parent]
        starred = (inner for text in texts for inner in re.findall(r"(?m)^from (\.\w+) import \*", text))
        is_named = any(name in _names(text)[1] for text in texts if name in text)
        return is_named or any(self.has_import(f"{parent}{inner}.{name}") for inner in starred)

    def definitions(self, name):
        """Its classes and functions of that name."""
        places = (place for package in self._packages for place in _places(package).get(name, ()))
        return filter(None, (_definition(*place) for place in places))

    def binds(self, name):
        """As a class, function, attribute or imported name."""
        return any(self.definitions(name)) or any(name in _names(text)[0] for text in self._texts_with(name))

    def mentions(self, name):
        """As a name, a parameter, or a string such as the key that it reads from `**kwargs`."""
        return any(name in _names(text)[1] for text in self._texts_with(name))

    def signatures(self, name, inherited=()):
        """For each definition: its parameters that may go by position, and by name. Stars take any."""
        for node in self.definitions(name):
            if isinstance(node, nodes.FunctionDef):
                yield _signature(node)
                continue
            methods = [each for each in node.body if _MAKER.fullmatch(getattr(each, "name", ""))]
            yield from map(_signature, methods)
            fields = [each.target.name for each in node.body if isinstance(each, nodes.AnnAssign)]
            yield fields, set(fields)
            bases = {re.sub(r"\[.*|^[\w.]*\.", "", base.as_string()) for base in node.bases}
            for base in sorted(bases - {name, *inherited}):
                yield from self.signatures(base, (name, *inherited))
        for text in () if inherited else self._texts_with(name):
            for aliased in re.findall(rf"\n +{re.escape(name)} = (\w+)\n", text):
                yield from self.signatures(aliased, (name,))

    def _texts_with(self, name):
        search = re.compile(rf"""{re.escape(name)}(?<!\w{re.escape(name)})(?:["':,()\n]| ?=)""").search
        return (text for package in self._packages for _, text in _sources(package) if search(text))


def _signature(function):
    arguments = function.args
    positional = [each.name for each in (*arguments.posonlyargs, *arguments.args)]
    positional = positional[1:] if positional[:1] in (["self"], ["cls"]) else positional
    by_name = {*positional, *(each.name for each in arguments.kwonlyargs)}
    return positional + ["*"] * bool(arguments.vararg), by_name | {"**"} if arguments.kwarg else by_name


@functools.cache
def _names(text):
    """Those that a file binds outside its functions or on an object; and those with its other words."""
    bound, words = set(), set()
    for node in _parsed(text).nodes_of_class(nodes.NodeNG):
        if isinstance(node, (nodes.FunctionDef, nodes.ClassDef)):
            bound.add(node.name)
        elif isinstance(node, nodes.AssignName):
            (words if node.scope().is_function else bound).add(node.name)
        elif isinstance(node, nodes.AssignAttr):
            bound.add(node.attrname)
        elif isinstance(node, (nodes.Import, nodes.ImportFrom)):
            bound.update(alias or name for name, alias in node.names)
        elif isinstance(node, nodes.Const) and isinstance(node.value, str):
            words.add(node.value)
    return bound, bound | words


@functools.cache
def _sources(package):
    """The dotted name and the text of each module, smallest first."""
    homes = [*(HOME / pin for pin in PINS), Path(sysconfig.get_path("stdlib"))]
    found = [
        (
            re.sub(r"(\.__init__)?\.pyi?$", "", ".".join(path.relative_to(home).parts)),
            path.read_text("utf-8", "replace"),
        )
        for home in homes
        for path in (home / f"{package}.py", *(home / package).rglob("*.py*"))
        if path.suffix in (".py", ".pyi") and path.is_file()
    ]
    return sorted(found, key=lambda source: (len(source[1]), source[0]))


@functools.cache
def _places(package):
    found = {}
    for _, text in _sources(package):
        for match in _DEFINITION.finditer(f"\n{text}"):
            found.setdefault(match[2], []).append((text, match.start(), len(match[1])))
    return found


@functools.cache
def _definition(text, start, indent):
    """Cut out by its indentation. A string that is indented less may seem to end it too early."""
    ends = re.compile(rf"\n {{0,{indent}}}[^\s)#]|\Z").finditer(text, start)
    for end in itertools.islice(ends, 200):
        if body := _parsed("if 1:\n" * bool(indent) + text[start : end.start()]).body:
            return body[0].body[0] if indent else body[0]
    return None


def _parsed(text):
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except SyntaxError:  # Newer than this interpreter, or a template.
        tree = ast.parse("")
    return TreeRebuilder(MANAGER).visit_module(tree, "release", "release.py", False)
