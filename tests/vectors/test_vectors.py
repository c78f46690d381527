import re
from pathlib import Path

import pytest

from cachelint import checks, pipeline
from cachelint.families.vectors.facts import VectorUse
from cachelint.families.vectors.schema import read_context
from cachelint.project.config import load_config
from cachelint.project.files import discover

FIXTURES = Path(__file__).parents[2] / "fixtures" / "vectors"
PINECONE = "from pinecone import Pinecone\nindex = Pinecone().Index('notes')\n"


def samples(name):
    texts = Path(__file__).with_name(name).read_text("utf-8").split("### ")[1:]
    return pytest.mark.parametrize("sample", texts, ids=lambda sample: sample.partition("\n")[0])


def vector_codes(folder, sample, form=1):
    source = re.sub(r"«(.*?)\|(.*?)»", lambda match: match[form], sample.partition("\n")[2])
    parts = ["main.py", *re.split(r"(?m)^--- (\S+)\n", source)]
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return {finding.code for finding in analyse(folder).findings if finding.code.startswith("CL2")}


def analyse(folder):
    outcome = pipeline.analyse(discover(folder, load_config(folder)), jobs=1, use_cache=False)
    assert outcome.errors == ()
    return outcome


def project(folder, source, config=""):
    (folder / "app.py").write_text(source)
    (folder / "cachelint.toml").write_text(config)
    return analyse(folder)


def messages(name, code="CL20"):
    return [finding.message for finding in analyse(FIXTURES / name).findings if finding.code.startswith(code)]


@pytest.mark.parametrize(
    ("name", "mechanism"),
    [
        ("qdrant", "`shard_key_selector=`"),
        ("pinecone", "`namespace=`"),
        ("weaviate", "`.with_tenant(...)`"),
        ("milvus", "`partition_names=`"),
        ("chroma", "`database=`"),
        ("faiss", "an index object or file"),
        ("lancedb", "a table or namespace"),
        ("elasticsearch", "an index for each"),
        ("redis", "key prefix"),
        ("mongodb", "collection or view"),
        ("pgvector-sql", "row-level security"),
        ("llama-index", "`shard_key_selector=`"),
    ],
)
def test_every_message_names_the_stores_own_partition(name, mechanism):
    found = messages(name)
    assert found
    assert [message for message in found if mechanism not in message] == []


@pytest.mark.parametrize(("name", "recommends"), [("qdrant", True), ("mongodb", True), ("pinecone", False)])
def test_says_where_the_vendor_recommends_a_filter(name, recommends):
    assert {"recommends this layout" in message for message in messages(name, "CL201")} == {recommends}


@pytest.mark.parametrize(
    ("arguments", "verdict", "key", "scopes", "codes"),
    [
        ("namespace=tenant_id", "pass", "notes/{tenant_id}", ("tenant",), ()),
        ("filter={'tenant': tenant_id}", "fail", "notes", ("tenant",), ("CL201",)),
        ("top_k=3", "fail", "notes", (), ("CL202",)),
        ("filter=where", "unresolved", "notes", (), ()),
    ],
)
def test_inventory_has_one_entry_for_an_index(tmp_path, arguments, verdict, key, scopes, codes):
    search = f"(tenant_id, vector, where):\n    return index.query(vector=vector, {arguments})\n"
    outcome = project(tmp_path, f"{PINECONE}def one{search}def two{search}")
    (entry,) = checks.inventory(outcome.facts)
    assert (entry.category, entry.store) == ("vector-index", f"Pinecone index {key}")
    assert (entry.verdict, entry.key, entry.scopes, entry.codes) == (verdict, key, scopes, codes)


def test_records_the_argument_that_would_partition_each_call(tmp_path):
    source = (
        f"{PINECONE}def put(tenant_id, vector):\n    index.upsert([('a', vector)], namespace='prod')\n"
        "def find(tenant_id, vector):\n    return index.query(vector=vector)\n"
    )
    uses = {use.action: use for use in project(tmp_path, source).facts.of(VectorUse)}
    assert [(use.place.span.line, use.argument) for use in (uses["write"], uses["search"])] == [
        (4, "namespace"),
        (6, "namespace"),
    ]
    assert uses["write"].argument_span[1:] == (4, 45, 4, 51)
    assert uses["search"].argument_span is None


def test_a_project_can_describe_its_own_store(tmp_path):
    source = "import acme\ndef find(org_id, v):\n    return acme.Db().search(v, only={'org': org_id})\n"
    config = (
        "[[models.vector-store]]\nname = 'Acme'\nimports = ['acme']\nmechanism = 'a drawer for each {}'\n"
        "methods = [{ names = ['search'] }]\nfilter = ['only']\n"
    )
    (finding,) = project(tmp_path, source, config).findings
    assert finding.code == "CL201"
    assert "a drawer for each tenant" in finding.message


@pytest.mark.parametrize(
    "undoing",
    ["ALTER TABLE notes DISABLE ROW LEVEL SECURITY;", "CREATE POLICY open ON notes USING (true);"],
)
def test_row_level_security_that_is_undone_protects_nothing(tmp_path, undoing):
    source = (
        "def find(db, tenant_id, v):\n    db.execute('SELECT 1 FROM notes ORDER BY embedding <=> %s', [v])\n"
    )
    (tmp_path / "0.sql").write_text("ALTER TABLE notes ENABLE ROW LEVEL SECURITY;")
    assert [finding.code for finding in project(tmp_path, source).findings] == ["CL202"]  # No policy yet.
    (tmp_path / "1.sql").write_text("CREATE POLICY own ON notes USING (tenant = current_setting('app.t'));")
    assert analyse(tmp_path).findings == ()
    (tmp_path / "2.sql").write_text(undoing)
    assert [finding.code for finding in analyse(tmp_path).findings] == ["CL202"]


def test_a_migration_that_does_not_parse_says_nothing():
    assert list(read_context("migrations/1.py", "def upgrade(:\n    'row level security'")) == []


@samples("removed_scopes.txt")
def test_taking_a_scope_away_is_an_error(tmp_path, sample):
    assert vector_codes(tmp_path, sample, 1) <= {"CL201"}
    assert vector_codes(tmp_path, sample, 2) - {"CL201"} == {"CL202"}


@samples("near_misses.txt")
def test_a_near_miss_is_no_error(tmp_path, sample):
    assert vector_codes(tmp_path, sample) <= {"CL201"}


def test_a_name_from_an_unknown_object_proves_nothing(tmp_path):
    search = "index.query(vector=v, namespace=names.of(tenant_id))"
    source = f"{PINECONE}def find(names, tenant_id, v):\n    {search}\n"
    (entry,) = checks.inventory(project(tmp_path, source).facts)
    assert entry.verdict == "unresolved"


def test_an_entry_lists_every_input_of_its_filter(tmp_path):
    source = (
        f"{PINECONE}def find(tenant_id, book_id, topic, vector):\n"
        "    where = {'book': book_id}\n"
        "    if topic:\n        where['topic'] = topic\n"
        "    return index.query(vector=vector, namespace=tenant_id, filter=where)\n"
    )
    (entry,) = checks.inventory(project(tmp_path, source).facts)
    assert [(each.name, each.held, each.scope) for each in entry.inputs] == [
        ("tenant_id", "always", "tenant"),
        ("book_id", "always", ""),
        ("topic", "sometimes", ""),
    ]


def test_a_configured_word_makes_a_column_an_owner(tmp_path):
    source = "def find(db, v):\n    db.execute('SELECT 1 FROM notes ORDER BY embedding <=> %s', [v])\n"
    (tmp_path / "1.sql").write_text("CREATE TABLE notes (shop_id int, embedding vector(3));")
    assert project(tmp_path, source).findings == ()
    assert [each.code for each in project(tmp_path, source, "tenant-words = ['shop']").findings] == ["CL202"]


@pytest.mark.parametrize(
    ("holder", "rivals", "is_search"),
    [("cache", 3, True), ("cache", 20, False), ("semantic_cache", 20, True)],
)
def test_a_method_that_many_classes_have_is_no_sign_of_a_search(tmp_path, holder, rivals, is_search):
    others = "".join(
        f"class Cache{n}:\n    def find_entry(self, key):\n        return {n}\n" for n in range(rivals)
    )
    source = f"""{PINECONE}{others}
class SemanticCache:
    def find_entry(self, key):
        return index.query(vector=embed(key), top_k=1)

def budget({holder}, tenant_id):
    return {holder}.find_entry("budget")
"""
    uses = project(tmp_path, source).facts.of(VectorUse)
    assert ("app.py:budget" in {use.chain.entry for use in uses}) == is_search


@pytest.mark.parametrize(
    ("second", "count"), [("self.wanted(kind)", 1), ("{'$or': [self.own(), {'a': 1}]}", 2)]
)
def test_searches_share_a_finding_only_if_they_share_the_fault(tmp_path, second, count):
    source = f"""{PINECONE}
class Notes:
    def __init__(self, tenant_id):
        self.tenant_id = tenant_id
    def own(self):
        return {{"tenant": self.tenant_id}}
    def wanted(self, kind):
        if kind:
            return {{"kind": kind}}
        return self.own()
    def one(self, vector, kind):
        return index.query(vector=vector, filter=self.wanted(kind))
    def two(self, vector, kind):
        return index.query(vector=vector, filter={second})
"""
    assert [finding.code for finding in project(tmp_path, source).findings] == ["CL202"] * count


@pytest.mark.parametrize(("parameter", "is_followed"), [("tenant_id", True), ("name", False)])
def test_callers_are_traced_only_for_a_parameter_that_is_a_principal(tmp_path, parameter, is_followed):
    source = (
        f"{PINECONE}def find({parameter}, v):\n"
        f"    return index.query(vector=v, filter={{'tenant': {parameter}}})\n"
        "def ask(shelf):\n    return find(shelf, [0.5])\n"
    )
    uses = project(tmp_path, source).facts.of(VectorUse)
    assert ("app.py:ask" in {use.chain.entry for use in uses}) == is_followed


def test_callers_words_for_the_tenant_make_no_more_indexes(tmp_path):
    source = (
        f"{PINECONE}def find(tenant_id, v):\n"
        "    index.query(vector=v, namespace=f't-{tenant_id.strip()}')\n"
        "def ask(user, v):\n    find(user.tenant_id, v)\n"
        "def run(job, v):\n    find(job.tenant_id, v)\n"
    )
    (entry,) = checks.inventory(project(tmp_path, source).facts)
    assert (entry.verdict, entry.key) == ("pass", "notes/t-{user.tenant_id}")


def test_a_filter_is_reported_when_its_only_visible_caller_is_a_script(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "evaluate.py").write_text(
        "from app import find\ndef evaluate(args):\n    find(args.tenant_id, args.vector)\n"
    )
    source = (
        f"{PINECONE}def find(tenant_id, v):\n    index.query(vector=v, filter={{'tenant_id': tenant_id}})\n"
    )
    assert [finding.code for finding in project(tmp_path, source).findings] == ["CL201"]


def test_a_distance_that_is_selected_and_ordered_by_is_one_search(tmp_path):
    source = (
        "from sqlalchemy import select\n"
        "def find(db, tenant_id, v):\n"
        "    query = select(Note, Note.embedding.l2_distance(v)).order_by(Note.embedding.l2_distance(v))\n"
        "    return db.execute(query.limit(3))\n"
    )
    assert len(project(tmp_path, source).facts.of(VectorUse)) == 1


def test_a_tenants_index_is_no_pass_where_other_searches_of_it_are_for_one_user(tmp_path):
    source = (
        f"{PINECONE}def own(tenant_id, user_id, v):\n"
        "    index.query(vector=v, namespace=tenant_id, filter={'user_id': user_id})\n"
        "def any_users(tenant_id, v):\n    index.query(vector=v, namespace=tenant_id)\n"
    )
    (entry,) = checks.inventory(project(tmp_path, source).facts)
    assert entry.verdict == "unresolved"
    assert entry.reason.startswith("other searches also filter on the user")


@pytest.mark.parametrize(("rows", "verdict"), [("filter(owner=user)", "pass"), ("all()", "unresolved")])
def test_an_index_for_one_call_is_as_private_as_the_rows_in_it(tmp_path, rows, verdict):
    source = (
        "import faiss\ndef find(user, v):\n    index = faiss.IndexFlatL2(3)\n"
        f"    index.add([note.vector for note in Note.objects.{rows}])\n"
        "    return index.search(v, 3)\n"
    )
    (entry,) = checks.inventory(project(tmp_path, source).facts)
    assert entry.verdict == verdict
