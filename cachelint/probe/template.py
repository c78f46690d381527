"""A route of the user's own API, as a `--template` file describes it. Standard library only."""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from cachelint.probe.endpoint import Prompt, Request
from cachelint.probe.errors import UsageError
from cachelint.probe.principals import Principal
from cachelint.project.documents import read_document
from cachelint.project.errors import ProjectError

TemplateSource = str | os.PathLike[str] | Mapping[str, Any]

_PLACE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PLACES = ("key", "prompt", "name")
_METHODS = ("GET", "POST", "PUT", "PATCH")
_REQUEST_FIELDS = ("method", "path", "headers", "body")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# These would aim the request elsewhere, or break its framing.
_RESERVED_HEADERS = ("host", "content-length", "transfer-encoding")


@dataclass(frozen=True)
class Form:
    """A request with places to fill."""

    method: str
    path: str
    headers: Mapping[str, str]
    body: Any

    @property
    def label(self) -> str:
        """For reports. The query is left out, as it may hold a secret."""
        return self.path.partition("?")[0]

    @property
    def places(self) -> set[str]:
        found: set[str] = set()
        _map_texts([self.path, self.headers, self.body], lambda text: found.update(_PLACE.findall(text)))
        return found

    def fill(self, who: Principal, prompt: Prompt) -> Request:
        values = {"key": who.key or "", "prompt": prompt.text, "name": prompt.name}
        target = _PLACE.sub(lambda place: quote(values[place[1]], safe=""), self.path)
        headers, body = _map_texts(
            [self.headers, self.body], lambda text: _PLACE.sub(lambda place: values[place[1]], text)
        )
        return Request(self.method, target, self.label, headers, body)


@dataclass(frozen=True)
class Template:
    request: Form
    answer: str
    """A JSON Pointer into the reply."""
    setup: Form | None
    """Stores the prompt, for a route that answers about something stored."""

    @property
    def route(self) -> str:
        return f"{self.request.method} {self.request.label}"

    @classmethod
    def load(cls, source: TemplateSource) -> Self:
        origin = "the template" if isinstance(source, Mapping) else os.fspath(source)
        try:
            text = json.dumps(dict(source)) if isinstance(source, Mapping) else read_document(Path(source))
            return cls._parse(json.loads(text))
        except ProjectError as error:
            raise UsageError(str(error)) from None
        except UsageError as error:
            raise UsageError(f"{origin}: {error}") from None
        except (ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"{origin} is not valid JSON: {error}") from None

    @classmethod
    def _parse(cls, fields: Any) -> Self:
        request = _form(fields, ("answer", "setup"), {})
        answer = fields.get("answer")
        if not isinstance(answer, str) or answer[:1] not in ("", "/"):
            raise UsageError(
                '"answer" must be a JSON Pointer such as "/data/text", or "" for the whole reply'
            )
        if "key" not in request.places:
            raise UsageError("the request has no {{key}}, so both principals would be one caller")
        setup = None
        if "setup" in fields:
            try:
                setup = _form(fields["setup"], (), request.headers)
            except UsageError as error:
                raise UsageError(f'in "setup": {error}') from None
            if not {"key", "name", "prompt"} <= setup.places or "name" not in request.places:
                raise UsageError(
                    '"setup" needs {{key}}, {{prompt}} and {{name}}, and the request that {{name}}: '
                    "the probe writes only under new names of its own"
                )
        elif "prompt" not in request.places:
            raise UsageError('there is no {{prompt}} in the request, and no "setup" that stores it')
        return cls(request, answer, setup)


def _form(fields: Any, extra_fields: tuple[str, ...], usual_headers: Mapping[str, str]) -> Form:
    # No message repeats a value, since a key may have been pasted into it.
    if not isinstance(fields, dict):
        raise UsageError("expected a JSON object")
    known = (*_REQUEST_FIELDS, *extra_fields)
    if unknown := [name for name in fields if name not in known]:
        raise UsageError(f'unknown field "{unknown[0]}"; the fields are {", ".join(known)}')
    method = str(fields.get("method", "POST" if "body" in fields else "GET")).upper()
    if method not in _METHODS:
        raise UsageError(f'"method" must be one of {", ".join(_METHODS)}')
    path = fields.get("path")
    if not (isinstance(path, str) and re.fullmatch(r"/(?!/)[^#]*", path) and path.isprintable()):
        raise UsageError('"path" must start with one "/" and have no "#"; the host is that of the URL')
    headers = fields.get("headers", usual_headers)
    if not isinstance(headers, dict):
        raise UsageError('"headers" must be an object')
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise UsageError('a name in "headers" has characters that HTTP does not allow')
        if name.lower() in _RESERVED_HEADERS:
            raise UsageError(f"the probe sets the header {name} itself")
        if not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise UsageError(f"the header {name} must be one line of ASCII text")
    form = Form(method, path, {name: value.strip() for name, value in headers.items()}, fields.get("body"))
    if strange := sorted(form.places - set(_PLACES)):
        raise UsageError(
            "unknown place {{" + strange[0] + "}}; the places are {{key}}, {{prompt}} and {{name}}"
        )
    return form


def _map_texts(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {name: _map_texts(item, change) for name, item in value.items()}
    return [_map_texts(item, change) for item in value] if isinstance(value, list) else value
