"""Where a value goes: from variable to variable, into fields and collections, and out to callers.

The analysis follows values back to where they came from. To change every use of something, a fix has to
look the other way.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from cachelint.fixes.source import scopes, settings
from cachelint.fixes.source.imported import Imports
from cachelint.fixes.source.module import module_of
from cachelint.fixes.source.syntax import (
    Function,
    ancestors,
    arguments,
    bind,
    call_given,
    call_of,
    class_of,
    default_of,
    function_of,
    is_method,
    last_name,
    parameters,
    parent,
)
from cachelint.fixes.source.tracing import Trace
from cachelint.flow import values

_CARRIERS = (ast.Await, ast.Starred, ast.List, ast.Set, ast.Tuple, ast.BoolOp)
COPIERS = frozenset(
    {"list", "set", "tuple", "sorted", "iter", "next", "zip", "enumerate", "reversed", "cast"}
)
RELATIONS = frozenset({"ForeignKey", "OneToOneField"})
_WALKERS = (ast.Starred, ast.For, ast.comprehension)
_LISTS = (ast.List, ast.ListComp)
FILLERS = frozenset({"append", "add", "extend"})
_COMMON = 25
"""A member whose name is in more files than this is looked for only on objects known to be of its class."""


class Flow:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._seen_by: dict[ast.Name, set[ast.AST]] = {}
        self.code = trace.code
        self.imports = Imports(trace)
        self._members: dict[tuple[ast.ClassDef | None, str], list[ast.expr]] = {}
        self._namesakes: dict[str, dict[ast.ClassDef | None, list[ast.expr]]] = {}
        self._reaches: dict[ast.expr, set[ast.expr]] = {}
        self._objects: dict[ast.ClassDef, list[ast.expr]] = {}

    def onward(self, node: ast.expr) -> list[ast.expr] | None:
        """The expressions that next hold its value, alone or as an element; None if it is consumed here."""
        holder, call = parent(node), call_given(node)
        if isinstance(holder, ast.Tuple) and isinstance(parent(holder), ast.Return):
            # A record's fields go separate ways, but a tuple that is only walked is like a list.
            takers = [parent(each) for each in self.onward(holder) or ()]
            return [holder] if takers and all(isinstance(each, _WALKERS) for each in takers) else None
        if isinstance(holder, _CARRIERS) or (isinstance(holder, ast.IfExp) and node is not holder.test):
            return [holder]
        if node in (getattr(holder, "elt", None), getattr(holder, "key", None), *getattr(holder, "keys", ())):
            return [holder] if isinstance(holder, ast.expr) else None
        if isinstance(holder, ast.BinOp) and any(
            isinstance(each, _LISTS) for each in (holder.left, holder.right)
        ):
            return [holder]
        if isinstance(holder, ast.AugAssign) and isinstance(holder.value, _LISTS):
            return self.readers(holder.target)
        if isinstance(holder, ast.Subscript) and node is holder.value and _is_list(node):
            return [holder]
        if isinstance(holder, ast.NamedExpr):
            return [holder, *self.readers(holder.target)]
        if isinstance(holder, (ast.Return, ast.Yield)):
            function = function_of(holder)
            # A decorator or a base class may call what the project itself does not.
            is_hook = not function or bool(
                function.decorator_list or getattr(parent(function), "bases", None)
            )
            return (self.results(function) if function else []) or (None if is_hook else [])
        if call and isinstance(call.func, ast.Name) and call.func.id in COPIERS:
            return self._unzipped(call, node) if call.func.id in ("zip", "enumerate") else [call]
        if call and isinstance(call.func, ast.Attribute) and call.func.attr in FILLERS:
            if _is_list(call.func.value):
                return [each for each in self.variable(call.func.value) if not _is_filled(each)]
        targets = _targets(node)
        if not targets or any(isinstance(each, ast.Subscript) for each in targets):
            return None
        return [reader for target in targets for reader in self.readers(target)]

    def reach(self, node: ast.expr) -> set[ast.expr]:
        """The node, and all that `onward` leads to."""
        if node not in self._reaches:
            self._reaches[node] = set(self.spread([node], lambda each: self.onward(each) or ()))
        return self._reaches[node]

    def spread(
        self, sources: Iterable[ast.expr], step: Callable[[ast.expr], Iterable[ast.expr] | None]
    ) -> list[ast.expr]:
        """All that may hold the same objects, also inside callees. `step` gives moves of its own, or None."""
        found = list(dict.fromkeys(sources))
        seen = set(found)
        for node in found:
            if (moves := step(node)) is None:
                parameter = self.parameter_given(node)
                moves = scopes.loads(parameter) if parameter else self._declared_as(node)
                moves = moves or self._field_given(node) or self.onward(node)
            for following in moves or ():
                if following not in seen:
                    seen.add(following)
                    found.append(following)
        return found

    def parameter_given(self, argument: ast.expr) -> ast.arg | None:
        """The parameter of a project function that receives it, from a call or as its default."""
        if isinstance(signature := parent(argument), ast.arguments):
            named = (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)
            return next(each for each in named if default_of(each) is argument)
        call = call_given(argument)
        function = self.trace.callee(call) if call else None
        if call is None or function is None:
            return None
        rest = function.args.vararg if argument in call.args else function.args.kwarg
        return next((each for each, given in bind(call, function).items() if given is argument), rest)

    def variable(self, name: ast.AST) -> list[ast.expr]:
        """Every read of the variable that this name means."""
        found = scopes.bindings(name.id, name) if isinstance(name, ast.Name) else []
        return self.references(found[0]) if found else []

    def references(self, binding: ast.AST) -> list[ast.expr]:
        """What may mean a variable, field, function or class."""
        name, scope = scopes.bound_name(binding) or last_name(binding), scopes.scope_of(binding)
        if isinstance(binding, ast.Attribute):
            return self.members(next(iter(self.trace.classes(binding.value)), None), name)
        found: list[ast.expr] = list(scopes.loads(binding))
        if isinstance(scope, ast.ClassDef):
            return found + self.members(scope, name)
        if isinstance(scopes.scope_of(next(iter(scopes.bindings(name, binding)), binding)), ast.Module):
            found += self.imports.importers(name).get(module_of(binding).path, [])
            found += settings.reads(self.trace, binding, name)
        return found

    def calls(self, function: Function) -> list[ast.Call]:
        owner = parent(function)
        named = owner if owner and function.name == "__init__" else function
        return [call for each in self.references(named) if (call := call_of(each))]

    def results(self, function: Function) -> list[ast.expr]:
        """The expressions that hold what it returns. Where it is handed on uncalled, that mention."""
        return [call_of(each) or each for each in self.references(function)]

    def members(self, owner: ast.ClassDef | None, name: str) -> list[ast.expr]:
        """Reads of `.name` that may be on an object of this class, its ancestors or its subclasses."""
        if (owner, name) not in self._members:
            self._members[owner, name] = []
            if owner is not None and len(self.code.files_with(name, r"\.{}\b")) > _COMMON:
                found: list[ast.expr] = [
                    holder
                    for each in self.objects_of(owner)
                    if isinstance(holder := parent(each), ast.Attribute) and holder.attr == name
                    if isinstance(holder.ctx, ast.Load)
                ]
            else:
                family = self.trace.ancestry(owner) if owner else []
                found = [
                    each
                    for cls, reads in self._read_on(name).items()
                    if not (cls and owner) or cls in family or owner in self.trace.ancestry(cls)
                    for each in reads
                ]
            self._members[owner, name] = found
        return self._members[owner, name]

    def _read_on(self, name: str) -> dict[ast.ClassDef | None, list[ast.expr]]:
        """Reads of `.name`, by the class of their object; None where that is unknown."""
        if name not in self._namesakes:
            found = self._namesakes.setdefault(name, defaultdict(list))
            for module in self.code.modules_with(name, r"\.{}\b"):
                for node in module.named.get(name, ()):
                    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                        classes = self.trace.classes(node.value) or self._related(node.value)
                        if classes and not any(map(_is_protocol, classes)):
                            found[classes[0]].append(node)
                        elif classes or not self.trace.origin(node.value):
                            found[None].append(node)
        return self._namesakes[name]

    def _related(self, field: ast.expr) -> list[ast.ClassDef]:
        """The model that a foreign key of Django's holds."""
        owners = self.trace.classes(field.value) if isinstance(field, ast.Attribute) else []
        for binding in (each for cls in owners for each in scopes.bindings_in(cls, last_name(field))):
            call = scopes.assigned_value(binding)
            if isinstance(call, ast.Call) and last_name(call) in RELATIONS and call.args:
                return self.trace.classes(call.args[0])
        return []

    def objects_of(self, cls: ast.ClassDef) -> list[ast.expr]:
        def step(node: ast.expr) -> Iterable[ast.expr] | None:
            holder = parent(node)
            if isinstance(holder, ast.ClassDef) and node in holder.bases:
                return [*self.references(holder), *_receivers(holder)]
            return [call] if (call := call_of(node)) else None

        if cls not in self._objects:
            self._objects[cls] = []
            inside = (each for known in self.trace.ancestry(cls) for each in _receivers(known))
            self._objects[cls] = [*self.spread(self.references(cls), step), *inside]
        return self._objects[cls]

    def readers(self, target: ast.expr) -> list[ast.expr]:
        """The reads that an assignment reaches."""
        if isinstance(target, (ast.Tuple, ast.List)):
            return [reader for each in target.elts for reader in self.readers(each)]
        if not isinstance(target, (ast.Name, ast.Attribute)):
            return []
        found = self.references(target)
        if not isinstance(target, ast.Name) or scopes.is_global(target):
            return found
        bindings = scopes.bindings(target.id, target)
        if len(bindings) == 1:
            return found
        # `key += suffix` reads the variable too.
        grown = (each for each in bindings if isinstance(parent(each), ast.AugAssign))
        reads = (each for each in (*found, *grown) if isinstance(each, ast.Name))
        return [read for read in reads if target in self._assignments_seen(read)]

    def _assignments_seen(self, read: ast.Name) -> set[ast.AST]:
        if read in self._seen_by:
            return self._seen_by[read]
        found = self._seen_by[read] = set()
        pending, visited = list(self.trace.values(read)), set()
        for value in pending:
            if value in visited:
                continue
            visited.add(value)
            if isinstance(value, values.Choice):
                pending += value.options
            elif isinstance(value, (values.Changed, values.Passed)):
                pending.append(value.base)
            elif isinstance(value, values.Present) or getattr(value, "scope", "") == "closure":
                pending += value.children()
            else:
                found.add(value.node)
        return found

    def _field_given(self, argument: ast.expr) -> list[ast.expr]:
        """The reads of the field that it fills in a dataclass, or the like."""
        call = call_given(argument)
        classes = self.trace.classes(call.func) if call and not self.trace.callee(call) else []
        if call is None or not classes:
            return []
        declared = (each for cls in reversed(classes) for each in cls.body if isinstance(each, ast.AnnAssign))
        by_position = dict(zip(call.args, (last_name(each.target) for each in declared), strict=False))
        name = getattr(parent(argument), "arg", None) or by_position.get(argument)
        return self.members(classes[0], name) if name else []

    def _unzipped(self, call: ast.Call, argument: ast.expr) -> list[ast.expr]:
        position = arguments(call).index(argument) + (last_name(call) == "enumerate")
        for target in _targets(call):
            if isinstance(target, ast.Tuple) and position < len(target.elts):
                return self.readers(target.elts[position])
        return [call]

    def _declared_as(self, mention: ast.expr) -> list[ast.expr]:
        """For a class in an annotation, the reads of what is annotated."""
        for node in ancestors(mention):
            holder = parent(node)
            if isinstance(holder, ast.arg):
                return list(scopes.loads(holder))
            if isinstance(holder, ast.AnnAssign) and node is holder.annotation:
                return self.readers(holder.target)
            if isinstance(holder, Function) and node is holder.returns:
                return self.results(holder)
            if not isinstance(holder, (ast.Subscript, ast.BinOp, ast.Tuple)):
                break
        return []


def _targets(value: ast.expr) -> list[ast.expr]:
    holder = parent(value)
    if isinstance(holder, ast.Assign) and value is holder.value:
        return holder.targets
    if isinstance(holder, ast.AnnAssign) and value is holder.value:
        return [holder.target]
    if isinstance(holder, (ast.For, ast.AsyncFor, ast.comprehension)) and value is holder.iter:
        return [holder.target]
    return [holder.optional_vars] if isinstance(holder, ast.withitem) and holder.optional_vars else []


def _is_list(variable: ast.expr) -> bool:
    found = scopes.bindings(variable.id, variable) if isinstance(variable, ast.Name) else []
    return any(isinstance(scopes.assigned_value(each), _LISTS) for each in found)


def _is_filled(collection: ast.expr) -> bool:
    return getattr(parent(collection), "attr", "") in FILLERS


def _is_protocol(cls: ast.ClassDef) -> bool:
    return "Protocol" in map(last_name, cls.bases)


def _receivers(cls: ast.ClassDef) -> Iterator[ast.expr]:
    """The reads of `self` and `cls` in its methods."""
    for method in cls.body:
        if isinstance(method, Function) and is_method(method) and class_of(method) is cls:
            for parameter in parameters(method)[:1]:
                yield from scopes.loads(parameter)
