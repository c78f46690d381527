"""The routes that the probe knows, and the shapes that a request can take on each."""

from typing import NamedTuple

PLAIN = "plain"
SHAPES = {
    PLAIN: "one user message",
    "system": "a private system prompt",
    "history": "earlier turns",
    "tools": "a request with tools",
    "tool-definition": "a private tool definition",
    "structured": "a request for structured output",
    "unstreamed": "an unstreamed request",
}


class Route(NamedTuple):
    path: str
    shapes: tuple[str, ...]


EMBEDDINGS = "embeddings"
ROUTES = {
    "chat": Route("/v1/chat/completions", tuple(SHAPES)),
    "completions": Route("/v1/completions", (PLAIN, "unstreamed")),
    "responses": Route("/v1/responses", tuple(SHAPES)),
    "messages": Route("/v1/messages", tuple(SHAPES)),
    EMBEDDINGS: Route("/v1/embeddings", (PLAIN,)),
}
