"""What a name means at one place, and whether it is certain to be bound there."""

import ast

from cachelint.fixes.source.module import Module, module_of
from cachelint.fixes.source.syntax import (
    Function,
    always_exits,
    ancestors,
    block_of,
    end,
    is_within,
    parent,
    start,
)

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def scope_of(node: ast.AST) -> ast.AST:
    """Decorators, defaults and annotations belong to the scope around their definition."""
    if isinstance(node, ast.arg):
        return next(each for each in ancestors(node) if isinstance(each, (Function, ast.Lambda)))
    holder = parent(node)
    is_walrus = isinstance(holder, ast.NamedExpr) and holder.target is node
    while holder is not None:
        if isinstance(holder, (Function, ast.ClassDef)) and isinstance(node, ast.stmt):
            return holder
        if isinstance(holder, ast.Lambda) and node is holder.body:
            return holder
        if isinstance(holder, _COMPREHENSIONS) and not is_walrus:
            return holder
        node, holder = holder, parent(holder)
    return node


def run_by(node: ast.AST) -> ast.AST:
    """The function, lambda, class or module whose body runs it."""
    scope = scope_of(node)
    return run_by(scope) if isinstance(scope, _COMPREHENSIONS) else scope


def bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, (Function, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
        return node.name
    return node.rest if isinstance(node, ast.MatchMapping) else None


def _table(scope: ast.AST) -> dict[str, list[ast.AST]]:
    if "bindings" not in vars(scope):
        table: dict[str, list[ast.AST]] = {}
        pending = list(ast.iter_child_nodes(scope))
        while pending:
            node = pending.pop()
            names = node.names if isinstance(node, (ast.Global, ast.Nonlocal)) else [bound_name(node)]
            for name in names:
                if name and scope_of(node) is scope:
                    table.setdefault(name, []).append(node)
            if not isinstance(node, (Function, ast.ClassDef)):
                pending += ast.iter_child_nodes(node)
        vars(scope)["bindings"] = {name: sorted(found, key=start) for name, found in table.items()}
    known: dict[str, list[ast.AST]] = vars(scope)["bindings"]
    return known


def bindings_in(scope: ast.AST, name: str) -> list[ast.AST]:
    return _table(scope).get(name, [])


def bindings(name: str, at: ast.AST) -> list[ast.AST]:
    """All that binds the variable which `name` means at `at`, in the order written."""
    first = scope = scope_of(at)
    while True:
        found = bindings_in(scope, name) if scope is first or not isinstance(scope, ast.ClassDef) else []
        if isinstance(scope, ast.Module):
            return found
        if found and not any(isinstance(each, (ast.Global, ast.Nonlocal)) for each in found):
            return found
        scope = scope_of(scope)


def is_global(name: ast.Name) -> bool:
    return all(isinstance(scope_of(each), ast.Module) for each in bindings(name.id, name))


def assigned_value(binding: ast.AST) -> ast.expr | None:
    """`value`, for the target in `target = value`."""
    holder = parent(binding)
    is_plain = isinstance(holder, (ast.AnnAssign, ast.NamedExpr)) or (
        isinstance(holder, ast.Assign) and len(holder.targets) == 1
    )
    value: ast.expr | None = getattr(holder, "value", None)
    return value if is_plain and value is not binding else None


def only_value(name: ast.AST) -> ast.expr | None:
    """What a variable holds, if it is assigned just once."""
    found = bindings(name.id, name) if isinstance(name, ast.Name) else []
    return assigned_value(found[0]) if len(found) == 1 else None


def loads(binding: ast.AST) -> list[ast.Name]:
    """Every read of the variable in its own file."""
    name, scope = bound_name(binding) or "", scope_of(binding)
    if any(isinstance(each, (ast.Global, ast.Nonlocal)) for each in bindings_in(scope, name)):
        binding = next(iter(bindings(name, binding)), binding)
    module = module_of(scope)
    if name not in module.reads:
        reads = module.reads.setdefault(name, {})
        for node in sorted(module.named.get(name, ()), key=start):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                reads.setdefault(next(iter(bindings(name, node)), None), []).append(node)
    first = next(iter(bindings_in(scope_of(binding), name)), None)
    return module.reads[name].get(first, [])


def is_settled(name: str, at: ast.AST) -> bool:
    """Whether the variable is certain to be bound at `at`, and is not bound again further on."""
    found = bindings(name, at)
    if not found or any(isinstance(getattr(each, "ctx", None), ast.Del) for each in found):
        return False
    if isinstance(scope_of(found[0]), ast.Module) and not isinstance(scope_of(at), ast.Module):
        return True
    if isinstance(scope_of(found[0]), _COMPREHENSIONS):
        return not any(isinstance(each, ast.comprehension) for each in ancestors(at))
    return all(end(each) <= start(at) for each in found) and any(runs_before(each, at) for each in found)


def runs_before(node: ast.AST, at: ast.AST) -> bool:
    """Whether every path to `at` has been through this binding or statement."""
    if isinstance(node, ast.arg):
        return True
    statement = next(each for each in ancestors(node) if isinstance(each, (ast.stmt, ast.ExceptHandler)))
    if statement is not node:
        if isinstance(statement, (ast.For, ast.AsyncFor, ast.With, ast.AsyncWith)):
            return any(is_within(at, inner) for inner in statement.body)
        if not isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom)):
            return False
        if isinstance(parent(node), ast.NamedExpr) or getattr(statement, "value", True) is None:
            return False
    path = set(ancestors(at))
    current: ast.AST = statement
    while block := block_of(current):
        if any(each in path for each in block if start(each) > start(current)):
            return True
        holder = parent(current)
        cannot_fail_on = isinstance(holder, ast.Try) and all(always_exits(h.body) for h in holder.handlers)
        if holder is None or not (isinstance(holder, (ast.With, ast.AsyncWith)) or cannot_fail_on):
            break
        current = holder
    return False


def tests_in(function: Function) -> list[ast.expr]:
    """What it branches on, without the `and`, `or` and `not` around."""
    if "tests" not in vars(function):
        found = [node.test for node in ast.walk(function) if isinstance(node, (ast.If, ast.IfExp, ast.While))]
        found += (
            each for node in ast.walk(function) if isinstance(node, ast.BoolOp) for each in node.values[:-1]
        )
        for test in found:
            found += (
                test.values
                if isinstance(test, ast.BoolOp)
                else filter(None, [getattr(test, "operand", None)])
            )
        vars(function)["tests"] = found
    tests: list[ast.expr] = vars(function)["tests"]
    return tests


def variables_in(module: Module) -> set[str]:
    """Every name that any of its scopes binds or reads."""
    if "variables" not in vars(module.tree):
        names = (node.id if isinstance(node, ast.Name) else bound_name(node) for node in module.nodes)
        vars(module.tree)["variables"] = set(filter(None, names))
    found: set[str] = vars(module.tree)["variables"]
    return found
