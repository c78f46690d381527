"""Decorators and mixins that store a view's whole response."""

import copy
import dataclasses
from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.parts import Part
from cachelint.families.stores.homes import Home
from cachelint.families.stores.operations import Operation, Store
from cachelint.families.stores.sites import site_of
from cachelint.families.web import authenticators, guards, identities, naming, policies, views
from cachelint.families.web.facts import CachedView, ResponseKey
from cachelint.families.web.models import ViewCacheModel, is_from, true_name
from cachelint.families.web.response_keys import key_of
from cachelint.families.web.views import View
from cachelint.flow.values import Attr, Call, Class, Function, Param, Unknown, Value, plain
from cachelint.principals.inputs import Input
from cachelint.summaries import texts
from cachelint.words import Kind

EXTENSIONS = "drf-extensions"
_MIXIN_KEYS = {"List": "list_cache_key_func", "Retrieve": "object_cache_key_func"}


def model_of(context: Context, layer: Value) -> ViewCacheModel | None:
    if not isinstance(layer, Call):
        return None
    name = true_name(context, layer.func)
    for model in context.models.of(ViewCacheModel):
        if name not in model.calls or (model.switch and not _is_on(context, layer, model.switch)):
            continue
        if is_from(context, layer, model.calls, model.imports) or _is_unseen_flask_cache(
            context, layer, model
        ):
            return model
    return None


def cached_views(context: Context, view: View) -> Iterator[object]:
    for position, layer in enumerate(view.layers):
        if (model := model_of(context, layer)) and isinstance(layer, Call):
            call = _by_keyword(layer, model)
            if _is_plain_function(context, view, call, model):
                yield from _memoized(context, call, model)
            elif not model.get_only or views.answers_get(view):
                yield _cached(context, view, position, call, model)


def _by_keyword(call: Call, model: ViewCacheModel) -> Call:
    named = copy.copy(call)
    given = {word: call.args[place] for word, place in model.positions.items() if place < len(call.args)}
    named.keywords = {**given, **call.keywords}
    return named


def cached_by_mixin(context: Context, cls: Class) -> Iterator[CachedView]:
    objects = context.evaluator.objects
    names = [base.rpartition(".")[2] for base in objects.library_bases(cls) if "_extensions." in base]
    mixins = [name.partition("Cache")[0] for name in names if name.endswith("CacheResponseMixin")]
    view = views.traced_view(context) if mixins else None
    for action, attribute in _MIXIN_KEYS.items():
        if view and (action in mixins or "" in mixins):
            given = objects.class_member(cls, attribute, cls)
            cached = _basics(context, view, EXTENSIONS, cls, key_of(context, given) if given else None)
            span = cached.span._replace(end_line=cached.span.line, end_column=cached.span.column + 5)
            inputs = _by_query(context, view)
            if action == "Retrieve" and (check := _object_check(context, cls)):
                cached = dataclasses.replace(cached, guard=check, skips_guard=True)
            yield dataclasses.replace(
                cached, span=span, setting=attribute, keyed_by=("path", "query", "arguments"), inputs=inputs
            )


def _object_check(context: Context, cls: Class) -> Part | None:
    """A permission class that looks at the object, which only a miss loads."""
    evaluator = context.evaluator
    for check in guards.checks_of_class(context, cls):
        made = evaluator.reduce(check.at)
        if isinstance(made, Class) and check.is_injected:
            method = evaluator.objects.class_member(made, "has_object_permission", made)
            if method is not None:
                return Part(check.name, context.span(check.at), "context", Kind.USER, exact=False)
    return None


def _is_on(context: Context, call: Call, keyword: str) -> bool:
    return keyword in call.keywords and context.evaluator.constant(call.keywords[keyword], True) not in (
        None,
        0,
    )


def _is_unseen_flask_cache(context: Context, call: Call, model: ViewCacheModel) -> bool:
    """`cache.cached(...)` on a route, where `cache` is made in code that cannot be seen."""
    if not (model.query_switch and context.route and call.receiver) or context.evaluator.callee(call):
        return False
    known = {"timeout", model.query_switch, model.bypass, *model.key_builders}
    return bool(call.keywords) and set(call.keywords) <= known and "cache" in naming.said(call.receiver, 1)


def _is_plain_function(context: Context, view: View, call: Call, model: ViewCacheModel) -> bool:
    if not model.query_switch or view.route or view.subject is not context.subject:
        return False
    prefix = texts.literal(context.evaluator, call.keywords.get("key_prefix"))
    has_own_key = any(word in call.keywords for word in model.key_builders) and "%s" not in (prefix or "")
    return has_own_key and isinstance(view.subject, Function)


def _memoized(context: Context, call: Call, model: ViewCacheModel) -> Iterator[object]:
    """On a plain function it is a memoizer that ignores the arguments, and the key rules judge it."""
    frame = context.own_frame
    word = next(word for word in model.key_builders if word in call.keywords)
    key = call.keywords[word]
    if texts.literal(context.evaluator, key) is None:
        given = list(frame.parameters.values()) if word != "key_prefix" else []
        key = Call(key, given).like(key)
    decorator = next((each for each in context.decorators if each.node is call.node), None)
    if decorator and (value := context.evaluator.result(frame)):
        store = Store(Home(frame.name, frame.qualified, "process"), model.name, True)
        yield site_of(context, [Operation("fetch", store, (key,), value, decorator)])


def _basics(context: Context, view: View, library: str, at: Value, key: ResponseKey | None) -> CachedView:
    return CachedView(
        library,
        context.span(at),
        context.frame.symbol,
        view.qualified,
        (),
        key,
        library,
        identities.parts(context, identities.identities(context, view)),
        guard=guards.guard_among(context, views.checks_of(context, view)),
        is_open=guards.admits_anyone(views.checks_of(context, view)),
        may_hide_inputs=identities.renders_template(view),
        sign_in=authenticators.of_view(context, view),
        other_inputs=identities.other_inputs(context, view),
    )


def _cached(context: Context, view: View, position: int, call: Call, model: ViewCacheModel) -> CachedView:
    keys = (_key(context, view, call.keywords[word]) for word in model.key_builders if word in call.keywords)
    key = next(filter(None, keys), None)
    if key and model.keeps_url:
        key = dataclasses.replace(key, has_arguments=True)
    cached = _basics(context, view, model.name, call, key)
    inner = [
        check for layer in view.layers[position + 1 :] for check in guards.checks_of_decorator(context, layer)
    ]
    inner += [check for frame in view.frames for check in guards.refusals(frame)]
    if model.switch:  # Litestar runs guards before a hit, and dependencies after a miss.
        inner += [check for frame in view.frames for check in guards.checks_of_parameters(frame)]
    skipped = guards.guard_among(context, inner)
    bypass = call.keywords.get(model.bypass)
    tested = key_of(context, bypass) if bypass else None
    is_sent = (
        _is_on(context, call, model.status_switch) if model.status_switch else _answers_requests(view, model)
    )
    cached = dataclasses.replace(
        cached,
        keyed_by=_keyed_by(context, call, model),
        guard=skipped or cached.guard,
        skips_guard=skipped is not None,
        is_selective=_is_selective(context, view, call),
        skips_dispatch=views.wraps_dispatch(context, view, position),
        is_exempt=bool(bypass and tested and (tested.is_opaque or _tests_caller(context, bypass))),
        sends_max_age=model.sends_max_age,
        status_header=model.status_header if is_sent else "",
        status_is_asked_for=bool(model.status_switch),
    )
    if model.name == EXTENSIONS:
        return dataclasses.replace(cached, inputs=_by_query(context, view))
    if "arguments" in model.keyed_by:
        return _with_arguments(context, view, cached)
    return _with_headers(context, view, position, call, cached) if model.obeys_headers else cached


def _is_selective(context: Context, view: View, call: Call) -> bool:
    """Sparing the anonymous does not count, since it keeps no signed-in caller's page from another."""
    for ending in (ending for frame in call.frame.chain() for ending in frame.exits):
        if not isinstance(answer := plain(ending.value), Call):
            continue
        inner = context.evaluator.callee(answer)
        is_the_view = inner.qualified == view.qualified if inner else isinstance(plain(answer.func), Unknown)
        tests = (
            guard.test for guard in ending.guards if is_the_view and not policies.is_for_anonymous(guard)
        )
        if any(map(identities.is_identity, context.inputs.read_all(tests))):
            return True
    return False


def _keyed_by(context: Context, call: Call, model: ViewCacheModel) -> tuple[str, ...]:
    if not model.query_switch:
        return model.keyed_by
    prefix = texts.literal(context.evaluator, call.keywords.get("key_prefix"))
    kept = model.keyed_by if prefix is None or "%s" in prefix else ()
    return (*kept, "query") if _is_on(context, call, model.query_switch) else kept


def _answers_requests(view: View, model: ViewCacheModel) -> bool:
    return view.route is not None or "arguments" not in model.keyed_by


def _key(context: Context, view: View, given: Value) -> ResponseKey | None:
    name = texts.literal(context.evaluator, given)
    member = view.cls and name and context.evaluator.objects.class_member(view.cls, name, view.cls)
    return key_of(context, member or given)


def _tests_caller(context: Context, function: Value) -> bool:
    return any(map(identities.is_identity, context.inputs.read(Call(function).like(function))))


def _by_query(context: Context, view: View) -> tuple[Part, ...]:
    """drf-extensions can key on the SQL, which covers whatever `get_queryset` filters by."""
    queries = [frame for frame in view.frames if frame.name.endswith((".get_queryset", ".filter_queryset"))]
    others = identities.identities(
        context, view._replace(frames=[f for f in view.frames if f not in queries])
    )
    in_query = identities.identities(context, view._replace(frames=queries, cls=None))
    return identities.parts(context, [*others, *(atom._replace(covered=True) for atom in in_query)])


def _with_arguments(context: Context, view: View, cached: CachedView) -> CachedView:
    """The default key holds the `repr` of every argument but the request and the response."""
    held: list[Input] = []
    lost: set[Value] = set()
    for parameter in view.frames[0].parameters.values():
        atoms = context.keys.read(parameter)
        is_request = isinstance(parameter, Param) and not parameter.provider and not parameter.client
        if (is_request and any(a.kind == Kind.REQUEST for a in atoms)) or _hides_identity(context, parameter):
            lost.add(parameter)
        else:
            held += [atom for atom in atoms if atom.kind]
    inputs = [
        atom._replace(covered=atom.source != "context" and atom.root not in lost)
        for atom in identities.identities(context, view)
    ]
    return dataclasses.replace(
        cached, inputs=identities.parts(context, inputs), arguments=identities.parts(context, held)
    )


def _hides_identity(context: Context, parameter: Value) -> bool:
    """Whether an object's `repr` is its address, or leaves out who it is."""
    instance, objects = context.evaluator.instance(parameter), context.evaluator.objects
    if instance is None:
        return False
    if isinstance(objects.class_member(instance.cls, "__repr__", parameter), Function):
        shown = context.keys.read(Call(Attr(parameter, "__repr__").like(parameter)).like(parameter))
        return not any(atom.kind and atom.exact for atom in shown)
    return not objects.library_bases(instance.cls) and not objects.is_record(instance.cls)


def _with_headers(context: Context, view: View, position: int, call: Call, cached: CachedView) -> CachedView:
    by_layer = [views.headers_of_layer(context, layer) for layer in view.layers]
    early = [header for found in by_layer[position + 1 :] for header in found]
    early += views.headers_of_body(context, view)
    late = [header for found in by_layer[:position] for header in found]
    if views.renders_late(context, view):
        early, late = early + late, []
    protective = [header for header in late if header.is_named("vary")]
    protective += [header for header, caching in policies.cachings(context, late) if caching == "private"]
    cachings = {caching for _, caching in policies.cachings(context, early)}
    prefix = call.keywords.get("key_prefix")
    return dataclasses.replace(
        cached,
        obeys_headers=True,
        varies=policies.varies(context, early),
        late_header=context.span(protective[0].at) if protective else None,
        is_public="public" in cachings,
        is_exempt="private" in cachings
        or "*" in policies.varies(context, early)
        or (bool(call.args) and context.evaluator.constant(call.args[0]) == 0),
        arguments=identities.parts(context, context.keys.read(prefix)) if prefix else (),
        may_hide_inputs=cached.may_hide_inputs
        or (view.cls is not None and not views.is_rest_view(context, view)),
    )
