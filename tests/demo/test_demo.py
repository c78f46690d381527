"""The demo service, run before and after `--fix`."""

import pytest
import redis

from cachelint.guard import key_prefix
from cachelint.probe import Settings, run

ANN, BOB, GUS = "demo-acme-ann", "demo-acme-bob", "demo-globex-gus"
ACME, GLOBEX = "Acme will buy Initech in March.", "Globex will open an office in Lisbon."


def signed(key):
    return {"Authorization": f"Bearer {key}"}


def summary(client, key):
    return client.get("/documents/roadmap/summary", headers=signed(key)).raise_for_status()


def summaries(client, *keys):
    return [summary(client, key).json()["summary"] for key in keys]


def test_the_faults_are_those_that_the_readme_lists(demo):
    def found():
        return sorted((each["code"], each["fixable"]) for each in demo.report()["findings"])

    by_hand = [("CL203", False), ("CL501", False)]
    assert found() == sorted([("CL101", True), ("CL301", True), ("CL401", True), ("CL401", True), *by_hand])
    assert "The change at service/documents.py" in demo.run("check", "--fix").stderr
    assert found() == [("CL102", False), *by_hand]


def test_summaries_in_a_real_redis(demo, running, redis_server):
    url = f"redis://127.0.0.1:{redis_server}"
    with running(REDIS_URL=url) as client:
        assert summaries(client, ANN, GUS) == [ACME, ACME]
        assert summary(client, GUS).headers["X-Cache"] == "HIT"

    demo.run("check", "--fix")
    with running(REDIS_URL=url) as client, redis.Redis.from_url(url, decode_responses=True) as admin:
        assert summaries(client, ANN, GUS) == [ACME, GLOBEX]
        admin.config_resetstat()
        assert summaries(client, BOB, GUS) == [ACME, GLOBEX]
        assert (admin.info()["keyspace_hits"], admin.info()["keyspace_misses"]) == (2, 0)
        assert "X-Cache" not in summary(client, ANN).headers

        client.put("/documents/roadmap", json={"text": "Called off."}, headers=signed(BOB)).raise_for_status()
        (theirs,) = admin.keys("sk1:*")
        assert summaries(client, ANN, GUS) == ["Called off.", GLOBEX]

        rules = (">password", f"~{key_prefix(tenant='acme')}*", "+get", "+set", "+del")
        admin.execute_command("ACL", "SETUSER", "acme", "reset", "on", *rules)
        (ours,) = set(admin.keys("sk1:*")) - {theirs}
        with redis.Redis.from_url(url, username="acme", password="password", decode_responses=True) as acme:
            assert acme.get(ours) == "Called off."
            with pytest.raises(redis.exceptions.NoPermissionError):
                acme.get(theirs)


@pytest.mark.parametrize(
    ("template", "leaking"), [(None, "prefix-isolation"), ("summary.json", "response-cache")]
)
def test_the_probe_sees_the_leak_and_then_the_fix(demo, running, monkeypatch, tmp_path, template, leaking):
    monkeypatch.setenv("ACME", ANN)
    monkeypatch.setenv("GLOBEX", GUS)

    def probe_and_review():
        with running() as client:
            result = run(Settings(str(client.base_url), key_env=("ACME", "GLOBEX"), template=template))
        (tmp_path / "probe.json").write_text(result.to_json())
        page = demo.run("review", "--format", "markdown", "--probe", str(tmp_path / "probe.json")).stdout
        return result, next(row for row in page.splitlines() if row.startswith("| 3 |"))

    result, collision_test = probe_and_review()
    assert leaking in {check.id for check in result.checks if check.status == "leak"}
    assert "**fail**" in collision_test

    demo.run("check", "--fix")
    result, collision_test = probe_and_review()
    assert result.verdict == "isolated", result.summary
    assert "**pass**" in collision_test
