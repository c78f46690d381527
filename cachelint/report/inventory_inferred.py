"""What the analysis concluded about a project by itself, as settings that would pin it."""

import ast
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cachelint.engine import ProjectResult
from cachelint.families.facts import settled
from cachelint.families.stores.facts import Site
from cachelint.program.index import dotted_name
from cachelint.program.parsing import ParseError, parse
from cachelint.project.config import OWN_FILE, config_file
from cachelint.report.view import relative
from cachelint.words import Kind


@dataclass(frozen=True)
class Principal:
    """A word that the project's own code shows to name a tenant or a user."""

    word: str
    kind: str
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class Inferred:
    root: str
    tenant_word: str | None
    scoped_clients: tuple[str, ...]
    """Functions and classes that were seen to make a client for one tenant."""
    configuration: str
    """TOML with these and what the project's own settings hold under the same keys; empty if nothing."""
    principals: tuple[Principal, ...]


def infer(part: ProjectResult, base: Path) -> Inferred:
    facts, config = part.outcome.facts, part.project.config
    word = facts.tenant_word if facts.has_tenants else None
    clients = tuple(sorted(set(_scoped_clients(part))))
    learned = tuple(Principal(each.word, str(each.kind), each.evidence) for each in facts.principals.learned)
    settings: dict[str, object] = {}
    if word:
        tenants = [each.word for each in learned if each.kind == Kind.TENANT]
        settings["tenancy"] = "multi"
        settings["tenant-words"] = list(dict.fromkeys([*config.tenant_words, word, *tenants]))
    if users := [each.word for each in learned if each.kind == Kind.USER]:
        settings["user-words"] = list(dict.fromkeys([*config.user_words, *users]))
    if clients:
        settings["scoped-clients"] = list(dict.fromkeys([*config.scoped_clients, *clients]))
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    existing = config_file(part.project.root)
    if lines and not (existing and existing.name == OWN_FILE):
        lines.insert(0, "[tool.cachelint]")
    return Inferred(relative(part.project.root, base), word, clients, "\n".join(lines), learned)


def _scoped_clients(part: ProjectResult) -> Iterator[str]:
    trees: dict[str, ast.Module] = {}
    for site in settled(part.outcome.facts.of(Site)):
        # The setting vouches for every use, so a client whose tenant may be absent or forged is left out.
        if not any(
            each.from_store and each.kind == Kind.TENANT and each.exact and not (each.optional or each.client)
            for each in site.key
        ):
            continue
        path = site.chain.at.path
        if path not in trees:
            try:
                trees[path] = parse("\n".join(part.sources.lines(path))).tree
            except ParseError:
                continue
        factory = _factory(trees[path], site)
        if factory and (name := _qualified(trees[path], path, factory)) and _is_own(name, part):
            yield name


def _factory(tree: ast.Module, site: Site) -> str | None:
    """The function or class whose call gives the site's client, as the code spells it."""
    line = site.chain.at.line
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (node.lineno, node.end_lineno) == (line, site.chain.at.end_line):
            receiver = getattr(node.func, "value", None)
            called = dotted_name(receiver.func) if isinstance(receiver, ast.Call) else None
            if called and called.rpartition(".")[2] == site.store:
                return called
    made = [
        (node.lineno, called)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.lineno <= line
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if (dotted_name(target) or "").rpartition(".")[2] == site.store
        and isinstance(
            call := node.value.value if isinstance(node.value, ast.Await) else node.value, ast.Call
        )
        and call.args + [keyword.value for keyword in call.keywords]
        and (called := dotted_name(call.func))
    ]
    return max(made)[1] if made else None


def _qualified(tree: ast.Module, path: str, written: str) -> str | None:
    head, *rest = written.split(".")
    module = path.removesuffix(".py").split("/")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if isinstance(node, ast.ImportFrom) and (alias.asname or alias.name) == head:
                    package = module[: -node.level] if node.level else []
                    return ".".join(filter(None, [*package, node.module, alias.name, *rest]))
                if isinstance(node, ast.Import) and (alias.asname or alias.name.partition(".")[0]) == head:
                    return ".".join([alias.name, *rest]) if alias.asname else written
    if any(getattr(node, "name", None) == head for node in tree.body):
        return ".".join([*module, written]).replace(".__init__.", ".")
    return None


def _is_own(name: str, part: ProjectResult) -> bool:
    """Not a known library's class: one scoped `redis.Redis(...)` says nothing of the others."""
    from cachelint.models import Models

    names = name.split(".")
    return all(map(str.isidentifier, names)) and names[0] not in Models(part.project.config.models).libraries
