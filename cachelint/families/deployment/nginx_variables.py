"""Trace nginx variables through `map`, `set` and `auth_request_set` to where they start."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cachelint.families.deployment.nginx_syntax import Block, Directive, walk

_VARIABLE = re.compile(r"\$\{?(\w+)")
_ADDRESSES = {"remote_addr", "binary_remote_addr"}
_ANSWERS = ("upstream_http_", "upstream_cookie_", "sent_http_")
_REGEX_SYNTAX = re.compile(r"\(\?P?<\w+>|\[[^\]]*\]|\\[A-Za-z]|\$\{?\w+")

VERIFIED = "auth_request"
"""Stands for whatever the authentication subrequest answered."""


class _Definition(NamedTuple):
    carries: frozenset[str] = frozenset()
    """Variables whose value ends up in this one."""
    tests: frozenset[str] = frozenset()
    """Variables that only choose between fixed values."""


def names_in(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(name.lower() for text in texts for name in _VARIABLE.findall(text))


@dataclass(frozen=True)
class Variables:
    """The variables at one point in a request."""

    _computed: Mapping[str, list[_Definition]]
    """Those that nginx works out when they are read. An empty list stands for one not yet assigned."""
    _is_scripted: bool
    _assigned: Mapping[str, _Definition] = field(default_factory=dict)
    """Traced when they were assigned, as nginx copies the value then."""

    @classmethod
    def of(cls, configuration: Block, other_maps: Block) -> "Variables":
        """A site's file is often mounted into a configuration that no `include` of ours leads from."""
        is_scripted = any(re.search("_by_lua|^js_|^perl", each.name) for each in walk(configuration))
        return cls(_definitions(other_maps) | _definitions(configuration), is_scripted)

    def after_rewrites(self, block: Block, tested: frozenset[str] | None = None) -> "Variables":
        """`set` and `if` run in order and before authentication, wherever they stand in the block."""
        now = self
        for directive in block:
            if directive.name == "if":
                now = now.after_rewrites(directive.block or (), _condition(directive))
            elif directive.name == "set":
                for name in names_in(directive.arguments[:1]):
                    now = now._set(name, names_in(directive.arguments[1:]), tested)
        return now

    def after_authentication(self, assignments: Iterable[Directive]) -> "Variables":
        assigned = dict(self._assigned)
        for directive in assignments:
            sources = self.carried(directive.arguments[1:])
            answer = frozenset(VERIFIED if name.startswith(_ANSWERS) else name for name in sources)
            assigned |= dict.fromkeys(names_in(directive.arguments[:1]), _Definition(answer))
        return replace(self, _assigned=assigned)

    def carried(self, texts: Iterable[str]) -> frozenset[str]:
        return self._trace(names_in(texts), with_tests=False)

    def consulted(self, texts: Iterable[str]) -> frozenset[str]:
        return self._trace(names_in(texts), with_tests=True)

    def depend_on_address(self, texts: Iterable[str]) -> bool:
        return bool(self.consulted(texts) & _ADDRESSES)

    def _set(self, name: str, sources: frozenset[str], tested: frozenset[str] | None) -> "Variables":
        if tested is not None:
            sources |= {name} | (tested if any(map(str.isdigit, sources)) else set())
        carries = self._trace(sources, with_tests=False)
        if self._is_scripted and not sources:
            # A script can fill in only a variable that is declared so, and then its name is all we have.
            carries = frozenset({name})
        value = _Definition(carries, self._trace(sources.union(tested or ()), with_tests=True))
        return replace(self, _assigned={**self._assigned, name: value})

    def _trace(self, names: Iterable[str], with_tests: bool) -> frozenset[str]:
        seen: set[str] = set()
        found: set[str] = set()
        pending = list(names)
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            if name in self._assigned:
                value = self._assigned[name]
                found |= value.carries | value.tests if with_tests else value.carries
            elif name in self._computed:
                for value in self._computed[name]:
                    pending += value.carries | value.tests if with_tests else value.carries
            else:
                found.add(name)
        return frozenset(found)


def _definitions(block: Block) -> dict[str, list[_Definition]]:
    found: dict[str, list[_Definition]] = {}

    def define(variable: str, *definitions: _Definition) -> None:
        for name in names_in([variable]):
            found.setdefault(name, []).extend(definitions)

    def define_captures(pattern: str, subject: frozenset[str]) -> None:
        for name in re.findall(r"\(\?P?<(\w+)>", pattern):
            define(f"${name}", _Definition(subject))

    for directive in walk(block):
        name, arguments = directive.name, directive.arguments
        if name == "map" and len(arguments) == 2:
            define(arguments[1], _map(directive))
            for entry in directive.block or ():
                define_captures(entry.name, _matched(names_in(arguments[:1]), entry.name))
        elif name == "geo" and arguments:
            define(arguments[-1], _Definition(tests=frozenset({"remote_addr"})))
        elif name in ("set", "auth_request_set") and arguments:
            define(arguments[0])
        elif name == "server_name":
            define_captures(" ".join(arguments), frozenset({"host"}))
        elif name == "if":
            define_captures(" ".join(arguments), _condition(directive))
    return found


def _condition(directive: Directive) -> frozenset[str]:
    return _matched(names_in(directive.arguments), " ".join(directive.arguments))


def _matched(subject: frozenset[str], pattern: str) -> frozenset[str]:
    """A search of the `Cookie` header sees only the cookies that it names."""
    if "http_cookie" in subject:
        if cookies := re.findall(r"[a-z_]\w+", _REGEX_SYNTAX.sub(" ", pattern).lower()):
            return (subject - {"http_cookie"}) | {f"cookie_{name}" for name in cookies}
    return subject


def _map(directive: Directive) -> _Definition:
    subject = names_in(directive.arguments[:1])
    entries = directive.block or ()
    keys = [entry.name for entry in entries if entry.arguments and entry.name != "default"]
    tested = frozenset(name for key in keys for name in _matched(subject, key)) or subject
    values = names_in(value for entry in entries for value in entry.arguments)
    # A table of literal keys, such as API key to tenant, tells its subjects apart as a capture does.
    is_table = any(key and key[0] != "~" for key in keys)
    distinguishes = is_table or not entries or any(map(str.isdigit, values))
    return _Definition(values | tested if distinguishes else values, tested)
