"""Where things are in one file: its imports, and its definitions with their lines."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachelint.program import layout
from cachelint.program.triggers import AnyOf, Trigger, calls_in

MODULE = "<module>"
BASE_MARK = "^"
METHOD_MARK = "="
USES_MAPPING = "[]"
"""Triggers find this among a definition's calls if it uses a mapping that may outlive the call."""
Lines = tuple[int, int]
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_FILLERS = frozenset({"update", "append", "extend", "add", "setdefault", "insert"})
_EMPTY_MAPPING = re.compile(r" = (?:\{\}|(?:\w+\.)?(?:\w*[Dd]ict\w*|\w*Cache|\w*Redis|from_url)\()")
_LASTING_NAME = re.compile(r"(?:\n|\n    |; |self\.|cls\.|state\.)(\w+)(?::[^=\n]+)?$")


class Definition(NamedTuple):
    """A function, a method, a class body or the module's own statements."""

    kind: str
    lines: Sequence[Lines]
    calls: str
    """What it calls or is decorated with, each between spaces."""


class ClassEntry(NamedTuple):
    bases: Sequence[str]
    attributes: Sequence[str]


@dataclass
class FileIndex:
    imports: dict[str, str] = field(default_factory=dict)
    """Local name to dotted name; a relative import keeps its leading dots."""
    stars: list[str] = field(default_factory=list)
    definitions: dict[str, Definition] = field(default_factory=dict)
    """By qualified name. One that a later definition hides has "#line" added."""
    classes: dict[str, ClassEntry] = field(default_factory=dict)
    variables: dict[str, list[Lines]] = field(default_factory=dict)
    """The top-level statements that bind or fill each module variable."""
    lowered: str | None = None
    """The text to parse in place of the file's, where that has newer syntax than this interpreter."""

    _callers: dict[str, list[tuple[str, set[str | None]]]] = field(default_factory=dict, compare=False)

    def callers_of(self, name: str) -> list[tuple[str, set[str | None]]]:
        """The definitions that call something of this name, and on what; None stands for a bare call."""
        if name not in self._callers:
            bare, ending = f"{name} ", f".{name}"
            found = [
                (caller, {call[: -len(ending)] if call != name else None for call in calls})
                for caller, definition in self.definitions.items()
                if bare in definition.calls
                if (calls := [c for c in definition.calls.split() if c == name or c.endswith(ending)])
            ]
            self._callers[name] = found
        return self._callers[name]

    def to_plain(self) -> list[Any]:
        return [self.imports, self.stars, self.definitions, self.classes, self.variables, self.lowered]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> "FileIndex":
        imports, stars, definitions, classes, variables, lowered = plain
        definitions = {name: Definition(*entry) for name, entry in definitions.items()}
        classes = {name: ClassEntry(*entry) for name, entry in classes.items()}
        return cls(imports, stars, definitions, classes, variables, lowered)


class Indexed(NamedTuple):
    index: FileIndex  # type: ignore[assignment]
    roots: list[tuple[str, str]]
    """(definition, family) for every trigger that matched."""
    called: set[str]
    """The names that the file calls, its base classes after BASE_MARK and its methods after METHOD_MARK."""


def build_index(tree: ast.Module, text: str, triggers: Mapping[str, Trigger]) -> Indexed:
    builder = _Builder(text, triggers)
    builder.add_module(tree)
    roots = [(name, family) for name, families in builder.families.items() for family in families]
    return Indexed(builder.index, roots, builder.called)


def dotted_name(node: ast.expr) -> str | None:
    names = []
    while type(node) is ast.Attribute:
        names.append(node.attr)
        node = node.value
    if type(node) is not ast.Name:
        return None
    names.append(node.id)
    return ".".join(reversed(names))


def imported_names(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            source = "." * node.level + (f"{node.module}." if node.module else "")
            yield alias.asname or alias.name, source + alias.name
        elif alias.asname:
            yield alias.asname, alias.name
        else:
            package = alias.name.partition(".")[0]
            yield package, package


def first_line(node: ast.stmt) -> int:
    decorators = getattr(node, "decorator_list", None)
    return int(decorators[0].lineno) if decorators else node.lineno


class _Builder:
    def __init__(self, text: str, triggers: Mapping[str, Trigger]) -> None:
        usual = layout.usual_marks(text)
        self.lines = usual.split("\n")
        self.oddities = layout.oddities_in(text)
        self.triggers = triggers
        self.index = FileIndex()
        self.families: dict[str, list[str]] = {}
        self.called: set[str] = set()
        self.aliases: dict[str, str] = {}
        self.mapping_use = _mapping_use(usual) if triggers else None

    def add_module(self, tree: ast.Module) -> None:
        own: list[Lines] = []
        nodes: list[ast.stmt] = []
        for top in tree.body:
            lines = (self._start(top), top.end_lineno or top.lineno)
            runs_code = False
            for node in _flattened([top]):
                if isinstance(node, _DEFINITIONS):
                    self._add_definition(node, "")
                elif isinstance(node, (ast.Import, ast.ImportFrom)):
                    self._add_import(node)
                elif not _is_inert(node):
                    runs_code = True
                    for name in _changed_names(node):
                        known = self.index.variables.setdefault(name, [])
                        if lines not in known[-1:]:
                            known.append(lines)
            if runs_code:
                own.append(lines)
                nodes.append(top)
        if own:
            self._record(MODULE, "module", own, [], nodes)

    def _start(self, node: ast.stmt) -> int:
        """The line of its first `@`, which a decorator in parentheses may leave behind."""
        line = first_line(node)
        while line < node.lineno and line > 1 and not self.lines[line - 1].lstrip().startswith("@"):
            line -= 1
        return line

    def _add_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for local, dotted in imported_names(node):
            if local == "*":
                self.index.stars.append(dotted[:-1])
            else:
                # The first wins: later ones are mostly fallbacks under `except ImportError`.
                self.index.imports.setdefault(local, dotted)
                if not dotted.endswith(local):
                    self.aliases[local] = dotted.rpartition(".")[2]

    def _add_definition(self, node: FunctionNode | ast.ClassDef, prefix: str) -> None:
        name = prefix + node.name
        decorators = [
            dotted_name(d.func if isinstance(d, ast.Call) else d) or "" for d in node.decorator_list
        ]
        start = self._start(node)
        if any(decorator.endswith((".setter", ".deleter")) for decorator in decorators):
            name = f"{name}#{start}"
        elif name in self.index.definitions:
            hidden = f"{name}#{self.index.definitions[name].lines[0][0]}"
            self.index.definitions[hidden] = self.index.definitions.pop(name)
            self.families[hidden] = self.families.pop(name)
        end = node.end_lineno or start
        if not isinstance(node, ast.ClassDef):
            self.called.update([METHOD_MARK + node.name] if prefix else ())
            self._record(name, "function", [(start, end)], decorators, [node])
            return
        own: list[Lines] = [(start, max(node.lineno, self._start(node.body[0]) - 1))]
        attributes: dict[str, None] = {}
        for member in _flattened(node.body):
            if isinstance(member, _DEFINITIONS):
                self._add_definition(member, f"{prefix}{node.name}.")
            elif not _is_inert(member):
                attributes.update(dict.fromkeys(_changed_names(member)))
        members = [each for each in node.body if not isinstance(each, _DEFINITIONS) and not _is_inert(each)]
        own += [(member.lineno, member.end_lineno or member.lineno) for member in members]
        bases = [dotted_name(b.value if isinstance(b, ast.Subscript) else b) for b in node.bases]
        self.index.classes[name] = ClassEntry([base for base in bases if base], list(attributes))
        self.called.update(BASE_MARK + base.rpartition(".")[2] for base in bases if base)
        without_methods = copy.copy(node)
        without_methods.body = members
        self._record(name, "class", own, decorators, [without_methods])

    def _record(
        self, name: str, kind: str, lines: list[Lines], decorators: list[str], nodes: Sequence[ast.stmt]
    ) -> None:
        text = "\n".join(["\n".join(self.lines[start - 1 : end]) for start, end in lines])
        calls = calls_in(text)
        if tidy := self.oddities and layout.usual_layout(text, nodes, self.oddities):
            calls |= calls_in(tidy)
        calls.update(decorators)
        calls.update([self.aliases[alias] for alias in calls & self.aliases.keys()])
        called = {call.rpartition(".")[2] for call in calls}
        self.called |= called
        text = layout.unwrapped(text)
        lowered = text.lower()
        self.index.definitions[name] = Definition(kind, lines, f" {' '.join(sorted(calls))} ")
        if self.mapping_use and self.mapping_use.search(text):
            called = {*called, USES_MAPPING}
        self.families[name] = [
            family
            for family, trigger in self.triggers.items()
            if trigger.matches(text, lowered, called)
            or (tidy and trigger.matches(tidy, tidy.lower(), called))
        ]


def _mapping_use(text: str) -> AnyOf | None:
    """Matches a look-up in, or a change to, any of the file's mappings that start out empty."""
    text = "\n" + text
    heads = (
        text[text.rfind("\n", 0, found.start()) : found.start()] for found in _EMPTY_MAPPING.finditer(text)
    )
    names = {found[1] for head in heads if (found := _LASTING_NAME.search(head))}
    words = (rf"{name}(?<!\w{name})" for name in names)
    return AnyOf(*words, then=r"(?:\[|\.(?:get|setdefault|update)\(|\n)") if names else None


def _flattened(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope, from inside `if`, `try`, `with` and loops too."""
    pending = list(reversed(body))
    while pending:
        node = pending.pop()
        if isinstance(node, _DEFINITIONS) or not (hasattr(node, "body") or isinstance(node, ast.Match)):
            yield node
            continue
        if isinstance(node, (ast.With, ast.For)):
            yield node
        clauses = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        blocks = [getattr(clause, "body", ()) for clause in clauses]
        blocks += [getattr(node, "orelse", ()), getattr(node, "finalbody", ())]
        pending.extend(reversed([inner for block in blocks for inner in block]))


def _is_inert(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _changed_names(node: ast.stmt) -> Iterator[str]:
    pending: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        pending += node.targets
    elif isinstance(node, (ast.AnnAssign, ast.AugAssign, ast.For)):
        pending.append(node.target)
    elif isinstance(node, ast.With):
        pending += [item.optional_vars for item in node.items if item.optional_vars]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        method = node.value.func
        if isinstance(method, ast.Attribute) and method.attr in _FILLERS:
            pending.append(method.value)
    while pending:
        target = pending.pop(0)
        if isinstance(target, ast.Name):
            yield target.id
        elif isinstance(target, (ast.Tuple, ast.List)):
            pending += target.elts
        elif isinstance(target, (ast.Subscript, ast.Starred)):
            pending.append(target.value)
