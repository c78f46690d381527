"""The project's Python as fixes see it: whole files, parsed on demand, and searched by their text first."""

import ast
import functools
import re
from collections.abc import Sequence

from cachelint.findings import Span
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import Module, module_of
from cachelint.fixes.source.syntax import Function, class_of, last_name, parent
from cachelint.models import Models
from cachelint.principals.learning import Principals
from cachelint.program.modules import ModuleFinder
from cachelint.program.parsing import ParseError
from cachelint.project.files import Project

_MOST_REEXPORTS = 5
# Every report plans its fixes, so no search may have much of a large project parsed.
_FEW_FILES = 4
_MOST_BYTES = 600_000


class Code:
    def __init__(self, project: Project) -> None:
        self.project = project
        config = project.config
        self.vocabulary = Principals().vocabulary(config)
        self.models = Models(config.models)
        self._data: dict[str, bytes] = {}
        self._modules: dict[str, Module] = {}
        self._mentions: dict[tuple[str, ...], list[ast.expr]] = {}

    @functools.cached_property
    def finder(self) -> ModuleFinder:
        return ModuleFinder(self.project.python_files, self.project.root.name, self.models.libraries)

    def read(self, path: str) -> bytes:
        if path not in self._data:
            try:
                self._data[path] = self.project.read(path)
            except OSError as error:
                raise Unsure(f"{path} cannot be read ({error})") from None
        return self._data[path]

    def module(self, path: str) -> Module:
        if path not in self._modules:
            try:
                self._modules[path] = Module(path, self.read(path))
            except ParseError as error:
                raise Unsure(f"{path}, which may be involved, cannot be parsed ({error})") from None
        return self._modules[path]

    def node(self, span: Span) -> ast.AST:
        found = self.module(span.path).nodes_at(span) if span.path.endswith((".py", ".pyw")) else []
        if not found:
            raise Unsure(f"the code at {span.path}:{span.line} has a form that cannot be rewritten")
        return found[0]

    def modules_with(self, text: str, around: str = "{}", near: Sequence[str] = ()) -> list[Module]:
        """The Python files, migrations included, that hold `text` where `around`, a pattern, has `{}`.

        If they are too many to read, then those that also hold one of `near`; failing that, raises Unsure.
        """
        wanted = text.encode() if text.isascii() else b""
        pattern = re.compile(around.encode().replace(b"{}", re.escape(wanted)) if wanted else b"")
        migrations = (path for path in self.project.context_files if path.endswith(".py"))
        found = [
            path
            for path in (*self.project.python_files, *migrations)
            if wanted in (data := self.read(path)) and _has_line(data, wanted, pattern)
        ]
        if near and self._are_too_many(found):
            found = [path for path in found if any(each.encode() in self.read(path) for each in near)]
        if self._are_too_many(found):
            raise Unsure(f"`{text}` appears in {len(found)} files, too many to be sure of its uses")
        return [self.module(path) for path in found]

    def _are_too_many(self, paths: Sequence[str]) -> bool:
        return len(paths) > _FEW_FILES and sum(len(self.read(path)) for path in paths) > _MOST_BYTES

    def references(self, definition: ast.AST, near: Sequence[str] = ()) -> list[ast.expr]:
        """What may mean a function, class or variable. For a member of a class, that is every namesake."""
        name = scopes.bound_name(definition) or last_name(definition)
        scope, owner = scopes.scope_of(definition), class_of(definition)
        if isinstance(definition, ast.Attribute) or isinstance(scope, ast.ClassDef):
            near = (*near, owner.name) if owner and (near or name.startswith("_")) else near
            found = self.mentions(name, r"\.{}\b", near)
            return [each for each in found if self._may_be_member(each, owner)]
        if not isinstance(scope, ast.Module):
            return list(scopes.loads(definition))
        own = scopes.bindings_in(scope, name)
        return [each for each in self.mentions(name) if self._may_mean(each, own)]

    def callers(self, function: Function) -> list[ast.expr]:
        """What may mean the function, or for a constructor, its class."""
        owner = parent(function)
        if owner and function.name == "__init__":
            return self.references(owner)
        return self.references(function, [owner.name] if isinstance(owner, ast.ClassDef) else ())

    def mentions(self, name: str, around: str = r"\b{}\b", near: Sequence[str] = ()) -> list[ast.expr]:
        """Reads of any variable or attribute of this name, under an import's alias too."""
        if (name, around, *near) not in self._mentions:
            found: list[ast.expr] = []
            for module in self.modules_with(name, around, near):
                aliases = {n.asname for n in module.nodes if isinstance(n, ast.alias) and n.name == name}
                found += [
                    node
                    for node in module.nodes
                    if (isinstance(node, ast.Name) and (node.id == name or node.id in aliases))
                    or (isinstance(node, ast.Attribute) and node.attr == name)
                    if isinstance(node.ctx, ast.Load)
                ]
            self._mentions[name, around, *near] = found
        return self._mentions[name, around, *near]

    def resolve(self, node: ast.AST | None) -> ast.AST | None:
        """The project's own module, function, class or variable that a name or attribute means."""
        if isinstance(node, ast.Name):
            found = scopes.bindings(node.id, node)
            return self._behind(found[0]) if len(found) == 1 else None
        if not isinstance(node, ast.Attribute):
            return None
        is_self = isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")
        holder = class_of(node) if is_self else self.resolve(node.value)
        return self.member(holder, node.attr) if isinstance(holder, (ast.Module, ast.ClassDef)) else None

    def member(self, holder: ast.Module | ast.ClassDef, name: str, depth: int = 0) -> ast.AST | None:
        if depth > _MOST_REEXPORTS:
            return None
        if found := scopes.bindings_in(holder, name):
            return self._behind(found[-1], depth + 1)
        if isinstance(holder, ast.Module):
            path = module_of(holder).path
            return self._imported(path, f".{name}", depth + 1) if path.endswith("__init__.py") else None
        bases = (base for base in map(self.resolve, holder.bases) if isinstance(base, ast.ClassDef))
        return next(filter(None, (self.member(base, name, depth + 1) for base in bases)), None)

    def function(self, node: ast.AST | None) -> Function | None:
        found = self.resolve(node)
        return found if isinstance(found, Function) else None

    def origin(self, node: ast.AST | None) -> str:
        """The dotted name under which a name or attribute was imported."""
        if isinstance(node, ast.Attribute):
            return (outer := self.origin(node.value)) and f"{outer}.{node.attr}"
        found = scopes.bindings(node.id, node) if isinstance(node, ast.Name) else []
        return _dotted(found[0]) if found and isinstance(found[0], ast.alias) else ""

    def _behind(self, binding: ast.AST, depth: int = 0) -> ast.AST | None:
        if not isinstance(binding, ast.alias):
            return binding
        return self._imported(module_of(binding).path, _dotted(binding), depth)

    def _imported(self, importer: str, dotted: str, depth: int) -> ast.AST | None:
        located = self.finder.locate(importer, dotted)
        if located is None:
            return None
        stem, names = located
        while names and self.finder.exists(deeper := f"{stem}/{names[0]}".lstrip("/")):
            stem, names = deeper, names[1:]
        path = self.finder.file_of(stem)
        if path is None or len(names) > 1:
            return None
        tree = self.module(path).tree
        return self.member(tree, names[0], depth) if names else tree

    def _may_mean(self, mention: ast.expr, own: list[ast.AST]) -> bool:
        if isinstance(mention, ast.Name):
            found = scopes.bindings(mention.id, mention)
            if found and not any(isinstance(each, ast.alias) for each in found):
                return found[0] in own
        elif not self.origin(mention):
            return False
        return self.resolve(mention) in (None, *own)

    def _may_be_member(self, mention: ast.expr, owner: ast.ClassDef | None) -> bool:
        if isinstance(mention, ast.Name):
            return scopes.scope_of(mention) is owner
        home = class_of(mention)
        is_on_self = isinstance(mention, ast.Attribute) and last_name(mention.value) in ("self", "cls")
        if not is_on_self or home is None or owner is None:
            return True
        return self._inherits(home, owner) or self._inherits(owner, home)

    def _inherits(self, cls: ast.ClassDef, base: ast.ClassDef, depth: int = 0) -> bool:
        parents = (found for found in map(self.resolve, cls.bases) if isinstance(found, ast.ClassDef))
        return cls is base or (
            depth < _MOST_REEXPORTS and any(self._inherits(each, base, depth + 1) for each in parents)
        )


def _has_line(data: bytes, text: bytes, pattern: re.Pattern[bytes]) -> bool:
    """Tries the pattern only on lines that hold the text, which is far quicker than on all."""
    at = data.find(text)
    while at >= 0:
        end = data.find(b"\n", at) % (len(data) + 1)
        if pattern.search(data, max(data.rfind(b"\n", 0, at), at - 200, 0), min(end, at + 400)):
            return True
        at = data.find(text, at + len(text) + 1)
    return False


def _dotted(alias: ast.alias) -> str:
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))
    return alias.name if alias.asname else alias.name.partition(".")[0]
