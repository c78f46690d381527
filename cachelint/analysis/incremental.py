"""The analysis of one project, which does again only the work whose inputs have changed."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cachelint.analysis.collector import Collector
from cachelint.analysis.failures import Failures
from cachelint.analysis.jobs import PRINCIPALS, Job, JobResult
from cachelint.analysis.settings import unmatched_names
from cachelint.analysis.tasks import Summariser, Summary, Traced, Tracer, references_in
from cachelint.families.deployment import facts as deployment_facts
from cachelint.families.facts import Facts, from_text, to_text
from cachelint.findings import FileError
from cachelint.models import Models
from cachelint.principals.learning import Principals, learn
from cachelint.program.codebase import source_lines
from cachelint.program.edits import IMPORT_PREFIX, Edit
from cachelint.program.index import BASE_MARK, METHOD_MARK
from cachelint.program.modules import ModuleFinder
from cachelint.program.references import CALL_MARK, References
from cachelint.project.cache import CacheFile, digest, digest_of
from cachelint.project.config import Config
from cachelint.project.files import Project
from cachelint.project.snapshot import Snapshot
from cachelint.project.workers import Failure, Pool, default_count, forks

Progress = Callable[[float], None]
"""Takes the share of the work that is done."""

BYTES_PER_WORKER = 150_000
JOBS_PER_WORKER = 25
"""With less work than this, a forked worker costs more than it saves."""
_SPAWN_FACTOR = 8
LARGE_FILE_BYTES = 200_000
"""Nothing can interrupt the parser, so a larger file always goes to a worker."""
SAVED_PER_REDONE = 300
"""Writing this many files' or jobs' results takes as long as doing one again, so a small change waits."""

_SHARES = (0.0, 0.5, 0.8, 0.9, 0.95, 0.99)
"""Where the progress stands before summarising, and before and after each round of jobs."""


class Analysed(NamedTuple):
    version: str
    """A digest of the facts. Most edits leave it as it was, and with it the findings."""
    load_facts: Callable[[], Facts]
    errors: list[FileError]


class Analysis:
    """Holds what the last run worked out and no more, so its size stays that of the project."""

    def __init__(self, config: Config, summaries_file: CacheFile, results_file: CacheFile) -> None:
        self.is_repeatable = True
        """False after a crash or an overrun, which may have been the machine's fault."""
        self._config = config
        self._models = Models(config.models)
        self._files = summaries_file, results_file
        self._unsaved = 0
        """How many files were read, and jobs run, since the last save."""
        self._summaries = {key: Summary(*plain) for key, plain in (summaries_file.load() or {}).items()}
        versions, results, deployment = results_file.load() or ({}, [], ["", ""])
        self._versions: dict[str, str] = versions
        """Of each file and import name that a result rests on."""
        self._results = dict(map(_result_from_plain, results))
        self._deployment: list[str] = deployment
        """A digest of the deployment files, and their facts."""
        self._records: dict[str, Any] = {}

    def run(self, project: Project, snapshot: Snapshot, workers: int | None, progress: Progress) -> Analysed:
        self.is_repeatable = True
        workers = workers or default_count()
        earlier = self._summaries
        summaries, errors = self._summarise(project, snapshot, workers, progress)
        indexed = {path: summary for path, summary in summaries.items() if summary.index_text}
        finder = ModuleFinder(indexed, project.root.name, self._models.libraries)
        references = references_in(indexed)
        principals = learn((summary.signs for summary in indexed.values()), self._config)
        version = functools.cache(lambda name: _version(name, indexed, finder, references, principals))
        self._carry_results_over(version, earlier, indexed, snapshot)
        tracer = Tracer(snapshot, self._config, self._models, finder, indexed, principals)
        try:
            results = self._trace(indexed, references, tracer, workers, progress)
        finally:  # Also after an interruption, the results that are left belong to these versions.
            rested_on = set[str]().union(*((*r.consulted, *parts) for r, parts in self._results.values()))
            self._versions = {name: version(name) for name in rested_on}
        errors += [FileError(job.path, result.error) for job, result in results.items() if result.error]

        texts = [str(text) for result in results.values() for text in result.facts]
        texts += [text for summary in summaries.values() for text in summary.facts]
        deployment = self._read_deployment(project, snapshot)
        return Analysed(
            digest("\n".join([*texts, to_text(deployment), to_text(principals)]).encode()),
            functools.cache(lambda: self._facts(texts, deployment, principals)),
            [*dict.fromkeys(errors), *deployment.errors],
        )

    def _facts(
        self, texts: Sequence[str], deployment: deployment_facts.DeploymentFacts, principals: Principals
    ) -> Facts:
        self._records = {text: self._records.get(text) or from_text(text) for text in dict.fromkeys(texts)}
        records: dict[type, list[object]] = {}
        for record in self._records.values():
            records.setdefault(type(record), []).append(record)
        return Facts(self._config, records, deployment, principals)

    def concerned_by(self, project: Project, errors: Sequence[FileError]) -> dict[str, list[str]]:
        """After a run: for each file that could not be read or parsed, the files that it matters to."""
        parsed = {path for path, summary in self._summaries.items() if summary.index_text}
        failures = Failures(project, self._models, self._results)
        return {path: failures.concerned(path) for path, _ in errors if path not in parsed}

    def warnings(self, project: Project) -> list[str]:
        """After a run: what is wrong with the configuration."""
        own = {path: self._summaries[path] for path in project.python_files if path in self._summaries}
        return list(unmatched_names(project, own))

    def save(self) -> None:
        if self._unsaved * SAVED_PER_REDONE > len(self._summaries) + len(self._results):
            summaries_file, results_file = self._files
            summaries_file.save({key: summary.to_plain() for key, summary in self._summaries.items()})
            results_file.save([self._versions, list(self._results.items()), self._deployment])
            self._unsaved = 0

    def _summarise(
        self, project: Project, snapshot: Snapshot, workers: int, progress: Progress
    ) -> tuple[dict[str, Summary], list[FileError]]:
        # A migration that is named on the command line is read as Python, and otherwise as context.
        keys = {path: path for path in project.python_files}
        keys |= {path: f"/{path}" for path in project.context_files}
        known = {
            path: summary
            for path, key in keys.items()
            if (summary := self._summaries.get(key)) and summary.version == snapshot.versions[path]
        }
        stale = sorted(keys.keys() - known.keys(), key=lambda path: (-snapshot.sizes[path], path))
        errors = []
        if stale:
            count = _worth_starting(sum(snapshot.sizes[path] for path in stale) // BYTES_PER_WORKER, workers)
            large = [path for path in stale if count or snapshot.sizes[path] > LARGE_FILE_BYTES]
            advance = _stepper(progress, 0, len(stale))
            with Pool(Summariser(snapshot, self._config, self._models)) as pool:
                tasks = [(path, keys[path] != path) for path in stale]
                answers = pool.map(tasks[: len(large)], count or 1, advance)
                answers += pool.map(tasks[len(large) :], 0, advance)
            for path, answer in zip(stale, answers, strict=True):
                if isinstance(answer, Failure):
                    errors.append(FileError(path, answer.reason))
                    self.is_repeatable = False
                else:
                    known[path] = answer
            self._unsaved += len(stale)
        summaries = {path: known[path] for path in keys if path in known}
        self._summaries = {keys[path]: summary for path, summary in summaries.items()}
        errors += [FileError(path, summary.error) for path, summary in summaries.items() if summary.error]
        return summaries, sorted(errors)

    def _carry_results_over(
        self,
        version: Callable[[str], str],
        earlier: Mapping[str, Summary],
        indexed: Mapping[str, Summary],
        snapshot: Snapshot,
    ) -> None:
        """Drops the results that edits have touched, and renumbers the lines in the others."""
        changed = {name for name, before in self._versions.items() if version(name) != before}

        @functools.cache
        def edit(path: str) -> Edit | None:
            before, after = earlier.get(path), indexed.get(path)
            if not (before and after and before.version == self._versions[path]):
                return None
            lines = functools.cache(lambda: source_lines(after.index, snapshot.read(path)))
            return Edit(before.outline, after.outline, lines)

        def carried_over(traced: Traced) -> Traced | None:
            result, parts = traced
            if not changed.isdisjoint(result.consulted):
                return None
            for path in changed.intersection(parts):
                if (difference := edit(path)) is None or difference.touches(parts[path]):
                    return None
                if (facts := difference.moved(path, map(str, result.facts))) is None:
                    return None
                result = result._replace(facts=facts)
            return Traced(result, parts)

        if changed:
            self._results = {job: new for job, old in self._results.items() if (new := carried_over(old))}

    def _trace(
        self,
        indexed: Mapping[str, Summary],
        references: References,
        tracer: Tracer,
        workers: int,
        progress: Progress,
    ) -> dict[Job, JobResult]:
        valid = dict(self._results)
        used: dict[Job, Traced] = {}
        failed: dict[str, JobResult] = {}
        rounds: Iterator[int] = iter(range(1, len(_SHARES)))

        def run_round(jobs: Sequence[Job]) -> list[JobResult]:
            by_file: dict[str, list[Job]] = {}
            for job in jobs:
                if job not in valid and job.path not in failed:
                    by_file.setdefault(job.path, []).append(job)
            tasks = sorted(by_file.values(), key=len, reverse=True)
            count = _worth_starting(sum(map(len, tasks)) // JOBS_PER_WORKER, workers) or pool.size
            advance = _stepper(progress, next(rounds, len(_SHARES) - 1), len(tasks))
            for task, answer in zip(tasks, pool.map(tasks, count, advance), strict=True):
                self._unsaved += len(task)
                if isinstance(answer, Failure):
                    failed[task[0].path] = JobResult((), False, (), (), answer.reason)
                else:
                    valid.update(zip(task, answer, strict=True))
            used.update((job, valid[job]) for job in jobs if job in valid)
            return [failed.get(job.path) or valid[job].result for job in jobs]

        first = [Job(path, name, family) for path, each in indexed.items() for name, family in each.roots]
        collector = Collector(references, lambda path: indexed[path].index)
        with Pool(tracer) as pool:
            results = collector.collect(first, run_round)
        self._results = {job: traced for job, traced in used.items() if not traced.result.error}
        self.is_repeatable &= not failed and len(self._results) == len(used)
        return results

    def _read_deployment(self, project: Project, snapshot: Snapshot) -> deployment_facts.DeploymentFacts:
        if not project.deployment_files:
            return deployment_facts.DeploymentFacts()
        version = digest_of([(path, snapshot.versions[path]) for path in project.deployment_files])
        if version != self._deployment[0]:
            from cachelint.families.deployment.collect import collect

            self._deployment = [version, to_text(collect(project.deployment_files, snapshot.read))]
            self._unsaved += len(project.deployment_files)
        facts: deployment_facts.DeploymentFacts = from_text(
            self._deployment[1], deployment_facts.DeploymentFacts
        )
        return facts


def _worth_starting(shares_of_work: int, workers: int) -> int:
    """How many workers to use; 0 where this process would do as well alone."""
    count = min(workers, shares_of_work if forks() else shares_of_work // _SPAWN_FACTOR)
    return count if count > 1 else 0


def _stepper(progress: Progress, stage: int, steps: int) -> Callable[[], None]:
    start, end = _SHARES[stage], _SHARES[min(stage + 1, len(_SHARES) - 1)]
    shares = (start + (end - start) * done / steps for done in range(1, steps + 1))
    return lambda: progress(next(shares))


def _version(
    name: str,
    indexed: Mapping[str, Summary],
    finder: ModuleFinder,
    references: References,
    principals: Principals,
) -> str:
    if name in indexed:
        return indexed[name].version
    if name == PRINCIPALS:
        return " ".join(f"{each.word}:{each.kind}" for each in principals.learned)
    if name.startswith(IMPORT_PREFIX + CALL_MARK):
        return str(
            sorted(call[:2] for call in references.calls(name.removeprefix(IMPORT_PREFIX + CALL_MARK)))
        )
    if name.startswith(IMPORT_PREFIX + BASE_MARK):
        return str(references.subclasses(name.removeprefix(IMPORT_PREFIX + BASE_MARK)))
    if name.startswith(IMPORT_PREFIX + METHOD_MARK):
        return str(references.definers(name.removeprefix(IMPORT_PREFIX + METHOD_MARK)))
    return finder.version(name.removeprefix(IMPORT_PREFIX)) if name.startswith(IMPORT_PREFIX) else ""


def _result_from_plain(plain: list[Any]) -> tuple[Job, Traced]:
    def with_tuples(fields: list[Any]) -> list[Any]:
        return [tuple(item) if type(item) is list else item for item in fields]

    job, (result, parts) = plain
    return Job._make(with_tuples(job)), Traced(JobResult._make(with_tuples(result)), parts)
