"""nginx configuration as a tree of located directives, with the project's own includes in place."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from crossplane.errors import NgxParserBaseException
from crossplane.lexer import _lex_file_object  # The public `lex` only takes a file name.

from cachelint.families.deployment.templates import without_actions
from cachelint.families.deployment.words import Unreadable, Word, through
from cachelint.findings import Span
from cachelint.project.nginx_includes import IncludePaths

_MOST_DIRECTIVES = 200_000


class Directive(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    span: Span
    block: "tuple[Directive, ...] | None" = None


Block = tuple[Directive, ...]


def parse(source: Word) -> Block:
    blocks: list[list[Directive]] = [[]]
    headers: list[Directive] = []
    words: list[Word] = []
    for token, is_punctuation in _tokens(without_actions(source)):
        if not is_punctuation:
            # A template's variable can stand for whole directives, alone on its line.
            if len(words) == 1 and words[0].text[:2] == "${" and words[0].span.line < token.span.line:
                words.clear()
            words.append(token)
        elif token.text == "}":
            if not headers or (words and not words[0].text.startswith("$")):
                raise Unreadable(f'invalid nginx configuration: unexpected "}}" on line {token.span.line}')
            block = tuple(blocks.pop())
            blocks[-1].append(headers.pop()._replace(block=block))
            words = []
        else:
            name, *arguments = [word.text for word in words] or [""]
            span = through(words[0].span, words[-1].span) if words else token.span
            (headers if token.text == "{" else blocks[-1]).append(Directive(name, tuple(arguments), span))
            if token.text == "{":
                blocks.append([])
            words = []
    if headers or (words and not words[0].text.startswith("$")):
        line = (words[0].span if words else headers[-1].span).line
        raise Unreadable(f"invalid nginx configuration: the directive on line {line} never ends")
    return tuple(blocks[0])


def _tokens(source: Word) -> Iterator[tuple[Word, bool]]:
    """crossplane gives lines only, so columns come from how far it has read."""
    # crossplane joins `${name}` to the next word.
    text = re.sub(r"\$\{([\w:-]*)\}", r"$(\1)", source.text) + "\n"
    consumed = position = 0

    def characters() -> Iterator[str]:
        nonlocal consumed
        for character in text:
            consumed += 1
            yield character

    try:
        for token, _, quoted in _lex_file_object(characters()):
            if quoted:
                start = consumed - len(text[position:consumed].lstrip())
                position = consumed
                written = source.part(start, consumed)
                yield Word(written.text[1:-1], written.span), False
            elif (start := text.find(token, position, consumed)) < 0:
                yield Word(token, source.part(position - 1, position).span), True  # Ends a Lua block.
            else:
                position = start + len(token)
                if not token.startswith("#"):
                    yield source.part(start, position), token in ("{", "}", ";")
    except NgxParserBaseException as error:
        raise Unreadable(f"invalid nginx configuration on line {error.lineno}: {error.strerror}") from None


class Includes:
    def __init__(self, trees: Mapping[str, Block]) -> None:
        self._trees = trees
        self._paths = IncludePaths(trees)
        self._remaining = 0

    def expand(self, root: Block, included: set[str]) -> Block:
        """Adds the files that it brings in to `included`."""
        self._remaining = _MOST_DIRECTIVES
        return tuple(self._expand(root, (), included))

    def _expand(self, block: Block, chain: tuple[str, ...], included: set[str]) -> Iterator[Directive]:
        for directive in block:
            self._remaining -= 1 + (len(self._trees) if directive.name == "include" else 0) // 10
            if self._remaining < 0:
                raise Unreadable("its includes expand too far")
            if directive.name == "include":
                self._remaining -= 20
                for path in self._paths.targets(directive.span.path, "".join(directive.arguments)):
                    if path not in chain:
                        included.add(path)
                        yield from self._expand(
                            self._trees[path], (*chain, directive.span.path, path), included
                        )
            elif directive.block:
                yield directive._replace(block=tuple(self._expand(directive.block, chain, included)))
            else:
                yield directive


def walk(block: Block) -> Iterator[Directive]:
    for directive in block:
        yield directive
        yield from walk(directive.block or ())
