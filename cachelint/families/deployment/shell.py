"""The simple commands of a shell script, with the variables that the script itself sets.

Control flow is ignored: every command is taken to run, in order.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cachelint.families.deployment.templates import LONGEST_VALUE, stretched
from cachelint.families.deployment.words import Unreadable, Word

if TYPE_CHECKING:
    from tree_sitter import Node

_VARIABLE = re.compile(r"\$(?:(\w+|@)|\{(\w+|@)(?:\[[@*]\])?(?::?([-=?]).*)?\})", re.DOTALL)
_EXPANSIONS = ("simple_expansion", "expansion")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_ESCAPE = re.compile(r"\\\n|\\(.)")
_QUOTED_ESCAPE = re.compile(r'\\\n|\\([$`"\\])')
_MOST_WORDS = 2000


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    environment: dict[str, Word] = field(default_factory=dict)
    inputs: list[Word] = field(default_factory=list)
    """Here-documents and here-strings."""
    redirected: bool = False
    """Its output goes to a file or a pipe."""


def commands(script: Word, environment: Mapping[str, Word], arguments: list[Word]) -> list[Command]:
    from cachelint.families.deployment.shell_syntax import parse

    variables = {name: [value] for name, value in environment.items()}
    variables |= {str(number): [value] for number, value in enumerate(arguments, 1)}
    return list(_Script(script, {**variables, "@": arguments}).commands(parse(script)))


def split(line: Word) -> list[Word]:
    """The words of a command that no shell runs, as in compose: line breaks only separate words."""
    try:
        texts = shlex.split(line.text.replace("\\\n", "  "))
    except ValueError:
        raise Unreadable(f"a quote on line {line.span.line} is never closed") from None
    return list(line.locate(texts))


class _Script:
    def __init__(self, source: Word, variables: dict[str, list[Word]]) -> None:
        self._source = source
        self._variables = variables
        self._substitutions: list[Node] = []

    def commands(self, node: Node) -> Iterator[Command]:
        if node.type == "command":
            command = self._command(node)
            yield from self._substituted()
            yield from [command] if command.words else []
        elif node.type == "variable_assignment":
            self._variables.update(self._assigned(node))
            yield from self._substituted()
        elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            found = list(self.commands(body))
            redirects = [child for child in node.named_children if child != body]
            for command in found if body.type == "compound_statement" else found[-1:]:
                self._redirect(command, redirects)
            yield from found
            yield from self._substituted()
        else:
            for child in node.named_children:
                is_piped = node.type == "pipeline" and child.end_byte < node.end_byte
                for command in self.commands(child):
                    command.redirected |= is_piped
                    yield command

    def _substituted(self) -> Iterator[Command]:
        """Commands inside the words just read. They run in a subshell, so what they set is lost."""
        pending, self._substitutions = self._substitutions, []
        for node in pending:
            yield from _Script(self._source, dict(self._variables)).commands(node)

    def _command(self, node: Node) -> Command:
        command = Command()
        own: dict[str, list[Word]] = {}
        for child in node.children:
            if child.type == "variable_assignment":
                own |= self._assigned(child)
            elif child.type.endswith("_redirect"):
                self._redirect(command, [child])
            else:
                command.words += self._words(child)
        variables = self._variables | own
        command.environment = {name: value[0] for name, value in variables.items() if len(value) == 1}
        return command

    def _redirect(self, command: Command, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node.type == "file_redirect":
                command.redirected |= self._text(node).startswith(">")
                # The grammar takes the arguments that follow a file's name for more files.
                for argument in node.children_by_field_name("destination")[1:]:
                    command.words += self._words(argument)
            elif node.type == "herestring_redirect":
                command.inputs.append(self._joined(node.named_children[-1:]))
            elif node.type == "heredoc_redirect":
                self._redirect(command, node.named_children)
            elif node.type == "heredoc_body":
                command.inputs.append(self._source.part(node.start_byte, node.end_byte))
            else:
                self._substitutions.append(node)

    def _assigned(self, node: Node) -> dict[str, list[Word]]:
        target, operator, *value = node.children
        name = self._text(target)
        earlier = self._variables.get(name, []) if operator.type == "+=" else []
        if value and value[0].type == "array":
            items = (item for item in value[0].named_children if item.type != "comment")
            words = [word for item in items for word in self._words(item)]
        else:
            words = [self._joined(value)] if value else []
            if words and re.match(r"\$[({]|`", words[0].text) and not earlier:
                # The name says more than the lookup does.
                words = [Word(f"${{{name}}}", words[0].span)]
        return {name: (earlier + words)[:_MOST_WORDS]}

    def _words(self, node: Node) -> list[Word]:
        """An argument after expansion. A variable that stands alone keeps the place where it was set."""
        if node.type == "command_name" and node.child_count:
            node = node.children[0]
        if node.type in _EXPANSIONS and (values := self._expand(node)) is not None:
            return [word for value in values for word in value.find_all(r"\S+")]
        if node.type == "string" and node.named_child_count == 1:
            inner = node.named_children[0]
            if _VARIABLE.fullmatch(self._text(node)[1:-1]) and (values := self._expand(inner)) is not None:
                return values
        word = self._joined([node])
        unquoted = (self._expand(each) for each in node.children if node.type == "concatenation")
        is_split = any(len(values) > 1 or " " in values[0].text for values in unquoted if values)
        return word.find_all(r"\S+") if is_split else [word]

    def _joined(self, nodes: Sequence[Node]) -> Word:
        pieces = [piece for node in nodes for piece in self._pieces(node)]
        text = "".join(text for text, _ in pieces)[:LONGEST_VALUE]
        if not text and nodes:
            return Word("", self._source.part(nodes[0].start_byte, nodes[-1].end_byte).span)
        return self._source.derive(text, [index for _, sources in pieces for index in sources][: len(text)])

    def _pieces(self, node: Node) -> Iterator[tuple[str, Sequence[int]]]:
        """Stretches of a word's value, each with the places in the source that it stands for."""
        start, end = node.start_byte, node.end_byte
        if node.type == "concatenation":
            for child in node.children:
                yield from self._pieces(child)
        elif node.type == "string":
            start += 1
            for child in node.named_children:
                if child.type != "string_content":
                    yield from self._unescaped(start, self._start(child), _QUOTED_ESCAPE)
                    yield from self._pieces(child)
                    start = child.end_byte
            yield from self._unescaped(start, end - 1, _QUOTED_ESCAPE)
        elif node.type in ("raw_string", "ansi_c_string"):
            yield self._literal(self._source.text.index("'", start) + 1, end - 1)
        elif (values := self._expand(node)) is not None:
            value = " ".join(word.text for word in values)[:LONGEST_VALUE]
            yield value, stretched(self._start(node), end, len(value))
        elif node.type == "word":
            yield from self._unescaped(start, end, _ESCAPE)
        else:
            self._substitutions += [node] if node.type in _SUBSTITUTIONS else []
            yield self._literal(self._start(node), end)

    def _unescaped(self, start: int, end: int, escape: re.Pattern[str]) -> Iterator[tuple[str, range]]:
        for match in escape.finditer(self._source.text, start, end):
            yield self._literal(start, match.start())
            start = match.start(1) if match[1] else match.end()
        yield self._literal(start, end)

    def _expand(self, node: Node) -> list[Word] | None:
        """None for what is unknown, or no variable."""
        match = _VARIABLE.fullmatch(self._text(node)) if node.type in _EXPANSIONS else None
        if not match:
            return None
        name = match[1] or match[2]
        if match[3] in ("-", "=") and not any(word.text for word in self._variables.get(name, ())):
            default = [self._joined(node.named_children[1:])] if node.named_child_count > 1 else []
            if match[3] == "=":
                self._variables[name] = default
            return default
        return self._variables.get(name)

    def _literal(self, start: int, end: int) -> tuple[str, range]:
        return self._source.text[start:end], range(start, end)

    def _text(self, node: Node) -> str:
        return self._source.text[node.start_byte : node.end_byte].lstrip()

    def _start(self, node: Node) -> int:
        """Inside quotes, the grammar counts the spaces before a `$` as part of the expansion."""
        return node.end_byte - len(self._text(node))
