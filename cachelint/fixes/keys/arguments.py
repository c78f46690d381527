"""Scopes a memoizer that has no key hook, by giving it an argument that it keys on."""

import ast
from collections.abc import Sequence

from cachelint.findings import Span
from cachelint.fixes.keys.memoized import Memoized
from cachelint.fixes.plan import RemoveMember, Retype, Substitute, Unsure
from cachelint.fixes.source import scopes, signatures
from cachelint.fixes.source.module import editable, module_of, place, source
from cachelint.fixes.source.syntax import Function, arguments, call_of, end, is_method, parameters


def stop_ignoring(memoized: Memoized, drops_underscored: bool) -> bool:
    """False unless the identities are arguments, of which the library was told to leave some out."""
    lists = map(memoized.option, ("ignore", "args_to_ignore"))
    listed = next((each for each in lists if isinstance(each, (ast.List, ast.Tuple, ast.Set))), None)
    declared = {each.arg: each for each in parameters(memoized.function)}
    names = [each.path.root.id for each in memoized.identities]
    if not declared.keys() >= set(names):
        return False
    ways = {*names, *map(list(declared).index, names)}  # diskcache also takes positions.
    entries = listed.elts if listed else []
    kept = [each for each in entries if not (isinstance(each, ast.Constant) and each.value in ways)]
    underscored = [declared[name] for name in names if drops_underscored and name.startswith("_")]
    if kept == entries and not underscored:
        return False
    memoized.members_used(keeps_arguments=True)
    if listed and not kept and isinstance(call := memoized.decorator, ast.Call):
        memoized.draft.changes.append(RemoveMember(editable(call), arguments(call).index(listed)))
    elif listed:
        memoized.draft.changes.append(Substitute(editable(listed), f"[{', '.join(map(source, kept))}]"))
    for parameter in underscored:
        _drop_underscore(memoized, parameter)
    return True


def add_scope(memoized: Memoized, attributes: Sequence[str]) -> None:
    """The cached function takes the scope as an argument, and a new one under its old name supplies it."""
    function, module = memoized.function, module_of(memoized.function)
    members = sorted({*memoized.members_used(), *attributes})
    _check_can_split(memoized)
    inner = signatures.unused_name(f"_cached_{function.name.lstrip('_')}", signatures.names_in(module.tree))
    narrowest = memoized.identities[-1].kind
    argument = signatures.unused_name(f"{narrowest}_scope", signatures.names_in(function))

    header = module.span(function)._replace(end_line=function.body[0].lineno, end_column=1)
    line = module.lines[header.line - 1]
    column = line.find(f"def {function.name}(") + len("def ") + 1
    is_plain = f"def {function.name}(" in line and not getattr(function.body[0], "decorator_list", None)
    indent = module.lines[header.end_line - 1][: function.body[0].col_offset]
    if not is_plain or indent.strip() or not module.is_as_written(header):
        raise Unsure(f"the signature at {place(function)} has a form that cannot be rewritten")
    name = Span(module.path, header.line, column, header.line, column + len(function.name))

    passed = signatures.forwarded(function)
    receiver = f"{passed.pop(0)}." if is_method(function) else ""
    waits = "await " if isinstance(function, ast.AsyncFunctionDef) else ""
    margin = line[: header.column - 1]
    scope = (
        memoized.scoped('""') if memoized.draft.is_plain and memoized.identities[1:] else memoized.scope()[0]
    )
    first = function.body[0]
    docstring = f"{indent}{module.cut(module.span(first))}\n" if ast.get_docstring(function) else ""
    blocks = [
        f"{margin}{_signature(module.cut(header))}\n{docstring}"
        f"{indent}return {waits}{receiver}{inner}({', '.join([scope, *passed])})",
        "\n".join(f"{margin}{function.name}.{member} = {inner}.{member}" for member in members),
    ]
    last = end(function)[0]
    after = Span(module.path, *(last, len(module.lines[last - 1]) + 1) * 2)
    gap = "\n\n" if margin else "\n\n\n"
    memoized.draft.changes += [
        Retype(name, inner),
        _first_parameter(function, argument, name),
        Retype(after, "".join(gap + block for block in blocks if block)),
    ]


def _check_can_split(memoized: Memoized) -> None:
    function = memoized.function
    if len(function.decorator_list) > 1 or memoized.option("ignore") or memoized.option("key"):
        raise Unsure(f"the decorators of `{function.name}` depend on its signature")
    if any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(function)):
        raise Unsure(f"`{function.name}` is a generator")


def _signature(header: str) -> str:
    """Without the comments and blank lines that may stand before the body."""
    lines = header.rstrip().split("\n")
    while len(lines) > 1 and lines[-1].strip()[:1] in ("", "#"):
        lines.pop()
    return "\n".join(lines)


def _first_parameter(function: Function, name: str, title: Span) -> Retype:
    is_typed = function.returns or any(each.annotation for each in parameters(function))
    declared = f"{name}: str" if is_typed else name
    if is_method(function):
        span = editable(parameters(function)[0])
        return Retype(span._replace(line=span.end_line, column=span.end_column), f", {declared}")
    column = title.end_column + 1
    rest, following = module_of(function).lines[title.line - 1 : title.line + 1]
    rest = rest[column - 1 :]
    if rest.strip():
        text = declared if rest.startswith(")") else f"{declared}, "
    else:
        text = f"\n{following.removesuffix(following.lstrip())}{declared},"
    return Retype(title._replace(column=column, end_column=column), text)


def _drop_underscore(memoized: Memoized, parameter: ast.arg) -> None:
    function, old, new = memoized.function, parameter.arg, parameter.arg.lstrip("_")
    variables = (node for node in ast.walk(function) if isinstance(node, (ast.Name, ast.arg)))
    if any(new in (getattr(node, "id", None), scopes.bound_name(node)) for node in variables):
        raise Unsure(f"`{old}` cannot lose its underscore, as `{new}` is taken")
    calls = filter(None, map(call_of, memoized.draft.flow.references(function)))
    keywords = [each for call in calls for each in call.keywords]
    if any(each.arg is None for each in keywords):
        raise Unsure(f"`{old}` may be passed by name in a mapping")
    for node in (parameter, *scopes.loads(parameter), *(each for each in keywords if each.arg == old)):
        span = module_of(node).span(node)
        span = span._replace(end_line=span.line, end_column=span.column + len(old))
        if module_of(node).cut(span) != old:
            raise Unsure(f"`{old}` at {place(node)} cannot be renamed")
        memoized.draft.changes.append(Retype(span, new))
