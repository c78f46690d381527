"""CL405 and CL501 for Python code: the rules of deployment files, on the launches and users found there."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from cachelint.checks.deployment import engine_config
from cachelint.checks.deployment import redis_acl as acl_rule
from cachelint.checks.engines.audience import serves_one
from cachelint.families.deployment import engines, redis_acl, shell
from cachelint.families.deployment.facts import Engine, EngineLaunch, RedisUser
from cachelint.families.deployment.files import Files
from cachelint.families.deployment.processes import Processes
from cachelint.families.deployment.words import Unreadable, Word
from cachelint.families.engines.facts import CommandLine, EngineObject
from cachelint.families.facts import Facts, settled
from cachelint.findings import Finding


class Setups(NamedTuple):
    launches: Sequence[EngineLaunch]
    objects: Sequence[EngineLaunch]
    users: Sequence[RedisUser]


def setups(facts: Facts) -> Setups:
    launches: dict[object, EngineLaunch] = {}
    grants: list[redis_acl.Grant] = []
    lines = settled(facts.of(CommandLine))
    # A list is seen where it is built and again where it is run; the longer view has all its options.
    for line in sorted(lines, key=lambda line: (len(line.arguments), line.chain.at)):
        processes = Processes(Files((), lambda _: b""))
        with contextlib.suppress(Unreadable):
            words = [Word(argument.text, argument.span) for argument in line.arguments]
            processes.commands([shell.Command(words)], engines.Surroundings())
        launches.update({launch.span: launch for launch in processes.launches})
        grants += processes.grants
    objects = [
        engines.launch_from_keywords(
            cast(Engine, made.engine),
            made.chain.at,
            {name: Word(value.text, value.span) for name, value in zip(made.names, made.values, strict=True)},
        )
        for made in settled(facts.of(EngineObject))
    ]
    users = redis_acl.users(sorted(grants, key=lambda grant: grant.name.span))
    return Setups(list(launches.values()), objects, list(users))


def check(facts: Facts) -> Iterator[Finding]:
    if not facts.of(CommandLine) and not facts.of(EngineObject):
        return
    found, strict = setups(facts), facts.config.strict
    findings = list(acl_rule.check(found.users, strict=strict))
    if not serves_one(facts):
        findings += engine_config.check([*found.launches, *found.objects], strict=strict)
    symbols = {a.span: line.symbol for line in facts.of(CommandLine) for a in line.arguments}
    symbols |= {value.span: made.symbol for made in facts.of(EngineObject) for value in made.values}
    for finding in {(f.span, f.code): f for f in reversed(findings)}.values():
        yield dataclasses.replace(finding, symbol=symbols.get(finding.span, finding.symbol))
