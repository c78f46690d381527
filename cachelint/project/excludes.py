"""What a walk leaves out: the default excludes, `exclude` and .gitignore files."""

import os
from pathlib import Path
from typing import NamedTuple

from cachelint.project.config import Config
from cachelint.project.documents import decode, read_bytes
from cachelint.project.patterns import Patterns
from cachelint.project.roots import repository_root

# Only names that are never a service's own source. `build`, `env` and `venv` are judged by what they hold.
_SKIPPED_FOLDERS = frozenset(
    {
        *(".git", ".hg", ".svn", ".jj", ".tox", ".nox", ".eggs", ".venv", ".direnv", ".pixi", ".terraform"),
        *(".cachelint_cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
        *(".ipynb_checkpoints", "__pycache__", "__pypackages__", "node_modules"),
        *("site-packages", "dist-packages", "tests", "test", "__tests__"),
    }
)
_MIGRATION_FOLDERS = frozenset({"migrations", "alembic"})
_ANY_FILE = "any-module.py"


class Excludes(NamedTuple):
    """The exclusions in force in one folder."""

    configured: Patterns | None
    gitignores: tuple[Patterns, ...]
    """Innermost first."""
    respect_gitignore: bool
    in_migrations: bool = False

    @classmethod
    def at_root(cls, root: Path, config: Config) -> "Excludes":
        """Includes the .gitignore files above the root, where the project is part of a repository."""
        top = repository_root(root) if config.respect_gitignore else None
        above = [folder for folder in root.parents if top and folder.is_relative_to(top)]
        gitignores = tuple(
            Patterns(lines, prepend=f"{root.relative_to(folder).as_posix()}/")
            for folder in above
            if (lines := _gitignore_lines(str(folder)))
        )
        return cls(
            Patterns.configured(config.exclude) if config.exclude else None,
            tuple(patterns for patterns in gitignores if not _hides_all(patterns, "")),
            config.respect_gitignore,
        )

    def with_gitignore(self, folder: str, prefix: str) -> "Excludes":
        lines = _gitignore_lines(folder) if self.respect_gitignore else []
        if not lines:
            return self
        return self._replace(gitignores=(Patterns(lines, strip=len(prefix)), *self.gitignores))

    def entering(self, path: str, name: str) -> "Excludes":
        if name in _MIGRATION_FOLDERS and not self.takes_back(path, name, True):
            return self._replace(in_migrations=True)
        return self

    def lifted(self, prefix: str) -> "Excludes":
        """For a folder that the user named: without whatever would hide all that it holds."""
        return Excludes(
            None if self.configured and _hides_all(self.configured, prefix) else self.configured,
            tuple(patterns for patterns in self.gitignores if not _hides_all(patterns, prefix)),
            self.respect_gitignore,
        )

    def takes_back(self, path: str, name: str, is_folder: bool) -> bool:
        return self.configured is not None and self.configured.verdict(path, name, is_folder) is False

    def skips(self, path: str, name: str, is_folder: bool, absolute: str) -> bool:
        if self.configured and (verdict := self.configured.verdict(path, name, is_folder)) is not None:
            return verdict
        if _is_skipped_folder(name, absolute) if is_folder else _is_test_file(name):
            return True
        for patterns in self.gitignores:
            if (verdict := patterns.verdict(path, name, is_folder)) is not None:
                return verdict
        return False


def _hides_all(patterns: Patterns, prefix: str) -> bool:
    return bool(patterns.verdict(prefix + _ANY_FILE, _ANY_FILE, False))


def _gitignore_lines(folder: str) -> list[str]:
    try:
        return decode(read_bytes(os.path.join(folder, ".gitignore")), "replace").splitlines()
    except OSError:
        return []


def _is_test_file(name: str) -> bool:
    if name.startswith("test_"):
        return name.endswith(".py")
    return name.endswith("_test.py") or name in ("conftest.py", "tests.py")


def _is_skipped_folder(name: str, absolute: str) -> bool:
    if name in _SKIPPED_FOLDERS:
        return True
    if name == "lib" or name.startswith(("lib.", "bdist.")):
        # The copy of the source that setuptools leaves in build/.
        parent = os.path.dirname(absolute)
        if os.path.basename(parent) == "build" and not os.path.exists(f"{parent}/__init__.py"):
            project = os.path.dirname(parent)
            return any(os.path.exists(f"{project}/{file}") for file in ("pyproject.toml", "setup.py"))
    return False


def is_environment(names: set[str]) -> bool:
    """Whether a folder with these entries is a virtual or conda environment."""
    return "pyvenv.cfg" in names or "conda-meta" in names
