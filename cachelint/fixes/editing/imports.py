"""Where a new import goes."""

import ast
import itertools
from collections.abc import Iterable, Iterator

from cachelint.findings import Span
from cachelint.fixes.results import Edit
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import Module
from cachelint.fixes.source.ownership import own_top
from cachelint.fixes.source.syntax import end, text_of


def import_edits(code: Code, module: Module, statements: Iterable[str], first_use: int) -> Iterator[Edit]:
    """Each goes among the project's own imports, in order, and above the line `first_use`."""
    names: dict[str, list[str]] = {}
    for statement in sorted(statements):
        head, _, name = statement.rpartition("import ") if "\n" not in statement else ("", "", "")
        names.setdefault(f"{head}import " if head else statement, []).append(name if head else "")
    above = [node for node in module.tree.body if end(node)[0] < first_use and _ends_its_line(module, node)]
    imports = [node for node in above if isinstance(node, (ast.Import, ast.ImportFrom))]
    # A late import may be late for a reason, but code that runs before it may need ours.
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    limit = next((node.lineno for node in above if isinstance(node, definitions)), first_use)
    imports = [node for node in imports if node.lineno < limit]
    lines: dict[int, list[str]] = {}
    for head, members in names.items():
        text = head + ", ".join(members)
        if (joined := _joined(module, imports, head, members)) is not None:
            yield joined
        else:
            lines.setdefault(_line_for(code, module, imports, above, text), []).append(text)
    for line, added in lines.items():
        previous = next((node for node in imports if end(node)[0] == line - 1), None)
        text = "".join(f"{each}\n" for each in added)
        if not imports:
            text = ("\n" if line > 1 and module.lines[line - 2].strip() else "") + text
            text += "\n" * _blank_lines_missing(module, line)
        elif previous is not None and not _is_own(code, module, previous) and not text.startswith("import "):
            text = f"\n{text}"
        yield Edit(Span(module.path, line, 1, line, 1), text)


def _blank_lines_missing(module: Module, line: int) -> int:
    """Below a file's first import: two before a definition, and one before other code."""
    rest = module.lines[line - 1 :]
    blank = next((count for count, each in enumerate(rest) if each.strip()), 0)
    is_definition = rest[blank].startswith(("def ", "async def ", "class ", "@"))
    return max(0, 1 + is_definition - blank)


def _joined(
    module: Module, imports: list[ast.Import | ast.ImportFrom], head: str, new: list[str]
) -> Edit | None:
    """Adds the names to a one-line import from the same module."""
    for node in imports:
        span = module.span(node)
        written = module.cut(span)
        if head.startswith("from") and written.startswith(head) and not set(written) & set("(*\n"):
            members = sorted([*written.removeprefix(head).split(", "), *new])
            return Edit(span, head + ", ".join(members))
    return None


def _line_for(
    code: Code, module: Module, imports: list[ast.Import | ast.ImportFrom], above: list[ast.stmt], text: str
) -> int:
    if not imports:
        if above and isinstance(above[0], ast.Expr) and text_of(above[0].value) is not None:
            return end(above[0])[0] + 1
        return _after_heading(module)
    own = [node for node in imports if _is_own(code, module, node)]
    has_star = any(alias.name == "*" for node in imports for alias in node.names)
    if text.startswith("import "):
        plain = [node for node in imports if isinstance(node, ast.Import) and _order(node)[3] < text]
        future = [node for node in imports if getattr(node, "module", "") == "__future__"]
        return end((plain or future)[-1])[0] + 1 if plain or future else imports[0].lineno
    if not own and not has_star and "sys.path" not in module.text:
        # With the opening imports, and not between a late one and the code that sets it up.
        opening = itertools.takewhile(imports.__contains__, above[above.index(imports[0]) :])
        return end(list(opening)[-1])[0] + 1
    if not own or has_star or "\n" in text:
        return end(imports[-1])[0] + 1
    ours = _order(ast.parse(text).body[0])
    earlier = [node for node in own if _order(node) <= ours]
    first = own[0]
    if earlier or first.col_offset or module.lines[first.lineno - 2].lstrip().startswith("#"):
        return end((earlier or own)[-1])[0] + 1
    return first.lineno


def _after_heading(module: Module) -> int:
    """Below the opening comments, unless they lead straight into code that they may be about."""
    count = next((n for n, line in enumerate(module.lines) if not line.startswith("#")), 0)
    if module.lines[count].strip():
        marks = [
            n for n, line in enumerate(module.lines[:2][:count], 1) if line[:2] == "#!" or "coding" in line
        ]
        count = max(marks, default=0)
    return count + 1


def _is_own(code: Code, module: Module, node: ast.Import | ast.ImportFrom) -> bool:
    if isinstance(node, ast.ImportFrom) and node.level:
        return True
    return own_top(code, module, node.names[0]) is not None


def _order(node: ast.stmt) -> tuple[bool, bool, int, str]:
    if isinstance(node, ast.ImportFrom):
        return bool(node.level), True, -node.level, node.module or ""
    return False, False, 0, ast.unparse(node)


def _ends_its_line(module: Module, node: ast.stmt) -> bool:
    span = module.span(node)
    return module.lines[span.end_line - 1][span.end_column - 1 :].strip()[:1] in ("", "#")
