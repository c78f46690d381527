"""CL401-CL403: sets `cache_salt` from the principal, after whatever else the request holds."""

import ast
import functools
from collections.abc import Sequence

from cachelint.checks.engines.verdicts import Verdict, verdicts
from cachelint.families.engines.facts import EngineCall
from cachelint.families.facts import Facts
from cachelint.findings import Finding
from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identities, Identity
from cachelint.fixes.keys.wrapping import is_text
from cachelint.fixes.plan import ORIGINAL, Plan, SetMembers, Substitute, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import editable, place, source
from cachelint.fixes.source.paths import path_of
from cachelint.fixes.source.signatures import names_in, unused_name
from cachelint.fixes.source.syntax import (
    arguments,
    bind,
    call_given,
    function_of,
    keyword,
    last_name,
    parent,
    text_of,
)
from cachelint.words import Kind, words

_SALT = "cache_salt"
_COLD = "The engine's prefix cache starts cold. `cachelint probe` shows whether the engine honours the salt."
_OLD_SECRET = "The old salt's secret is still in the source and its history: remove it."
_MODEL_ARGUMENTS = {
    **dict.fromkeys(("ChatOpenAI", "OpenAI", "init_chat_model"), "extra_body.cache_salt"),
    "OpenAILike": "additional_kwargs.extra_body.cache_salt",
}
_PROMPT_TYPES = frozenset({"TextPrompt", "TokensPrompt", "dict"})


class SaltPlanner:
    def __init__(self, identities: Identities, facts: Facts) -> None:
        self._identities = identities
        self._facts = facts

    @functools.cached_property
    def _verdicts(self) -> list[Verdict]:
        return verdicts(self._facts)

    def plan(self, finding: Finding) -> Plan:
        found = [
            v
            for v in self._verdicts
            if any((f.code, f.span) == (finding.code, finding.span) for f in v.findings)
        ]
        draft = Draft(self._identities.flow)
        for call, target, _, _ in found:
            if not target.address.takes_salt or not call.carrier:
                raise Unsure("this engine or method takes no salt")
            if not target.is_identified:
                raise Unsure("the engine is not known, and a hosted API would reject `cache_salt`")
            _Salter(draft, self._identities, call).add(finding)
            if target.guessed:
                draft.doubts.append("If this address is a hosted API, it may reject `cache_salt`.")
        has_secret = any(salt.weakness.startswith("secret") for v in found for salt in v.call.salts)
        notes = [_COLD, *[_OLD_SECRET] * has_secret]
        return draft.plan("Set `cache_salt` from the caller's identity", *notes)


class _Salter:
    def __init__(self, draft: Draft, identities: Identities, call: EngineCall) -> None:
        self._draft = draft
        self._code = draft.code
        self._call = call
        self._finder = identities
        self._trace = draft.trace

    def add(self, finding: Finding) -> None:
        try:
            self._at_the_request()
        except Unsure:
            if finding.code != "CL402" or not self._at_the_caller(self._code.node(finding.span)):
                raise

    def _at_the_caller(self, node: ast.AST) -> bool:
        """Where a function with no identity of its own is handed the weak salt as an argument."""
        handing = node if isinstance(node, ast.Call) and self._salt_given(node) else call_given(node)
        given = handing and self._salt_given(handing)
        if given is None or node not in (given, handing):
            return False
        self._in_member(given, ())
        return True

    def _salt_given(self, call: ast.Call) -> ast.expr | None:
        function = self._trace.callee(call)
        pairs = bind(call, function).items() if function else ()
        return next((value for parameter, value in pairs if "salt" in words(parameter.arg)), None)

    def _at_the_request(self) -> None:
        call = self._call
        node = self._code.node(call.call)
        if not isinstance(node, ast.Call):
            raise Unsure(f"the request at {place(node)} is not a plain call")
        if call.carrier not in ("body", "prompt"):
            self._in_call(node, self._carrier(node).split("."))
            return
        if call.payload is None:
            raise Unsure(f"the request's {call.carrier} cannot be picked out at {place(node)}")
        payload = self._code.node(call.payload)
        assert isinstance(payload, ast.expr)
        if call.carrier == "prompt":
            self._in_prompt(payload)
        elif call.span != call.call and not self._has_identity(payload):
            self._in_mapping(self._handed_over(), [_SALT])
        else:
            self._in_mapping(_decoded(payload), [_SALT])

    def _carrier(self, node: ast.Call) -> str:
        """A model object takes the salt where it is made, or in a call made on the object itself."""
        if self._call.model is None:
            return self._call.carrier
        made = self._code.node(self._call.model)
        if made is node and last_name(node) in _MODEL_ARGUMENTS:
            return _MODEL_ARGUMENTS[last_name(node)]
        receiver = getattr(node.func, "value", None)
        held = [each.node for each in self._trace.stages(receiver)] if receiver else []
        is_direct = isinstance(made, ast.Call) and made in held and last_name(made) in _MODEL_ARGUMENTS
        if not is_direct or {None, "extra_body", "model_kwargs", "additional_kwargs"} & {
            each.arg for each in getattr(made, "keywords", ())
        }:
            raise Unsure(
                f"a salt given at {place(node)} may not reach the model, or may replace its own fields"
            )
        return self._call.carrier

    def _handed_over(self) -> ast.expr:
        """The body, where the function that builds it gives it to one that only posts it."""
        outer = self._code.node(self._call.span)
        given = arguments(outer) if isinstance(outer, ast.Call) else []
        bodies = [each for each in given if isinstance(scopes.only_value(each) or each, ast.Dict)]
        if len(bodies) != 1:
            raise Unsure(f"the request's body cannot be picked out at {place(outer)}")
        return bodies[0]

    def _in_call(self, call: ast.Call, path: Sequence[str]) -> None:
        given = keyword(call, path[0])
        spreads = [each.value for each in call.keywords if each.arg is None]
        if given is not None:
            self._in_member(given, path[1:])
        elif len(spreads) > 1:
            raise Unsure(f"more than one mapping may hold `{path[0]}` at {place(call)}")
        elif spreads and not _surely_lacks(spreads[0], path[0]):
            self._in_mapping(spreads[0], path)
        else:
            self._draft.changes.append(
                SetMembers(editable(call), ((path[0], _nested(path[1:], self._salt(call))),))
            )

    def _in_member(self, value: ast.expr, path: Sequence[str]) -> None:
        if path:
            self._in_mapping(value, path, may_be_none=True)
        else:
            value = self._definition(value)
            self._draft.changes.append(Substitute(editable(value), self._salt(value)))

    def _in_mapping(self, mapping: ast.expr, path: Sequence[str], may_be_none: bool = False) -> None:
        literal = self._definition(mapping)
        if isinstance(literal, ast.Dict):
            names = [key and text_of(key) for key in literal.keys]
            later = names[names.index(path[0]) + 1 :] if path[0] in names else None
            if later is not None and None not in later and path[0] not in later:
                self._in_member(literal.values[names.index(path[0])], path[1:])
                return
            if len(path) == 1 or (None not in names and later is None):
                old = literal.values[names.index(path[0])] if later is not None else None
                members = ((path[0], self._moved(old) if old else _nested(path[1:], self._salt(literal))),)
                self._draft.changes.append(SetMembers(editable(literal), members))
                return
        if isinstance(mapping, ast.Constant):
            code = _nested(path, self._salt(mapping))
        elif len(path) > 1 and not _is_repeatable(mapping):
            raise Unsure(f"the fields at {place(mapping)} cannot be read twice to merge the salt into them")
        else:
            spread = (
                f"({ORIGINAL} or {{}})" if may_be_none and not isinstance(literal, ast.Dict) else ORIGINAL
            )
            code = _merged(spread, source(mapping), path, self._salt(mapping))
        self._draft.changes.append(Substitute(editable(mapping), code))

    def _moved(self, old: ast.expr) -> str:
        """A salt that is sound, and only stood too early, is kept."""
        is_sound = self._call.salts and not any(salt.weakness or salt.unseen for salt in self._call.salts)
        if is_sound and all(each.how == "merged" for each in self._call.overrides):
            return source(old)
        if (definition := self._definition(old)) is old:
            return self._salt(old)
        self._draft.changes.append(Substitute(editable(definition), self._salt(definition)))
        return source(old)

    def _in_prompt(self, prompt: ast.expr) -> None:
        literal = self._definition(prompt)
        if isinstance(literal, ast.Call) and last_name(literal) in _PROMPT_TYPES:
            self._in_call(literal, [_SALT])
        elif isinstance(literal, (ast.List, ast.ListComp)):
            for each in literal.elts if isinstance(literal, ast.List) else [literal.elt]:
                self._in_prompt(each)
        elif isinstance(literal, ast.Dict) or self._trace.types(prompt) & _PROMPT_TYPES:
            self._in_mapping(prompt, [_SALT])
        elif is_text(self._trace, prompt) or _is_each_text(prompt):
            code = f'{{"prompt": {ORIGINAL}, "{_SALT}": {self._salt(prompt)}}}'
            self._draft.changes.append(Substitute(editable(prompt), code))
        elif _is_list_of_text(prompt):
            name = unused_name("text", names_in(function_of(prompt) or prompt))
            code = f'[{{"prompt": {name}, "{_SALT}": {self._salt(prompt)}}} for {name} in {ORIGINAL}]'
            self._draft.changes.append(Substitute(editable(prompt), code))
        else:
            raise Unsure(f"the prompt at {place(prompt)} may be text, tokens or a list of either")

    def _definition(self, node: ast.expr) -> ast.expr:
        """The value of a local variable that nothing else reads, if the identity is known there too."""
        value = scopes.only_value(node)
        if value is None or not isinstance(node, ast.Name) or scopes.is_global(node):
            return node
        is_own = scopes.loads(scopes.bindings(node.id, node)[0]) == [node]
        has_effects = any(isinstance(each, (ast.Await, ast.NamedExpr)) for each in ast.walk(value))
        is_mapping = isinstance(value, (ast.Dict, ast.List, ast.ListComp))
        return value if is_own and (is_mapping or not has_effects) and self._has_identity(value) else node

    def _has_identity(self, at: ast.AST) -> bool:
        try:
            self._identities(at)
        except Unsure:
            return False
        return True

    def _salt(self, at: ast.AST) -> str:
        identities = self._identities(at)
        self._draft.use(identities)
        scope = ", ".join(f"{each.kind}={each.code}" for each in identities)
        return f"{self._draft.builder(_SALT, at)}({scope})"

    def _identities(self, at: ast.AST) -> list[Identity]:
        """The tenant, whose users may share prefixes, unless the old salt or the policy is narrower."""
        config = self._code.project.config
        wanted = {scope for salt in self._call.salts for scope in salt.scopes} | set(config.required_scopes)
        needs_user = config.strict or Kind.USER in wanted
        found: list[Identity] = []
        doubts = []
        for kind in (Kind.TENANT, Kind.USER)[config.tenancy == "single" :]:
            if not found or needs_user:
                try:
                    found.append(self._finder.of_kind(kind, at))
                except Unsure as doubt:
                    if kind in wanted:
                        raise
                    doubts.append(doubt)
        if not found:
            raise doubts[0]
        return found


def _decoded(payload: ast.expr) -> ast.expr:
    """The mapping in `json=body` or `data=json.dumps(body).encode()`."""
    holder = parent(payload)
    if isinstance(holder, ast.keyword) and holder.arg == "json":
        return payload
    value = scopes.only_value(payload) or payload
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute) and value.func.attr == "encode":
        value = value.func.value
    if isinstance(value, ast.Call) and last_name(value) == "dumps" and value.args:
        return value.args[0]
    raise Unsure(
        f"the body at {place(payload)} is already encoded", "Parse it, set `cache_salt` last, and send that."
    )


def _nested(path: Sequence[str], salt: str) -> str:
    return "".join(f'{{"{name}": ' for name in path) + salt + "}" * len(path)


def _merged(spread: str, mapping: str, path: Sequence[str], salt: str) -> str:
    if len(path) > 1:
        inner = f'({mapping}.get("{path[0]}") or {{}})'
        salt = _merged(inner, inner, path[1:], salt)
    return f'{{**{spread}, "{path[0]}": {salt}}}'


def _is_repeatable(mapping: ast.expr) -> bool:
    is_dump = isinstance(mapping, ast.Call) and last_name(mapping) in ("model_dump", "dict", "get_json")
    base = getattr(mapping.func, "value", None) if isinstance(mapping, ast.Call) and is_dump else mapping
    return path_of(base) is not None


def _surely_lacks(mapping: ast.expr, name: str) -> bool:
    literal = scopes.only_value(mapping)
    if not isinstance(mapping, ast.Name) or not isinstance(literal, ast.Dict):
        return False
    is_untouched = scopes.loads(scopes.bindings(mapping.id, mapping)[0]) == [mapping]
    return is_untouched and all(key and text_of(key) not in (None, name) for key in literal.keys)


def _is_list_of_text(node: ast.AST | None) -> bool:
    found = scopes.bindings(node.id, node) if isinstance(node, ast.Name) else []
    annotation = getattr(found[0], "annotation", None) if len(found) == 1 else None
    is_list = isinstance(annotation, ast.Subscript) and last_name(annotation.value) in (
        "list",
        "List",
        "Sequence",
    )
    return is_list and last_name(getattr(annotation, "slice", None)) == "str"


def _is_each_text(prompt: ast.expr) -> bool:
    found = scopes.bindings(prompt.id, prompt) if isinstance(prompt, ast.Name) else []
    return len(found) == 1 and _is_list_of_text(getattr(parent(found[0]), "iter", None))
