"""Whether embeddings can be isolated. No marker can do it, since it would change the vectors."""

import json
import logging

from cachelint.guard import asgi
from cachelint.guard.asgi import App, Message, Receive, Refusal, Scope
from cachelint.guard.isolation import Mode, cannot_isolate

# Engines that ignore a salt on embeddings, by the `owned_by` in their list of models.
_UNSALTED_ENGINES = {"llamacpp": "llama.cpp", "sglang": "SGLang"}
_ENGINE_DOWN = (502, 503, 504)

_log = logging.getLogger("cachelint.guard")


class EmbeddingsGate:
    def __init__(self, app: App, mode: Mode, allow: bool | None) -> None:
        self._app = app
        self._allow = False if allow is None and mode == "marker" else allow
        self._owners: set[str] | None = None

    async def check(self, scope: Scope, receive: Receive) -> None:
        """Refuse, unless the operator vouches for the engine or nothing speaks against its salt."""
        if self._allow:
            return
        if self._allow is not None:
            raise cannot_isolate("embeddings")
        if self._owners is None:
            self._owners = await self._ask_for_owners(scope, receive)
        for owner in self._owners & _UNSALTED_ENGINES.keys():
            raise cannot_isolate(f"embeddings, which {_UNSALTED_ENGINES[owner]} does not salt,")

    async def _ask_for_owners(self, scope: Scope, receive: Receive) -> set[str]:
        path = scope["path"].removesuffix("embeddings") + "models"
        request = {**scope, "method": "GET", "path": path, "raw_path": path.encode()}
        messages: list[Message] = []

        async def collect(message: Message) -> None:
            messages.append(message)

        try:
            await self._app(request, asgi.replay(b"", receive), collect)
            if messages[0]["status"] not in _ENGINE_DOWN:
                models = json.loads(b"".join(message.get("body", b"") for message in messages))["data"]
                return {model["owned_by"] for model in models}
        except Exception as error:  # The application need not serve this route at all.
            _log.warning("GET /v1/models names no engine, so embeddings rely on the salt: %r", error)
            return set()
        raise Refusal(503, "engine_unavailable", "The engine did not answer.", retry_after=1)
