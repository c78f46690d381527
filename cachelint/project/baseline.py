"""Accepted findings, counted and without line numbers."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cachelint.findings import Finding
from cachelint.project.baseline_file import Entry, read_entries, write_entries
from cachelint.project.baseline_places import Places
from cachelint.project.errors import ProjectError
from cachelint.project.files import Project, Scope
from cachelint.project.masking import MaskedSources
from cachelint.project.roots import is_root, marked_root


class Baseline:
    """One baseline file, as one run's projects use it and as that run would rewrite it."""

    def __init__(self, path: Path, roots: Sequence[Path], *, may_be_missing: bool) -> None:
        self.path = path
        anchors = {_anchor(path, root) for root in roots}
        if len(anchors) > 1:
            names = " and ".join(map(str, sorted(anchors)[:2]))
            raise ProjectError(f"{path} cannot serve both {names}; keep it in a repository that holds both")
        self.anchor = anchors.pop()
        """The folder that the entries' paths are relative to."""
        if os.path.lexists(path):
            self._unmatched = read_entries(path)
        elif may_be_missing:
            self._unmatched = Counter()
        else:
            raise ProjectError(f"the baseline {path} does not exist; create it with --update-baseline")
        self._kept: Counter[Entry] = Counter()
        self.added: Counter[Entry] = Counter()
        self.stale: Counter[Entry] = Counter()

    def match(
        self,
        project: Project,
        findings: Sequence[Finding],
        sources: MaskedSources,
        *,
        scope: Scope,
        is_reported: Callable[[Finding], bool],
        could_find: Callable[[str, str], bool],
    ) -> set[Finding]:
        """The findings that the baseline accepts.

        `findings` are the whole project's, so that a partial run agrees with a whole one.
        `could_find(code, path)` says whether this run would have seen such a finding.
        """
        prefix = "".join(f"{part}/" for part in project.root.relative_to(self.anchor).parts)
        entries = {
            each: Entry(prefix + each.span.path, each.code, each.symbol, sources.expression(each.span))
            for each in findings
        }
        accepted = {each for each in findings if self._take_exact(entries[each])}
        gone = [
            entry
            for entry in +self._unmatched
            if entry.path.startswith(prefix)
            and (project.config.strict or not entry.strict)
            and could_find(entry.code, entry.path.removeprefix(prefix))
        ]
        origins = {each: self._take_moved(entries[each], gone) for each in findings if each not in accepted}
        nearby = Places(sources.unmasked)
        for finding, moved in origins.items():
            entry = entries[finding]
            if origin := moved or self._take_nearby(finding, gone, prefix, nearby, sources):
                accepted.add(finding)
                self._kept[entry._replace(strict=origin.strict) if is_reported(finding) else origin] += 1
            elif is_reported(finding):
                self.added[entry._replace(strict=project.config.strict)] += 1
        for entry in gone:
            if self._unmatched[entry] and entry.path.removeprefix(prefix) in scope:
                self.stale[entry] = self._unmatched.pop(entry)
        return accepted

    def update(self) -> None:
        """Adds the new findings and drops the stale entries; what the run did not cover stays."""
        write_entries(self.path, self._kept + self._unmatched + self.added)

    def _take_exact(self, entry: Entry) -> bool:
        for candidate in (entry, entry._replace(strict=True)):
            if self._unmatched[candidate]:
                self._unmatched[candidate] -= 1
                self._kept[candidate] += 1
                return True
        return False

    def _take_moved(self, entry: Entry, gone: Iterable[Entry]) -> Entry | None:
        """An entry for the same definition in a file that no longer holds it."""
        for origin in gone:
            if origin[1:4] != entry[1:4] or not self._unmatched[origin]:
                continue
            # Top-level code has no name to follow, so it moves only with its whole file.
            if entry.symbol != "<module>" or not os.path.exists(self.anchor / origin.path):
                self._unmatched[origin] -= 1
                return origin
        return None

    def _take_nearby(
        self, finding: Finding, gone: Iterable[Entry], prefix: str, nearby: Places, sources: MaskedSources
    ) -> Entry | None:
        """An entry that names the same fault by another of its places, whose text is unchanged."""
        places: dict[str, set[tuple[str, str]]] = {}
        for origin in gone:
            if origin.code != finding.code or not self._unmatched[origin]:
                continue
            path = origin.path.removeprefix(prefix)
            if path not in places:
                places[path] = {
                    (symbol, sources.expression(span)) for symbol, span in nearby.of(finding, path)
                }
            if (origin.symbol, origin.expression) in places[path]:
                self._unmatched[origin] -= 1
                return origin
        return None


def _anchor(baseline: Path, root: Path) -> Path:
    """The project's root, or a folder above it where the baseline is kept for several projects."""
    home = marked_root(baseline.parent) or (None if is_root(root) else baseline.parent)
    return home if home and root.is_relative_to(home) else root
