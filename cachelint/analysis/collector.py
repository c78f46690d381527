"""Runs jobs in rounds: first the definitions that a trigger chose, then the callers that those ask for."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from cachelint import words
from cachelint.analysis.jobs import Job, JobResult
from cachelint.program.index import FileIndex
from cachelint.program.references import CallSite, References

# Budgets and no verdicts: a site that still waits for its callers beyond them is judged where it stands.
MOST_HOPS = 7
MOST_REPEATED_EVENTS = 10_000
"""For all the callers, or all the subclasses, of one job together."""
THIN_WRAPPER_EVENTS = 700
"""A job with fewer is traced from its callers however many they are."""
_MANY_CALLERS = 30
_ONLY_BARE = frozenset({None})
_STORE_WORDS = words.LISTS["cache"] | {"store", "index", "vector"}


class Collector:
    def __init__(self, references: References, index_of: Callable[[str], FileIndex]) -> None:
        self._references = references
        self._index_of = index_of
        self._called: dict[tuple[str, str], set[str]] = {}

    def collect(
        self, first: Iterable[Job], run: Callable[[Sequence[Job]], Sequence[JobResult]]
    ) -> dict[Job, JobResult]:
        """The last result for each definition, in a stable order."""
        waiting = {job: job for job in first}
        hops = dict.fromkeys(waiting, 0)
        done: dict[Job, tuple[Job, JobResult]] = {}
        while waiting:
            ready = self._callees_first(waiting)
            jobs = [waiting.pop(bare) for bare in ready]
            done.update(zip(ready, zip(jobs, run(jobs), strict=True), strict=True))
            for asker in (bare for bare in ready if hops[bare] < MOST_HOPS):
                for bare, helpers in self._followers(*done[asker]):
                    known = waiting.get(bare) or (done[bare][0] if bare in done else None)
                    job = bare._replace(descend=tuple(sorted(helpers.union(known.descend if known else ()))))
                    if job != known:
                        waiting[bare] = job
                    hops[bare] = min(hops.get(bare, MOST_HOPS), hops[asker] + 1)
        return dict(done[bare] for bare in sorted(done))

    def _callees_first(self, waiting: Collection[Job]) -> list[Job]:
        """A job is held back while one that it may call can still ask for it, so that it runs only once."""
        names: dict[str, set[str]] = {}
        for job in waiting:
            names.setdefault(job.family, set()).add(_called_as(job.name))
        awaits = {job: self._calls(job.path, job.name) & names[job.family] for job in waiting}
        if ready := [job for job, awaited in awaits.items() if not awaited]:
            return sorted(ready)
        # Names form cycles. Letting the most awaited go first frees the most.
        counts = Counter((job.family, name) for job, awaited in awaits.items() for name in awaited)
        most = max(counts.values())
        return sorted(job for job in waiting if 2 * counts[job.family, _called_as(job.name)] > most)

    def _calls(self, path: str, name: str) -> set[str]:
        if (path, name) not in self._called:
            calls = self._index_of(path).definitions[name].calls.split()
            self._called[path, name] = {call.rpartition(".")[2] for call in calls} - {_called_as(name)}
        return self._called[path, name]

    def _followers(self, job: Job, result: JobResult) -> Iterator[tuple[Job, set[str]]]:
        """The callers and subclasses that a job asks for, each with the helpers that it is to enter."""
        affordable = MOST_REPEATED_EVENTS // max(result.events, 1)
        callers = self._callers(job) if result.wants_callers else []
        is_affordable = len(callers) <= affordable or result.events < THIN_WRAPPER_EVENTS
        if is_affordable and len(callers) <= result.wants_callers:
            helpers = {*job.descend, f"{job.path}:{job.name}"}
            yield from ((Job(path, name, job.family), helpers) for path, name in callers)
        subclasses = [] if job.receiver else self._overriding(job, result.overridden)
        if len(subclasses) <= affordable:
            yield from ((job._replace(receiver=each, descend=()), set(job.descend)) for each in subclasses)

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
