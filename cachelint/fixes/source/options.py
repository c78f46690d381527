"""What the project gives a setting or a constructor's option, where a key's text comes from one."""

import ast
import re

from cachelint.fixes.source import scopes, settings
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.syntax import (
    Function,
    call_of,
    default_of,
    parent,
)
from cachelint.flow import values

_OWN_CLASS = re.compile(r"\bcls\(|\btype\(self\)|__class__\(")


def configured(flow: Flow, value: values.Value) -> list[values.Value]:
    """All that the project gives one of Django's settings or a constructor's option; empty if unknown."""
    given: list[ast.expr | None] = []
    if isinstance(value, values.External):
        given += map(scopes.assigned_value, settings.assignments(flow.code, value))
    elif isinstance(value, values.Param) and isinstance(value.node, ast.arg):
        given += _defaults(flow, value.node)
    found = [flow.trace.values(each) if each else [] for each in given]
    return [each for some in found for each in some] if all(found) else []


def _defaults(flow: Flow, parameter: ast.arg) -> list[ast.expr]:
    """The default of a constructor's parameter, if the class is only ever called, and never with it."""
    function, default = scopes.scope_of(parameter), default_of(parameter)
    cls = parent(function)
    is_constructor = isinstance(function, Function) and function.name == "__init__"
    if not (default and is_constructor and isinstance(cls, ast.ClassDef)):
        return []
    calls = [call_of(each) for each in flow.references(cls)]
    for call in calls:
        if not call or call.args or any(each.arg in (None, parameter.arg) for each in call.keywords):
            return []
    is_made_inside = any(_OWN_CLASS.search(ast.unparse(each)) for each in flow.trace.ancestry(cls))
    return [default] if calls and not is_made_inside else []
