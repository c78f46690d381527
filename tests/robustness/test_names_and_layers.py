"""No choice of names, helper layers or branch order turns a leak into a pass, or a pass into a leak."""

from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from cachelint import checks, pipeline
from cachelint.project.files import Project

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)

# Words that once made a site look like a lock, a secret, the settings or a ready-made key.
TELLING = ["lease", "counter", "attempts", "state", "nonce", "bucket", "sort_key", "shelf", "handler"]
names = st.sampled_from(TELLING) | st.from_regex(r"[a-z][bcdfgjkqvwxz]{3,7}", fullmatch=True)
nouns = st.sampled_from(["clinic", "shop", "school", "fleet", "studio", "branch_office"])
is_scoped = st.booleans()


def verdicts(files):
    overlays = {path: text.encode() for path, text in files.items()}
    project = Project(Path("/no/such/project"), python_files=tuple(sorted(files)), overlays=overlays)
    outcome = pipeline.analyse(project, use_cache=False)
    assert outcome.errors == ()
    return [entry.verdict for entry in checks.inventory(outcome.facts)]


def expected(scoped):
    return ["pass" if scoped else "fail"]


def report(key, read, write, load="fetch(tenant_id, period)", parameters="tenant_id, period"):
    return f"""
def report({parameters}):
    slot = {key}
    found = {read}
    if found is None:
        found = {load}
        {write}
    return found
"""


def key_of(scoped, prefix="report", scope="tenant_id"):
    return f'f"{prefix}:{{{scope}}}:{{period}}"' if scoped else f'f"{prefix}:{{period}}"'


@seeded
@given(names, names, st.sampled_from(["redis.Redis()", "{}", "vendor.connect()"]), is_scoped)
def test_naming_the_store_and_the_key(store, prefix, made, scoped):
    write = f"{store}[slot] = found" if made == "{}" else f"{store}.set(slot, found)"
    head = f"import redis, vendor\nfrom db import fetch\n{store} = {made}\n"
    assert verdicts(
        {"app.py": head + report(key_of(scoped, prefix), f"{store}.get(slot)", write)}
    ) == expected(scoped)


@seeded
@given(st.lists(names, min_size=3, max_size=3, unique=True), is_scoped)
def test_naming_a_wrappers_methods(chosen, scoped):
    holder, read, write = chosen
    wrapper = f"""import redis
class Wrapper:
    def __init__(self):
        self.link = redis.Redis()
    def {read}(self, key):
        return self.link.get(key)
    def {write}(self, key, value):
        self.link.set(key, value)
{holder} = Wrapper()
"""
    head = f"from db import fetch\nfrom wrapper import {holder}\n"
    body = report(key_of(scoped), f"{holder}.{read}(slot)", f"{holder}.{write}(slot, found)")
    assert verdicts({"wrapper.py": wrapper, "app.py": head + body}) == expected(scoped)


@seeded
@given(nouns, is_scoped)
def test_a_tenant_word_that_is_learned(noun, scoped):
    tables = "".join(f"class Table{n}(Model):\n    {noun} = ForeignKey('Owner')\n" for n in range(3))
    middleware = f"def bind(request):\n    request.{noun} = find(request.user)\n"
    head = "from django.core.cache import cache\nfrom db import fetch\n"
    key = key_of(scoped, scope=f"request.{noun}.pk")
    body = report(
        key, "cache.get(slot)", "cache.set(slot, found)", f"fetch(request.{noun}, period)", "request, period"
    )
    assert verdicts({"models.py": tables, "middleware.py": middleware, "app.py": head + body}) == expected(
        scoped
    )


AMBIENT = """import contextvars
from django.core.cache import cache
from db import fetch
tenant = contextvars.ContextVar("tenant")
def step0(period):
    return fetch(tenant.get(), period)
def public(period):
    return fetch(None, period)
"""


def ambient_report(scoped, load):
    key = key_of(scoped, scope="tenant.get()")
    return report(key, "cache.get(slot)", "cache.set(slot, found)", load, "period")


@seeded
@given(st.lists(st.sampled_from(["function", "method", "override"]), max_size=25), is_scoped)
def test_helper_layers_above_the_tenant(layers, scoped):
    text = AMBIENT
    for level, form in enumerate(layers, 1):
        inner = f"return step{level - 1}(period)"
        text += {
            "function": f"def step{level}(period):\n    {inner}\n",
            "method": f"class C{level}:\n    def run(self, period):\n        {inner}\n"
            f"def step{level}(period):\n    return C{level}().run(period)\n",
            "override": f"class B{level}:\n    def run(self, period): ...\n"
            f"class C{level}(B{level}):\n    def run(self, period):\n        {inner}\n"
            f"source{level}: B{level} = load_plugin()\n"
            f"def step{level}(period):\n    return source{level}.run(period)\n",
        }[form]
    assert verdicts({"app.py": text + ambient_report(scoped, f"step{len(layers)}(period)")}) == expected(
        scoped
    )


@seeded
@given(st.permutations(["step0", "public"]), st.booleans(), is_scoped)
def test_swapping_a_conditionals_arms(arms, picks_the_function, scoped):
    first, second = arms
    load = f"{first}(period) if period else {second}(period)"
    load = f"({first} if period else {second})(period)" if picks_the_function else load
    assert verdicts({"app.py": AMBIENT + ambient_report(scoped, load)}) == expected(scoped)


def test_a_recursive_constructor_is_read_to_the_end():
    tree = """
class Node:
    def __init__(self, tenant_id, depth):
        self.tenant_id = tenant_id
        self.child = Node(tenant_id, depth - 1)
        self.label = self.child.label
"""
    body = report(key_of(False), "cache.get(slot)", "cache.set(slot, found)", "Node(tenant_id, period).label")
    assert verdicts({"app.py": "from django.core.cache import cache\n" + tree + body}) == ["fail"]


def test_a_property_that_is_named_like_its_setters_argument_is_read_to_the_end():
    source = """
from django.core.cache import cache

def is_stale(grant):
    if grant.body.expiry is None:
        return False
    return grant.body.expiry < now()

class Signer:
    @property
    def grant(self):
        if self._grant is None or is_stale(self._grant):
            self._grant = issue(self.seed)
        return self._grant

    def replace(self, grant: str):
        self._grant = parse(grant)

    def signed(self, tenant_id):
        return sign(self.grant, tenant_id)

def report(tenant_id, period):
    signer = Signer(seed=SEED)
    if (found := cache.get(f"report:{period}")) is None:
        cache.set(f"report:{period}", found := signer.signed(tenant_id))
    return found
"""
    assert "fail" in verdicts({"app.py": source})


def test_a_call_that_cannot_be_followed_is_no_pass():
    stub = """from django.core.cache import cache
class Source:
    def load(self, period): ...
source: Source = plug()
"""
    body = report(key_of(False), "cache.get(slot)", "cache.set(slot, found)", "source.load(period)", "period")
    assert verdicts({"app.py": stub + body}) == ["unresolved"]
