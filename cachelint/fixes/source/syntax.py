"""Questions about an `ast` tree whose nodes know their parents."""

import ast
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

_LOG_METHODS = frozenset(
    {"debug", "info", "warning", "warn", "error", "exception", "critical", "log", "trace"}
)


def parent(node: ast.AST) -> ast.AST | None:
    return getattr(node, "parent", None)


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    """From the node itself up to its module."""
    current: ast.AST | None = node
    while current is not None:
        yield current
        current = parent(current)


def is_within(node: ast.AST, outer: ast.AST | None) -> bool:
    return any(each is outer for each in ancestors(node))


def function_of(node: ast.AST) -> Function | None:
    return next((each for each in ancestors(node) if isinstance(each, Function)), None)


def class_of(node: ast.AST) -> ast.ClassDef | None:
    return next((each for each in ancestors(node) if isinstance(each, ast.ClassDef)), None)


def statement_of(node: ast.AST) -> ast.stmt:
    return next(each for each in ancestors(node) if isinstance(each, ast.stmt))


def block_of(statement: ast.AST) -> list[ast.stmt]:
    """The statements among which it stands."""
    blocks = (getattr(parent(statement), field, None) for field in ("body", "orelse", "finalbody"))
    return next((block for block in blocks if isinstance(block, list) and statement in block), [])


def start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def last_name(node: ast.AST | None) -> str:
    """`c` for `c`, `a.b.c` and `a.b.c()`."""
    while isinstance(node, (ast.Call, ast.Await)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def text_of(node: ast.AST | None) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes)):
        return node.value if isinstance(node.value, str) else node.value.decode("latin-1")
    return None


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def arguments(call: ast.Call) -> list[ast.expr]:
    """In the order written."""
    return sorted([*call.args, *(each.value for each in call.keywords)], key=start)


def call_given(argument: ast.AST) -> ast.Call | None:
    """The call that has this expression as an argument."""
    holder = parent(argument)
    holder = parent(holder) if isinstance(holder, ast.keyword) else holder
    return holder if isinstance(holder, ast.Call) and holder.func is not argument else None


def call_of(callee: ast.AST) -> ast.Call | None:
    holder = parent(callee)
    return holder if isinstance(holder, ast.Call) and holder.func is callee else None


def parameters(function: Function | ast.Lambda) -> list[ast.arg]:
    signature = function.args
    return [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]


def default_of(parameter: ast.arg) -> ast.expr | None:
    signature = parent(parameter)
    assert isinstance(signature, ast.arguments)
    pairs = [
        *zip(reversed([*signature.posonlyargs, *signature.args]), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return next((default for each, default in pairs if each is parameter), None)


def is_method(function: Function) -> bool:
    """Whether its first parameter is supplied by Python."""
    is_static = "staticmethod" in map(last_name, function.decorator_list)
    return isinstance(parent(function), ast.ClassDef) and not is_static


def bind(call: ast.Call, function: Function) -> dict[ast.arg, ast.expr]:
    """The arguments of a call by the parameters that receive them, as far as that can be told."""
    positional = [*function.args.posonlyargs, *function.args.args][is_method(function) :]
    bound = {}
    for parameter, argument in zip(positional, call.args, strict=False):
        if isinstance(argument, ast.Starred):
            break
        bound[parameter] = argument
    return bound | {each: value for each in parameters(function) if (value := keyword(call, each.arg))}


def returned(function: Function) -> list[ast.expr]:
    exits = (node for node in ast.walk(function) if isinstance(node, (ast.Return, ast.Yield)))
    return [node.value for node in exits if node.value and function_of(node) is function]


def is_only_shown(node: ast.AST) -> bool:
    """Whether it goes no further than a docstring, a log or an error message."""
    statement = statement_of(node)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        callee = statement.value.func
        is_log = isinstance(callee, ast.Attribute) and "log" in ast.unparse(callee.value).lower()
        return last_name(callee) == "print" or (is_log and last_name(callee) in _LOG_METHODS)
    return isinstance(statement, ast.Raise) or (isinstance(statement, ast.Expr) and statement.value is node)


def always_exits(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    is_abort = isinstance(last, ast.Expr) and last_name(last.value) in ("abort", "stop", "exit")
    return is_abort or isinstance(last, (ast.Return, ast.Raise, ast.Continue, ast.Break))


def same(one: ast.AST, other: ast.AST) -> bool:
    return type(one) is type(other) and ast.unparse(one) == ast.unparse(other)


def is_in_decorator(node: ast.AST) -> bool:
    function = function_of(node)
    return function is not None and any(is_within(node, each) for each in function.decorator_list)


def imported_as(alias: ast.alias) -> str:
    """The dotted name of what an import binds."""
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))
    return alias.name if alias.asname else alias.name.partition(".")[0]


def is_only_tested(node: ast.AST) -> bool:
    """Whether all that is asked of it is its truth, length or type."""
    holder = parent(node)
    if isinstance(holder, ast.Compare):
        return isinstance(holder.ops[0], (ast.Is, ast.IsNot))
    is_test = getattr(holder, "test", None) is node or isinstance(holder, (ast.UnaryOp, ast.Expr))
    return is_test or last_name(call_given(node)) in ("len", "bool", "isinstance")
