"""Which files may hold deployment configuration, judged by name alone."""

import re

_TEMPLATE = r"(\.(template|tmpl|tpl|j2|jinja2?|in))?"

DEPLOYMENT_FILES = (
    rf"\.(?i:ya?ml|conf|nginx|vhost|acl|redis|sh|bash|zsh|sbatch|slurm|service|dockerfile){_TEMPLATE}$"
    r"|(^|/)(Dockerfile|Containerfile|Procfile)([._-][^/]*)?$"
    r"|(^|/)sites-(available|enabled)/[^/]+$"
    r"|(^|/)[^/]*nginx[^/]*(/[^/]+)*\.(template|tmpl|tpl|j2|inc)$"
)
"""A regular expression to search POSIX paths with; the pre-commit hook's `files` holds the same one."""

_search = re.compile(DEPLOYMENT_FILES).search


def is_deployment_file(relative_path: str) -> bool:
    return not relative_path.endswith((".py", ".pyi")) and _search(relative_path) is not None
