"""A plan in the making, and the code that scopes a key in the project's chosen style."""

import ast
import itertools
import re
from collections.abc import Iterable, Sequence

from cachelint.findings import Span
from cachelint.fixes import builder
from cachelint.fixes.identities import Identity
from cachelint.fixes.plan import NEEDS_SECRET, ORIGINAL, Change, Import, Plan, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import Module, module_of, source
from cachelint.fixes.source.syntax import imported_as, last_name, parent
from cachelint.words import PRINCIPALS, Kind

KEYWORDS = (*PRINCIPALS, Kind.CREDENTIAL)


def builder_name(flow: Flow) -> str:
    return (flow.code.project.config.key_builder or "scoped_key").rpartition(".")[2]


class Draft:
    """Collects the imports, files and doubts that its changes bring."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.trace = flow.trace
        self.code = flow.code
        self.changes: list[Change] = []
        self.claims: list[Span] = []
        self.doubts: list[str] = []
        config = self.code.project.config
        self.is_plain = config.key_style == "plain" and not config.key_builder
        self._imports: dict[Import, None] = {}
        self._helpers: dict[str, None] = {}
        self._needs_secret = False

    def plan(self, title: str, *notes: str) -> Plan:
        if not self.changes:
            raise Unsure("nothing was found to change")
        changes = tuple(sorted(dict.fromkeys(self.changes), key=lambda change: change.span))
        notes += (NEEDS_SECRET,) if self._needs_secret else ()
        unsafe = " ".join(list(dict.fromkeys(filter(None, self.doubts)))[:3])
        return Plan(
            title, changes, tuple(self._imports), tuple(self._helpers), unsafe, notes, tuple(self.claims)
        )

    def use(self, identities: Iterable[Identity]) -> None:
        for each in identities:
            self._imports.update(dict.fromkeys(each.imports))
            self.doubts.append(each.doubt)

    def scoped(self, key: str, identities: Sequence[Identity], at: ast.AST) -> str:
        """Text that holds `key`, which must be text itself if the style is plain, and the identities."""
        self.use(identities)
        if self.is_plain:
            prefix = "".join(self._framed(each, at) for each in identities)
            quote = "'" if '"' in prefix else '"'
            if key.isidentifier() and not key.startswith("__"):
                return f"f{quote}{prefix}{{{key}}}{quote}"
            if key.startswith(f"f{quote}") and key.count(quote) == 2 and key.endswith(quote):
                return f"f{quote}{prefix}{key[2:]}"
            return f"f{quote}{prefix}{quote} + {key}"
        keywords, extras = scope_arguments(identities)
        key = f"({', '.join([key, *extras])})" if extras else key
        scope = ", ".join(f"{name}={code}" for name, code in keywords.items())
        return f"{self.builder('scoped_key', at)}({key}, {scope})"

    def suffixed(self, key: str, identities: Sequence[Identity], at: ast.AST) -> str:
        """The same, but starting with `key`, which must be text."""
        if self.is_plain:
            self.use(identities)
            ending = "".join(self._framed(each, at, is_last=True) for each in identities)
            quote = "'" if '"' in ending else '"'
            return f"{key} + f{quote}{ending}{quote}"
        return joined(key, ":", self.scoped('""', identities, at))

    def prefixed(self, key: str, identities: Sequence[Identity], at: ast.AST) -> str:
        """The same, but ending with it."""
        if self.is_plain:
            return self.scoped(key, identities, at)
        return self.scoped('""', identities, at) + f' + ":" + {key}'

    def scope(self, label: str, identities: Sequence[Identity], at: ast.AST) -> list[str]:
        """The items to put before a key in a tuple, for a store that takes anything hashable."""
        if not self.is_plain:
            return [self.scoped(f'"{label}"', identities, at)]
        self.use(identities)
        return [f"str({each.code})" for each in identities]

    def is_builder(self, node: ast.AST) -> bool:
        """Whether it is a call of the function that fixes wrap keys in."""
        if (
            not isinstance(node, ast.Call)
            or last_name(node) != builder_name(self.flow)
            or len(node.args) != 1
        ):
            return False
        return bool(self.code.project.config.key_builder) or self._is_ours(node.func)

    def builder(self, function: str, at: ast.AST) -> str:
        """The code that means `scoped_key`, `cache_salt` or `tenant_namespace` at this place."""
        module = module_of(at)
        configured = self.code.project.config.key_builder
        if configured and function == "scoped_key":
            return self._configured(configured, module)
        self._needs_secret = True
        found = scopes.bindings(function, at)
        if found and all(isinstance(each, ast.alias) and self._is_ours(each) for each in found):
            return function
        home = builder.home_for(self.code, module)
        if home.is_new:
            self._helpers[home.path] = None
        return self.imported(module, home.imports, function)

    def imported(self, module: Module, homes: Sequence[str], name: str) -> str:
        """Imports `name`, under an alias if it is taken. With no `homes`, it is a module."""
        for local in itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2))):
            aliases = [each for each in module.imports if scopes.bound_name(each) == local]
            wanted = [f"{home}.{name}" if home.strip(".") else home + name for home in homes] or [name]
            is_there = any(
                imported_as(each) in wanted and parent(parent(each) or each) is module.tree
                for each in aliases
            )
            if is_there and all(
                scopes.bound_name(node) != local
                for node in module.named.get(local, ())
                if node not in aliases
            ):
                return local
            if local not in scopes.variables_in(module):
                suffix = f" as {local}" if local != name else ""
                lines = [f"from {home} import {name}{suffix}" for home in homes] or [f"import {name}{suffix}"]
                statement = (
                    lines[0] if len(lines) == 1 else "if __package__:\n    {}\nelse:\n    {}".format(*lines)
                )
                self._imports[Import(module.path, statement)] = None
                return local
        raise AssertionError

    def _framed(self, identity: Identity, at: ast.AST, is_last: bool = False) -> str:
        """Its length is outermost, so that no identity can pass for a part of another's key."""
        if identity.kind == Kind.CREDENTIAL:  # Keys are seen in logs and by whoever can list them.
            hashlib = self.imported(module_of(at), (), "hashlib")
            fields = [f"{hashlib}.sha256(str({identity.code}).encode()).hexdigest()"]
        else:
            fields = [f"len(str({identity.code}))", identity.code]
        if is_last:
            return "".join(f":{{{each}}}" for each in reversed(fields))
        return "".join(f"{{{each}}}:" for each in fields)

    def _is_ours(self, mention: ast.AST) -> bool:
        origin = imported_as(mention) if isinstance(mention, ast.alias) else self.trace.origin(mention)
        return origin.startswith("cachelint.guard") or builder.is_builder(
            self.code, self.flow.imports.home(mention)
        )

    def _configured(self, dotted: str, module: Module) -> str:
        home, _, function = dotted.rpartition(".")
        if not home:
            raise Unsure(f"`key-builder` must name its module too, as in `app.keys.{function}`")
        if self.code.finder.locate(module.path, home):
            path = self.code.imported_file(module.path, home)
            if path is None or not scopes.bindings_in(self.code.module(path).tree, function):
                raise Unsure(f"`key-builder` names `{dotted}`, which the project does not define")
            if path == module.path:
                return function
        return self.imported(module, [home], function)


def joined(text: str, separator: str, more: str) -> str:
    """Code that adds one text to another. The separator goes inside the first if that is a literal."""
    if literal := re.fullmatch(r"""(f?(["'])[^"']*)\2""", text):
        return f"{literal[1]}{separator}{literal[2]} + {more}"
    return f'{text} + "{separator}" + {more}'


def code_of(node: ast.expr) -> str:
    """A name or a short literal as it is written, so that new text can be merged with it."""
    is_short = isinstance(node, (ast.Name, ast.JoinedStr, ast.Constant)) and node.lineno == node.end_lineno
    return source(node) if is_short else ORIGINAL


def scope_arguments(identities: Sequence[Identity]) -> tuple[dict[str, str], list[str]]:
    """The builder's keywords, and the identities for which it has none left, which go into the key."""
    keywords: dict[str, str] = {}
    extras = []
    for identity in sorted(identities, key=lambda each: (*KEYWORDS, each.kind).index(each.kind)):
        if identity.kind in KEYWORDS and identity.kind not in keywords:
            keywords[str(identity.kind)] = identity.code
        else:
            extras.append(f"str({identity.code})")
    if not keywords:
        raise Unsure("no tenant or user is in reach")
    return keywords, extras
