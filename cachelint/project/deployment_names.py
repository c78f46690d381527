"""Which files may hold deployment configuration, and of what kind, judged by name alone."""

import re

_TEMPLATE = r"\.(template|tmpl|tpl|j2|jinja2?|in)"
_ENV_FILE = r"(^|/)\.env([._-][^/]*)?$|\.env(\.(example|sample|template))?$"

DEPLOYMENT_FILES = (
    rf"\.(?i:ya?ml|conf|nginx|vhost|acl|redis|sh|bash|zsh|sbatch|slurm|service|dockerfile)({_TEMPLATE})?$"
    r"|(^|/)(Dockerfile|Containerfile|Procfile)([._-][^/]*)?$"
    r"|(^|/)sites-(available|enabled)/[^/]+$"
    r"|(^|/)[^/]*nginx[^/]*(/[^/]+)*\.(template|tmpl|tpl|j2|inc)$"
    rf"|{_ENV_FILE}"
)
"""A regular expression to search POSIX paths with; the pre-commit hook's `files` holds the same one."""

_search = re.compile(DEPLOYMENT_FILES).search


def is_deployment_file(relative_path: str) -> bool:
    return not relative_path.endswith((".py", ".pyi")) and _search(relative_path) is not None


def without_template_suffix(path: str) -> str:
    return re.sub(f"{_TEMPLATE}$", "", path)


def is_yaml(path: str) -> bool:
    return without_template_suffix(path.lower()).endswith((".yml", ".yaml"))


def is_shell_script(path: str) -> bool:
    return without_template_suffix(path.lower()).endswith((".sh", ".bash", ".zsh", ".sbatch", ".slurm"))


def is_dockerfile(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    named = "dockerfile" in name or name.startswith("containerfile")
    return named and not (is_yaml(path) or is_shell_script(path) or name.endswith((".md", ".dockerignore")))


def is_env_file(path: str) -> bool:
    return re.search(_ENV_FILE, path) is not None and not (is_yaml(path) or is_shell_script(path))


def may_be_nginx(path: str) -> bool:
    return not (is_yaml(path) or is_shell_script(path) or is_dockerfile(path) or is_env_file(path))
