"""The order of jobs, and the budgets for the callers and subclasses that they ask for."""

import ast
import sys
from collections import Counter

import pytest

from cachelint.analysis import collector
from cachelint.analysis.jobs import Job, JobResult
from cachelint.program.index import build_index
from cachelint.program.references import References


def collect(source, roots, askers, events=10, hooks=()):
    """The jobs in the order that they ran, where each of `askers` asks for its callers."""
    index, _, called = build_index(ast.parse(source), source, {})
    ran = []

    def run(jobs):
        ran.extend(jobs)
        wanted = (sys.maxsize * (job.name in askers) for job in jobs)
        return [JobResult((), callers, hooks, (), events=events) for callers in wanted]

    first = [Job("app.py", name, "stores") for name in roots]
    collector.Collector(References({"app.py": called}, lambda _: index), lambda _: index).collect(first, run)
    return ran


def functions(**calls):
    return "".join(
        f"def {name}():\n    {'; '.join(f'{callee}()' for callee in callees.split()) or 'pass'}\n"
        for name, callees in calls.items()
    )


def test_a_caller_runs_once_with_all_the_helpers_that_ask_for_it():
    source = functions(view="recall keep_packed", keep_packed="keep", keep="", recall="")
    ran = collect(source, ["view", "keep_packed", "keep", "recall"], {"keep_packed", "keep", "recall"})
    assert set(Counter(job.name for job in ran).values()) == {1}
    assert ran[-1] == Job(
        "app.py", "view", "stores", "", ("app.py:keep", "app.py:keep_packed", "app.py:recall")
    )


def test_functions_that_call_each_other_still_run_and_come_to_an_end():
    ran = collect(functions(ping="pong", pong="ping", view="ping"), ["ping", "view"], {"ping", "pong"})
    last = {job.name: job.descend for job in ran}
    assert last == dict.fromkeys(["ping", "pong", "view"], ("app.py:ping", "app.py:pong"))


def test_a_chain_of_wrappers_is_followed_up_to_the_budget():
    names = [f"layer_{n}" for n in range(collector.MOST_HOPS + 3)]
    source = functions(**dict(zip(names, ["", *names], strict=False)))
    assert [job.name for job in collect(source, names[:1], set(names))] == names[: collector.MOST_HOPS + 1]


@pytest.mark.parametrize(
    ("events", "callers", "traced"),
    [(collector.THIN_WRAPPER_EVENTS - 1, 200, 200), (2000, 5, 5), (2000, 6, 0)],
)
def test_a_long_function_is_repeated_for_few_callers_only(events, callers, traced):
    source = functions(keep="", **{f"view_{n}": "keep" for n in range(callers)})
    assert len(collect(source, ["keep"], {"keep"}, events)) == 1 + traced


@pytest.mark.parametrize(("events", "traced"), [(500, 20), (501, 0)])
def test_a_long_method_is_repeated_for_few_subclasses_only(events, traced):
    source = "class Chart:\n    def rows(self): pass\n"
    source += "".join(f"class Kind{n}(Chart):\n    def key(self): pass\n" for n in range(20))
    assert len(collect(source, ["Chart.rows"], (), events, hooks=("key",))) == 1 + traced
