"""Every report plans its fixes. The work is counted in calls, which no load on the machine changes."""

import cProfile

from cachelint import engine
from cachelint.fixes.plan import Plan

LEAK = """
def report_{number}(db, tenant_id, month):
    key = f"report-{number}:{{month}}"
{branches}    if (rows := cache.get(key)) is None:
        cache.set(key, rows := db.load(tenant_id=tenant_id, month=month))
    return rows
"""


def work(service, findings, branches):
    parts = "".join(f"    if db.has({number}):\n        key += ':{number}'\n" for number in range(branches))
    leaks = "".join(LEAK.format(number=number, branches=parts) for number in range(findings))
    service.write(app=f"from backend import cache\n{leaks}")
    options = engine.Options(fix_planning="none", use_cache=False, jobs=1)
    (result,) = engine.check([service.root], options).projects
    with cProfile.Profile() as profile:
        plans = [result.fixer.plan(each) for each in result.findings]
    assert [type(each) for each in plans] == [Plan] * findings
    return sum(each.callcount for each in profile.getstats())


def test_ten_times_the_similar_keys(service):
    work(service, 1, 0)  # Imports are not to be counted.
    assert work(service, 100, 0) < 12 * work(service, 10, 0)


def test_ten_times_the_branches(service):
    work(service, 1, 0)
    assert work(service, 1, 80) < 12 * work(service, 1, 8)
