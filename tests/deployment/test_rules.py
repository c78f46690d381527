import pytest

from cachelint.checks.deployment import check
from cachelint.families.deployment.engines import find_invocation, launch_from_keywords, launch_from_options
from cachelint.families.deployment.facts import DeploymentFacts, Route
from cachelint.families.deployment.redis_acl import Grant, users
from cachelint.families.deployment.words import Word
from cachelint.findings import Span

HERE = Span("app.py", 1, 1, 1, 2)
SERVICE = "# é😀\nservices:\n  llm:\n    image: vllm/vllm-openai\n    command: "
LOCATION = "location %s { proxy_pass http://app%s; proxy_cache pages; %s }\n"
LIFETIME = "proxy_cache_valid 1m;"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("compose.yml", SERVICE + "--name é😀 --prefix-caching-hash-algo=xxhash"),
        ("compose.yml", SERVICE + ">-\n      --name a\n      --prefix-caching-hash-algo\n      xxhash\n"),
        ("compose.yml", SERVICE + '"--name \\"a b\\"\n      --prefix-caching-hash-algo xxhash"'),
        ("compose.yml", SERVICE + "!override ['--prefix-caching-hash-algo', 'xxhash']"),
        ("compose.yml", SERVICE + "bash -lc \"vllm serve m --prefix-caching-hash-algo 'xxhash'\""),
        ("Dockerfile", 'FROM a\ncmd ["sh", "-c", "vllm serve \\"m\\" --prefix-caching-hash-algo xxhash"]'),
        ("RUN.SH", "vllm serve m --prefix-caching-hash-algo xxhash"),
        ("helm/prod.YAML", "image: vllm/vllm-openai\nextraArgs: [--prefix-caching-hash-algo, xxhash]"),
        ("run.sh", "H=xxhash\nvllm serve m \\\n\t--prefix-caching-hash-algo $H"),
        ("run.sh", 'A="--prefix-caching-hash-algo xxhash"\nif true; then uv run vllm serve m $A; fi'),
        ("run.sh", 'C="vllm serve m"\nC="$C --prefix-caching-hash-algo xxhash"\neval "$C"'),
        ("run.sh", 'tmux new -d -s llm "vllm serve m --prefix-caching-hash-algo xxhash"'),
        ("run.sh", "case $1 in\n a) vllm serve m --prefix-caching-hash-algo xxhash ;;\nesac"),
    ],
)
def test_span_is_the_value_at_fault(path, text, reported):
    assert reported({path: text}) == [("CL405", "xxhash")]


def test_nginx_span_is_the_whole_directive(reported):
    text = 'location / { set $a \'é;\\\'\'; add_header "X-A"\n  "${upstream_cache_status}"; }'
    assert reported({"a.conf": text}) == [("CL301", 'add_header "X-A"\n  "${upstream_cache_status}"')]


@pytest.mark.parametrize(
    ("location", "routes", "is_reported"),
    [
        (("/", "", LIFETIME), [], False),
        (("/", "", LIFETIME), [Route("/payslips", HERE, True)], True),
        (("/", "", LIFETIME), [Route("/live/feed", HERE, True)], False),
        (("/api/", "", LIFETIME), [Route("/api/rates", HERE, False)], False),
        (("/pay/", "/", LIFETIME), [Route("/slips", HERE, True)], True),
        (("~ ^/(pay|tax)/", "", LIFETIME), [Route("/tax/{year}", HERE, True)], True),
        (("/api/", "", LIFETIME), [Route("/api/me", HERE, True, "private")], False),
        (
            ("/api/", "", LIFETIME + "proxy_ignore_headers Cache-Control;"),
            [Route("/api/me", HERE, True, "private")],
            True,
        ),
        (("/api/", "", ""), [Route("/api/me", HERE, True)], False),
        (("/api/", "", "proxy_cache_valid 404 1m;"), [Route("/api/me", HERE, True)], False),
        (("/api/", "", ""), [Route("/api/me", HERE, True, "shared")], True),
    ],
)
def test_routes_decide_what_a_location_caches(location, routes, is_reported, reported):
    text = "server {" + LOCATION % location + "location /live/ { proxy_pass http://app; } }"
    assert reported({"a.conf": text}, routes=routes) == [("CL108", "proxy_cache pages")] * is_reported


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("a.conf", LOCATION % ("/", "", LIFETIME), ("CL108", "proxy_cache pages")),
        ("run.sh", "vllm serve m", ("CL405", "vllm serve")),
        ("Dockerfile", "FROM vllm/vllm-openai:v0.20.0", ("CL405", "vllm/vllm-openai:v0.20.0")),
        ("users.acl", "user shop on nopass ~shop:* +get", ("CL501", "shop")),
        ("users.acl", "user default off\nuser shop on nopass ~shop:* +@read -@dangerous", ("CL501", "shop")),
    ],
)
def test_strict_adds_what_lacks_evidence(path, text, found, reported):
    assert reported({path: text}) == []
    assert reported({path: text}, strict=True) == [found]


def test_ingress_in_another_file_exposes_the_engine(reported, facts_of):
    files = {
        "pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {labels: {a: b}}\n"
        "spec: {containers: [{image: ollama/ollama}]}",
        "service.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: llm}\n"
        "spec: {selector: {a: b}, ports: [{port: 11434}]}",
    }
    ingress = "apiVersion: v1\nkind: Ingress\nspec: {defaultBackend: {service: {name: llm}}}"
    assert [(each.engine, each.hosts, each.port) for each in facts_of(files).launches] == [
        ("Ollama", ("llm",), 11434)
    ]
    assert reported(files) == []
    assert reported({**files, "ingress.yaml": ingress}) == [("CL405", "llm")]


def test_advice_names_no_salt_for_an_engine_without_one(facts_of):
    (finding,) = check(facts_of({"run.sh": "llama-server --host 0.0.0.0"}), strict=False)
    assert "llama.cpp has no cache salt" in finding.advice


def test_secrets_stay_out_of_facts(facts_of):
    facts = facts_of(
        {"run.sh": "vllm serve m --api-key s3cret s3cret2", "a.acl": "user a on >s3cret ~* +get"}
    )
    assert len(check(facts, strict=False)) == 2
    assert "s3cret" not in repr(facts)


def words(*texts):
    return [Word(text, HERE._replace(line=line)) for line, text in enumerate(texts, 1)]


def test_facts_built_from_python_are_judged_alike():
    argv = words("${python}", "-m", "vllm.entrypoints.openai.api_server", "--host", "0.0.0.0")
    config = Word('KVTransferConfig(kv_connector="ExampleConnector")', HERE._replace(line=9))
    name, *rules = words("tenant-${id}", "on", "~tenant:${id}*")
    facts = DeploymentFacts(
        launches=(
            launch_from_options(*find_invocation(argv)),
            launch_from_keywords("vLLM", HERE, {"kv_transfer_config": config}),
        ),
        redis_users=tuple(users([Grant(name, rules, "command")])),
    )
    found = [(finding.code, finding.span.line) for finding in check(facts, strict=False)]
    assert found == [("CL501", 3), ("CL405", 5), ("CL405", 9)]
    assert find_invocation(words("pip", "install", "vllm")) is None


@pytest.mark.parametrize(
    "text",
    [
        "vllm serve m 2>log --host 0.0.0.0",
        "vllm serve m `# where` \\\n  --host 0.0.0.0",
        "cat <<END; true\nvllm serve quoted --host ::\nEND\nvllm serve m --host 0.0.0.0",
        "echo é😀; pid=$(vllm serve m --host 0.0.0.0 & echo $!)",
        'start() {\n  local -a more=(--host 0.0.0.0)\n  time vllm serve m "${more[@]}"\n}',
        'H=\nvllm serve m --host "${H:-0.0.0.0}"',
        "print ${(U)name}\nvllm serve m --host 0.0.0.0",
        "H=0.0.0.0\nH=127.0.0.1 true\nvllm serve m --host $H",
    ],
)
def test_shell_forms(text, facts_of):
    facts = facts_of({"run.sh": text})
    assert [launch.exposure.value for launch in facts.launches] == ["it listens on 0.0.0.0"]
    assert facts.errors == ()


def test_env_files_give_hosts_without_passwords(facts_of):
    text = "# é\nHOST=vllm\nexport LLM_URL='http://me:s3cret@Engine:8000/v1' # a\nB=http://${HOST}/v1\nKEY=s3cret\n?"
    facts = facts_of({".env.example": text})
    assert [(*each[:3], each.span.line) for each in facts.endpoints] == [
        ("LLM_URL", "engine", 8000, 3),
        ("B", "vllm", None, 4),
    ]
    assert "s3cret" not in repr(facts)


@pytest.mark.parametrize(("version", "is_weak"), [("0.10.1", True), ("0.10.2", False)])
def test_strict_knows_the_last_release_whose_default_hash_is_weak(version, is_weak, facts_of):
    facts = facts_of({"Dockerfile": f"FROM vllm/vllm-openai:v{version}"})
    messages = [finding.message for finding in check(facts, strict=True)]
    assert any("`builtin`" in message for message in messages) == is_weak
