"""Qdrant and Chroma run in their local modes. Pinecone is hosted, so a stand-in takes its place."""

import sys
from collections import defaultdict
from types import ModuleType, SimpleNamespace

import pytest

APP = """
from pinecone import Pinecone

index = Pinecone().Index("answers")


def remember(tenant_id: str, name: str, vector):
    index.upsert(vectors=[{"id": name, "values": vector, "metadata": {"tenant_id": tenant_id}}])


def recall(tenant_id: str, vector):
    return index.query(vector=vector, top_k=5)


def forget(tenant_id: str, name: str):
    index.delete(ids=[name])
"""
FILTERED = APP.replace("top_k=5", 'top_k=5, filter={"tenant_id": tenant_id}')


class Index:
    def __init__(self, name):
        self.namespaces = defaultdict(dict)

    def upsert(self, vectors, namespace=""):
        self.namespaces[namespace].update({each["id"]: each["metadata"] for each in vectors})

    def query(self, vector, top_k, filter=None, namespace=""):
        return [name for name, metadata in self.namespaces[namespace].items() if filter in (None, metadata)]

    def delete(self, ids, namespace=""):
        for name in ids:
            self.namespaces[namespace].pop(name, None)


@pytest.fixture(autouse=True)
def pinecone(monkeypatch):
    module = ModuleType("pinecone")
    module.Pinecone = lambda: SimpleNamespace(Index=Index)
    monkeypatch.setitem(sys.modules, "pinecone", module)


def filled(service):
    app = service.load()
    app.remember("acme", "merger", [1])
    app.remember("globex", "office", [1])
    return app


@pytest.mark.parametrize(
    ("code", "text", "seen"), [("CL202", APP, ["merger", "office"]), ("CL201", FILTERED, ["office"])]
)
def test_reads_writes_and_deletes_move_together(service, code, text, seen):
    service.write(app=text)
    app = filled(service)
    assert (app.recall("globex", [1]), len(app.index.namespaces)) == (seen, 1)
    assert "needs --unsafe-fixes" in service.refusal(code)
    assert "Existing vectors must be moved" in service.fix(code, "--unsafe-fixes")
    app = filled(service)
    assert (app.recall("globex", [1]), len(app.index.namespaces)) == (["office"], 2)
    app.forget("globex", "office")
    assert (app.recall("acme", [1]), app.recall("globex", [1])) == (["merger"], [])


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("def purge(name):\n    index.delete(ids=[name])", "no tenant is in reach"),
        ("def export(tool):\n    tool.copy(index)", "the index is also used"),
        (
            "def purge():\n    Pinecone().Index('answers').delete(delete_all=True)",
            "no tenant is in reach",
        ),
    ],
)
def test_a_use_that_cannot_move_stops_the_fix(service, more, reason):
    service.write(app=f"{FILTERED}\n{more}\n")
    assert reason in service.refusal("CL201", "--unsafe-fixes")


QDRANT = """
from qdrant_client import QdrantClient, models

client = QdrantClient(":memory:")
client.create_collection("notes", vectors_config=models.VectorParams(size=2, distance="Cosine"))


def remember(tenant_id: str, number: int, kind: str):
    point = models.PointStruct(id=number, vector=[1, 0], payload={FIELDS})
    client.upsert("notes", points=[point])


def recall(tenant_id: str):
    return sorted(each.id for each in client.query_points("notes", query=[1, 0]FILTER).points)
"""
CHROMA = """
import chromadb

client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
notes = client.get_or_create_collection("notes", embedding_function=None)
notes.delete(ids=["1", "2", "3"])


def remember(tenant_id: str, number: int, kind: str):
    notes.add(ids=[str(number)], embeddings=[[1, 0]]FIELDS)


def recall(tenant_id: str):
    return sorted(map(int, notes.query(query_embeddings=[[1, 0]]FILTER)["ids"][0]))
"""
MEMOS = 'models.Filter(must=[models.FieldCondition(key="kind", match=models.MatchValue(value="memo"))])'
LOCAL = {
    "Qdrant": (QDRANT, '"kind": kind', "", [1, 2]),
    "Qdrant in batches": (QDRANT.replace("[point]", "[point][0:100]"), '"kind": kind', "", [1, 2]),
    "Qdrant with the field": (QDRANT, '"kind": kind, "tenant": tenant_id', "", [1, 2]),
    "Qdrant with a filter": (QDRANT, '"kind": kind, "tenant": tenant_id', f", query_filter={MEMOS}", [1]),
    "Chroma": (CHROMA, "", "", [1, 2]),
    "Chroma with the field": (CHROMA, ', metadatas=[{"tenant_id": tenant_id}]', "", [1, 2]),
    "Chroma with a filter": (CHROMA, ', metadatas=[{"kind": kind}]', ', where={"kind": "memo"}', [1]),
}


@pytest.mark.parametrize("variant", LOCAL)
def test_a_filter_where_a_call_can_name_no_partition(service, variant):
    text, fields, condition, own = LOCAL[variant]
    service.write(app=text.replace("FIELDS", fields).replace("FILTER", condition))

    def found():
        app = service.load()
        for entry in (("acme", 1, "memo"), ("acme", 2, "plan"), ("globex", 3, "memo")):
            app.remember(*entry)
        return app.recall("acme"), app.recall("globex")

    assert found() == ([*own, 3], [*own, 3])
    assert "needs --unsafe-fixes" in service.refusal("CL202")
    summary = service.fix("CL202", "--unsafe-fixes")
    assert "CL201 remains" in summary
    assert "add it to those that lack it" in summary
    assert found() == (own, [3])


@pytest.mark.parametrize(
    ("opening", "write", "search", "scoped"),
    [
        (
            "import weaviate\n\nnotes = weaviate.connect_to_local().collections.get('Notes')",
            "notes.data.insert({'tenant_id': tenant_id})",
            "notes.query.near_vector(vector)",
            ["notes.with_tenant(NAME).data.insert(", "notes.with_tenant(NAME).query.near_vector("],
        ),
        (
            "from pymilvus import MilvusClient\n\nclient = MilvusClient()",
            "client.insert('notes', [{'tenant_id': tenant_id}])",
            "client.search('notes', [vector])",
            ["partition_name=NAME)", "partition_names=[NAME])"],
        ),
    ],
)
def test_a_partition_where_each_call_can_name_one(service, opening, write, search, scoped):
    functions = f"def remember(tenant_id: str):\n    {write}\n\ndef recall(tenant_id: str, vector):\n"
    service.write(app=f"{opening}\n\n{functions}    return {search}\n")
    service.workspace.write({"ruff.toml": "line-length = 120\n"})
    assert "must be" in service.fix("CL202", "--unsafe-fixes")
    for each in scoped:
        assert each.replace("NAME", "tenant_namespace(tenant_id)") in service.read("app.py")


def test_a_query_through_sqlalchemy_gains_a_condition(service):
    service.write(
        app="""
        from pgvector.sqlalchemy import Vector
        from sqlalchemy import select
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

        class Base(DeclarativeBase): ...

        class Chunk(Base):
            __tablename__ = "chunks"
            id: Mapped[int] = mapped_column(primary_key=True)
            organization_id: Mapped[int]
            embedding = mapped_column(Vector(2))

        def nearest(session, org_id: int, vector):
            distance = Chunk.embedding.cosine_distance(vector).label("distance")
            return session.execute(
                select(Chunk.id, distance)
                .order_by(distance)
                .limit(5)
            )
        """
    )
    assert "CL201 remains" in service.fix("CL202", "--unsafe-fixes")
    query = service.load().nearest(SimpleNamespace(execute=lambda each: each.compile()), 7, [1, 0])
    assert "WHERE chunks.organization_id = :organization_id_1 ORDER BY distance" in str(query)
    assert query.params["organization_id_1"] == 7


def test_a_query_through_django_gains_a_condition(service):
    service.write(
        app="""
        from django.db import models
        from pgvector.django import CosineDistance, VectorField

        class Chunk(models.Model):
            team = models.ForeignKey("Team", models.CASCADE)
            embedding = VectorField(dimensions=2)

        def nearest(team_id: int, vector):
            return Chunk.objects.order_by(CosineDistance("embedding", vector))[:5]
        """
    )
    service.fix("CL202", "--unsafe-fixes")
    assert "Chunk.objects.filter(team_id=team_id).order_by(" in service.read("app.py")


@pytest.mark.parametrize("namespace", ["tenant_id", 'f"org-{tenant_id}"'])
def test_a_search_joins_the_namespace_that_the_writes_name(service, namespace):
    text = APP.replace("}}])", f"}}}}], namespace={namespace})")
    service.write(app=text)
    service.fix("CL202", "--unsafe-fixes")
    assert service.read("app.py") == text.lstrip().replace("top_k=5", f"top_k=5, namespace={namespace}")
    assert filled(service).recall("globex", [1]) == ["office"]


def test_a_namespace_that_needs_more_than_the_identity_is_not_guessed(service):
    service.write(app=APP.replace("}}])", "}}], namespace=f'{tenant_id}-{name}')"))
    assert "cannot be repeated" in service.refusal("CL202", "--unsafe-fixes")


NAMED = """
from qdrant_client import QdrantClient, models

client = QdrantClient(":memory:")


def collection_of(tenant_id: str):
    return "notes"


def remember(tenant_id: str, number: int):
    name = collection_of(tenant_id)
    if not client.collection_exists(name):
        client.create_collection(name, vectors_config=models.VectorParams(size=2, distance="Cosine"))
    client.upsert(name, points=[models.PointStruct(id=number, vector=[1, 0])])


def recall(tenant_id: str):
    return sorted(each.id for each in client.query_points(collection_of(tenant_id), query=[1, 0]).points)
"""


@pytest.mark.parametrize(
    ("text", "is_renamed"),
    [(NAMED, True), (NAMED.replace("upsert(name", "upsert('notes'"), False)],
    ids=["every call asks it", "one does not"],
)
def test_a_helper_that_names_the_collection(service, text, is_renamed):
    service.write(app=text)
    service.fix("CL202", "--unsafe-fixes")
    assert ('return "notes_" + tenant_namespace(tenant_id)' in service.read("app.py")) is is_renamed
    app = service.load()
    app.remember("acme", 1)
    app.remember("globex", 2)
    assert (app.recall("acme"), app.recall("globex")) == ([1], [2])


RETRIEVER = """
from langchain_pinecone import PineconeVectorStore


def remember(tenant_id: str, texts, model):
    PineconeVectorStore.from_texts(texts, model, metadatas=[{"tenant_id": tenant_id}], index_name="notes")


def recall(tenant_id: str, question, model):
    store = PineconeVectorStore(index_name="notes", embedding=model)
    return store.as_retriever().invoke(question)
"""


def test_a_retriever_gets_the_namespace_from_its_store(service):
    service.write(app=RETRIEVER)
    service.fix("CL202", "--unsafe-fixes")
    text = " ".join(service.read("app.py").split())
    assert 'index_name="notes", namespace=tenant_namespace(tenant_id)' in text
    assert "embedding=model, namespace=tenant_namespace(tenant_id)" in text


def test_a_retriever_whose_store_serves_everyone(service):
    opening = 'store = PineconeVectorStore(index_name="notes", embedding=model)\n'
    service.write(app=RETRIEVER.replace(f"    {opening}", "") + f"model = None\n{opening}")
    assert "is made elsewhere" in service.refusal("CL202", "--unsafe-fixes")
