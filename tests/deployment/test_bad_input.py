import subprocess
import sys

import pytest

from cachelint.checks.deployment import check
from cachelint.families.deployment.collect import collect

ENGINE = "services:\n  llm:\n    image: vllm/vllm-openai\n    ports: ['8000:8000']\n"
CACHED = "location /api/ { proxy_pass http://app; proxy_cache pages; proxy_cache_valid 1m; %s }\n"


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("compose.yml", ENGINE + "   bad: [\n", "invalid YAML on line 5"),
        ("compose.yml", ENGINE + "x: \x01\n", "invalid YAML"),
        ("compose.yml", ENGINE + "x: " + "[" * 100_000, "nest"),
        ("compose.yml", ENGINE + "x: " + "[" * 150 + "]" * 150, "nested more than 100 deep"),
        ("compose.yml", ENGINE + "    command: --model 'open\n", "line 5 is never closed"),
        ("nginx.conf", "server {\n" + CACHED % "", "line 1 never ends"),
        ("nginx.conf", CACHED % "" + "}\n", 'unexpected "}" on line 2'),
        ("nginx.conf", CACHED % "" + 'add_header A "open;\n', "line 2 never ends"),
        ("nginx.conf", "a {" * 5000 + CACHED % "" + "}" * 5000, "nested too deeply"),
        ("run.sh", 'true\nvllm serve "$MODEL --host 0.0.0.0\n', "shell syntax on or before line 2"),
        ("run.sh", "vllm serve " + "$(" * 5000 + "a" + ")" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_relevant_file_that_cannot_be_read_is_named_and_costs_only_itself(path, text, cause, facts_of):
    facts = facts_of({path: text, "other/compose.yml": ENGINE})
    assert [error.path for error in facts.errors] == [path]
    assert cause in facts.errors[0].message
    assert [finding.span.path for finding in check(facts, strict=False)] == ["other/compose.yml"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("ci.yml", "steps: [unclosed\n"),
        ("compose.yml", "# vllm comes later\nservices: [unclosed\n"),
        ("templates/pod.yaml", "apiVersion: v1\n{{ if .x }}\nimage: vllm/vllm-openai\n ]: {{ a }}: [\n"),
        ("compose.yml", "services: [vllm]\n---\n- services: 1\n---\nservices: {vllm: , b: {ports: 1}}\n"),
        ("compose.yml", "services: &vllm {a: *vllm, b: !!python/object/apply:os.abort []}\n"),
        ("logrotate.conf", "/var/log/vllm.log {\n  weekly\n"),
        ("notes.conf", "\0\1 vllm proxy_cache_path {{{"),
        ("run.sh", "echo 'ollama\n"),
    ],
)
def test_unrelated_or_templated_file_does_not_fail_the_run(path, text, reported):
    assert reported({path: text}) == []


def test_alias_bomb_is_not_expanded(reported):
    levels = "".join(f"x{n}: &x{n} [{f'*x{n - 1}, ' * 9}]\n" for n in range(1, 40))
    merges = "".join(f"m{n}: &m{n} {{<<: [{f'*m{n - 1}, ' * 9}]}}\n" for n in range(1, 40))
    text = "x0: &x0 a\nm0: &m0 {a: b}\n" + levels + merges + ENGINE + "    command: *x39\n"
    assert reported({"compose.yml": text}) == [("CL405", "8000:8000")]


def test_variables_that_double_stay_small(reported):
    script = "a=xx; b=(x x)\n" + 'a="$a$a"; b=("${b[@]}" "${b[@]}")\n' * 40 + "vllm serve m --host 0.0.0.0\n"
    assert reported({"run.sh": script}) == [("CL405", "0.0.0.0")]


def test_files_that_include_or_run_each_other_end(reported):
    files = {
        "a.conf": CACHED % "include b.conf;",
        "b.conf": "include c.conf;",
        "c.conf": "include b.conf; include c.conf;",
        "a.sh": "./b.sh; vllm serve m --host ::",
        "b.sh": "./a.sh",
    }
    assert reported(files) == [("CL108", "proxy_cache pages"), ("CL405", "::")]


def test_include_bomb_is_an_error(facts_of):
    files = {f"f{n}.conf": f"include f{n + 1}.conf;" * 9 for n in range(1, 20)}
    facts = facts_of({"f0.conf": CACHED % "include f1.conf;", **files})
    assert facts.errors[0] == ("f0.conf", "its includes expand too far")


def test_only_the_given_paths_are_read():
    files = {
        "nginx.conf": CACHED % "include /etc/passwd; include ../../outside.conf;",
        "compose.yml": "services: {vllm: {build: ../.., command: vllm serve --config /etc/engine.yaml}}",
    }
    asked = []
    collect(list(files), lambda path: asked.append(path) or files[path].encode())
    assert sorted(asked) == sorted(files)


def test_file_that_cannot_be_opened_is_named():
    def read(path):
        raise PermissionError(13, "Permission denied")

    assert collect(["nginx.conf"], read).errors == (("nginx.conf", "Permission denied"),)


def test_unrelated_files_load_no_parser():
    script = """
import sys
from cachelint.families.deployment.collect import collect
collect(["compose.yml", "nginx.conf"], lambda path: b"services: {web: {image: nginx}};")
print({"yaml", "crossplane"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
