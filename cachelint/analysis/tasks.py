"""The two kinds of work on one file, summarising and tracing. Both answer in the form that is cached."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachelint.analysis.jobs import Job, JobResult, JobRunner
from cachelint.families import registry
from cachelint.families.facts import to_text
from cachelint.models import Models
from cachelint.principals.learning import Principals
from cachelint.principals.signs import signs_in
from cachelint.program import edits
from cachelint.program.codebase import Codebase
from cachelint.program.index import FileIndex, build_index
from cachelint.program.modules import ModuleFinder
from cachelint.program.parsing import OutOfResources, ParseError, decode, parse
from cachelint.program.references import References
from cachelint.project.config import Config
from cachelint.project.limits import bounded
from cachelint.project.snapshot import Snapshot
from cachelint.project.workers import Failure

SECONDS_PER_FILE = 10.0
SECONDS_PER_JOB = 5.0


@dataclass
class Summary:
    """All that is learnt from one file alone."""

    version: str
    error: str = ""
    index_text: str = ""
    """Empty for a file that is only read for context."""
    text_digests: str = ""
    roots: Sequence[Sequence[str]] = ()
    called_text: str = ""
    signs: Mapping[str, int] = field(default_factory=dict)
    facts: Sequence[str] = ()

    def to_plain(self) -> list[Any]:
        return [getattr(self, name) for name in self.__dataclass_fields__]

    @functools.cached_property
    def index(self) -> FileIndex:
        return FileIndex.from_plain(json.loads(self.index_text))

    @functools.cached_property
    def called(self) -> frozenset[str]:
        return frozenset(self.called_text.split())

    @property
    def outline(self) -> edits.Outline:
        return edits.Outline(self.index, self.text_digests)

    def __reduce__(self) -> tuple[type["Summary"], tuple[Any, ...]]:
        return Summary, tuple(self.to_plain())


def references_in(summaries: Mapping[str, Summary]) -> References:
    return References({path: each.called for path, each in summaries.items()}, lambda p: summaries[p].index)


class Summariser:
    def __init__(self, snapshot: Snapshot, config: Config, models: Models) -> None:
        self._arguments = snapshot, config, models
        self._snapshot = snapshot
        self._config = config
        self._triggers = models.derived(
            Summariser, lambda: {family.name: family.trigger(models) for family in registry.FAMILIES}
        )

    def __reduce__(self) -> tuple[type["Summariser"], tuple[Any, ...]]:
        return Summariser, self._arguments

    def __call__(self, task: tuple[str, bool]) -> Summary | Failure:
        path, is_context = task
        with bounded(SECONDS_PER_FILE):
            return self._context(path) if is_context else self._python(path)

    def _python(self, path: str) -> Summary | Failure:
        version = self._snapshot.versions[path]
        try:
            text = decode(self._snapshot.read(path))
            parsed = parse(text)
        except OutOfResources as error:
            return Failure(str(error))
        except (OSError, ParseError) as error:
            return Summary(version, str(error))
        index, roots, called = build_index(parsed.tree, parsed.text, self._triggers)
        index.lowered = None if parsed.text == text else parsed.text
        index_text = json.dumps(index.to_plain(), separators=(",", ":"), check_circular=False)
        signs = signs_in(text, self._config.tenant_words)
        digests = edits.text_digests(index, parsed.text.split("\n"))
        return Summary(version, "", index_text, digests, roots, " ".join(called), signs)

    def _context(self, path: str) -> Summary:
        version = self._snapshot.versions[path]
        try:
            text = self._snapshot.read(path).decode("utf-8-sig", "replace")
        except OSError:
            return Summary(version)
        readers = [family.read_context for family in registry.FAMILIES if family.read_context]
        return Summary(version, facts=[to_text(record) for read in readers for record in read(path, text)])


class Traced(NamedTuple):
    result: JobResult
    """Its `consulted` holds only import names."""
    parts: dict[str, str]
    """What it used of each file."""


class Tracer:
    """Runs one file's jobs. Their facts come back as text, so that fresh and cached ones cannot differ."""

    def __init__(
        self,
        snapshot: Snapshot,
        config: Config,
        models: Models,
        finder: ModuleFinder,
        summaries: Mapping[str, Summary],
        principals: Principals,
    ) -> None:
        self._arguments = snapshot, config, models, finder, summaries, principals
        references = references_in(summaries)
        self._codebase = Codebase(finder, references, lambda path: summaries[path].index, snapshot.read)
        self._runner = JobRunner(self._codebase, models, config, principals.vocabulary(config))

    def __reduce__(self) -> tuple[type["Tracer"], tuple[Any, ...]]:
        return Tracer, self._arguments

    def __call__(self, jobs: Sequence[Job]) -> list[Traced]:
        results = []
        for job in jobs:
            self._codebase.trim()
            with bounded(SECONDS_PER_JOB):
                result = self._runner.run(job)
            facts = tuple(map(to_text, result.facts))
            imports, parts = edits.split(result.consulted)
            results.append(Traced(result._replace(facts=facts, consulted=imports), parts))
        return results
