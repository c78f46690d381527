"""Where Django's settings are assigned and read."""

import ast

from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.tracing import Trace
from cachelint.flow import values

_SETTINGS = "django.conf.settings"


def assignments(code: Code, value: values.External) -> list[ast.AST]:
    """Empty unless the value is one of the settings."""
    is_setting = value.dotted.startswith(f"{_SETTINGS}.")
    return _bindings(code, value.dotted.removeprefix(f"{_SETTINGS}.")) if is_setting else []


def reads(trace: Trace, binding: ast.AST, name: str) -> list[ast.expr]:
    """Every `settings.NAME`, if the binding is that of a setting."""
    if binding not in _bindings(trace.code, name):
        return []
    namesakes = (each for module in trace.code.modules_with(name) for each in module.named.get(name, ()))
    return [
        each
        for each in namesakes
        if isinstance(each, ast.Attribute) and trace.origin(each.value) == _SETTINGS
    ]


def _bindings(code: Code, name: str) -> list[ast.AST]:
    """Where it is assigned. A setting that is also named in a string may be read or changed unseen."""
    if not name.isupper() or code.files_with(name, "[\"']{}[\"']"):
        return []
    return [
        binding
        for module in code.modules_with(name)
        if "settings" in module.path
        for binding in scopes.bindings_in(module.tree, name)
    ]
