import acme_vectors
import keepsake
import oracle
import pagekeeper
import recall
import shelf
import whoami
from database import load
from fastapi import Depends, FastAPI, Response
from gatekeeper import current_user
from notebook_memory import Notebook
from openai import OpenAI

app = FastAPI()
store = shelf.Shelf()
vectors = acme_vectors.Client()
replies = recall.ReplyCache()
notebook = Notebook()
engine = OpenAI(base_url="http://brain:8000/v1")


def own_store(tenant_id, name):
    value = store.peek(f"page:{name}")
    if value is None:
        value = load(tenant_id, name)
        store.stow(f"page:{name}", thing=value)
    return value


def own_store_with_scope(tenant_id, name):
    value = store.peek(f"part:{name}", room=tenant_id)
    if value is None:
        value = load(tenant_id, name)
        store.stow(f"part:{name}", thing=value, room=tenant_id)
    return value


@keepsake.keep(without=["tenant_id"])
def own_memoizer(tenant_id, name):
    return load(tenant_id, name)


def own_context(name):
    value = store.peek(f"here:{name}")
    if value is None:
        value = load(whoami.here(), name)
        store.stow(f"here:{name}", thing=value)
    return value


def own_model_call(prompt):
    value = store.peek(f"reply:{prompt}")
    if value is None:
        value = oracle.consult(question=prompt)
        store.stow(f"reply:{prompt}", thing=value)
    return value


@app.post("/search")
def own_vector_store(vector: list[float], user=Depends(current_user)):
    load(user.tenant_id, "quota")
    return vectors.search("documents", vector)


@app.post("/search-own")
def own_vector_store_with_partition(vector: list[float], user=Depends(current_user)):
    return vectors.search("notes", vector, drawer=user.tenant_id)


@app.get("/home")
@pagekeeper.keep()
def own_view_cache(user=Depends(current_user)):
    return load(user.tenant_id, "home")


@app.get("/pages/{name}")
def own_status_header(name: str, response: Response, user=Depends(current_user)):
    text = store.peek(f"shown:{name}")
    response.headers["X-Kept"] = "MISS" if text is None else "HIT"
    if text is None:
        text = load(user.tenant_id, name)
        store.stow(f"shown:{name}", thing=text)
    return text


@app.post("/chat")
def own_engine(messages: list[dict], user=Depends(current_user)):
    load(user.tenant_id, "quota")
    return engine.chat.completions.create(model="m", messages=messages)


@app.post("/recall")
def own_llm_cache(prompt: str, user=Depends(current_user)):
    load(user.tenant_id, "quota")
    return replies.find_reply(prompt)


@app.post("/talk")
def own_chat_memory(text: str, user=Depends(current_user)):
    load(user.tenant_id, "quota")
    notebook.jot(text)
