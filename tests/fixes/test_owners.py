"""A fix scopes the key by its real owner, and changes nothing that is not a key."""

import pytest

from .test_keys import READ


def test_an_argument_that_is_also_data_is_not_scoped_at_a_call_through_a_relation(service):
    service.write(
        app="""
        from django.db import models

        _seat_cache = {}

        def seat(db, tenant_id: str, label):
            if label not in _seat_cache:
                _seat_cache[label] = db.fetch(tenant_id, label)
            return _seat_cache[label]

        class Room(models.Model):
            def admit(self, label):
                self.guests.create(label=label)
                _seat_cache.pop(label, None)

        class Ticket(models.Model):
            room = models.ForeignKey(Room, on_delete=models.CASCADE)

            def redeem(self, tenant_id: str, label):
                self.room.admit(label)
        """
    )
    assert "is used as data at app.py:12" in service.refusal("CL101", "--unsafe-fixes")


@pytest.mark.parametrize("flag", ["is_administrator", "is_superuser"])
def test_a_flag_is_no_identity(service, flag):
    service.write(
        app=f"""
        from django.db import models

        class User(models.Model):
            {flag} = models.BooleanField(default=False)
            _menus = {{}}

            def menu(self, page: int):
                if page not in self._menus:
                    rows = Item.objects.all() if self.{flag} else Item.objects.filter(user=self)
                    self._menus[page] = list(rows.filter(page=page))
                return self._menus[page]

        class Item(models.Model):
            user = models.ForeignKey(User, on_delete=models.CASCADE)
        """
    )
    service.fix("CL102", "--unsafe-fixes")
    assert 'key = (scoped_key("menus", user=self.pk), page)' in service.read("app.py")


def with_optional_tenant(first_lines):
    text = READ.replace("tenant_id: str,", "tenant_id: str | None,")
    return text.replace("    key = report_key", f"    {first_lines}\n    key = report_key")


@pytest.mark.parametrize(
    "branch",
    ['name = name if tenant_id is None else f"own {name}"', "if tenant_id:\n        db.reads += 1"],
)
def test_callers_that_are_served_without_an_identity_are_not_made_to_fail(service, branch):
    service.write(app=with_optional_tenant(branch))
    assert "callers with no `tenant_id` are served" in service.refusal("CL101", "--unsafe-fixes")


@pytest.mark.parametrize(
    "branch",
    ["if tenant_id is None:\n        return name", "if not tenant_id:\n        tenant_id = db.home()"],
)
def test_a_branch_that_leaves_or_finds_the_identity_is_no_obstacle(service, branch):
    service.write(app=with_optional_tenant(branch))
    service.fix("CL101", "--unsafe-fixes")


@pytest.mark.parametrize(("pattern", "is_lost"), [("*-prices", True), ("shelf-*", False), ("*-stock", False)])
def test_a_template_keeps_the_end_that_a_pattern_knows_it_by(service, pattern, is_lost):
    service.write(
        app=f"""
        from cashews import cache

        @cache(ttl="1h", key="shelf-{{name}}-prices")
        async def prices(db, tenant_id: str, name: str):
            return db.fetch(tenant_id, name)

        async def reprice():
            await cache.delete_match("{pattern}")
        """
    )
    if is_lost:
        assert "the pattern at app.py:8" in service.refusal("CL101", "--unsafe-fixes")
    else:
        service.fix("CL101", "--unsafe-fixes")
