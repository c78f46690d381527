"""A shell script's syntax tree, from tree-sitter's Bash grammar."""

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from cachelint.families.deployment.relevance import plainly_launches
from cachelint.families.deployment.words import Unreadable, Word

_BASH = Language(tree_sitter_bash.language())
# The grammar reads past the closing backtick of such a comment, and past the `;` after a delimiter.
_MISREAD = re.compile(r"`[ \t]*#[^`\n]*`|(<<-?[ \t]*\w+);")
# `${self.host}` is no shell, but it is how an unknown value in Python code is written.
_PLACEHOLDER = re.compile(r"(?<=\$\{)\w+[.(\[][^{}$:\n]*(?=\})")
_STATEMENTS = frozenset({"command", "declaration_command", "variable_assignment", "heredoc_body", "comment"})


def parse(script: Word) -> Node:
    """A node's byte offsets are indexes into `script`. Only an error that spoils a launch is raised."""
    text = _MISREAD.sub(lambda match: (match[1] or "").ljust(len(match[0])), script.text)
    text = _PLACEHOLDER.sub(lambda match: "x" * len(match[0]), text)
    root = Parser(_BASH).parse(text.encode("ascii", "replace")).root_node
    if root.has_error:
        unread = list(script.text)
        for node in _whole_statements(root, script.text):
            unread[node.start_byte : node.end_byte] = " " * (node.end_byte - node.start_byte)
        start = 0
        for line in "".join(unread).split("\n"):
            if plainly_launches(line):
                number = script.part(start + len(line.rstrip()) - 1).span.line
                raise Unreadable(f"invalid shell syntax on or before line {number}")
            start += len(line) + 1
    return root


def _whole_statements(node: Node, text: str) -> Iterator[Node]:
    children = node.children
    for child, following in zip(children, [*children[1:], None], strict=False):
        cut_short = (
            following and following.is_error and "\n" not in text[child.end_byte : following.start_byte]
        )
        if child.type in _STATEMENTS:
            if not child.has_error and not cut_short:
                yield child
        else:
            yield from _whole_statements(child, text)
