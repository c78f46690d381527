"""A second search for uses of a key, by its text, its builder and its store, which trusts no analysis."""

import ast
import re
from collections.abc import Iterator, Sequence

from cachelint.families.keys.describe import skeleton
from cachelint.families.stores.facts import Site
from cachelint.fixes.keys import templates
from cachelint.fixes.keys.flow import KeyFlow
from cachelint.fixes.keys.templates import FIELD
from cachelint.fixes.keys.uses import Target
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    call_given,
    call_of,
    function_of,
    is_in_decorator,
    is_only_shown,
    last_name,
    parent,
    text_of,
)
from cachelint.principals import words

_INVALIDATING = frozenset("delete adelete invalidate evict unlink purge scan keys expire forget bust".split())
_ABOUT_KEYS = f"(?i:key|join|cache|redis|prefix|{'|'.join(sorted(_INVALIDATING))})"
_WHOLE_STORE = frozenset({"clear", "popitem", "values", "expire", "currsize", "maxsize", "close"})
_MOST_STEPS = 6


class Strays:
    def __init__(self, code: Code, flow: KeyFlow, targets: Sequence[Target]) -> None:
        self._code = code
        self._flow = flow
        self._site = targets[0].site
        self._keys = {key for target in targets for key in target.keys}
        self._wrappers = {wrapper for target in targets for wrapper in target.wrappers}
        self._made_of = {part for key in self._keys for part in flow.ingredients(key)}
        self._stores = [store for key in self._keys if (store := flow.addresses(key))]
        self._template = skeleton(self._site.sketch)
        if any(last_name(part) == "scoped_key" for part in self._made_of):
            self._template = self._template.removeprefix(f"{FIELD}:")
        if self._site.library == "Redis":  # A hash's field is left as it is.
            self._template = self._template.partition(" ")[0]

    def check(self, others: Sequence[Site]) -> None:
        """Raises Unsure for anything that may use the key and would be left as it is."""
        template = self._template
        lead = templates.lead_of(template)
        self._check_deployment(lead if template.startswith(lead) else "")
        own = self._own_texts(template)
        # Text that is hashed, or chosen by a branch, is not in the analysis's sketch.
        pieces = {templates.around(node)[1] for node in self._strings()}
        for each in sorted({template, *(piece for piece in pieces if templates.is_key_like(piece))}):
            own += spellings(self._code, each)
        for node in own:
            self._account_for(node, "the key's text")
        if not templates.word_of(template):
            self._check_without_text(others)
        for other in others:
            if any(use.action == "scan" for use in other.uses) and templates.may_match(
                other.sketch, template
            ):
                raise Unsure(
                    f"the pattern at {other.span.path}:{other.span.line} would no longer match the key"
                )
        if self._site.library in ("dict", "cachetools"):
            self._check_mapping()

    def _own_texts(self, template: str) -> list[ast.AST]:
        """The strings that give the key its name, on the way to the uses that will change."""
        word = templates.word_of(template)
        return [node for node in self._strings() if word and word in (text_of(node) or "")]

    def _strings(self) -> list[ast.AST]:
        parts = sorted(self._made_of | self._wrappers, key=place)
        return [
            node for part in parts for node in ast.walk(part) if text_of(node) and not is_only_shown(node)
        ]

    def _check_deployment(self, lead: str) -> None:
        """An ACL's `~summary:*`, or a script that clears the cache."""
        pattern = re.compile(rf"(?<![\w-]){re.escape(lead)}[^\s\"']*\*".encode())
        for path in self._code.project.deployment_files if lead else ():
            if pattern.search(self._code.read(path)):
                raise Unsure(f"{path} has a pattern for `{lead}`, which would no longer match the key")

    def _account_for(
        self, node: ast.AST, what: str, depth: int = 0, seen: frozenset[ast.AST] = frozenset()
    ) -> None:
        """Follows a piece of the key outwards, until it is inside an expression that will be wrapped."""
        if node in seen or is_only_shown(node) or not self._keys.isdisjoint(ancestors(node)):
            return
        call = call_of(node)
        if call and not self._keys.isdisjoint([*call.args, *(each.value for each in call.keywords)]):
            return
        if depth and self._makes_another_key(node):
            return
        definition = self._definition_around(node)
        if definition is None or depth > _MOST_STEPS:
            raise Unsure(f"{what} is also used at {place(node)}, in a way that cannot be changed with it")
        name = scopes.bound_name(definition) or last_name(definition)
        for reference in self._references(definition):
            self._account_for(reference, f"`{name}`", depth + 1, seen | {node})

    def _makes_another_key(self, reference: ast.AST) -> bool:
        """Whether a builder, wrapper or prefix that many keys share is plainly given other text here."""
        call = call_of(reference)
        if call is None:
            text = text_of(next(self._flow.values_of(reference), None))
            written = templates.around(reference, {reference: text or FIELD})[1]
            return text is not None and written != text and not templates.may_be(written, self._template)
        ours = [each for key in self._keys if (each := call_given(key))]
        ours += [node for part in self._made_of for node in ast.walk(part) if isinstance(node, ast.Call)]
        callee = self._flow.callee(call)
        if callee and not self._is_wrapper(callee):
            ours = [each for each in ours if self._flow.callee(each) is callee]
        else:
            ours = [each for each in ours if not self._keys.isdisjoint(each.args[:1])]
        return bool(ours) and all(self._differ(call, each) for each in ours)

    def _differ(self, one: ast.Call, other: ast.Call) -> bool:
        for pair in zip(one.args, other.args, strict=False):
            if any(isinstance(each, ast.Starred) for each in pair):
                break
            first, second = (self._start_of(each) for each in pair)
            if not first.startswith(second) and not second.startswith(first):
                return True
        return False

    def _start_of(self, argument: ast.expr) -> str:
        values = list(self._flow.values_of(argument)) or [argument]
        return re.split(r"[{*]", templates.of(values[0]))[0] if len(values) == 1 else ""

    def _definition_around(self, node: ast.AST) -> ast.AST | None:
        """The variable or function, among those known to make the key, that the node is part of."""
        for outer in ancestors(node):
            if isinstance(outer, Function):
                return outer if outer in self._made_of or self._is_wrapper(outer) else None
            function = function_of(outer)
            is_in_helper = function is not None and (function in self._made_of or self._is_wrapper(function))
            if outer in self._made_of and not is_in_helper:
                holder = parent(outer)
                targets = getattr(holder, "targets", None) or [getattr(holder, "target", None)]
                if isinstance(targets[0], ast.Name):
                    return targets[0]
        return None

    def _is_wrapper(self, function: Function) -> bool:
        """A wrapper's siblings count too: an `invalidate` that nothing calls does no harm."""
        classes = {parent(each) for each in self._wrappers if isinstance(parent(each), ast.ClassDef)}
        return function in self._wrappers or parent(function) in classes

    def _references(self, definition: ast.AST) -> list[ast.expr]:
        is_method = isinstance(definition, Function) and isinstance(parent(definition), ast.ClassDef)
        if not (isinstance(definition, Function) and is_method and self._is_wrapper(definition)):
            return self._code.references(definition)
        # `get` and `set` are everywhere: only those on this wrapper count.
        calls = filter(None, map(call_given, self._keys))
        names = {last_name(getattr(call.func, "value", None)) for call in calls} - {""}
        found = self._code.references(definition, [f"{name}.{definition.name}" for name in sorted(names)])
        return [each for each in found if self._is_on(each, definition, names)]

    def _is_on(self, mention: ast.expr, method: Function, names: set[str]) -> bool:
        call = call_of(mention)
        if call and (callee := self._flow.callee(call)):
            return callee is method
        receiver = last_name(getattr(mention, "value", None))
        is_common = method.name in self._flow.methods or method.name in ("put", "pop", "clear", "remove")
        return not is_common or receiver in names or "cache" in words.words(receiver)

    def _check_without_text(self, others: Sequence[Site]) -> None:
        """With no text of its own, a key is known only by its builders and its store."""
        is_named = {"key", "slot", "digest", "hash", "fingerprint", "signature"}
        for part in sorted(self._made_of, key=place):
            if isinstance(part, Function) and not is_named.isdisjoint(words.words(part.name)):
                for reference in self._code.references(part):
                    self._account_for(reference, f"`{part.name}`")
        for other in others:
            has_text = templates.word_of(skeleton(other.sketch))
            if not has_text and other.store == self._site.store and not other.computes:
                raise Unsure(f"the key at {other.span.path}:{other.span.line} may be the same one")

    def _check_mapping(self) -> None:
        """Every mention of a dictionary can be found, so none may be left unexplained."""
        for store in sorted(self._stores, key=place)[:1] if not self._wrappers else ():
            home = self._code.resolve(store) or store
            for mention in self._code.references(home) if scopes.bound_name(home) or last_name(home) else ():
                if (
                    mention not in self._stores
                    and not is_harmless(mention)
                    and not self._has_other_key(mention)
                ):
                    raise Unsure(
                        f"`{last_name(store)}` is also used at {place(mention)}, perhaps with this key"
                    )

    def _has_other_key(self, store: ast.expr) -> bool:
        operation = parent(store)
        operation = call_of(operation) if isinstance(operation, ast.Attribute) else operation
        children = ast.iter_child_nodes(operation) if operation else ()
        key = next((child for child in children if self._flow.addresses(child) is store), None)
        key = key and (scopes.only_value(key) or key)
        first = key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
        lead = templates.of(first).partition(FIELD)[0] if first else ""
        ours = skeleton(self._site.sketch).lstrip("(").partition(FIELD)[0]
        return bool(lead and ours) and not lead.startswith(ours) and not ours.startswith(lead)


def is_harmless(store: ast.expr) -> bool:
    """Whether this mention of a mapping cannot depend on what its keys are."""
    holder, call = parent(store), call_given(store)
    if isinstance(holder, ast.Attribute):
        given = getattr(call_of(holder), "args", ())
        return holder.attr in _WHOLE_STORE or (
            holder.attr == "pop" and last_name(next(iter(given), None)) == "next"
        )
    if call and last_name(call) == "iter":  # `next(iter(entries))` picks the oldest.
        return last_name(call_given(call)) == "next"
    is_oldest = isinstance(holder, ast.Subscript) and last_name(holder.slice) == "next"
    return is_oldest or last_name(call) in ("len", "bool") or isinstance(holder, (ast.If, ast.While))


def spellings(code: Code, template: str) -> Iterator[ast.AST]:
    """Strings, anywhere in the project, from which this key or a pattern for it may be made."""
    word, lead = templates.word_of(template), templates.lead_of(template)
    # A lone word, which is common, counts only on a line that has to do with keys.
    rest = lead.partition(word)[2][:1] if word else ""
    goes_on = f"[{re.escape(rest)}*]" if rest and rest.isascii() else "[{%*\"']"
    pattern = rf"""["'}}*][^\s"']*(?<![a-z]){{}}{goes_on}|{_ABOUT_KEYS}.*["']{{}}["']"""
    for module in code.modules_with(word, pattern) if word else ():
        for node in module.nodes:
            text = text_of(node) or ""
            if word in text and not is_only_shown(node):
                whole, written = templates.around(node)
                if templates.may_be(written, template) or _is_named_by(text, lead, node):
                    yield whole


def _is_named_by(text: str, lead: str, node: ast.AST) -> bool:
    """For `invalidate("summary", name)` and `":".join(["summary", name])` beside a delete."""
    function = function_of(node)
    if (
        text != lead.rstrip(":/._- ")
        or function is None
        or isinstance(parent(node), (ast.Dict, ast.Subscript))
    ):
        return False
    calls = (each for each in ast.walk(function) if isinstance(each, ast.Call))
    said = {word for call in calls for word in words.words(last_name(call))}
    return not said.isdisjoint(_INVALIDATING)


def check_key_function(code: Code, made_of: set[ast.AST], hook: ast.AST) -> None:
    """For a memoizer's key or key function, with which other code may reach its entries."""
    builders = (each for each in made_of if isinstance(each, Function))
    for reference in (each for builder in sorted(builders, key=place) for each in code.references(builder)):
        if made_of.isdisjoint(ancestors(reference)) and not is_in_decorator(reference):
            raise Unsure(f"`{last_name(reference)}` is also used at {place(reference)}")
    texts = (node for part in made_of for node in ast.walk(part) if text_of(node) and not is_only_shown(node))
    for template in sorted({templates.around(node)[1] for node in texts}):
        for node in spellings(code, template):
            if made_of.isdisjoint(ancestors(node)):
                raise Unsure(f"the text of the key at {place(hook)} is also used at {place(node)}")
