"""Names in the configuration that match nothing in the project, and so have no effect."""

import re
from collections.abc import Iterator, Mapping

from cachelint.analysis.tasks import Summary
from cachelint.models import is_under
from cachelint.project.config import Config
from cachelint.project.files import Project
from cachelint.project.sources import Sources
from cachelint.words import stem


def unmatched_names(project: Project, summaries: Mapping[str, Summary]) -> Iterator[str]:
    config, sources = project.config, Sources(project)

    def mentioning(pattern: str) -> Iterator[str]:
        search = re.compile(pattern).search
        return (path for path in summaries if search("\n".join(sources.lines(path))))

    for setting, name in _dotted_names(config):
        if not any(_has_name(path, summary, name) for path, summary in summaries.items()):
            yield f"{setting}: nothing in the project defines or imports {name!r}"
    for kind in ("tenant", "user", "session", "credential"):
        for word in getattr(config, f"{kind}_words"):
            if not any(mentioning("(?i)" + "[_-]?".join(map(re.escape, stem(word))))):
                yield f"{kind}-words: no Python file in the project uses {word!r}"


def _dotted_names(config: Config) -> Iterator[tuple[str, str]]:
    yield from (("scoped-clients", name) for name in config.scoped_clients)
    yield from (("key-builders", name) for name in config.key_builders)
    if config.key_builder:
        yield "key-builder", config.key_builder


def _has_name(path: str, summary: Summary, name: str) -> bool:
    """Takes every name that the analysis could match: a definition, a package, or part of a library."""
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    if f".{name}." in f".{module}.":
        return True
    first, last = name.partition(".")[0], name.rpartition(".")[2]
    if not summary.index_text or (last not in summary.index_text and first not in summary.index_text):
        return False
    index = summary.index
    own = (*index.definitions, *index.classes, *index.variables, *index.imports)
    if any(f".{module}.{each}".endswith(f".{name}") for each in own):
        return True
    is_called = last in summary.called
    return any(
        f".{imported}".endswith(f".{name}")
        or is_under(imported, [name])
        or (is_called and is_under(name, [imported]))
        for imported in (*index.imports.values(), *index.stars)
    )
