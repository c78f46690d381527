"""Runs jobs in rounds: first the definitions that a trigger chose, then the callers that those ask for."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from cachelint.analysis.jobs import Job, JobResult
from cachelint.principals import words
from cachelint.program.index import BASE_MARK, FileIndex

ROUNDS = 4
"""The definition that holds a site, and three levels of callers."""
_MANY_CALLERS = 30
_MOST_SUBCLASSES = 20
_ONLY_BARE = frozenset({None})
_STORE_WORDS = frozenset({"cache", "redis", "store", "kv", "memo", "index", "vector"})


class _Call(NamedTuple):
    path: str
    caller: str
    receivers: Set[str | None]


class Collector:
    def __init__(self, called: Mapping[str, Set[str]], index_of: Callable[[str], FileIndex]) -> None:
        self._called = called
        """For each file, its `Indexed.called`."""
        self._index_of = index_of
        self._subclasses: dict[str, list[tuple[str, str]]] = {}
        self._calls: dict[str, list[_Call]] = {}

    def collect(
        self, first: Iterable[Job], run: Callable[[Sequence[Job]], Sequence[JobResult]]
    ) -> dict[Job, JobResult]:
        """The last result for each definition, in a stable order."""
        latest: dict[Job, tuple[Job, JobResult]] = {}
        jobs = sorted(first)
        for number in range(ROUNDS):
            results = list(zip(jobs, run(jobs), strict=True))
            latest.update({job._replace(descend=()): (job, result) for job, result in results})
            if number < ROUNDS - 1:
                jobs = self._next_jobs(results, {plain: job for plain, (job, _) in latest.items()})
        return dict(latest[plain] for plain in sorted(latest))

    def _next_jobs(self, results: Sequence[tuple[Job, JobResult]], done: Mapping[Job, Job]) -> list[Job]:
        asking = [job for job, result in results if result.wants_callers]
        self._find_calls({_called_as(job.name) for job in asking})
        descend: dict[Job, set[str]] = {}
        for job in asking:
            for path, name in self._callers(job):
                caller = descend.setdefault(Job(path, name, job.family), set())
                caller.update(job.descend, [f"{job.path}:{job.name}"])
        for job, result in results:
            for receiver in self._overriding(job, result.overridden) if not job.receiver else ():
                descend.setdefault(job._replace(receiver=receiver, descend=()), set()).update(job.descend)
        jobs = []
        for plain, helpers in descend.items():
            before = done.get(plain)
            job = plain._replace(descend=tuple(sorted(helpers.union(before.descend if before else ()))))
            if job != before:
                jobs.append(job)
        return sorted(jobs)

    def _find_calls(self, names: set[str]) -> None:
        names -= self._calls.keys()
        self._calls.update({name: [] for name in names})
        for path, called in self._called.items() if names else ():
            for name in names & called:
                self._calls[name] += [_Call(path, *found) for found in self._index_of(path).callers_of(name)]

    def _callers(self, job: Job) -> list[tuple[str, str]]:
        name = _called_as(job.name)
        owner = job.name.rpartition(".")[0] if not job.name.endswith(".__init__") else ""
        found = [
            call
            for call in self._calls[name]
            if (not owner or call.receivers != _ONLY_BARE)
            and (call.caller != job.name or call.path != job.path)
        ]
        if not owner:
            found = [call for call in found if self._may_import(call, job.path, name)]
        is_distinctive = len(words.words(name)) > 2 or not _STORE_WORDS.isdisjoint(words.words(name))
        if len(found) > _MANY_CALLERS and not is_distinctive:
            # A name as common as `get`: keep the calls whose receiver is named like this class or module.
            stem = job.path.removesuffix(".py").rpartition("/")[2]
            telling = _STORE_WORDS.union(words.words(owner or stem))
            likely = {
                receiver
                for receiver in set[str | None]().union(*(call.receivers for call in found))
                if (not owner if receiver is None else not telling.isdisjoint(words.words(receiver)))
            }
            nearby = likely | {"self", "cls", "", None}
            found = [c for c in found if not c.receivers.isdisjoint(nearby if c.path == job.path else likely)]
        return [(call.path, call.caller) for call in found]

    def _may_import(self, call: "_Call", path: str, name: str) -> bool:
        """False for a call of some other function or method of the same name."""
        index = self._index_of(call.path)
        if call.path == path or (None in call.receivers and name not in index.definitions):
            return True
        module = path.removesuffix(".py").removesuffix("/__init__").split("/")
        imported = (index.imports.get(receiver or "", receiver or "") for receiver in call.receivers)
        return any(dotted.rpartition(".")[2] in module for dotted in imported)

    def _subclasses_of(self, base: str) -> list[tuple[str, str]]:
        if base not in self._subclasses:
            mark = BASE_MARK + base
            self._subclasses[base] = [
                (path, name)
                for path, called in self._called.items()
                if mark in called
                for name, entry in self._index_of(path).classes.items()
                if any(written.rpartition(".")[2] == base for written in entry.bases)
            ]
        return self._subclasses[base]

    def _overriding(self, job: Job, methods: Sequence[str]) -> list[str]:
        if not methods:
            return []
        owner, _, method = job.name.rpartition(".")
        found, seen = [], [(job.path, owner)]
        for _, base in seen:
            for path, name in self._subclasses_of(base.rpartition(".")[2]):
                defined = self._index_of(path).definitions
                if (path, name) not in seen and f"{name}.{method}" not in defined:
                    seen.append((path, name))
                    if any(f"{name}.{hook}" in defined for hook in methods):
                        found.append(f"{path}:{name}")
        return found[:_MOST_SUBCLASSES]


def _called_as(qualified: str) -> str:
    names = qualified.partition("#")[0].split(".")
    return names[-2] if names[-1] in ("__init__", "__call__") and len(names) > 1 else names[-1]
