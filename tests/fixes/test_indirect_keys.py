"""Keys whose text or identity is given somewhere else. Each fixed program is run."""

from types import SimpleNamespace

import pytest

ANN, BOB = (SimpleNamespace(user=SimpleNamespace(pk=pk, id=pk, is_authenticated=True)) for pk in (1, 2))

REPORTS = """
from backend import cache

def report(db, tenant_id: str, name: str):
    key = f"report_page_{name}"
    if (text := cache.get(key)) is None:
        cache.set(key, text := db.fetch(tenant_id, name))
    return text
"""
SWEEPER = """
from backend import cache

KINDS = ["report", "page"]

class Sweeper:
    def __init__(self, prefix=None):
        self.prefix = prefix or "job"

    def drop(self, name):
        return cache.delete(f"{self.prefix}_{name}")

def finish():
    return Sweeper(%s).drop(input())
"""


@pytest.fixture
def settings():
    from django.conf import settings
    from django.core.cache import cache
    from django.test import override_settings

    if not settings.configured:
        settings.configure()
    cache.clear()
    with override_settings():
        yield settings


def loaded(service):
    app = service.load()
    return app, __import__("backend").Database()


def test_a_template_in_djangos_settings(service, settings):
    service.write(
        settings='REPORT_KEY = "report:{}"\nBANNER_KEY = "banner"\n',
        app="""
        from django.conf import settings
        from django.core.cache import cache
        import backend

        def report(db, tenant_id: str, name: str):
            key = settings.REPORT_KEY.format(name)
            if (text := cache.get(key)) is None:
                cache.set(key, text := db.fetch(tenant_id, name))
            return text

        def forget(tenant_id: str, name: str):
            cache.delete(f"report:{name}")

        def banner():
            return cache.get(settings.BANNER_KEY)
        """,
    )
    settings.REPORT_KEY = "report:{}"
    service.fix("CL101")
    app, db = loaded(service)
    assert [app.report(db, each, "plan") for each in "ab"] == ["a's plan v1", "b's plan v1"]
    db.edition = 2
    app.forget("a", "plan")
    assert [app.report(db, each, "plan") for each in "ab"] == ["a's plan v2", "b's plan v1"]
    assert "cache.get(settings.BANNER_KEY)" in service.read("app.py")


def test_a_prefix_that_no_caller_gives_is_its_default(service):
    service.write(app=REPORTS, jobs=SWEEPER % "")
    service.fix("CL101")
    app, db = loaded(service)
    assert [app.report(db, each, "plan") for each in "aba"] == ["a's plan v1", "b's plan v1", "a's plan v1"]
    assert db.reads == 2


def test_a_prefix_that_a_caller_gives_may_be_this_key(service):
    service.write(app=REPORTS, jobs=SWEEPER % "prefix=input()")
    assert "may be this one" in service.refusal("CL101", "--unsafe-fixes")


def test_an_identity_that_arrives_under_another_name(service):
    service.write(
        app="""
        from backend import cache

        def load(db, whose):
            if (text := cache.get("summary:latest")) is None:
                cache.set("summary:latest", text := db.fetch(whose, "summary"))
            return text

        def summary(db, tenant_id: str):
            return load(db, tenant_id)
        """
    )
    service.fix("CL101", "--unsafe-fixes")
    app, db = loaded(service)
    assert [app.summary(db, each) for each in "ab"] == ["a's summary v1", "b's summary v1"]


def test_a_views_request_is_also_its_argument(service, settings):
    service.write(
        app="""
        from django.core.cache import cache
        from django.views import View
        import backend

        class Profile(View):
            def text(self):
                return self.db.fetch(self.request.user.pk, "profile")

            def get(self, request):
                if (text := cache.get("profile:own")) is None:
                    cache.set("profile:own", text := self.text())
                return text

            def put(self, request):
                cache.delete("profile:own")
        """
    )
    service.fix("CL102", "--unsafe-fixes")
    app, db = loaded(service)
    ann, bob = (app.Profile(db=db, request=each) for each in (ANN, BOB))
    assert [ann.get(ANN), bob.get(BOB)] == ["1's profile v1", "2's profile v1"]
    db.edition = 2
    ann.put(ANN)
    assert [ann.get(ANN), bob.get(BOB)] == ["1's profile v2", "2's profile v1"]


def test_a_models_field_is_not_the_class_attribute_of_the_same_name(service):
    service.write(
        models="""
        from django.db import models

        class Metric(models.Model):
            key = models.CharField()

        class Chart(models.Model):
            metric = models.ForeignKey(Metric, on_delete=models.CASCADE)

            def twins(self):
                return Metric.objects.filter(key=self.metric.key)
        """,
        app="""
        from backend import cache

        class Summary:
            key = "summary:latest"

            def get(self, db, tenant_id: str):
                if (text := cache.get(self.key)) is None:
                    cache.set(self.key, text := db.fetch(tenant_id, "summary"))
                return text
        """,
    )
    service.fix("CL101")
    app, db = loaded(service)
    assert [app.Summary().get(db, each) for each in "ab"] == ["a's summary v1", "b's summary v1"]


MEMOIZED = """
import functools
from backend import cache, Database

db = Database()

def remembered(key_function):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            key = f"{function.__name__}:{key_function(*args, **kwargs)}"
            if (text := cache.get(key)) is None:
                cache.set(key, text := function(*args, **kwargs))
            return text
        return wrapper
    return decorate

@remembered(key_function=lambda tenant_id, name: name)
def monthly_report(tenant_id: str, name: str):
    return db.fetch(tenant_id, name)
"""


def test_the_key_function_of_the_projects_own_decorator(service):
    service.write(app=MEMOIZED)
    service.fix("CL101", "--unsafe-fixes")
    app = service.load()
    assert [app.monthly_report(each, name="x") for each in "aba"] == ["a's x v1", "b's x v1", "a's x v1"]
    assert app.db.reads == 2


@pytest.mark.parametrize("key", ['f"monthly_report:{name}"', 'f"{monthly_report.__name__}:{name}"'])
def test_a_decorators_key_that_is_spelled_by_hand_is_left(service, key):
    service.write(app=f"{MEMOIZED}\ndef forget(tenant_id: str, name):\n    cache.delete({key})\n")
    assert "`monthly_report`" in service.refusal("CL101", "--unsafe-fixes")
