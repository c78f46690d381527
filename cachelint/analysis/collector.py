"""Runs jobs in rounds: first the definitions that a trigger chose, then the callers that those ask for."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from cachelint import words
from cachelint.analysis.jobs import Job, JobResult
from cachelint.program.index import FileIndex
from cachelint.program.references import CallSite, References

MOST_ROUNDS = 8
"""A budget and no verdict: a site that still waits for its callers then is unresolved."""
_MANY_CALLERS = 30
_ONLY_BARE = frozenset({None})
_STORE_WORDS = words.LISTS["cache"] | {"store", "index", "vector"}


class Collector:
    def __init__(self, references: References, index_of: Callable[[str], FileIndex]) -> None:
        self._references = references
        self._index_of = index_of

    def collect(
        self, first: Iterable[Job], run: Callable[[Sequence[Job]], Sequence[JobResult]]
    ) -> dict[Job, JobResult]:
        """The last result for each definition, in a stable order."""
        latest: dict[Job, tuple[Job, JobResult]] = {}
        jobs = sorted(first)
        for _ in range(MOST_ROUNDS):
            results = list(zip(jobs, run(jobs), strict=True))
            latest.update({job._replace(descend=()): (job, result) for job, result in results})
            if not (jobs := self._next_jobs(results, {plain: job for plain, (job, _) in latest.items()})):
                break
        return dict(latest[plain] for plain in sorted(latest))

    def _next_jobs(self, results: Sequence[tuple[Job, JobResult]], done: Mapping[Job, Job]) -> list[Job]:
        descend: dict[Job, set[str]] = {}
        for job, result in results:
            callers = self._callers(job) if result.wants_callers else []
            for path, name in callers if len(callers) <= result.wants_callers else ():
                caller = descend.setdefault(Job(path, name, job.family), set())
                caller.update(job.descend, [f"{job.path}:{job.name}"])
            for receiver in self._overriding(job, result.overridden) if not job.receiver else ():
                descend.setdefault(job._replace(receiver=receiver, descend=()), set()).update(job.descend)
        jobs = []
        for plain, helpers in descend.items():
            before = done.get(plain)
            job = plain._replace(descend=tuple(sorted(helpers.union(before.descend if before else ()))))
            if job != before:
                jobs.append(job)
        return sorted(jobs)

    def _callers(self, job: Job) -> list[tuple[str, str]]:
        name = _called_as(job.name)
        owner = job.name.rpartition(".")[0] if not job.name.endswith(".__init__") else ""
        found = [
            call
            for call in self._references.calls(name)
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

    def _may_import(self, call: CallSite, path: str, name: str) -> bool:
        """False for a call of some other function or method of the same name."""
        index = self._index_of(call.path)
        if call.path == path or (None in call.receivers and name not in index.definitions):
            return True
        module = path.removesuffix(".py").removesuffix("/__init__").split("/")
        imported = (index.imports.get(receiver or "", receiver or "") for receiver in call.receivers)
        return any(dotted.rpartition(".")[2] in module for dotted in imported)

    def _overriding(self, job: Job, members: Sequence[str]) -> list[str]:
        """The subclasses that inherit the job's method, and replace one of these methods or attributes."""
        owner, _, method = job.name.rpartition(".")
        found, seen = [], [(job.path, owner)] if members else []
        for _, base in seen:
            for path, name in self._references.subclasses(base.rpartition(".")[2]):
                index = self._index_of(path)
                if (path, name) not in seen and f"{name}.{method}" not in index.definitions:
                    seen.append((path, name))
                    attributes = index.classes[name].attributes
                    if any(f"{name}.{m}" in index.definitions or m in attributes for m in members):
                        found.append(f"{path}:{name}")
        return found


def _called_as(qualified: str) -> str:
    names = qualified.partition("#")[0].split(".")
    return names[-2] if names[-1] in ("__init__", "__call__") and len(names) > 1 else names[-1]
