"""Caches with a single entry: a global, class attribute or field that is filled when found empty or stale."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.stores.accesses import accesses
from cachelint.families.stores.homes import (
    Home,
    field_home,
    home_of,
    is_cache_name,
    may_outlive_call,
    outlives_its_call,
)
from cachelint.families.stores.operations import Operation, Store
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Const,
    Global,
    Guard,
    Named,
    Op,
    Param,
    Present,
    Value,
    plain,
    walk,
    written_name,
)
from cachelint.summaries import containers


def operations(context: Context) -> Iterator[Operation]:
    assignments = [
        event
        for event in accesses(context).events
        if isinstance(event, Assign) and event.guards and event.value is not None
        if event.how != "item" or _is_field_of_record(context, event)
        if not event.frame.name.endswith(("__init__", "__post_init__"))
        if event.how == "global" or may_outlive_call(context, Attr(event.base, ""))
        if not isinstance(event.base, Named)
        or event.base.scope != "closure"
        or event.frame is context.frame
        or event.frame.depth == 1
    ]
    by_frame: dict[Frame, set[object]] = {}
    for assignment in assignments:
        by_frame.setdefault(assignment.frame, set()).add(_name(assignment))
    for assignment in assignments:
        if assignment.value is None or isinstance(plain(assignment.value), Const):
            continue
        if _is_update(assignment, assignment.value):
            continue
        together = by_frame[assignment.frame]
        tests = [
            guard.test
            for guard in assignment.guards[-3:]
            if _is_freshness_test(guard.test, assignment, together)
        ]
        if (
            not tests
            or isinstance(plain(assignment.value), Const)
            or (home := _home(context, assignment)) is None
        ):
            continue
        if not _is_handed_out(assignment):
            continue  # an ordinary assignment
        # In `if self.last_user != user:`, what the slot is compared with is its key.
        key = tuple(compared for test in tests for compared in _compared(test, together))
        key += _pinned_by(assignment.guards[-1])
        store = Store(home, "variable", True)
        yield Operation("fetch", store, key, assignment.value, assignment)


def _is_update(assignment: Assign, value: Value) -> bool:
    """Whether the new content is made from the old. In `self.flags = api.flags()` it is not."""
    holder = assignment.base.signature()
    own = (each for each in walk(value, 30) if not isinstance(each, Attr) or each.base.signature() == holder)
    return any(_is_slot(each, {_name(assignment)}) for each in own)


def _is_field_of_record(context: Context, assignment: Assign) -> bool:
    """`state["rows"] = ...`, in a module's dict that starts out with that item, and is no known store."""
    holder = _variable(assignment.base)
    if not (isinstance(holder, Global) and isinstance(assignment.key, Const)) or is_cache_name(holder.name):
        return False
    return containers.look_up(context.evaluator, holder, assignment.key) is not None


def _variable(holder: Value) -> Value:
    while isinstance(holder, (Changed, Choice, Present)):
        holder = holder.children()[0]
    return holder


def _is_freshness_test(test: Value, assignment: Assign, together: set[object]) -> bool:
    """Whether the slot is empty, or how its companion, such as a deadline or an owner, compares."""
    comparisons = (value for value in walk(test, 12) if isinstance(value, Op) and value.operator != "Not")
    return _mentions(test, {_name(assignment)}) or any(_mentions(each, together) for each in comparisons)


def _is_handed_out(assignment: Assign) -> bool:
    """Whether the function gives the slot's content back, or has no other job than to fill it."""
    frame, names = assignment.frame, {_name(assignment)}
    results = [ending.value for ending in frame.exits if not isinstance(plain(ending.value), Const)]
    # Or it goes on with either the old content or the new.
    variables = (value for variable in frame.variables.values() for value in walk(variable, 8))
    results += [value for value in variables if isinstance(value, Choice) and _is_either(value, assignment)]
    # Or it puts the content on an object that it was given, as middleware does on the request.
    if any(_mentions(value, names) for value in _put_on_arguments(assignment)):
        return True
    if not results:
        return frame.function is not None and frame.events[-1] is assignment
    return any(_mentions(value, names) or assignment.value in walk(value, 12) for value in results)


def _put_on_arguments(fill: Assign) -> Iterator[Value]:
    for event in fill.frame.events[fill.frame.events.index(fill) + 1 :]:
        if isinstance(event, Assign) and event.value is not None:
            holder = event.base.base if isinstance(event.base, Attr) else event.base
            if isinstance(holder, Param) and not holder.receiver_class:
                yield event.value


def _is_either(choice: Choice, assignment: Assign) -> bool:
    is_old = (
        _is_slot(plain(option), {_name(assignment)}) for option in choice.options if isinstance(option, Named)
    )
    return assignment.value in choice.options and any(is_old)


def _name(assignment: Assign) -> object:
    if assignment.how == "item":
        return _item_name(assignment.base, assignment.key)
    return assignment.key.value if isinstance(assignment.key, Const) else None


def _item_name(holder: Value, key: Value) -> str:
    return f"{written_name(_variable(holder))}[{key.value!r}]" if isinstance(key, Const) else ""


def _is_slot(value: Value, names: set[object]) -> bool:
    if isinstance(value, Call) and value.name in ("hasattr", "getattr") and len(value.args) > 1:
        return isinstance(name := value.args[1], Const) and name.value in names
    if picked := containers.picked_from(value):
        return _item_name(*picked) in names
    is_variable = isinstance(value, (Attr, Global)) or (isinstance(value, Named) and value.scope == "closure")
    return is_variable and getattr(value, "name", None) in names


def _mentions(test: Value, names: set[object]) -> bool:
    return any(_is_slot(value, names) for value in walk(test, 12))


def _compared(test: Value, names: set[object]) -> Iterator[Value]:
    for value in walk(test, 24):
        if isinstance(value, Op) and value.operator in ("Eq", "NotEq", "Is", "IsNot"):
            others = [operand for operand in value.operands if not _mentions(operand, names)]
            if len(others) == 1 and not isinstance(plain(others[0]), Const):
                yield others[0]


def _pinned_by(guard: Guard) -> tuple[Value, ...]:
    """Under `if name == self.default_name:`, the slot is only ever filled for that one name."""
    is_equal = isinstance(guard.test, Op) and guard.test.operator == ("Eq" if guard.truth else "NotEq")
    operands = guard.test.children() if is_equal else ()
    return () if any(isinstance(operand, Const) for operand in operands) else tuple(operands[:1])


def _home(context: Context, assignment: Assign) -> Home | None:
    name = str(_name(assignment))
    if assignment.how != "attribute":
        if isinstance(assignment.base, Named):
            owner = assignment.frame.enclosing
            outlives = owner and outlives_its_call(context, owner)
            return (
                Home(name, f"{assignment.frame.qualified}.{name}", "process", closure=owner)
                if outlives
                else None
            )
        return Home(name, f"{assignment.frame.path}.{name}", "process")
    holder = context.evaluator.reduce(assignment.base)
    if isinstance(holder, Class):
        return Home(name, f"{holder.path}:{holder.name}.{name}", "process")
    if context.evaluator.instance(assignment.base):
        return field_home(context, assignment.base, name)
    if context.keys.read(assignment.base) and not context.keys.is_deployment_wide(assignment.base):
        return None
    home = home_of(context, assignment.base)
    return home._replace(name=name) if home and home.lifetime == "process" else None
