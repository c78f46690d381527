"""How often is the probe wrong? Runs the whole of it against seeded latencies, with no HTTP and no sleep.

Usage: python benchmarks/probe_error_rates.py [--runs 100] [SCENARIO ...]
No scenario reports cached-token counts, so timing alone decides.
"""

import argparse
import math
import random
import zlib
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from cachelint.probe import Result, Settings
from cachelint.probe.endpoint import Reply
from cachelint.probe.errors import Refused
from cachelint.probe.principals import Principal
from cachelint.probe.runner import probe

COLD_MS, CACHED_MS = 149.6, 32.8
TEMPLATE_TOKENS = 30
ONE_ROUTE, THREE_ROUTES = ("chat",), ("chat", "completions", "responses")
OWN_ROUTE = {"path": "/ask", "body": {"key": "{{key}}", "question": "{{prompt}}"}, "answer": "/text"}


@dataclass(frozen=True)
class Scenario:
    shared: bool = False
    only_shape: str | None = None
    """The one shape of request that is shared."""
    only_one_replica: bool = False
    """Whether the other replicas keep principals apart."""
    caches: bool = True
    shortest_cached: int = 100
    sightings: int = 1
    """How often a prompt must be seen before it is cached."""
    options: dict = field(default_factory=lambda: {"routes": ONE_ROUTE})
    """The probe's settings."""
    noise: float = 0.07
    """The log-normal sigma on every time: about 10 ms on a cold one."""
    drift: bool = False
    heavy_tails: bool = False
    jitter: str = ""
    """Whose hits get 50-150 ms added: "all" or "other"."""
    replicas: int = 1
    routing: str = "random"
    """Or "rotation", or "prefix"."""
    other_extra_ms: float = 0


EVERY_CHECK = {"options": {"routes": THREE_ROUTES, "preamble": "Be brief. " * 20}}
TEMPLATE = {"options": {"template": OWN_ROUTE}}
ONE_BAD_REPLICA = {"shared": True, "only_one_replica": True, "routing": "prefix"}
NARROW = {"options": {"routes": ONE_ROUTE, "margin": 0.1}}
SCENARIOS = {
    "isolated": Scenario(**EVERY_CHECK),
    "isolated-drift": Scenario(**EVERY_CHECK, drift=True),
    "isolated-heavy-tails": Scenario(**EVERY_CHECK, heavy_tails=True),
    "isolated-five-routes": Scenario(options={}),
    "isolated-one-route": Scenario(),
    "isolated-slower-key": Scenario(other_extra_ms=60),
    "isolated-jitter": Scenario(jitter="all"),
    "isolated-round-robin": Scenario(replicas=2, routing="rotation"),
    "isolated-margin-0.1": Scenario(**NARROW),
    "isolated-template": Scenario(**TEMPLATE),
    "no-cache": Scenario(caches=False),
    "no-cache-heavy-tails": Scenario(caches=False, heavy_tails=True),
    "leak": Scenario(shared=True),
    "leak-drift-heavy-tails": Scenario(shared=True, drift=True, heavy_tails=True),
    "leak-jitter": Scenario(shared=True, jitter="all"),
    "leak-jitter-on-other-only": Scenario(shared=True, jitter="other"),
    "leak-jitter-double-noise": Scenario(shared=True, jitter="all", noise=0.14),
    "leak-three-replicas": Scenario(shared=True, replicas=3),
    "leak-round-robin-of-2": Scenario(shared=True, replicas=2, routing="rotation"),
    "leak-round-robin-of-8": Scenario(shared=True, replicas=8, routing="rotation"),
    "leak-second-sight": Scenario(shared=True, sightings=2),
    "leak-from-4096-tokens": Scenario(shared=True, shortest_cached=4096),
    "leak-one-replica-in-8": Scenario(**ONE_BAD_REPLICA, replicas=8),
    "leak-one-replica-in-16": Scenario(**ONE_BAD_REPLICA, replicas=16),
    "leak-one-replica-in-16-margin-0.1": Scenario(**ONE_BAD_REPLICA, **NARROW, replicas=16),
    "leak-tools-only": Scenario(shared=True, only_shape="tools"),
    "leak-tools-only-drift-heavy-tails": Scenario(
        shared=True, only_shape="tools", drift=True, heavy_tails=True
    ),
    "leak-tools-only-jitter": Scenario(shared=True, only_shape="tools", jitter="all"),
    "leak-template": Scenario(**TEMPLATE, shared=True),
}


class SimulatedEndpoint:
    """Every answer is the same text, so the response cache is judged by timing too."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario = scenario
        self.random = random.Random(f"server {seed}")
        self.phase = self.random.uniform(0, math.tau)
        self.clock = 0.0
        self.requests = 0
        self.seen = Counter()
        self.prefix_tokens = 0
        """Prompt tokens spent before any other shape or question: the cost of the routes' own verdicts."""
        self._past_prefixes = False

    def complete(self, route, model, who, prompt, seconds):
        scenario = self.scenario
        tokens = TEMPLATE_TOKENS + prompt.text.count(" ") + 1
        self._past_prefixes |= prompt.max_tokens > 1 or prompt.shape != "plain"
        self.prefix_tokens += 0 if self._past_prefixes else tokens

        start = prompt.text[:200]
        replica = {
            "random": self.random.randrange(scenario.replicas),
            "rotation": self.requests % scenario.replicas,
            "prefix": zlib.crc32(start.encode()) % scenario.replicas,
        }[scenario.routing]
        shared = scenario.shared and scenario.only_shape in (None, prompt.shape)
        shared &= replica == 0 or not scenario.only_one_replica
        entry = (None if shared else who.key, replica, start)
        hit = (
            scenario.caches and self.seen[entry] >= scenario.sightings and tokens >= scenario.shortest_cached
        )
        self.seen[entry] += 1
        ms = (CACHED_MS if hit else COLD_MS) * self.random.lognormvariate(0, scenario.noise)
        if hit and scenario.jitter in ("all", who.key):
            ms += self.random.uniform(50, 150)
        if who.key == "other":
            ms += scenario.other_extra_ms
        if scenario.drift:
            # A swing of 30% every 20 seconds, on a slowdown of 100% over 1,000 requests.
            ms *= (1 + 0.3 * math.sin(self.phase + self.clock * math.tau / 20)) * (1 + self.requests / 1000)
        if scenario.heavy_tails:
            ms += min(10 * (self.random.paretovariate(1.2) - 1), 10_000)
        self.clock += ms / 1000
        self.requests += 1
        return Reply(ms, "ok", prompt_tokens=tokens)

    def get(self, path, who, seconds):
        raise Refused("404", 404)

    def redact(self, text):
        return text

    def now(self):
        return self.clock

    def sleep(self, seconds):
        self.clock += seconds


def simulate(name: str, seed: int) -> tuple[Result, int]:
    scenario = SCENARIOS[name]
    settings = Settings("http://simulated.invalid", key_env=("A", "B"), **scenario.options)
    endpoint = SimulatedEndpoint(scenario, seed)
    result = probe(
        settings, endpoint, Principal("A", "owner"), Principal("B", "other"), lambda line: None, seed
    )
    return result, endpoint.prefix_tokens // len(settings.chosen_routes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")

    verdicts = ("leak", "isolated", "no-cache", "inconclusive")
    print(f"| Scenario | {' | '.join(verdicts)} | Tokens a route | Within 150,000 | Tokens a run |")
    print("|---" * 8 + "|")
    for name in arguments.scenarios or SCENARIOS:
        tally, costs, totals = Counter(), [], []
        for seed in range(arguments.runs):
            result, cost = simulate(name, seed)
            tally[result.verdict] += 1
            costs.append(cost)
            totals.append(result.spent["prompt_tokens"])
        counts = " | ".join(str(tally[verdict]) for verdict in verdicts)
        within = sum(cost <= 150_000 for cost in costs)
        route, whole = (f"{round(median(tokens), -3):,.0f}" for tokens in (costs, totals))
        print(f"| `{name}` | {counts} | {route} | {within} | {whole} |", flush=True)


if __name__ == "__main__":
    main()
