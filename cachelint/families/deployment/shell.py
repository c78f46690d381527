"""Split a shell script into simple commands, with the variables that the script itself sets.

Control flow is ignored: every command is taken to run, in order. `shlex` keeps no positions and
knows neither here-documents nor substitutions.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from cachelint.families.deployment.templates import LONGEST_VALUE, stretched
from cachelint.families.deployment.words import Unreadable, Word

_GAP = re.compile(r"(?:[^\S\n]|\\\n|#.*)*")
_REDIRECTION = re.compile(r"\d*(<<<|<<-?|&>>?|[<>]&|>>|>\||[<>])")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
_EXPANSION = re.compile(r"\$(?:(\w+|@)|\{(\w+|@)(?:\[[@*]\])?(?::?([-=?])(.*))?\})", re.DOTALL)
_SIMPLE_VARIABLE = re.compile(r"\$(?:\w+|@)")
_ANSI_STRING = re.compile(r"\$'(?:[^'\\]|\\.)*'", re.DOTALL)
_KEYWORDS = {"if", "then", "elif", "else", "do", "while", "until", "!", "{", "}", "time"}
_DECLARATIONS = {"export", "local", "readonly", "declare", "typeset"}
_CLOSERS = {"(": ")", "{": "}", '"': '"', "`": "`"}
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
    variables = {name: [value] for name, value in environment.items()}
    return list(_Reader(script, {**variables, "@": arguments}).commands())


def split(line: Word) -> list[Word]:
    """The words of a command that no shell runs, as in compose: line breaks only separate words."""
    return _Reader(line, {}).words()


class _Reader:
    def __init__(self, script: Word, variables: dict[str, list[Word]]) -> None:
        self._script = script
        self._text = script.text
        self._variables = variables
        self._position = 0
        self._substitutions: list[Word] = []

    def commands(self) -> Iterator[Command]:
        line = [Command()]
        documents: list[tuple[Command, str]] = []
        while char := self._next_character():
            command = line[-1]
            if redirection := _REDIRECTION.match(self._text, self._position):
                self._position = redirection.end()
                self._next_character()
                target = self._word()
                command.redirected |= redirection[0] in (">", ">>")
                if redirection[1] == "<<<":
                    command.inputs += target
                elif redirection[1].startswith("<<") and target:
                    documents.append((command, target[0].text))
            elif self._text.startswith("((", self._position):
                self._position = self._end_of_group(self._position)
            elif char in "\n;&|()":
                self._position += 1
                command.redirected |= char == "|" and not self._text.startswith("|", self._position)
                self._finish(command)
                if char == "\n":
                    for reader, delimiter in documents:
                        reader.inputs.append(self._here_document(delimiter))
                    yield from self._flush(line)
                    line, documents = [], []
                line.append(Command())
            elif not self._assignment(command):
                command.words += [w for w in self._word() if command.words or w.text not in _KEYWORDS]
        self._finish(line[-1])
        yield from self._flush(line)

    def words(self, closer: str = "") -> list[Word]:
        words = []
        while (char := self._next_character()) not in ("", closer):
            start = self._position
            words += self._word(stops=closer)
            self._position = max(self._position, start + 1)
        self._position += len(char)
        return words

    def _flush(self, line: list[Command]) -> Iterator[Command]:
        substitutions, self._substitutions = self._substitutions, []
        for inner in substitutions:
            try:
                yield from list(_Reader(inner, dict(self._variables)).commands())
            except Unreadable:
                continue
        yield from (command for command in line if command.words)

    def _finish(self, command: Command) -> None:
        if command.words:
            inherited = {name: value[0] for name, value in self._variables.items() if len(value) == 1}
            command.environment = inherited | command.environment

    def _next_character(self) -> str:
        gap = _GAP.match(self._text, self._position)
        self._position = gap.end() if gap else self._position
        return self._text[self._position : self._position + 1]

    def _assignment(self, command: Command) -> bool:
        match = _ASSIGNMENT.match(self._text, self._position)
        if not match or (command.words and command.words[0].text not in _DECLARATIONS):
            return False
        self._position = match.end()
        earlier = self._variables.get(match[1], []) if match[2] else []
        if self._text.startswith("(", self._position):
            self._position += 1
            self._variables[match[1]] = (earlier + self.words(closer=")"))[:_MOST_WORDS]
            return True
        value = self._word(splitting=False)[:1]
        if value and not command.words and self._next_character() not in ("", *"\n;&|)"):
            command.environment[match[1]] = value[0]
            if not _ASSIGNMENT.match(self._text, self._position):
                return True
        if value and re.match(r"\$[({]|`", value[0].text) and not earlier:
            # The name says more than the lookup does.
            value = [Word(f"${{{match[1]}}}", value[0].span)]
        self._variables[match[1]] = (earlier + value)[:_MOST_WORDS]
        return True

    def _here_document(self, delimiter: str) -> Word:
        start = self._position
        end = re.compile(rf"^[ \t]*{re.escape(delimiter)}[ \t]*$", re.MULTILINE).search(self._text, start)
        self._position = end.end() if end else len(self._text)
        return self._script.part(start, end.start() if end else None)

    def _word(self, stops: str = ";&|()<>", splitting: bool = True) -> list[Word]:
        text, start = self._text, self._position
        pieces: list[str] = []
        sources: list[int] = []
        quoted = loose = False
        while self._position < len(text):
            here = self._position
            char, end = text[here], here + 1
            if not quoted and (char.isspace() or char in stops):
                break
            first, last = here, end
            if char == '"':
                quoted, last = not quoted, here
            elif char == "\\" and (not quoted or text[end : end + 1] in '$`"\\\n'):
                first, end = end, min(end + 1, len(text))
                last = first if text[first:end] == "\n" else end
            elif char == "'" and not quoted:
                end = self._end_of_quote(here)
                first, last = here + 1, end - 1
            elif not quoted and (ansi := _ANSI_STRING.match(text, here)):
                first, last, end = here + 2, ansi.end() - 1, ansi.end()
            elif char in "$`":
                last = end = self._end_of_expansion(here)
                values = self._expand(here, end)
                if values is not None:
                    self._position = end
                    following = text[end + quoted : end + quoted + 1]
                    alone = here == start + quoted and (not quoted or text.startswith('"', end))
                    if alone and splitting and (not following.strip() or following in stops):
                        self._position += quoted
                        return values if quoted else [w for value in values for w in value.find_all(r"\S+")]
                    value = " ".join(value.text for value in values)[: max(0, LONGEST_VALUE - len(sources))]
                    pieces.append(value)
                    sources += stretched(here, end, len(value))
                    loose |= splitting and not quoted and " " in value
                    continue
            pieces.append(text[first:last])
            sources += range(first, last)
            self._position = end
        if quoted:
            raise self._unclosed(start)
        if self._position == start:
            return []
        word = self._script.derive("".join(pieces), sources)
        if not sources:
            word = Word("", self._script.part(start, self._position).span)
        return word.find_all(r"\S+") if loose else [word]

    def _expand(self, start: int, end: int) -> list[Word] | None:
        """None for what is unknown."""
        if self._text.startswith(("$(", "`"), start):
            self._substitutions.append(self._script.part(start + 1 + (self._text[start] == "$"), end - 1))
            return None
        match = _EXPANSION.fullmatch(self._text, start, end)
        if not match:
            return None
        name = match[1] or match[2]
        if match[3] in ("-", "=") and not self._variables.get(name):
            default = _Reader(self._script.part(*match.span(4)), self._variables).words()
            if match[3] == "=":
                self._variables[name] = default
            return default
        return self._variables.get(name)

    def _end_of_expansion(self, start: int) -> int:
        if self._text[start] == "`":
            return self._end_of_group(start)
        if self._text.startswith(("$(", "${"), start):
            return self._end_of_group(start + 1)
        name = _SIMPLE_VARIABLE.match(self._text, start)
        return name.end() if name else start + 1

    def _end_of_group(self, start: int) -> int:
        opener = self._text[start]
        position = start + 1
        while position < len(self._text):
            char = self._text[position]
            if char == _CLOSERS[opener]:
                return position + 1
            if char == "\\":
                position += 2
            elif opener == "`":
                position += 1
            elif char in "$`":
                position = self._end_of_expansion(position)
            elif opener != '"' and char in ('"', opener):
                position = self._end_of_group(position)
            elif opener == "(" and char == "'":
                position = self._end_of_quote(position)
            elif opener == "(" and char == "#" and self._text[position - 1].isspace():
                position = self._text.find("\n", position) % (len(self._text) + 1)
            else:
                position += 1
        raise self._unclosed(start)

    def _end_of_quote(self, start: int) -> int:
        if end := self._text.find("'", start + 1) + 1:
            return end
        raise self._unclosed(start)

    def _unclosed(self, start: int) -> Unreadable:
        line = self._script.part(start, start + 1).span.line
        return Unreadable(f"a quote or bracket on line {line} is never closed")
