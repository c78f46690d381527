"""The ways a request can go through an nginx configuration, and what is in force where it ends."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.families.deployment.nginx_syntax import Block, Directive
from cachelint.families.deployment.nginx_variables import Variables

MODULES = ("proxy", "uwsgi", "fastcgi", "scgi")
_GUARDS = ("auth_request", "auth_basic", "auth_jwt", "ssl_verify_client")
_REFUSALS = {"401", "403", "429"}


class Context(NamedTuple):
    """A location, or a block above one, with the directives that it inherits."""

    directive: Directive
    server: Directive
    in_force: dict[str, list[Directive]]

    @property
    def block(self) -> Block:
        return self.directive.block or ()

    @property
    def modifier(self) -> str:
        written = "".join(self.directive.arguments)
        return next((each for each in ("=", "^~", "~*", "~") if written.startswith(each)), "")

    @property
    def path(self) -> str:
        return "".join(self.directive.arguments).removeprefix(self.modifier)

    @property
    def conditional(self) -> list[Directive]:
        return [inner for each in self.block if each.name == "if" for inner in each.block or ()]

    @property
    def passes(self) -> list[Directive]:
        return [d for d in (*self.block, *self.conditional) if d.name.removesuffix("_pass") in MODULES]

    def all(self, name: str) -> list[Directive]:
        return self.in_force.get(name, [])

    def arguments(self, name: str) -> list[str]:
        return [argument for directive in self.all(name) for argument in directive.arguments]

    def switched_on(self, name: str) -> Directive | None:
        last = self.all(name)[-1:]
        return last[0] if last and last[0].arguments[:1] not in [("off",), ("optional",)] else None


class Request(NamedTuple):
    entry: Context
    """Where its URL leads."""
    handler: Context
    """Where it is answered, which may be a named location that `entry` hands it to."""
    variables: Variables
    guards: tuple[Directive, ...] = ()
    """The directives that have authenticated it."""
    is_private: bool = False
    """No outside caller sees the response."""
    is_subrequest: bool = False


def requests(tree: Block, variables: Variables) -> Iterator[Request]:
    root = Directive("", (), tree[0].span, tree)
    servers: dict[int, list[Context]] = {}
    for context in _contexts(root, root, {}):
        servers.setdefault(id(context.server), []).append(context)
    for contexts in servers.values():
        yield from _Server(contexts).requests(variables)


def _contexts(
    directive: Directive, server: Directive, outer: dict[str, list[Directive]]
) -> Iterator[Context]:
    block = directive.block or ()
    own: dict[str, list[Directive]] = {}
    for each in block:
        # `allow` and `deny` make up one list.
        own.setdefault("allow" if each.name == "deny" else each.name, []).append(each)
    # A directive that can be repeated is inherited only by a level that has none of its own.
    context = Context(directive, server, outer | own)
    merged = ["add_header"] if "merge" in context.arguments("add_header_inherit") else []
    for name in ("more_set_headers", *merged):
        context.in_force[name] = outer.get(name, []) + own.get(name, [])
    children = [each for each in block if each.name in ("http", "server", "location") and each.block]
    if directive.name == "location" or not children:
        yield context
    for child in children:
        yield from _contexts(child, child if child.name == "server" else server, context.in_force)


class _Server:
    def __init__(self, contexts: Sequence[Context]) -> None:
        self._contexts = contexts
        self._hidden = [each for each in contexts if each.path.startswith("@") or each.all("internal")]

    def requests(self, variables: Variables) -> Iterator[Request]:
        start = variables.after_rewrites(self._contexts[0].server.block or ())
        callers = {uri.partition("?")[0]: c for c in self._contexts for uri in c.arguments("auth_request")}
        led_to = {id(target) for context in self._contexts for target, _ in self._targets(context)}
        for context in self._contexts:
            if caller := callers.get(context.path):
                # A subrequest shares its caller's variables, and its headers go no further.
                shared = start.after_rewrites(caller.block).after_rewrites(context.block)
                is_private = bool(context.all("internal")) or _is_closed(context)
                yield Request(context, context, shared, (), is_private, is_subrequest=True)
            elif id(context) not in led_to:
                yield from self._follow(Request(context, context, start), set())

    def _follow(self, request: Request, visited: set[int]) -> Iterator[Request]:
        here = request.handler
        visited.add(id(here))
        rewritten = request._replace(variables=request.variables.after_rewrites(here.block))
        answers = here.all("auth_request_set") if here.switched_on("auth_request") else []
        admitted = rewritten._replace(
            variables=rewritten.variables.after_authentication(answers),
            guards=(*request.guards, *filter(None, map(here.switched_on, _GUARDS))),
            is_private=request.is_private or _is_closed(here),
        )
        yield admitted
        for target, after_access in self._targets(here):
            if id(target) not in visited:
                onward = admitted if after_access else rewritten
                yield from self._follow(onward._replace(handler=target), visited)

    def _targets(self, context: Context) -> Iterator[tuple[Context, bool]]:
        """Named and internal locations that take over, and whether access has been checked by then."""
        returned = {
            a for d in (*context.block, *context.conditional) if d.name == "return" for a in d.arguments
        }
        for directive in context.block:
            *statuses, uri = directive.arguments or ("",)
            if directive.name == "try_files" or (
                directive.name == "error_page" and not _REFUSALS & {*statuses}
            ):
                found = [each for each in self._hidden if each is not context and _takes(each, uri)]
                if found:
                    yield max(found, key=lambda each: len(each.path)), returned.isdisjoint(statuses)


def _takes(location: Context, uri: str) -> bool:
    if location.modifier == "=" or uri.startswith("@"):
        return location.path == uri.partition("?")[0]
    return uri.startswith(location.path)


def _is_closed(context: Context) -> bool:
    """Whether only listed addresses get in."""
    if "any" in context.arguments("satisfy") and any(map(context.switched_on, _GUARDS[:3])):
        return False
    for_everyone = (rule for rule in context.all("allow") if {"all", "0.0.0.0/0"} & set(rule.arguments))
    return next((rule.name == "deny" for rule in for_everyone), False)
