import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from cachelint import catalog
from cachelint.families.registry import check_models
from cachelint.project import config
from cachelint.report.config_schema import config_schema

SCHEMA = config_schema()
VALIDATOR = Draft7Validator(SCHEMA)
STRINGS = [
    "",
    " ",
    "multi",
    "tenant",
    "app.keys:build",
    "app..keys",
    "9a",
    "CL1",
    "CL999",
    "ALL",
    "unscoped-search",
]
SIMPLE = [True, 1, *STRINGS]
VALUES = [*SIMPLE, [], {}, *([each] for each in SIMPLE), *({"a/": [each]} for each in SIMPLE), {"": []}]
MODELS = Path(catalog.__file__).with_name("models")


def parses(table):
    try:
        config.parse_config(table, check_models)
    except ValueError:
        return False
    return True


def test_the_command_prints_a_valid_schema_of_every_setting(workspace):
    printed = json.loads(workspace.run("schema").stdout)
    Draft7Validator.check_schema(printed)
    assert printed["properties"].keys() == config._READERS.keys()


@pytest.mark.parametrize("key", [*config._READERS, "no-such-key"])
def test_the_schema_and_the_parser_agree(key):
    assert [value for value in VALUES if VALIDATOR.is_valid({key: value}) != parses({key: value})] == []


def test_they_agree_on_every_built_in_model_and_on_damaged_copies():
    kinds = SCHEMA["properties"]["models"]["properties"]
    documents = [tomllib.loads(path.read_text()) for path in MODELS.glob("*.toml")]
    tables = [(kind, table) for each in documents for kind in kinds for table in each.get(kind, ())]
    assert all(VALIDATOR.is_valid({"models": {kind: [table]}}) for kind, table in tables)
    for kind, table in dict(tables).items():
        copies = [{**table, "typo": 1}, *({**table, key: 1.5} for key in table)]
        copies += [{key: value for key, value in table.items() if key != dropped} for dropped in table]
        for copy in copies:
            settings = {"models": {kind: [copy]}}
            assert VALIDATOR.is_valid(settings) == parses(settings), settings
