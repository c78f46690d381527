"""The fixed code looks as its authors, or their formatter, would have written it."""

import pytest

from .test_keys import READ

MEMO = """
_reports = {}


def report(db, tenant_id: str, name: str, page: int = 1):
    key = KEY
    if key not in _reports:
        _reports[key] = db.fetch(tenant_id, name)
    return _reports[key]
"""


def fixed(service, text, **others):
    service.write(app=text, **others)
    service.fix("CL101", "--unsafe-fixes")
    return service.read("app.py")


def test_a_tuple_gains_an_item(service):
    text = fixed(service, MEMO.replace("KEY", "(name, page)"))
    assert 'key = (scoped_key("reports", tenant=tenant_id), name, page)' in text


def test_a_piece_of_text_stays_text(service):
    text = fixed(service, MEMO.replace("KEY", 'name.split("/")[0]'))
    assert 'key = scoped_key(name.split("/")[0], tenant=tenant_id)' in text


def test_a_call_of_several_lines_is_indented_inside_the_builder(service):
    text = fixed(
        service, MEMO.replace("KEY", '"{}:{}".format(\n        name,  # Any case.\n        page,\n    )')
    )
    assert (
        """
    key = scoped_key(
        "{}:{}".format(
            name,  # Any case.
            page,
        ),
        tenant=tenant_id,
    )
"""
        in text
    )


def test_the_lines_of_a_string_are_not_indented(service):
    key = '"""{}\n{}""".format(\n        name, page\n    )'
    assert key in fixed(service, MEMO.replace("KEY", key))


@pytest.mark.parametrize("heading", ["", "type Pages = list[int]\n"])
@pytest.mark.parametrize("width", [40, 75])
def test_a_line_that_grows_far_too_long_is_broken(service, heading, width):
    service.workspace.write({"ruff.toml": "line-length = 88\n"})
    text = fixed(service, heading + MEMO.replace("KEY", f'(name, page, "{"x" * width}")'))
    assert "    key = (\n        scoped_key(" in text


def test_an_assignment_is_broken_in_its_value(service):
    keep = """

def keep(tenant_id: str, name: str, first_paragraph, last_paragraph):
    _reports[f"report:{name}"] = (first_paragraph, last_paragraph)
"""
    text = fixed(service, MEMO.replace("KEY", 'f"report:{name}"') + keep)
    assert '_reports[scoped_key(f"report:{name}", tenant=tenant_id)] = (\n' in text


def test_a_first_import_stands_two_lines_above_a_definition(service):
    text = fixed(service, "def unused():\n    pass\n\n" + MEMO.replace("KEY", "name"))
    assert text.startswith("from cache_scope import scoped_key\n\n\ndef unused")


def test_the_import_joins_the_opening_ones(service):
    heading = "import os\n\nos.environ.setdefault('TZ', 'UTC')\nimport time\ntime.tzset()\n"
    text = fixed(service, heading + MEMO.replace("KEY", "name"))
    assert text.startswith("import os\n\nfrom cache_scope import scoped_key\n\nos.environ")


@pytest.mark.parametrize("namesake", ["shop/yaml.py", "plugins/yaml/__init__.py"])
def test_a_file_named_like_a_library_does_not_attract_the_builder(service, namesake):
    text = READ.replace(
        "from backend import cache", "import redis\nfrom yaml import safe_load\n\ncache = redis.Redis()"
    )
    service.workspace.write(
        {
            "shop/__init__.py": "",
            "shop/reports.py": text,
            "main.py": "import shop.reports\n",
            namesake: "def render(): ...\n",
        }
    )
    service.fix("CL101")
    assert "safe_load\n\nfrom .cache_scope import scoped_key\n" in service.read("shop/reports.py")
    assert "shop/cache_scope.py" in service.files()
