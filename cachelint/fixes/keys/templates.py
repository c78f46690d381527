"""Decorators that fill a template from the function's arguments: the template gains the identity's field."""

import ast
import itertools
import re
from collections.abc import Iterator

from cachelint.fixes.identities import Identities, Identity
from cachelint.fixes.keys.memoized import Memoized
from cachelint.fixes.keys.scans import as_pattern
from cachelint.fixes.keys.shapes import HOLE, covers, has_text
from cachelint.fixes.plan import Retype, SetMembers, Unsure
from cachelint.fixes.source.module import editable, module_of, place
from cachelint.fixes.source.syntax import (
    ancestors,
    call_of,
    function_of,
    is_in_decorator,
    keyword,
    parameters,
    parent,
    text_of,
)

_FIELD = re.compile(r"\{(\w+)[^{}]*\}")


def template_of(memoized: Memoized) -> ast.Constant | None:
    """None unless the fields of this, or of another use of the decorator, name the function's parameters."""
    decorator, trace = memoized.decorator, memoized.draft.trace
    if not isinstance(decorator, ast.Call):
        return None
    given = keyword(decorator, "key") or next(iter(decorator.args), None)
    constants = (stage.node for stage in trace.stages(given)) if given else ()
    template = next((each for each in constants if isinstance(each, ast.Constant) and text_of(each)), None)
    written = ast.unparse(decorator.func)
    modules = memoized.draft.code.modules_with(written, r"@{}\([\"'][^\"']*\{")
    for other in (
        itertools.chain([template], (each for module in modules for each in module.strings))
        if template
        else ()
    ):
        call, function = (
            (decorator, memoized.function) if other is template else (parent(other), function_of(other))
        )
        if function and isinstance(call, ast.Call) and ast.unparse(call.func) == written:
            if set(_FIELD.findall(text_of(other) or "")) & {each.arg for each in parameters(function)}:
                return template
    return None


def add_fields(memoized: Memoized, identities: Identities, template: ast.Constant) -> None:
    """At its end, so that patterns which match its start still do."""
    draft = memoized.draft
    _check_patterns(memoized, template)
    for copy in _copies(memoized, template):
        fields: set[tuple[str, ...]] = set()
        calls = []
        for use in (each for each in draft.flow.reach(copy) if draft.flow.onward(each) is None):
            if is_in_decorator(use) and (function := function_of(use)):
                found = [identities.at(each, function.body[0], on_entry=True) for each in memoized.identities]
                if not {each.code for each in found} <= {each.arg for each in parameters(function)}:
                    raise Unsure(f"the template at {place(use)} can be filled only from arguments")
                draft.use(found)
                fields.add(tuple(each.code for each in found))
            elif getattr(parent(use), "attr", "") == "format" and (call := call_of(parent(use) or use)):
                calls.append(call)
            else:
                raise Unsure(f"the template is also used at {place(use)}, which cannot change with it")
        if len(fields) != 1:
            raise Unsure(
                f"the functions that use the template at {place(copy)} name the identity differently"
            )
        (names,) = fields
        for call in calls:
            _pass_on(memoized, identities, call, dict(zip(names, memoized.identities, strict=True)))
        span = editable(copy)
        written = module_of(copy).cut(span)
        column = span.end_column - (len(written) - len(written.rstrip("\"'")))
        added = "".join(f":{{{name}}}" for name in names)
        draft.changes.append(
            Retype(span._replace(line=span.end_line, column=column, end_column=column), added)
        )


def _check_patterns(memoized: Memoized, template: ast.Constant) -> None:
    """A pattern that knows the key by its end would lose it."""
    text = text_of(template) or ""
    shape = _FIELD.sub(HOLE, text)
    ending = re.findall(r"[^\W_]+", shape.rpartition(HOLE)[2])[-1:]
    for module in memoized.draft.code.modules_with(ending[0], r"[*?][^\n]*{}") if ending else ():
        for node in module.strings:
            pattern = as_pattern(_FIELD.sub("*", written := text_of(node) or ""))
            is_pattern = "*" in written or "?" in written
            if is_pattern and not written.endswith("*") and has_text(pattern) and covers(pattern, shape):
                raise Unsure(f"the pattern at {place(node)} would no longer match the key")


def _pass_on(memoized: Memoized, identities: Identities, call: ast.Call, fields: dict[str, Identity]) -> None:
    found = {name: identities.at(each, call) for name, each in fields.items() if not keyword(call, name)}
    if found:
        memoized.draft.use(found.values())
        memoized.draft.changes.append(
            SetMembers(editable(call), tuple((name, each.code) for name, each in found.items()))
        )


def _copies(memoized: Memoized, template: ast.Constant) -> Iterator[ast.Constant]:
    """The other decorators' templates for this key. Raises Unsure if code spells it in another way."""
    text = text_of(template) or ""
    shape, longest = _FIELD.sub("{}", text), max(_FIELD.split(text)[::2], key=len)
    yield template
    for module in memoized.draft.code.modules_with(longest):
        for node in (
            each for each in module.strings if each is not template and longest in (text_of(each) or "")
        ):
            whole = next((each for each in ancestors(node) if isinstance(each, ast.JoinedStr)), None)
            spelled = (
                "".join(text_of(each) or "{}" for each in whole.values) if whole else text_of(node) or ""
            )
            if _FIELD.sub("{}", spelled).replace("%s", "{}") == shape:
                if is_in_decorator(node) and not whole:
                    yield node
                elif not spelled.isidentifier():
                    raise Unsure(f"the key's text is also used at {place(node)}, which cannot change with it")
