"""The call graph, one call at a time: every project function that a call may run."""

import ast
from typing import TYPE_CHECKING

from cachelint import words
from cachelint.flow.values import Attr, Call, Class, External, Function, Super, Value, written_name

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator


def targets(evaluator: "Evaluator", call: Call) -> list[Function]:
    """What the called expression stands for, on each of its branches."""
    found = []
    for target in evaluator.options(call.func):
        if not isinstance(target, (Function, Class, External)) and (instance := evaluator.instance(target)):
            target = evaluator.objects.member(instance, "__call__", target) or target
        if isinstance(target, Attr):
            target = _only_definition(evaluator, target) or target
        if isinstance(target, Function):
            found.append(target)
    return found


def _only_definition(evaluator: "Evaluator", method: Attr) -> Value | None:
    """A method that no type leads to, where one class alone in the project defines it.

    It must be a cache's, or a private one of `self`, as where a mixin or a patch calls its host.
    """
    holder = written_name(method.base).rpartition(".")[2]
    is_own = holder == "self" and method.name.startswith("_")
    if len(words.words(method.name)) < 2 or not (
        is_own or words.mentions(f"{holder} {method.name}", "cache")
    ):
        return None
    owners = evaluator.codebase.definers(method.name)
    if len(owners) != 1 or (evaluator.instance(method.base) and not is_own):
        return None
    is_a_librarys = evaluator.origin(method.base) and not (is_own or words.mentions(method.name, "cache"))
    cls = Class(*owners[0]).like(method)
    receiver = evaluator.objects.given_instance(method.base, cls)
    return None if is_a_librarys else evaluator.objects.class_member(cls, method.name, receiver)


def overrides(evaluator: "Evaluator", call: Call, method: Function) -> list[Function]:
    """Subclasses' versions of a method, where the object may be of any of them."""
    receiver = method.receiver
    instance = evaluator.instance(receiver) if receiver else None
    if receiver is None or instance is None or instance.call is not None or _is_super_call(evaluator, call):
        return []
    name, codebase = method.name.rpartition(".")[2], evaluator.codebase
    found, classes = [], [(instance.cls.path, instance.cls.name)]
    for _, base in classes:
        for path, subclass in codebase.subclasses(base.rpartition(".")[2]):
            if (path, subclass) in classes:
                continue
            classes.append((path, subclass))
            if f"{subclass}.{name}" in codebase.index(path).definitions:
                cls = Class(path, subclass).like(call)
                if classes[0] in ((each.path, each.name) for each in evaluator.objects.ancestry(cls)):
                    found.append(evaluator.objects.class_member(cls, name, receiver))
    methods = (
        each.func if isinstance(each, Call) else each for each in found
    )  # a property comes as its call
    return [each for each in methods if isinstance(each, Function)]


def is_stub(node: ast.AST) -> bool:
    """Whether a function only declares what some other body implements."""
    body = getattr(node, "body", None)
    return isinstance(body, list) and all(
        isinstance(each, (ast.Pass, ast.Raise))
        or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        for each in body
    )


def receiver_class(evaluator: "Evaluator", function: Function) -> Class | None:
    """The class whose methods `self` has inside the function."""
    if function.receiver is None or function.owner is None:
        return None
    instance = evaluator.instance(function.receiver)
    made: Value = instance.cls if instance else evaluator.reduce(function.receiver)
    owner = (function.owner.path, function.owner.name)
    if isinstance(made, Class) and any((c.path, c.name) == owner for c in evaluator.objects.ancestry(made)):
        return made
    return function.owner


def _is_super_call(evaluator: "Evaluator", call: Call) -> bool:
    return isinstance(call.func, Attr) and isinstance(evaluator.reduce(call.func.base), Super)
