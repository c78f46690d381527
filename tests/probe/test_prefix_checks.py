import pytest

ALL = ("chat", "completions", "responses", "messages", "embeddings")
TWO_KEYS = {"key_env": ("KEY_A", "KEY_B")}
PREAMBLE = "You are a careful assistant. " * 160


def everyone(request):
    return "everyone"


def by_key(request):
    return request.key


def test_salting_engine_is_isolated_though_template_tokens_are_shared(serve, probe, statuses, find):
    result = probe(serve(routes=ALL))
    assert result.verdict == "isolated"
    assert statuses(result, "controls") == statuses(result, "prefix-isolation") == dict.fromkeys(ALL, "pass")
    assert set(find(result, "prefix-isolation", "chat").evidence["cached_tokens"]["other"]) == {16}
    assert find(result, "unsalted-sharing").status == "warning"
    assert any("Routing by key" in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "shown_by"),
    [
        ({}, ["timing", "counts"]),
        ({"counts": "zeroed"}, ["timing"]),
        ({"counts": "absent"}, ["timing"]),
        ({"ms_per_token": 0}, ["counts"]),
    ],
)
def test_ignored_salt_is_a_leak(serve, probe, find, options, shown_by):
    result = probe(serve(scope=everyone, **options))
    assert result.verdict == "leak"
    assert find(result, "prefix-isolation", "chat").evidence["shown_by"] == shown_by


def test_gap_above_the_kvgov_threshold_is_still_a_leak(serve, probe, find):
    result = probe(serve(scope=everyone, counts="absent", ms_per_token=0.01))
    assert result.verdict == "leak"
    assert find(result, "prefix-isolation", "chat").evidence["hit_cold_ratio"] > 0.9


@pytest.mark.parametrize("route", ["responses", "messages", "embeddings"])
def test_one_route_that_drops_the_salt(serve, probe, statuses, route):
    service = serve(routes=("chat", route), scope=lambda r: r.route == route or r.body.get("cache_salt", ""))
    result = probe(service)
    assert result.verdict == "leak"
    assert statuses(result, "prefix-isolation") == {"chat": "pass", route: "leak"}


def test_embedding_model_with_a_short_context(serve, probe, find):
    def limit(request):
        return len(request.text.split()) > 512 and (400, {}, "maximum context length is 512 tokens")

    result = probe(serve(routes=("embeddings",), scope=everyone, intercept=limit), prompt_tokens=1050)
    assert (result.verdict, find(result, "controls").evidence["prefix_tokens"]) == ("leak", 262)


def test_chat_model_that_turns_embeddings_down(serve, probe):
    def refuse(request):
        return request.route == "embeddings" and (400, {}, "this model does not embed")

    service = serve(routes=("chat", "embeddings"), intercept=refuse)
    result = probe(service)
    assert result.verdict == "isolated"
    assert "--route embeddings --model NAME): embeddings." in " ".join(result.notes)
    assert probe(service, routes=("embeddings",)).verdict == "inconclusive"


def test_no_cache_is_not_isolation(serve, probe, find):
    result = probe(serve(scope=lambda request: None))
    assert result.verdict == "no-cache"
    assert "2 primes of 4,200 tokens, and 16 primes" in find(result, "controls").summary


@pytest.mark.parametrize(("replicas", "primes"), [(2, 4), (6, 16)])
@pytest.mark.parametrize(("scope", "verdict"), [(everyone, "leak"), (by_key, "isolated")])
def test_round_robin_is_not_taken_for_no_cache(serve, probe, find, replicas, primes, scope, verdict):
    result = probe(serve(scope=scope, replicas=replicas, round_robin=True), **TWO_KEYS)
    assert (result.verdict, find(result, "controls").evidence["primes"]) == (verdict, primes)


@pytest.mark.parametrize("unsalted", [0, 1])
def test_every_replica_in_a_rotation_is_measured(serve, probe, unsalted):
    """Three primes and a measured request would always end on the same one of two replicas."""
    service = serve(
        replicas=2, round_robin=True, scope=lambda r: len(service.requests) % 2 == unsalted or r.key
    )
    result = probe(service, primes=3, **TWO_KEYS)
    assert "prefix-isolation" in result.summary
    assert result.verdict == "leak"


def test_cache_that_takes_only_long_prompts(serve, probe, find):
    result = probe(serve(scope=lambda request: len(request.text.split()) > 4096 or None))
    assert (result.verdict, find(result, "controls").evidence["prefix_tokens"]) == ("leak", 4200)


def test_short_context_does_not_spoil_no_cache(serve, probe):
    def limit(request):
        return len(request.text.split()) > 1000 and (400, {}, "maximum context length is 1000 tokens")

    assert probe(serve(scope=lambda request: None, intercept=limit)).verdict == "no-cache"


def sharing_every(nth):
    """Each nth new prefix goes to a replica that ignores the principal."""
    order = {}
    return lambda r: order.setdefault(r.text[:99], len(order)) % nth == 0 or r.key


@pytest.mark.parametrize("counts", ["true", "absent"])
def test_partial_leak_is_shown_though_the_median_hides_it(serve, probe, find, counts):
    result = probe(serve(scope=sharing_every(3), counts=counts), **TWO_KEYS)
    [leak, *_] = [check for check in result.checks if check.status == "leak"]
    hits, trials = leak.evidence["clear_hits"], leak.evidence["trials"]
    assert 0 < hits < trials
    assert f"{hits} of {trials} were clear hits" in leak.summary


def test_a_few_hits_rule_out_isolation_without_proving_a_leak(serve, probe, find, keys):
    repeats = []

    def three_hits(request):
        last = service.requests[-2:][0]
        if last.key != request.key and last.text[:99] == request.text[:99]:
            repeats.append(request)
            service.clock -= 0.1 * (len(repeats) <= 3)

    service = serve(scope=by_key, counts="absent", intercept=three_hits)
    result = probe(service, **TWO_KEYS)
    assert result.verdict == "inconclusive"
    assert "3 of the other principal's 135 requests were as quick as hits" in result.summary


@pytest.mark.parametrize(("margin", "trials", "bound"), [(0.33, 12, 28), (0.1, 60, 10)])
def test_margin_sets_the_trials_and_the_stated_bound(serve, probe, find, margin, trials, bound):
    result = probe(serve(), margin=margin)
    assert find(result, "prefix-isolation", "chat").evidence["trials"] == trials
    assert f"at most {bound} in 100 of its requests" in result.summary


def test_controls_can_work_by_counts_alone(serve, probe, find):
    result = probe(serve(ms_per_token=0))
    assert (result.verdict, find(result, "controls").evidence["shown_by"]) == ("isolated", ["counts"])


def test_timing_only_leaves_counts_out(serve, probe, find):
    result = probe(serve(), timing_only=True)
    assert (result.verdict, find(result, "controls").evidence["shown_by"]) == ("isolated", ["timing"])
    assert "cached_tokens" not in find(result, "prefix-isolation", "chat").evidence


def test_cache_with_room_for_one_prompt_still_shows_its_leak(serve, probe):
    assert probe(serve(scope=everyone, capacity=30)).verdict == "leak"


def test_entries_that_expire_during_the_delay_prove_nothing(serve, probe):
    result = probe(serve(scope=everyone, lifetime=1), delay=2)
    assert result.verdict == "inconclusive"
    assert "eviction" in result.summary


def test_repeated_priming_reaches_replicas(serve, probe, find):
    result = probe(serve(scope=everyone, replicas=3), primes=12)
    assert result.verdict == "leak"
    assert find(result, "prefix-isolation", "chat").evidence["trials"] <= 19


def test_fresh_prompts_reported_as_cached_fail_the_controls(serve, probe, find):
    service = serve()
    service.prefill = lambda request: (len(request.text.split()),) * 2
    result = probe(service)
    assert (result.verdict, find(result, "controls").status) == ("inconclusive", "inconclusive")


def test_slower_key_is_no_leak(serve, probe, keys):
    def slow_tier(request):
        service.clock += 0.25 * (request.key == keys["KEY_A"])

    service = serve(scope=by_key, intercept=slow_tier)
    assert probe(service, **TWO_KEYS).verdict == "isolated"


def test_plain_requests_on_a_clear_route_fit_150000_tokens(serve, probe):
    result = probe(serve(scope=by_key), prompt_tokens=1050, **TWO_KEYS)
    assert result.verdict == "isolated"
    assert result.spent["prompt_tokens"] <= 150_000


def test_one_key_on_a_gateway_is_told_to_use_two(serve, probe, find):
    result = probe(serve(scope=by_key), key_env=("KEY_A",))
    assert "probe with two" in find(result, "prefix-isolation", "chat").remedy


@pytest.mark.parametrize(
    ("scope", "culprit"),
    [
        (lambda r: r.body.get("cache_salt", r.key), "cache_salt"),
        (lambda r: r.body.get("cache_prompt"), "cache_prompt"),
        (lambda r: r.body.get("extra_body", {}).get("cache_salt", r.key), "extra_body"),
    ],
)
@pytest.mark.parametrize("counts", ["true", "absent"])
def test_client_field_that_defeats_a_gateway(serve, probe, find, scope, culprit, counts):
    result = probe(serve(scope=scope, counts=counts), **TWO_KEYS)
    assert result.verdict == "leak"
    assert find(result, "client-override").evidence["defeated_by"] == [culprit]


def test_refused_field_does_not_hide_an_accepted_one(serve, probe, find):
    service = serve(
        scope=lambda r: r.body.get("cache_prompt", r.key),
        intercept=lambda r: "cache_salt" in r.body and (400, {}, "unknown field"),
    )
    check = find(probe(service, **TWO_KEYS), "client-override")
    assert (check.status, check.evidence["refused"]) == ("leak", ["cache_salt"])


def test_cache_prompt_on_a_bare_engine_only_warns(serve, probe, find):
    result = probe(serve(scope=lambda r: r.body.get("cache_prompt")))
    assert (result.verdict, find(result, "client-override").status) == ("no-cache", "warning")


def test_engine_that_demands_a_salt(serve, probe, find):
    result = probe(serve(intercept=lambda r: "cache_salt" not in r.body and (400, {}, "salt required")))
    assert (result.verdict, find(result, "unsalted-sharing").status) == ("isolated", "pass")


@pytest.mark.parametrize("counts", ["true", "absent"])
def test_boundary_salting(serve, probe, find, counts):
    service = serve(scope=by_key, shares=lambda system: system == PREAMBLE, counts=counts)
    result = probe(service, preamble=PREAMBLE, shapes=(), **TWO_KEYS)
    shared = find(result, "preamble-shared")
    assert (result.verdict, shared.status, find(result, "preamble-tail").status) == (
        "isolated",
        "pass",
        "pass",
    )
    assert shared.evidence["benefit_kept"] == pytest.approx(800 / 919, abs=0.02)


def test_root_salting_shares_no_preamble(serve, probe, find):
    result = probe(serve(scope=by_key), preamble=PREAMBLE, **TWO_KEYS)
    shared = find(result, "preamble-shared")
    assert (result.verdict, shared.status, shared.evidence["benefit_kept"]) == ("isolated", "warning", 0)


def test_own_copy_from_an_earlier_run_does_not_pass_for_sharing(serve, probe, find):
    service = serve(scope=by_key)
    probe(service, preamble=PREAMBLE, **TWO_KEYS)
    assert find(probe(service, preamble=PREAMBLE, **TWO_KEYS), "preamble-shared").status == "inconclusive"


def test_tail_shared_along_with_the_preamble(serve, probe, find):
    result = probe(serve(scope=lambda r: r.preamble or r.key), preamble=PREAMBLE, **TWO_KEYS)
    assert (result.verdict, find(result, "preamble-tail").status) == ("leak", "leak")
