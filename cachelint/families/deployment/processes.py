"""Follow containers, scripts and commands to the engines and Redis users that they set up."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cachelint.families.deployment import dockerfile, engines, redis_acl, shell
from cachelint.families.deployment.containers import Container, assignment, docker_run
from cachelint.families.deployment.engines import Invocation, Option, Surroundings
from cachelint.families.deployment.environment import endpoints
from cachelint.families.deployment.facts import Endpoint, EngineLaunch
from cachelint.families.deployment.files import Files
from cachelint.families.deployment.relevance import plainly_launches
from cachelint.families.deployment.templates import interpolate, without_actions
from cachelint.families.deployment.words import Unreadable, Word, base_name
from cachelint.project.deployment_names import is_shell_script

_SHELL = re.compile(r"(?:ba|da|a|z)?sh")
_REDIS_PROGRAM = re.compile(r"(?:redis|valkey|keydb)(?:-stack)?-(server|cli)")
_REDIS_IMAGE = re.compile(r"(?:redis|valkey|keydb)(?:-stack.*)?(?:[:@].*)?")
_ONLY_PRINTS = ("echo", "printf")
_RUNS_TEXT = ("eval", "tmux", "su")
_MOST_COMMANDS = 200_000


class Processes:
    def __init__(self, files: Files, relevant: Iterable[str] = ()) -> None:
        self.launches: list[EngineLaunch] = []
        self.endpoints: list[Endpoint] = []
        self.proxy_hosts: list[str] = []
        self.grants: list[redis_acl.Grant] = []
        self.written: list[Word] = []
        """Here-documents, which may be configuration files."""
        self.followed: set[str] = set()
        """Files that were read as part of another, and so in their true surroundings."""
        self._files = files
        self._relevant = frozenset(relevant)
        self._running: list[str] = []
        self._commands = 0

    def container(self, container: Container) -> None:
        if container.dockerfile in self._relevant:
            container = self._built(container, container.dockerfile)
        image, around = container.image, container.around
        around = replace(around, versions={**engines.image_versions(image), **around.versions})
        self.endpoints += endpoints(around.environment)
        if image and base_name(image.text).startswith("litellm"):
            self.proxy_hosts += around.hosts
        argv = [*(container.entrypoint or ()), *(container.command or ())]
        before = len(self.launches)
        self._command(argv, around)
        if image and container.entrypoint is None and len(self.launches) == before:
            if _REDIS_IMAGE.fullmatch(base_name(image.text)) and argv and argv[0].text.startswith("--"):
                self.grants += redis_acl.grants_in_server_options(argv)
            elif invocation := engines.image_invocation(image, argv):
                self._launch(invocation, around)
        for name in ("REDIS_ARGS", "REDIS_EXTRA_FLAGS", "VALKEY_EXTRA_FLAGS"):
            if name in around.environment:
                self.grants += redis_acl.grants_in_server_options(shell.split(around.environment[name]))

    def script_file(self, path: str, around: Surroundings, arguments: Sequence[Word] = ()) -> None:
        if path not in self._running:
            self._running.append(path)
            with self._files.reading(path, plainly_launches(self._files.texts[path])):
                source = self._files.source(path)
                self.script(source if path.endswith("sh") else without_actions(source), around, arguments)
            self._running.pop()

    def script(self, script: Word, around: Surroundings, arguments: Sequence[Word] = ()) -> None:
        self.commands(shell.commands(script, around.environment, list(arguments)), around)

    def commands(self, commands: Iterable[shell.Command], around: Surroundings) -> None:
        for command in commands:
            around = replace(around, versions={**around.versions, **engines.pinned_versions(command.words)})
            self._command(command.words, replace(around, environment=command.environment))
            self.written += (interpolate(text, command.environment) for text in command.inputs)
            if command.redirected and command.words[0].text in _ONLY_PRINTS:
                for word in command.words[1:]:
                    self.grants += redis_acl.grants_in_text(word.masked(word.text.replace("\\n", " \n")))

    def _built(self, service: Container, path: str) -> Container:
        self.followed.add(path)
        with self._files.reading(path, plainly_launches(self._files.texts[path])):
            image = dockerfile.final_stage(self._files.source(path))
            environment = {**image.around.environment, **service.around.environment}
            around = replace(service.around, versions=image.around.versions, environment=environment)
            if service.entrypoint is not None:
                return Container(image.image, service.entrypoint, service.command, around)
            return Container(image.image, image.entrypoint, service.command or image.command, around)
        return service

    def _command(self, argv: Sequence[Word], around: Surroundings) -> None:
        self._commands += 1
        if self._commands > _MOST_COMMANDS:
            raise Unreadable("its scripts call each other too often to follow")
        if not argv or argv[0].text in _ONLY_PRINTS:
            return
        if argv[0].text in _RUNS_TEXT and (lines := [word for word in argv if " " in word.text]):
            for line in lines:
                self.script(line, around)
        elif container := docker_run(argv):
            self.container(container)
        elif invocation := engines.find_invocation(argv):
            environment = dict(around.environment)
            for word in argv:
                environment |= assignment(word)
            self._launch(invocation, replace(around, environment=environment))
        else:
            self._other_program(argv, around)

    def _other_program(self, argv: Sequence[Word], around: Surroundings) -> None:
        for index, word in enumerate(argv):
            name, rest = base_name(word.text), argv[index + 1 :]
            if _SHELL.fullmatch(name):
                flag = next(
                    (i for i, each in enumerate(rest[:-1]) if re.fullmatch(r"-\w*c\w*", each.text)), None
                )
                if flag is not None:
                    return self.script(rest[flag + 1], around)
            elif (redis := _REDIS_PROGRAM.fullmatch(name)) and redis[1] == "server":
                return self.grants.extend(redis_acl.grants_in_server_options(rest))
            elif is_shell_script(name) and (index == 0 or _runs_its_argument(argv[index - 1].text)):
                if (path := self._files.named_by(word)) in self._relevant:
                    self.followed.add(path)
                    return self.script_file(path, around, rest)
                # An entry point script usually ends by running its arguments.
                return self._command(rest, around)
        return self.grants.extend(redis_acl.grants_in_command(argv))

    def _launch(self, invocation: Invocation, around: Surroundings) -> None:
        engine, span, options = invocation
        for name in ("config", "extra-llm-api-options"):
            if name in options and options[name].values:
                options = self._options_file(options[name].values[0]) | options
        self.launches.append(engines.launch_from_options(engine, span, options, around))

    def _options_file(self, reference: Word) -> dict[str, Option]:
        from cachelint.families.deployment import yaml_tree

        options: dict[str, Option] = {}
        if path := self._files.named_by(reference):
            with self._files.reading(path):
                for table in yaml_tree.tables(yaml_tree.documents(self._files.source(path))):
                    for key, node in table.items():
                        values = [node] if isinstance(node, Word) else yaml_tree.words_at(node)
                        name = "kv-transfer-config" if key == "kv_connector" else engines.option_name(key)
                        if values:
                            options.setdefault(name, Option(values[0].span, tuple(values)))
        return options


def _runs_its_argument(word: str) -> bool:
    return bool(_SHELL.fullmatch(base_name(word))) or word in ("exec", "source", ".", "--", "nohup", "sudo")
