"""The console's files."""

from http.client import HTTPConnection
from pathlib import Path

import pytest

import tenure
from tests.server.live import code

SOURCE = Path(tenure.__file__).parent


def test_the_root_leads_to_the_console_under_a_strict_policy(shared):
    reply = shared.client().get("/", follow_redirects=True)
    assert (reply.url.path, reply.headers["content-type"]) == ("/console/", "text/html; charset=utf-8")
    (policy,) = reply.headers.get_list("content-security-policy")
    sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
    assert sources == {"'self'", "'none'", "'script'"}
    assert "frame-ancestors 'none'" in policy
    assert reply.headers["x-content-type-options"] == "nosniff"


def test_a_stranger_can_load_every_file_at_once(start):
    stranger = start(limits={"stranger_rate": 1, "rate": 1000}).client()
    for prefix, folder in (("/console/", "server/console"), ("/console/report/", "report/static")):
        for file in (SOURCE / folder).rglob("*.*"):
            reply = stranger.get(prefix + file.relative_to(SOURCE / folder).as_posix())
            assert reply.content == file.read_bytes(), file
            assert reply.headers["content-type"].startswith("text/javascript") == (file.suffix == ".js")


def test_a_file_that_has_not_changed_is_not_sent_again(shared):
    stranger, path = shared.client(), "/console/report/base.css"
    first = stranger.get(path)
    assert first.headers["cache-control"] == "no-cache"
    assert stranger.get(path, headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    assert stranger.get(path, headers={"If-None-Match": '"older"'}).content == first.content
    assert stranger.head(path).headers["content-length"] == str(len(first.content))
    assert code(stranger.post(path)) == (405, "wrong_method")


@pytest.mark.parametrize(
    "name",
    [
        "report/../templates/base.html",
        "report/%2e%2e/templates/base.html",
        "report/..%2Ftemplates%2Fbase.html",
        "report/..%5Ctemplates%5Cbase.html",
        f"{SOURCE}/report/templates/base.html",
        "../gate.py",
        "report/",
        "report/base.css%00",
        "report/base.css/x.css",
        "x" * 5000 + ".js",
    ],
    ids=lambda name: name[-30:],
)
def test_no_name_reaches_another_file(shared, name):
    connection = HTTPConnection("127.0.0.1", shared.port)  # It sends a path as it is given.
    connection.request("GET", f"/console/{name}")
    assert connection.getresponse().status == 404
    connection.close()
