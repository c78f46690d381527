"""From the paths on a command line to the projects that hold them."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cachelint.project.config import ModelCheck, load_config
from cachelint.project.errors import ProjectError
from cachelint.project.files import Project, Scope, discover
from cachelint.project.roots import group_by_root, marked_root
from cachelint.project.walk import Walk


def find_projects(
    paths: Iterable[Path],
    overlays: Mapping[Path, bytes],
    *,
    strict: bool | None,
    force_exclude: bool,
    check_models: ModelCheck,
) -> tuple[list[tuple[Project, Scope]], dict[Path, ProjectError]]:
    """Each project that the located `paths` touch with the part of it that they name, outermost first.

    Second comes the fault of each project whose settings cannot be read.
    """
    projects, faults = [], {}
    pending = group_by_root(paths)
    while pending:
        root = min(pending)
        named = [_relative(path, root) for path in pending.pop(root)]
        if force_exclude and _excluded_from_outside(root):
            continue
        try:
            config = load_config(root, check_models)
        except ProjectError as error:
            faults[root] = error
            continue
        if strict is not None:
            config = replace(config, strict=strict)
        included = named
        if force_exclude:
            walk = Walk(root, config)
            named = [path for path in named if not walk.is_excluded(path)]
            included = [path for path in named if not os.path.isdir(root / path)]
        if not named:
            continue
        own = {_relative(path, root): text for path, text in overlays.items() if path.is_relative_to(root)}
        project, scope = discover(root, config, included, own), Scope(named)
        for nested in project.nested_roots:
            if nested in scope:
                pending.setdefault(root / nested, []).append(root / nested)
        projects.append((project, scope))
    return projects, faults


def _relative(path: Path, root: Path) -> str:
    return "/".join(path.parts[len(root.parts) :])


def _excluded_from_outside(root: Path) -> bool:
    """Whether the project that the command runs in excludes this one, as a hook must respect."""
    outer = marked_root(Path(os.getcwd()))
    if outer is None or outer not in root.parents:
        return False
    return Walk(outer, load_config(outer)).is_excluded(_relative(root, outer))
