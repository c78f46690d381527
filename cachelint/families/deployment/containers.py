"""A container as compose, Kubernetes, a Dockerfile or `docker run` describes it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cachelint.families.deployment.engines import Opening, Surroundings, is_public_address
from cachelint.families.deployment.facts import Setting
from cachelint.families.deployment.words import Word, base_name

_RUN_SWITCHES = re.compile(
    r"-[ditP]+|--(?:detach|rm|init|interactive|tty|privileged|read-only|publish-all|no-healthcheck"
    r"|oom-kill-disable|quiet|replace|sig-proxy)"
)


@dataclass(frozen=True)
class Container:
    image: Word | None
    entrypoint: Sequence[Word] | None
    """None leaves it to the image, and so does a `command` of None."""
    command: Sequence[Word] | None
    around: Surroundings = field(default_factory=Surroundings)
    dockerfile: str | None = None


def published(mapping: Word) -> tuple[Opening, ...]:
    """From `[address:][host port:]container port[/protocol]`."""
    text = re.sub(r"\$\{[^}]*\}", "$", mapping.text).partition("/")[0]
    *address, port = text.rsplit(":", 2)
    if len(address) == 2 and not is_public_address(address[0]):
        return ()
    return (Opening(port, Setting("its port is published", mapping.span)),)


def assignment(word: Word) -> Mapping[str, Word]:
    name, equals, _ = word.text.partition("=")
    return {name: word.part(len(name) + 1)} if equals else {}


def docker_run(argv: Sequence[Word]) -> Container | None:
    names = [base_name(word.text) for word in argv[:5]]
    tool = next((index for index, name in enumerate(names) if name in ("docker", "podman", "nerdctl")), None)
    if tool is None or names[0] in ("echo", "printf") or "compose" in names or "run" not in names[tool:]:
        return None
    rest = list(argv[names.index("run", tool) + 1 :])
    options: list[tuple[str, Word]] = []
    # A variable before further options holds options, not the image.
    while rest and (rest[0].text.startswith("-") or _is_unknown_options(rest)):
        word = rest.pop(0)
        if joined := re.match(r"(--?[\w-]+)=|(-[pe])(?=.)", word.text):
            options.append((joined[1] or joined[2], word.part(joined.end())))
        elif rest and word.text.startswith("-") and not _RUN_SWITCHES.fullmatch(word.text):
            options.append((re.sub(r"^-[dit]+(?=.)", "-", word.text), rest.pop(0)))

    def values(*flags: str) -> list[Word]:
        return [value for flag, value in options if flag in flags]

    around = Surroundings(
        hosts=tuple(value.text for value in values("--name", "--hostname", "--network-alias")),
        own_network=all(value.text != "host" for value in values("--network", "--net")),
        openings=tuple(opening for value in values("-p", "--publish") for opening in published(value)),
        environment={k: v for value in values("-e", "--env") for k, v in assignment(value).items()},
    )
    return Container(rest[0], values("--entrypoint") or None, rest[1:] or None, around) if rest else None


def _is_unknown_options(rest: Sequence[Word]) -> bool:
    return rest[0].text.startswith("$") and not re.search(r"(?i)image|img|[/:]", rest[0].text)
