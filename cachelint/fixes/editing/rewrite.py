"""Changes to edits, with LibCST.

Only the expression that changes is parsed and printed. LibCST does not give every file back byte for
byte, and this way it cannot alter the rest.
"""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider, ScopeProvider

from cachelint.findings import Span
from cachelint.fixes.plan import ORIGINAL, Change, RemoveMember, Retype, SetMembers, Substitute, Unsure
from cachelint.fixes.results import Edit
from cachelint.fixes.source.module import Module

_LONGEST = 8_000
"""LibCST's parser crashes on chains of several thousand operators."""
_NEED_BRACKETS = (
    cst.Tuple,
    cst.NamedExpr,
    cst.GeneratorExp,
    cst.Yield,
    cst.IfExp,
    cst.Lambda,
    cst.BooleanOperation,
)
_PRINTER = cst.Module([])


def edits_for(module: Module, change: Change) -> Iterator[Edit]:
    if isinstance(change, Retype):
        yield Edit(change.span, change.text)
        return
    old = module.cut(change.span)
    try:
        node = _parse(old) if len(old) <= _LONGEST else None
        new = _print(_rewritten(node, change)) if node is not None and _print(node) == old else None
        if new is not None and isinstance(change, Substitute):
            new = _indented(new, old, module.lines[change.span.line - 1])
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        new = None
    if new is None:
        raise Unsure(f"the expression at {module.path}:{change.span.line} cannot be rewritten faithfully")
    yield from _differences(change.span, old, new)


def free_names(function: str) -> list[tuple[str, int]]:
    """What a function reads and does not bind beforehand, built-ins aside, each with its line."""
    is_indented = function[:1].isspace()
    try:
        wrapper = MetadataWrapper(cst.parse_module("if 1:\n" * is_indented + function), unsafe_skip_copy=True)
        scopes = filter(None, set(wrapper.resolve(ScopeProvider).values()))
        reads = [each.node for scope in scopes for each in scope.accesses if not each.referents]
        places = wrapper.resolve(PositionProvider)
    except (cst.ParserSyntaxError, RecursionError):
        raise Unsure("the fixed function could not be checked for undefined names") from None
    return sorted(
        (node.value, places[node].start.line - is_indented) for node in reads if isinstance(node, cst.Name)
    )


def _parse(code: str) -> Any:
    """Within brackets, where an expression may span lines."""
    node = cst.parse_expression(f"({code})")
    return node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])


def _print(node: cst.CSTNode) -> str:
    return _PRINTER.code_for_node(node)


def _rewritten(node: Any, change: Substitute | SetMembers | RemoveMember) -> Any:
    if isinstance(change, Substitute):
        if isinstance(node, _NEED_BRACKETS) and not node.lpar:
            node = node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        return _parse(change.code).visit(_Filler(node))
    if isinstance(change, RemoveMember):
        return _without(node, change.position)
    for name, code in change.members:
        node = _with_last(node, name, _parse(code))
    for name in change.dropped:
        node = _without(node, [_name(member) for member in _members(node)].index(name))
    return node


def _indented(new: str, old: str, line: str) -> str:
    """A call around an expression of several lines gets one line for each of its arguments."""
    margin = line[: len(line) - len(line.lstrip())]
    call = _parse(new)
    is_hanging = old.rpartition("\n")[2].removeprefix(margin) in (")", "]", "}")
    if not (is_hanging and isinstance(call, cst.Call) and call.args and _print(call.args[0].value) == old):
        return new
    inner = f"\n{margin}{_step(margin)}"
    members = (re.sub(r"\n(?=.)", "\n" + _step(margin), each) for each in _Layout(call).members)
    spread = f"{_print(call.func)}({''.join(f'{inner}{each},' for each in members)}\n{margin})"
    # The lines of a string cannot move.
    return spread if _same_meaning(spread, new) else new


def _same_meaning(one: str, other: str) -> bool:
    try:
        return ast.dump(ast.parse(one)) == ast.dump(ast.parse(other))
    except SyntaxError:
        return False


class _Filler(cst.CSTTransformer):
    def __init__(self, original: cst.BaseExpression) -> None:
        self._original = original

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        return self._original if updated_node.value == ORIGINAL else updated_node


def _members(node: Any) -> list[Any]:
    return list(node.args if isinstance(node, cst.Call) else node.elements)


def _name(member: Any) -> object:
    if isinstance(member, cst.Arg):
        return member.keyword and member.keyword.value
    key = getattr(member, "key", None)
    return ast.literal_eval(key.value) if isinstance(key, cst.SimpleString) else None


class _Layout:
    """A bracketed list as its members and the space around them: `gaps[n]` stands before member n."""

    def __init__(self, node: Any) -> None:
        self._node = node
        members = _members(node)
        opening, closing = self._brackets()
        self.gaps = [opening]
        self.members = []
        self.ends_in_comma = bool(members) and isinstance(members[-1].comma, cst.Comma)
        for member in members:
            has_comma = isinstance(member.comma, cst.Comma)
            gap = _print(member.comma.whitespace_after) if has_comma else ""
            if isinstance(member, cst.Arg):
                gap += _print(member.whitespace_after_arg)
                member = member.with_changes(whitespace_after_arg=cst.SimpleWhitespace(""))
            before = _print(member.comma.whitespace_before) if has_comma else ""
            self.members.append(_print(member.with_changes(comma=cst.MaybeSentinel.DEFAULT)) + before)
            self.gaps.append(gap)
        self.gaps[-1] += closing

    def _brackets(self) -> tuple[str, str]:
        node = self._node
        left: Any
        right: Any
        if isinstance(node, cst.Call):
            return _print(node.whitespace_before_args), ""
        if isinstance(node, cst.Tuple):
            left, right = node.lpar[-1], node.rpar[0]
        else:
            left, right = (
                (node.lbracket, node.rbracket) if isinstance(node, cst.List) else (node.lbrace, node.rbrace)
            )
        return _print(left.whitespace_after), _print(right.whitespace_before)

    def node(self) -> Any:
        node, count = self._node, len(self.members)
        is_single = isinstance(node, cst.Tuple) and count == 1
        inside = self.gaps[0] + "".join(
            member + ("," if number < count or self.ends_in_comma or is_single else "") + self.gaps[number]
            for number, member in enumerate(self.members, 1)
        )
        if isinstance(node, cst.Call):
            return _parse(f"{_print(node.func)}{_print(node.whitespace_after_func)}({inside})")
        if isinstance(node, cst.Set) and not count:
            return _parse(f"set({inside})")
        left, right = "()" if isinstance(node, cst.Tuple) else "[]" if isinstance(node, cst.List) else "{}"
        return _parse(left + inside + right)


def _with_last(node: Any, name: str, value: cst.BaseExpression) -> Any:
    members = _members(node)
    if name and name in map(_name, members):
        position = [_name(member) for member in members].index(name)
        later = members[position + 1 :]
        if isinstance(node, cst.Call) or all(_name(member) not in (None, name) for member in later):
            members[position] = members[position].with_changes(value=value)
            return node.with_changes(**{"args" if isinstance(node, cst.Call) else "elements": members})
        return _with_last(_without(node, position), name, value)
    layout = _Layout(node)
    if len(members) == 1 and isinstance(members[0].value, cst.GeneratorExp) and not members[0].value.lpar:
        layout.members[0] = f"({layout.members[0]})"
    keys = (
        member.key.value for member in members if isinstance(getattr(member, "key", None), cst.SimpleString)
    )
    quote = next(keys, '"')[-1]
    label = f"{name}=" if isinstance(node, cst.Call) else f"{quote}{name}{quote}: "
    layout.members.append((label if name else "") + _print(value))
    before, closing = layout.gaps[-2:] if members else ("", layout.gaps[-1])
    comments, newline, indent = closing.rpartition("\n")
    if not members and newline:
        layout.gaps = [comments.rstrip() + newline + indent + _step(indent), newline + indent]
        layout.ends_in_comma = True
    elif not members:
        layout.gaps = [closing, ""]
    elif "\n" in before and (layout.ends_in_comma or len(members) > 1 or "#" in closing):
        # One member a line: a comment stays on the line that it was written for.
        layout.gaps[-1:] = [comments + "\n" + before.rpartition("\n")[2], newline + indent]
    else:
        layout.gaps[-1:] = [" ", closing]
    return layout.node()


def _step(indent: str) -> str:
    return "\t" if "\t" in indent else "    "


def _without(node: Any, position: int) -> Any:
    layout = _Layout(node)
    del layout.members[position]
    before, after = layout.gaps[position : position + 2]
    is_last = position == len(layout.members)
    if "#" in after:
        gap = before + after.lstrip(" ") if "\n" in before else after
    elif "#" in before:
        gap = before.rpartition("\n")[0] + after if "\n" in after else before
    else:
        gap = ("" if not layout.members else after) if is_last else before
    layout.gaps[position : position + 2] = [gap]
    return layout.node()


def _differences(span: Span, old: str, new: str) -> Iterator[Edit]:
    """Line by line, so that the lines in between keep their own ends."""
    before, after = _lines(old), _lines(new)
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for tag, first, last, new_first, new_last in matcher.get_opcodes():
        if tag == "equal":
            continue
        removed, added = "".join(before[first:last]), "".join(after[new_first:new_last])
        offset = sum(map(len, before[:first]))
        if removed and removed in added:  # Around it, so that the edits quote none of the user's code.
            opening, _, closing = added.partition(removed)
            for at, text in ((offset, opening), (offset + len(removed), closing)):
                if text:
                    yield Edit(Span(span.path, *_position(span, old, at) * 2), text)
            continue
        head = _common_start(removed, added)
        tail = _common_start(removed[head:][::-1], added[head:][::-1])
        ends = (_position(span, old, offset + head), _position(span, old, offset + len(removed) - tail))
        yield Edit(Span(span.path, *ends[0], *ends[1]), added[head : len(added) - tail])


def _common_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(one), len(other)))


def _lines(text: str) -> Sequence[str]:
    *whole, rest = text.split("\n")
    return [*(f"{line}\n" for line in whole), rest]


def _position(span: Span, text: str, offset: int) -> tuple[int, int]:
    lines = text.count("\n", 0, offset)
    return span.line + lines, offset - text.rfind("\n", 0, offset) if lines else span.column + offset
