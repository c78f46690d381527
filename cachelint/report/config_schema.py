"""The configuration's JSON schema, made from the types that the parser fills."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, Literal

from cachelint import catalog
from cachelint.families.registry import model_forms
from cachelint.project.config import SCOPES, Config

Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", bool: "boolean"}
_TEXT = {"type": "string", "pattern": r"\S"}
_IDENTIFIER = r"[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*"
_DOTTED_NAME = {"type": "string", "pattern": rf"^{_IDENTIFIER}([.:]{_IDENTIFIER})*$"}
_SELECTOR = {"$ref": "#/definitions/selector"}
_STRINGS: dict[str, Schema] = {
    "required-scopes": {"enum": list(SCOPES)},
    **dict.fromkeys(("key-builder", "key-builders", "scoped-clients"), _DOTTED_NAME),
    **dict.fromkeys(("select", "extend-select", "ignore", "per-file-ignores"), _SELECTOR),
}
"""Settings whose strings are not free text."""
_DESCRIPTIONS = {
    "strict": "Enforce the full policy, whatever the evidence.",
    "tenancy": "`single` turns off the tenant rules; `multi` says that there are tenants.",
    "required-scopes": "The identities that every key for request data must hold.",
    "key-builder": "The function that fixes wrap keys in.",
    "key-style": "How fixes scope a key: with the HMAC builder, or with a plain tuple or prefix.",
    "tenant-words": "The project's own words for a tenant.",
    "user-words": "The project's own words for a user.",
    "session-words": "The project's own words for a session.",
    "credential-words": "The project's own words for a credential.",
    "scoped-clients": "Functions, classes or objects that add the tenant themselves.",
    "key-builders": "Functions that return scoped keys.",
    "models": "The project's own cache APIs, in the form of the built-in models.",
    "select": "The rules to run: codes, prefixes, names or ALL.",
    "extend-select": "Rules to run as well.",
    "ignore": "Rules not to run.",
    "per-file-ignores": "For each pattern in .gitignore syntax, the rules to suppress in its files.",
    "exclude": "Paths to skip, in .gitignore syntax.",
    "respect-gitignore": "Skip what .gitignore files name.",
    "baseline": "The file of accepted findings, relative to the project root.",
}


def config_schema() -> Schema:
    """It allows only the usual spellings, though the parser also takes `cl101` for `CL101`."""
    settings = {}
    for key, field in _fields(Config).items():
        schema = _models() if key == "models" else _setting(field.type, _STRINGS.get(key, _TEXT))
        settings[key] = {"description": _DESCRIPTIONS[key], **schema}
        if isinstance(field.default, (bool, str)):
            settings[key]["default"] = field.default
    prefixes = {code[:end] for code in catalog.codes() for end in range(2, len(code) + 1)}
    selectors = ["ALL", *sorted(prefixes), *(rule.name for rule in catalog.rules())]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cachelint.toml, or [tool.cachelint] in pyproject.toml",
        **_table(settings),
        "definitions": {"selector": {"enum": selectors}},
    }


def _setting(form: Any, string: Schema) -> Schema:
    origin, arguments = typing.get_origin(form), typing.get_args(form)
    if form is str:
        return string
    if origin is tuple:  # One string may stand for a list of one.
        return {"anyOf": [{"type": "array", "items": string}, string]}
    if origin is Mapping:
        values = _setting(arguments[1], string)
        return {"type": "object", "propertyNames": _TEXT, "additionalProperties": values}
    if type(None) in arguments:
        return _setting(arguments[0], string)
    return _value(form)


def _models() -> Schema:
    return _table({name: {"type": "array", "items": _value(form)} for name, form in model_forms().items()})


def _value(form: Any) -> Schema:
    origin, arguments = typing.get_origin(form), typing.get_args(form)
    if dataclasses.is_dataclass(form):
        fields = _fields(form)
        required = [key for key, each in fields.items() if each.default is each.default_factory]
        return _table({key: _value(each.type) for key, each in fields.items()}) | {"required": required}
    if origin is tuple:
        return {"type": "array", "items": _value(arguments[0])}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _value(arguments[1])}
    if origin is Literal:
        return {"enum": list(arguments)}
    return _value(arguments[0]) if arguments else {"type": _SCALARS[form]}


def _fields(form: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name.replace("_", "-"): field for field in dataclasses.fields(form)}


def _table(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}
