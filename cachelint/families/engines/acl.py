"""Redis users that Python code sets up, as the `ACL SETUSER` command that the client sends."""

from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.engines.arguments import argument_of, flattened, members_of
from cachelint.families.engines.facts import Argument, CommandLine
from cachelint.flow.values import Call

_PARAMETERS = "username enabled nopass passwords hashed_passwords categories commands keys channels selectors"
_POSITIONS = {name: position for position, name in enumerate(_PARAMETERS.split())}


def extract(context: Context) -> Iterator[CommandLine]:
    for event in context.events:
        if isinstance(event, Call) and event.name in ("acl_setuser", "execute_command") and event.arguments:
            arguments = (_from_keywords if event.name == "acl_setuser" else _from_command)(context, event)
            if [argument.text.lower() for argument in arguments[:2]] == ["acl", "setuser"]:
                provisional = any("${" in argument.text for argument in arguments)
                chain = context.chain(event, provisional)
                yield CommandLine(chain, event.frame.symbol, without_passwords(arguments))


def without_passwords(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    return tuple(Argument(">password", a.span) if a.text[:1] in tuple("<>#!") else a for a in arguments)


def _from_command(context: Context, call: Call) -> list[Argument]:
    given = [argument_of(context, value) for value in flattened(context, call.args)]
    # The client splits the first argument at its spaces.
    return [Argument(word, given[0].span) for word in given[0].text.split()] + given[1:] if given else []


def _from_keywords(context: Context, call: Call) -> list[Argument]:
    evaluator, here = context.evaluator, context.span(call)
    given = {name: evaluator.argument(call, name, position) for name, position in _POSITIONS.items()}
    if given["username"] is None:
        return []
    found = [Argument("ACL", here), Argument("SETUSER", here), argument_of(context, given["username"])]
    for name, rule in (("reset", "reset"), ("reset_keys", "resetkeys"), ("nopass", "nopass")):
        if evaluator.constant(evaluator.argument(call, name, _POSITIONS.get(name))):
            found.append(Argument(rule, here))
    found.append(Argument("off" if evaluator.constant(given["enabled"]) is False else "on", here))
    for member in members_of(context, given["categories"]):
        text = argument_of(context, member).text
        found.append(
            Argument(text if text[1:2] == "@" or text[:1] == "$" else f"{text[:1]}@{text[1:]}", here)
        )
    found += [argument_of(context, member) for member in members_of(context, given["commands"])]
    patterns = members_of(context, given["keys"])
    for selector in members_of(context, given["selectors"]):
        *commands, pattern = members_of(context, selector) or [selector]
        found += [argument_of(context, command) for command in commands]
        patterns.append(pattern)
    for key in (argument_of(context, value) for value in patterns):
        found.append(key if key.text[:1] in ("%", "~") else Argument(f"~{key.text}", key.span))
    return found
