"""Searches that are handed a scope which their entries carry. The writes must stay as they are."""

import sqlite3
from types import SimpleNamespace

import pytest

from .test_vectors import APP, CHROMA, QDRANT, filled, pinecone  # noqa: F401


def by_chat(text, fields):
    return text.replace("tenant_id", "chat_id").replace("FIELDS", fields).replace("FILTER", "")


@pytest.mark.parametrize(
    "text",
    [
        by_chat(QDRANT, '"chat_id": chat_id'),
        by_chat(QDRANT, '"metadata": {"chat_id": chat_id}'),
        by_chat(CHROMA, ', metadatas=[{"chat_id": chat_id}]'),
    ],
    ids=["Qdrant", "Qdrant, nested", "Chroma"],
)
def test_an_ignored_resource_becomes_a_filter(service, text):
    service.write(app=text)

    def found():
        app = service.load()
        app.remember("first", 1, "memo")
        app.remember("second", 2, "memo")
        return app.recall("first"), app.recall("second")

    assert found() == ([1, 2], [1, 2])
    assert "needs --unsafe-fixes" in service.refusal("CL202")
    service.fix("CL202", "--unsafe-fixes")
    assert found() == ([1], [2])
    assert service.read("app.py").split("def recall")[0] == text.lstrip().split("def recall")[0]


def test_a_resource_that_may_be_left_out_is_not_applied(service):
    text = by_chat(CHROMA, ', metadatas=[{"chat_id": chat_id}]')
    service.write(app=text.replace("recall(chat_id: str)", "recall(chat_id: str | None = None)"))
    before = service.files()
    service.workspace.run("check", "--fix", "--unsafe-fixes")
    assert service.files() == before


def test_a_filter_where_a_delete_cannot_move_to_a_namespace(service):
    service.write(app=f"{APP}\ndef purge(name):\n    index.delete(ids=[name])\n")
    service.fix("CL202", "--unsafe-fixes")
    app = filled(service)
    assert (app.recall("acme", [1]), app.recall("globex", [1])) == (["merger"], ["office"])
    app.purge("merger")
    assert app.recall("acme", [1]) == []


HANDED = """
from pinecone import Pinecone

index = Pinecone().Index("answers")


def store(vectors):
    index.upsert(vectors=vectors)


def remember(tenant_id: str, name: str, vector):
    store([{"id": name, "values": vector, "metadata": {"tenant_id": tenant_id}}])


def recall(tenant_id: str, vector):
    return index.query(vector=vector, top_k=5)
"""


def test_the_field_may_be_filled_by_a_caller_of_the_write(service):
    service.write(app=HANDED)
    service.fix("CL202", "--unsafe-fixes")
    assert filled(service).recall("globex", [1]) == ["office"]


def test_a_filter_must_not_hide_what_another_write_stores(service):
    shared = "def publish(vector):\n    index.upsert(vectors=[{'id': 'help', 'values': vector}])\n"
    service.write(app=f"{HANDED}\n{shared}")
    assert "no tenant is in reach" in service.refusal("CL202", "--unsafe-fixes")


SQL = """
def remember(db, tenant_id: str, vector):
    db.execute("INSERT INTO chunks (tenant_id, embedding) VALUES (%s, %s)", (tenant_id, vector))


def recall(db, tenant_id: str, vector):
    return db.CALL
"""
QUERIES = {
    "by position": 'execute("SELECT id FROM chunks ORDER BY embedding <=> %s LIMIT 5", (vector,))',
    "between values": '''execute(
        """
        SELECT id, embedding <=> %s AS distance FROM chunks
        ORDER BY distance LIMIT %s
        """,
        [vector, 5],
    )''',
    "last": 'execute("SELECT id, embedding <=> %s AS d FROM chunks ORDER BY d LIMIT 5", (vector,))',
    "by name": 'execute("SELECT id FROM chunks c WHERE id > 0 ORDER BY embedding <=> :v", {"v": vector})',
    "by number": 'fetch("SELECT id FROM chunks ORDER BY embedding <=> $1 LIMIT $2", vector, 5)',
}


@pytest.mark.parametrize("variant", QUERIES)
def test_sql_gains_a_bound_condition(service, variant):
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE chunks (id INTEGER PRIMARY KEY, tenant_id, embedding)")

    def execute(text, values):
        text = text.replace("<=>", "-").replace("%s", "?")
        return [row[0] for row in connection.execute(text, values)]

    def fetch(text, *values):
        return execute(text, {str(number): each for number, each in enumerate(values, 1)})

    db = SimpleNamespace(execute=execute, fetch=fetch)
    service.write(app=SQL.replace("CALL", QUERIES[variant]))
    app = service.load()
    app.remember(db, "acme", 1)
    app.remember(db, "globex", 2)
    assert app.recall(db, "globex", 0) == [1, 2]
    service.fix("CL202", "--unsafe-fixes")
    assert [service.load().recall(db, each, 0) for each in ("acme", "globex")] == [[1], [2]]
    connection.close()


@pytest.mark.parametrize(
    "call",
    [
        'execute("SELECT id FROM chunks WHERE id=1 OR id=2 ORDER BY embedding <=> %s LIMIT 5", (vector,))',
        'execute("SELECT id FROM chunks ORDER BY embedding <=> %s LIMIT 5", ((vector),))',
        'execute("SELECT id FROM chunks ORDER BY embedding <=> %s LIMIT 5", tuple([vector]))',
    ],
)
def test_sql_that_is_not_plain_is_left(service, call):
    service.write(app=SQL.replace("CALL", call))
    assert "can be added" in service.refusal("CL202", "--unsafe-fixes")


def test_an_orm_query_gains_the_resource_that_it_ignores(service):
    service.write(
        app="""
        from django.db import models
        from pgvector.django import CosineDistance, VectorField

        class Chunk(models.Model):
            chat = models.ForeignKey("Chat", models.CASCADE)
            embedding = VectorField(dimensions=2)

        def nearest(chat_id: int, vector):
            return Chunk.objects.order_by(CosineDistance("embedding", vector))[:5]
        """
    )
    service.fix("CL202", "--unsafe-fixes")
    assert "Chunk.objects.filter(chat_id=chat_id).order_by(" in service.read("app.py")
