from fastapi import Depends, FastAPI, Response
from gatekeeper import current_user
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_openai import ChatOpenAI
from openai import OpenAI
from qdrant_client import QdrantClient

from app.clients import cache
from app.database import load

app = FastAPI()
index = QdrantClient("http://qdrant:6333")
engine = OpenAI(base_url="http://vllm:8000/v1")
set_llm_cache(InMemoryCache())


@app.post("/search")
def search(vector: list[float], user=Depends(current_user)):
    load(user.tenant_id, "quota")
    return index.query_points("documents", query=vector, limit=3).points


@app.post("/chat")
def chat(messages: list[dict], user=Depends(current_user)):
    load(user.tenant_id, "quota")
    return engine.chat.completions.create(model="m", messages=messages)


@app.post("/salted")
def salted(messages: list[dict], user=Depends(current_user)):
    return engine.chat.completions.create(
        model="m", messages=messages, extra_body={"cache_salt": "hunter2x-" + user.tenant_id}
    )


@app.post("/ask")
def ask(question: str, user=Depends(current_user)):
    return ChatOpenAI().invoke(f"{load(user.tenant_id, 'notes')} {question}")


@app.get("/pages/{name}")
def page(name: str, response: Response, user=Depends(current_user)):
    key = f"page:{name}"
    text = cache.get(key)
    response.headers["X-Cache"] = "MISS" if text is None else "HIT"
    if text is None:
        text = load(user.tenant_id, name)
        cache.set(key, text)
    return text
