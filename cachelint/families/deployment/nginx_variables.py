"""Trace nginx variables through `map`, `set` and `auth_request_set` to where they start."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cachelint.families.deployment.nginx_syntax import Block, Directive, walk

_VARIABLE = re.compile(r"\$\{?(\w+)")
_ADDRESSES = {"remote_addr", "binary_remote_addr"}

VERIFIED = "auth_request"
"""Stands for whatever the authentication subrequest answered."""


class _Definition(NamedTuple):
    carries: frozenset[str]
    """Variables whose value ends up in this one."""
    tests: frozenset[str] = frozenset()
    """Variables that only choose between fixed values."""


def names_in(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(name.lower() for text in texts for name in _VARIABLE.findall(text))


class Variables:
    def __init__(self, block: Block) -> None:
        self._definitions: dict[str, list[_Definition]] = {}
        for directive in walk(block):
            arguments = directive.arguments
            if directive.name == "map" and len(arguments) == 2:
                self._define(arguments[1], _map(directive))
                for entry in directive.block or ():
                    self._define_captures(entry.name, names_in(arguments[:1]))
            elif directive.name == "geo" and arguments:
                self._define(arguments[-1], _Definition(frozenset(), frozenset({"remote_addr"})))
            elif directive.name == "set" and arguments:
                self._define(arguments[0], _Definition(names_in(arguments[1:])))
            elif directive.name == "auth_request_set" and arguments:
                self._define(arguments[0], _Definition(frozenset({VERIFIED})))
            elif directive.name == "server_name":
                self._define_captures(" ".join(arguments), frozenset({"host"}))
            elif directive.name == "if":
                self._conditional(directive)

    def carried(self, texts: Iterable[str]) -> frozenset[str]:
        return self._trace(texts, with_tests=False)

    def consulted(self, texts: Iterable[str]) -> frozenset[str]:
        return self._trace(texts, with_tests=True)

    def depend_on_address(self, texts: Iterable[str]) -> bool:
        return bool(self.consulted(texts) & _ADDRESSES)

    def inherit(self, others: "Variables") -> None:
        """A site's file is often mounted into a configuration that no `include` of ours leads from."""
        self._definitions = others._definitions | self._definitions

    def _trace(self, texts: Iterable[str], with_tests: bool) -> frozenset[str]:
        seen: set[str] = set()
        pending = list(names_in(texts))
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                for definition in self._definitions.get(name, ()):
                    pending += definition.carries | definition.tests if with_tests else definition.carries
        # A variable that is set to a constant here may be filled in by Lua, so its name still counts.
        return frozenset(name for name in seen if not any(map(any, self._definitions.get(name, ()))))

    def _define(self, variable: str, definition: _Definition) -> None:
        for name in names_in([variable]):
            self._definitions.setdefault(name, []).append(definition)

    def _define_captures(self, pattern: str, subject: frozenset[str]) -> None:
        for name in re.findall(r"\(\?P?<(\w+)>", pattern):
            self._define(f"${name}", _Definition(subject))

    def _conditional(self, directive: Directive) -> None:
        tested = names_in(directive.arguments)
        self._define_captures(" ".join(directive.arguments), tested)
        for inner in directive.block or ():
            if inner.name == "set" and inner.arguments:
                captures = any(map(str.isdigit, names_in(inner.arguments[1:])))
                self._define(inner.arguments[0], _Definition(tested if captures else frozenset(), tested))


def _map(directive: Directive) -> _Definition:
    subject = names_in(directive.arguments[:1])
    entries = directive.block or ()
    values = names_in(value for entry in entries for value in entry.arguments)
    # A table of literal keys, such as API key to tenant, tells its subjects apart as a capture does.
    is_table = any(entry.name not in ("", "default") and entry.name[0] != "~" for entry in entries)
    distinguishes = is_table or not entries or any(map(str.isdigit, values))
    return _Definition(values | subject if distinguishes else values, subject)
