"""What a run will cost, worked out before anything is sent."""

import math

from cachelint.probe.checks import load, preamble, responses
from cachelint.probe.comparison import ENDING_TOKENS, SCREEN_TRIALS
from cachelint.probe.effort import FEW_PRIMES
from cachelint.probe.routes import EMBEDDINGS
from cachelint.probe.settings import Settings
from cachelint.probe.stats import trials_to_bound

_SHORT_PROMPT_TOKENS = 60
_CHARACTERS_PER_TOKEN = 4


def describe_plan(settings: Settings) -> str:
    routes = len(settings.chosen_routes)
    generating = sum(route != EMBEDDINGS for route in settings.chosen_routes)
    per_trial = settings.primes + 1
    per_arm = trials_to_bound(settings.margin) * per_trial
    shapes = sum(len(settings.further_shapes(route)) for route in settings.chosen_routes)
    per_shape = per_trial + 2 * (per_arm if settings.shapes else SCREEN_TRIALS * per_trial)
    long = 3 * per_arm * routes + shapes * per_shape + settings.burst
    # A template's exact repeats take the place of the client's overrides.
    long += 3 * per_arm if settings.own_route else 2 * per_arm * (routes if settings.two_keys else 1)
    if settings.flood:
        long += load.FLOODS * (math.ceil(settings.flood / settings.prompt_tokens) + 2 * (settings.primes + 1))
    rounds = responses.GREEDY_ROUNDS + responses.SAMPLED_ROUNDS
    canaries = responses.CANARY_ROUNDS * per_trial
    short = generating * (
        rounds * (settings.primes + FEW_PRIMES + 2) + canaries + (0 if settings.own_route else 4 * per_arm)
    )
    preambles = 0
    if settings.preamble:
        sharing = preamble.ROUNDS * (2 * settings.primes + 3)
        long += 3 * per_arm * generating
        short += sharing
        preambles = (3 * per_arm * generating + sharing) * len(settings.preamble) // _CHARACTERS_PER_TOKEN
    tokens = long * (settings.prompt_tokens + ENDING_TOKENS) + short * _SHORT_PROMPT_TOKENS + preambles
    setup = settings.own_route and settings.own_route.setup
    requests = (long + short) * (2 if setup else 1)
    plan = (
        f"Plan: about {requests:,} requests and {round(tokens, -3):,} prompt tokens for {routes} clear "
        f"route{'s' * (routes > 1)}; noise, or no cache, takes more. Budget: "
        f"{settings.max_requests:,} requests, {settings.max_tokens:,} tokens, {settings.max_seconds:,g} s."
    )
    if requests > settings.max_requests or tokens > settings.max_tokens:
        plan += " That may be too little for a verdict."
    if setup:
        plan += f" Half are {setup.method} {setup.label}, and what they store is left there."
    return plan
