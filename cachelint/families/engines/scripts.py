"""Code that an operator runs by hand, where no tenant sends a prompt or times a reply."""

from cachelint.families.context import Context
from cachelint.flow.values import Function
from cachelint.program.index import MODULE


def is_entry_point(context: Context) -> bool:
    """A module's own statements, or a command of Click, Typer or Django."""
    subject = context.subject
    if not isinstance(subject, Function):
        return subject is None
    if subject.owner and subject.name.endswith(".handle"):
        bases = context.evaluator.objects.library_bases(subject.owner)
        return any(base.startswith("django.core.management") for base in bases)
    origins = (context.evaluator.origin(decorator) for decorator in context.decorators)
    return any(origin.startswith(("click.", "typer.")) for origin in origins)


def is_in_a_script(context: Context) -> bool:
    """Whether the file may run its own functions, so that their callers are worth tracing."""
    codebase, path = context.evaluator.codebase, context.frame.path
    index = codebase.index(path)
    if any(
        dotted.startswith(("click", "typer", "django.core.management")) for dotted in index.imports.values()
    ):
        return True
    return any(name in index.definitions for name in _called_by_module(context))


def is_run_by_its_module(context: Context) -> bool:
    """Whether the file's own statements call the traced function, as they do a script's `main`."""
    return context.route is None and context.frame.name in _called_by_module(context)


def _called_by_module(context: Context) -> list[str]:
    module = context.evaluator.codebase.index(context.frame.path).definitions.get(MODULE)
    return module.calls.split() if module else []
