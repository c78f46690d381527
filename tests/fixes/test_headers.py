import re
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

APP = """\
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse

web = FastAPI()
seen = set()


@web.get("/answer")
def answer(question: str, response: Response):
    hit = question in seen
    seen.add(question)
{}"""
RETURN = '    return {"text": question}\n'
CHANGES = [
    ('    response.headers["X-Cache"] = "HIT" if hit else "MISS"\n' + RETURN, RETURN),
    (
        '    response.headers.append("X-Cache", str(hit))  # for support\n' + RETURN,
        "    # for support\n" + RETURN,
    ),
    (
        '    if hit:\n        response.headers["X-Cache"] = "HIT"\n'
        '    else:\n        response.headers["X-Cache"] = "MISS"\n' + RETURN,
        RETURN,
    ),
    (
        '    if not hit:\n        print("miss")\n    else:\n        response.headers["X-Cache"] = "HIT"\n'
        + RETURN,
        '    if not hit:\n        print("miss")\n    else:\n        pass\n' + RETURN,
    ),
    (
        '    return JSONResponse({"text": question}, headers={"X-Cache": str(hit)})\n',
        '    return JSONResponse({"text": question})\n',
    ),
    (
        '    headers = {\n        "X-Cache": str(hit),\n        "Vary": "Cookie",  # keep\n    }\n'
        '    return JSONResponse({"text": question}, headers=headers)\n',
        '    headers = {\n        "Vary": "Cookie",  # keep\n    }\n'
        '    return JSONResponse({"text": question}, headers=headers)\n',
    ),
]


def unused_names():
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F,ARG", "app.py"]
    report = subprocess.run([*lint, "--output-format=concise"], capture_output=True, text=True)
    assert not report.stderr
    return set(re.findall(r"`([\w.]+)`", report.stdout))


def second_response(service):
    client = TestClient(service.load().web)
    return [client.get("/answer", params={"question": "q"}) for _ in range(2)][1]


@pytest.mark.parametrize(("before", "after"), CHANGES)
def test_the_header_goes_and_the_answer_stays(service, before, after):
    service.write(app=APP.format(before))
    assert "x-cache" in second_response(service).headers
    unused = unused_names()
    assert "CACHE_SCOPE_SECRET" not in service.fix("CL301")
    assert service.read("app.py").endswith(f"    seen.add(question)\n{after}")
    assert unused_names() <= unused
    response = second_response(service)
    assert "x-cache" not in response.headers
    assert response.json() == {"text": "q"}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('    response.headers["X-Cache"] = count(hit)\n', "does more than set the header"),
        (
            '    response.headers["X-Cache"] = str(hit)\n    print(response.headers["X-Cache"])\n',
            "is read at app.py:13",
        ),
    ],
)
def test_a_header_that_other_code_needs_is_left(service, body, reason):
    service.write(app=APP.format(body + RETURN))
    assert reason in service.refusal("CL301")
