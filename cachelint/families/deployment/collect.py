"""Deployment files in, facts out."""

import re
from collections.abc import Callable, Sequence

from cachelint.families.deployment import dockerfile, environment, redis_acl, relevance, units
from cachelint.families.deployment.engines import Surroundings
from cachelint.families.deployment.facts import DeploymentFacts, LlmProxy
from cachelint.families.deployment.files import Files
from cachelint.families.deployment.processes import Processes
from cachelint.families.deployment.templates import without_actions
from cachelint.families.deployment.words import Word, base_name
from cachelint.project import deployment_names

_CONTAINER_SCRIPT = re.compile(r"entry-?point|(?:^|/)\.?(?:docker|containers?)/")


def collect(paths: Sequence[str], read: Callable[[str], bytes]) -> DeploymentFacts:
    """`paths` are all the project's deployment files; `read` is called once for each and for no other."""
    files = Files(paths, read)
    relevant = sorted(relevance.relevant_files(files.texts))
    processes = Processes(files, relevant)
    embedded: dict[str, Word] = {}
    proxies: list[LlmProxy] = []
    # Outermost first: compose builds a Dockerfile, which runs a script.
    if any(map(deployment_names.is_yaml, relevant)):
        from cachelint.families.deployment.yaml_files import read_yaml_files

        embedded, proxies = read_yaml_files(files, relevant, processes)
    for path in sorted(relevant, key=lambda path: (deployment_names.is_shell_script(path), path)):
        if path not in processes.followed and not (
            deployment_names.is_yaml(path) or deployment_names.is_env_file(path)
        ):
            with files.reading(path, relevance.plainly_launches(files.texts[path])):
                _read_file(files, path, processes)
    embedded |= {f"{text.span.path}/{number}": text for number, text in enumerate(processes.written)}
    grants = [*processes.grants, *(g for text in embedded.values() for g in redis_acl.grants_in_text(text))]
    for path in filter(deployment_names.is_env_file, files.texts):
        processes.endpoints += environment.endpoints(files.variables(path))

    facts = DeploymentFacts()
    if any(relevance.mentions_nginx_cache(files.texts[path]) for path in relevant):
        from cachelint.families.deployment.nginx import read_nginx

        facts = read_nginx(files, embedded)
    return DeploymentFacts(
        launches=tuple(dict.fromkeys(processes.launches)),
        endpoints=tuple(dict.fromkeys(processes.endpoints)),
        proxies=tuple(proxies),
        proxy_hosts=tuple(processes.proxy_hosts),
        redis_users=tuple(redis_acl.users(sorted(grants, key=lambda grant: grant.name.span))),
        locations=facts.locations,
        status_headers=facts.status_headers,
        errors=tuple(sorted(files.errors.values())),
    )


def _read_file(files: Files, path: str, processes: Processes) -> None:
    name = deployment_names.without_template_suffix(base_name(path))
    source = without_actions(files.source(path))
    if deployment_names.is_dockerfile(path):
        processes.container(dockerfile.final_stage(source))
    elif deployment_names.is_shell_script(path):
        processes.script_file(path, _surroundings(files, path))
    elif name.startswith("Procfile"):
        processes.commands(units.procfile_commands(source), Surroundings())
    elif name.endswith(".service") or "[Service]" in source.text:
        processes.commands(units.systemd_commands(source), Surroundings())
    elif "[program:" in source.text:
        processes.commands(units.supervisord_commands(source), _surroundings(files, path))
    else:
        processes.grants += redis_acl.grants_in_text(source)


def _surroundings(files: Files, path: str) -> Surroundings:
    """For a file that no container was seen to run, but which may be meant for one."""
    name = base_name(path)
    copied = any(name in text for other, text in files.texts.items() if deployment_names.is_dockerfile(other))
    return Surroundings(own_network=copied or bool(_CONTAINER_SCRIPT.search(path)))
