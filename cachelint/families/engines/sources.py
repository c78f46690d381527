"""Small questions about where a value comes from."""

from collections.abc import Iterable

from cachelint.flow.values import Attr, Call, External, Item, Value
from cachelint.principals.inputs import Input
from cachelint.summaries import texts
from cachelint.summaries.access import access_of
from cachelint.summaries.evaluator import Evaluator
from cachelint.words import Kind

_SETTING_READERS = frozenset({"getenv", "getenvb", "env", "config", "required", "get_secret"})


def own_name(evaluator: Evaluator, value: Value) -> str:
    """The last name in the expression: `b` for `a.b`, `a["b"]`, `a.get("b")` and `getenv("b")`."""
    if isinstance(value, (Attr, Item, Call)) and (access := access_of(evaluator, value)):
        return access.name
    if isinstance(value, Item) and isinstance(key := evaluator.constant(value.index), bytes):
        return key.decode("ascii", "replace")
    if isinstance(value, Call) and value.name in _SETTING_READERS and value.args:
        return texts.literal(evaluator, value.args[0]) or value.name
    if isinstance(value, External):
        return value.dotted.rpartition(".")[2]
    return str(getattr(value, "name", ""))


def reads_environment(evaluator: Evaluator, value: Value) -> bool:
    source = value.func if isinstance(value, Call) else value.base if isinstance(value, Item) else None
    made = source and evaluator.reduce(source)
    return isinstance(made, External) and made.dotted.startswith(("os.environ", "os.getenv", "decouple."))


def scopes_of(atoms: Iterable[Input]) -> tuple[str, ...]:
    """The kinds of principal that the atoms keep apart."""
    kinds = (
        atom.kind.value
        for atom in atoms
        if atom.kind and not atom.omitted and atom.source != "deployment"
        if atom.is_principal or atom.kind == Kind.CREDENTIAL
    )
    return tuple(dict.fromkeys(kinds))
