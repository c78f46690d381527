"""Which of the files that could not be analysed matter, and to which other files."""

import os
import re
from collections.abc import Callable, Iterable, Mapping

from cachelint.analysis.jobs import Job
from cachelint.analysis.tasks import Traced
from cachelint.families import registry
from cachelint.families.deployment.relevance import plainly_launches
from cachelint.models import Models
from cachelint.program.edits import IMPORT_PREFIX
from cachelint.program.triggers import calls_in
from cachelint.project.documents import MAX_FILE_BYTES, decode, read_bytes
from cachelint.project.files import Project

_MOST_SEARCHED_BYTES = 50_000_000


class Failures:
    """Such a file has no syntax tree, so it is judged by its text and its name, erring towards failure."""

    def __init__(self, project: Project, models: Models, traced: Mapping[Job, Traced]) -> None:
        self._project = project
        self._triggers = [family.trigger(models) for family in registry.FAMILIES]
        self._traced = {job: each for job, each in traced.items() if _has_site(each)}

    def concerned(self, path: str) -> list[str]:
        """The files whose findings may be wrong without this one. If there are none, it is skipped."""
        if path in self._project.deployment_files:
            return [path] if self._may_hold(path, self._is_deployment) else []
        if path not in self._project.python_files:
            return [path]
        name = IMPORT_PREFIX + _module_name(path)
        users = {
            user
            for job, (result, parts) in self._traced.items()
            if name in result.consulted
            for user in (job.path, *parts)
        }
        if self._may_hold(path, self._has_trigger):
            users.add(path)
        users.update(self._called_from(path))
        return sorted(users | {path}) if users else []

    def _may_hold(self, path: str, test: Callable[[str], bool]) -> bool:
        text = self._text(path)
        return text is None or test(text)

    def _text(self, path: str) -> str | None:
        try:
            data = self._project.overlays.get(path)
            return decode(data or read_bytes(self._project.root / path, _MOST_SEARCHED_BYTES), "replace")
        except OSError:
            return None

    def _is_deployment(self, text: str) -> bool:
        # A file within the limit is reported only if the reader found that it matters.
        return len(text.encode()) <= MAX_FILE_BYTES or plainly_launches(text)

    def _has_trigger(self, text: str) -> bool:
        lowered, called = text.lower(), calls_in(text)
        names = called | {name.rpartition(".")[2] for name in called}
        return any(trigger.matches(text, lowered, names) for trigger in self._triggers)

    def _called_from(self, path: str) -> Iterable[str]:
        """A caller may supply a site's key or its identity."""
        text = self._text(path) or ""
        words = set(re.findall(r"\w+", text))
        for job, (result, _) in self._traced.items():
            owner, _, function = job.name.partition("#")[0].rpartition(".")
            is_named = (owner if function.startswith("__") else function) in words
            if is_named and (result.wants_callers or _module_name(job.path) in words):
                yield job.path


def _has_site(traced: Traced) -> bool:
    return bool(traced.result.facts or traced.result.wants_callers)


def _module_name(path: str) -> str:
    return os.path.splitext(path)[0].removesuffix("/__init__").rpartition("/")[2]
