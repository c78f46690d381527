import codecs
import re
from dataclasses import fields
from pathlib import Path

import pytest

from cachelint.families.registry import check_models
from cachelint.project.config import Config, load_config
from cachelint.project.errors import ProjectError
from cachelint.project.selection import enabled_codes

PLAIN = 'strict = true\ntenant-words = ["clinic"]\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cachelint.toml", PLAIN),
        ("cachelint.toml", PLAIN.replace("\n", "\r\n")),
        ("cachelint.toml", codecs.BOM_UTF8 + PLAIN.encode()),
        ("cachelint.toml", PLAIN.encode("utf-16")),
        ("cachelint.toml", "[tool.cachelint]\n" + PLAIN),
        ("cachelint.toml", "\t\"strict\"=true # é\n'tenant-words' = 'clinic'"),
        ("pyproject.toml", "[tool.cachelint]\n" + PLAIN),
        ("pyproject.toml", '[ tool . "cachelint" ]\n' + PLAIN),
        ("pyproject.toml", '[tool]\ncachelint = { strict = true, tenant-words = ["clinic"] }'),
        ("pyproject.toml", 'tool.cachelint.strict = true\ntool.cachelint.tenant-words = [\n"clinic",\n]'),
        ("pyproject.toml", ("[tool.cachelint]\n" + PLAIN).encode("utf-16")),
    ],
)
def test_spellings_of_the_same_settings(workspace, name, content):
    workspace.write({name: content})
    assert load_config(workspace.root) == Config(strict=True, tenant_words=("clinic",))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("tenant_words = []", "unknown key 'tenant_words' (did you mean 'tenant-words'?)"),
        ('strict = "yes"', "strict: expected true or false"),
        ('tenancy = "many"', "tenancy: expected one of 'auto', 'single', 'multi'"),
        ('required-scopes = ["org"]', "required-scopes: expected one of"),
        ('select = ["CL999"]', "select: unknown rule 'CL999'"),
        ("exclude = [1]", "exclude: expected a non-empty string"),
        ("exclude = 1", "exclude: expected a list of strings"),
        ('key-builder = "a b"', "key-builder: expected a dotted name"),
        ("models = 3", "models: expected a table"),
        ("[[models.nonsense]]", "nonsense"),
        ("strict = ", "not valid TOML"),
        ("x = " + "[" * 5000, "nested too deeply"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(workspace, content, cause):
    workspace.write({"cachelint.toml": content})
    with pytest.raises(ProjectError, match=r"cachelint\.toml") as error:
        load_config(workspace.root, check_models)
    assert cause in str(error.value)


def test_own_file_wins_over_pyproject(workspace):
    workspace.write({"cachelint.toml": "", "pyproject.toml": "[tool.cachelint]\nstrict = true"})
    assert not load_config(workspace.root).strict


def test_broken_pyproject_matters_only_if_it_configures_cachelint(workspace):
    workspace.write({"pyproject.toml": "name = {{ template }} # cachelint"})
    assert load_config(workspace.root) == Config()
    workspace.write({"pyproject.toml": "name = {{ template }}\n[tool.cachelint]"})
    with pytest.raises(ProjectError, match="line 1"):
        load_config(workspace.root)


def test_opt_in_rules_need_strict_or_selection():
    assert "CL101" in enabled_codes(Config())
    assert "CL304" not in enabled_codes(Config())
    for config in (Config(strict=True), Config(select=("ALL",)), Config(extend_select=("CL3",))):
        assert "CL304" in enabled_codes(config)


@pytest.mark.parametrize(
    ("config", "flags", "expected"),
    [
        (Config(), {"select": ["cl101", "unscoped-search"]}, {"CL101", "CL202"}),
        (Config(select=("CL40",), ignore=("CL402", "CL403")), {}, {"CL401", "CL404", "CL405"}),
        (Config(select=("CL101",), ignore=("CL1",)), {}, {"CL101"}),
        (Config(select=("CL101",), ignore=("CL101",)), {}, set()),
        (Config(ignore=("CL501",)), {"select": ["CL5"]}, {"CL501"}),
        (Config(select=("CL101",), ignore=("CL501",)), {"extend_select": ["CL501"]}, {"CL101", "CL501"}),
        (Config(select=("CL101", "CL501")), {"ignore": ["CL1"]}, {"CL501"}),
    ],
)
def test_the_specific_beats_the_general_and_flags_beat_settings(config, flags, expected):
    assert enabled_codes(config, **flags) == expected


def test_the_manual_names_every_key_and_its_examples_load(workspace):
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text("utf-8")
    assert [each.name for each in fields(Config) if f"`{each.name.replace('_', '-')}`" not in manual] == []
    for example in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        workspace.write({"pyproject.toml": example})
        assert load_config(workspace.root) != Config()
