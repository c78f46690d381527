"""What the fixtures' line marks cannot show: spans, related places, severities, the inventory and models."""

import textwrap
from pathlib import Path

import pytest

from cachelint import checks, pipeline
from cachelint.project.config import load_config
from cachelint.project.files import discover

FIXTURES = Path(__file__).parents[2] / "fixtures" / "web"

FLASK_VIEW = """
    from flask import Flask
    from flask_caching import Cache
    from flask_login import login_required

    app = Flask(__name__)
    cache = Cache(app)

    @app.get("/rates")
    @login_required
    @cache.cached(timeout=60)
    def rates():
        return {"euro": 1}
"""


def analyse(folder):
    outcome = pipeline.analyse(discover(folder, load_config(folder)), jobs=1, use_cache=False)
    assert outcome.errors == ()
    return outcome


def found(folder, code):
    return sorted((f for f in analyse(folder).findings if f.code == code), key=lambda f: f.span)


def text_at(folder, span):
    line = (folder / span.path).read_text().split("\n")[span.line - 1]
    return line[span.column - 1 : span.end_column - 1]


@pytest.fixture
def project(tmp_path):
    def write(source, settings=""):
        (tmp_path / "app.py").write_text(textwrap.dedent(source))
        (tmp_path / "cachelint.toml").write_text(textwrap.dedent(settings))
        return tmp_path

    return write


def test_one_key_builder_gives_one_finding_that_lists_its_routes():
    folder = FIXTURES / "fastapi-cache-builder"
    [finding] = found(folder, "CL108")
    assert (finding.span.path, finding.symbol) == ("keys.py", "by_url")
    assert "`tenant_id`" in finding.message
    routes = [each.span for each in finding.related if "cached under it" in each.label]
    assert [text_at(folder, span) for span in routes] == ["cache(expire=60)"] * 2


def test_a_late_vary_is_pointed_out():
    folder = FIXTURES / "django-pages"
    [finding] = [f for f in found(folder, "CL108") if f.symbol == "varied_too_late"]
    assert "after the page is stored" in finding.message
    assert [text_at(folder, each.span) for each in finding.related] == [
        "request.user.username",
        "vary_on_cookie",
    ]


def test_a_status_headers_span_is_its_subscript_call_key_or_pair():
    folder = FIXTURES / "status-headers"
    assert {text_at(folder, finding.span) for finding in found(folder, "CL301")} >= {
        "response.headers[STATUS]",
        'self.set_header("X-Cache", "HIT" if found else "MISS")',
        '"X-Cache-Hit"',
        '("X-Cache", found)',
    }


def test_a_helper_that_sets_any_header_is_not_blamed():
    folder = FIXTURES / "status-indirect"
    [finding] = [f for f in found(folder, "CL301") if f.symbol == "by_generic_helper"]
    assert text_at(folder, finding.span) == '"X-Cache"'


def test_a_renamed_header_is_reported_by_its_new_name():
    [finding] = found(FIXTURES / "renamed-header", "CL301")
    assert "`X-Lookup`" in finding.message


def test_a_checked_view_that_is_the_same_for_all_is_left_to_strict(project):
    assert found(project(FLASK_VIEW), "CL108") == []
    [finding] = found(project(FLASK_VIEW, "strict = true"), "CL108")
    assert finding.severity == "warning"


def test_single_tenancy_drops_the_tenant_but_not_the_user(project):
    source = FLASK_VIEW.replace("import Flask", "import Flask, g").replace("@login_required", "")
    assert len(found(project(source.replace("1}", "g.tenant_id}")), "CL108")) == 1
    assert found(project(source.replace("1}", "g.tenant_id}"), 'tenancy = "single"'), "CL108") == []
    assert len(found(project(source.replace("1}", "g.user}"), 'tenancy = "single"'), "CL108")) == 1


def test_the_inventory_lists_safe_and_unsafe_views():
    entries = checks.inventory(analyse(FIXTURES / "flask-caching").facts)
    by_view = {entry.symbol: entry for entry in entries if entry.category == "http-cache"}
    assert (by_view["own_balance"].verdict, by_view["own_balance"].codes) == ("fail", ("CL108",))
    assert (by_view["own_statement"].verdict, by_view["own_statement"].scopes) == ("pass", ("user",))
    assert "above_the_route" not in by_view


def test_users_can_describe_their_own_cache_and_header(project):
    source = """
        from django.http import JsonResponse
        from pagekeeper import keep

        @keep(60)
        def account(request):
            response = JsonResponse({"name": request.user.name})
            response["X-Kept"] = request.kept
            return response
    """
    settings = """
        [[models.view-cache]]
        name = "pagekeeper"
        imports = ["pagekeeper"]
        calls = ["keep"]

        [[models.status-header]]
        names = ["X-Kept"]
    """
    assert analyse(project(source)).findings == ()
    assert {finding.code for finding in analyse(project(source, settings)).findings} == {"CL108", "CL301"}


@pytest.mark.parametrize(
    "statement",
    [
        "cache_page()()",
        "path('a/', cache_page(1)(cache_page(1)))",
        "path('a/', method_decorator()(cache_page(1)(view)))",
        "MIDDLEWARE = ['', '.', 'django.middleware.cache.UpdateCacheMiddleware', 1, *other]",
        "REST_FRAMEWORK_EXTENSIONS = {'DEFAULT_CACHE_KEY_FUNC': '..', **other}",
        "loop = cache_page(1)(loop); path('a/', loop)",
        "app = FastAPI(); app.include_router(app, prefix='/a'); app.mount()",
        "@authentication_classes()\n@cache_page(*other)\ndef empty(): pass",
    ],
)
def test_odd_code_is_analysed_without_error(project, statement):
    imports = "from django.views.decorators.cache import cache_page\nfrom fastapi import FastAPI\n"
    assert analyse(project(imports + statement)).findings == ()


@pytest.mark.parametrize(
    ("key", "severity"), [("user_id, question", "warning"), ("tenant_id, question", "error")]
)
def test_status_header_is_a_warning_where_each_user_has_their_own_entries(key, severity, project):
    source = f"""
        from fastapi import Depends, FastAPI, Response

        from accounts import current_user, search

        app = FastAPI()
        cache = {{}}

        @app.get("/search")
        def find(question: str, response: Response, user=Depends(current_user)):
            user_id, tenant_id = user.id, user.tenant_id
            key = ({key})
            response.headers["X-Cache"] = "HIT" if key in cache else "MISS"
            if key not in cache:
                cache[key] = search(tenant_id, question)
            return cache[key]
    """
    assert [finding.severity for finding in found(project(source), "CL301")] == [severity]
