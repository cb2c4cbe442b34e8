import json
from base64 import urlsafe_b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.server.live import JOB, code

JOBS = "/v1/tenants/a/jobs"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(shared):
    return shared.client("operator")


def with_field(text):
    return f"{json.dumps(JOB)[:-1]}, {text}}}".encode()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"", (400, "malformed")),
        (b'{"class": ', (400, "malformed")),
        (b'{"class": "\xff"}', (400, "malformed")),
        (b"[" * 100_000, (400, "malformed")),
        (with_field(r'"model": "\ud800"'), (400, "malformed")),
        (with_field(r'"\udc00": 1'), (400, "malformed")),
        (with_field('"priority": NaN'), (400, "malformed")),
        (with_field(f'"priority": {"9" * 5000}'), (400, "malformed")),
        (with_field(f'"priority": {"9" * 400}'), (422, "invalid")),
        (with_field('"priority": 1e999'), (422, "invalid")),
        (with_field(r'"env": {"A": "\u0000"}'), (422, "invalid")),
        (b"null", (422, "invalid")),
        (b"[]", (422, "invalid")),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_body_gets_a_problem(client, body, expected):
    assert code(client.post(JOBS, content=body, headers=JSON)) == expected


@pytest.mark.parametrize(
    ("method", "url", "expected"),
    [
        ("GET", "/docs", (404, "no_such_route")),
        ("GET", "/v1/jobs/", (404, "no_such_route")),
        ("POST", JOBS, (415, "not_json")),
        ("GET", f"{JOBS}/a%00", (400, "malformed")),
        ("GET", f"{JOBS}?after=%00", (400, "malformed")),
        ("GET", f"{JOBS}?limit={'9' * 5000}", (422, "invalid")),
        ("GET", f"{JOBS}?state=asleep", (422, "invalid")),
        ("GET", f"/v1/events?after={1 << 70}", (422, "invalid")),
        ("GET", f"/v1/tenants/a/invoices/{1 << 70}", (422, "invalid")),
        ("DELETE", "/v1/tokens/0123456789abcdef", (404, "no_such_token")),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_url_gets_a_problem(client, method, url, expected):
    assert code(client.request(method, url)) == expected


@pytest.mark.parametrize("cursor", ["x", "%ED%A0%80", f"{'9' * 400}-x", f"{'9' * 20}/x", "²"])
def test_a_cursor_that_was_never_given_is_refused(client, cursor):
    assert code(client.get(f"{JOBS}?after={cursor}"))[0] == 422


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.text(max_size=30)
    | st.builds("{}.{}".format, st.integers(), st.text(max_size=9))
    | st.tuples(st.integers(), st.text(max_size=9)).map(
        lambda at: urlsafe_b64encode(json.dumps(at).encode()).decode()
    )
)
def test_no_cursor_makes_a_list_fail(client, cursor):
    for path in ("jobs", "queue", "hosts", "proposals", "events"):
        assert client.get(f"/v1/{path}", params={"after": cursor}).status_code in (200, 400, 422)


def test_a_wrong_method_lists_the_right_ones(client):
    reply = client.delete(JOBS)
    assert (code(reply), reply.headers["allow"]) == ((405, "wrong_method"), "GET, POST")


def test_each_mistake_names_its_field_and_never_its_value(client):
    wrong = {
        "gpus": 0,
        "command": "run hunter2",
        "env": {"KEY=hunter2": "x", "B": "hunter2\0"},
        "gpu": "hunter2",
    }
    reply = client.post(JOBS, json=JOB | wrong)
    fields = {each.partition(":")[0] for each in reply.json()["errors"]}
    assert fields == {"gpus", "command", "a key of env", "env.B", "gpu"}
    assert "hunter2" not in reply.text


def test_a_flood_of_mistakes_is_cut_short(client):
    problem = client.post(JOBS, json=JOB | {"command": [0] * 4000}).json()
    assert (len(problem["errors"]), problem["detail"][-16:]) == (20, "(and 3,999 more)")


@pytest.mark.parametrize("header", [None, "Bearer", "Basic YTpi", "Bearer tenure_1", b"Bearer \xff"])
def test_a_stranger_learns_nothing_but_that_a_token_is_needed(shared, header):
    stranger, headers = shared.client(), {"Authorization": header} if header else {}
    for reply in (stranger.post(JOBS, content=b"{", headers=headers), stranger.get("/x", headers=headers)):
        assert code(reply) == (401, "unauthenticated")
        assert reply.headers["www-authenticate"].startswith("Bearer")


def test_a_fault_of_ours_is_a_problem_too_and_shows_nothing(client, shared, monkeypatch, caplog):
    async def broken():
        raise KeyError("internals")

    monkeypatch.setattr(shared.service, "hosts", broken)
    reply = client.get("/v1/hosts")
    assert code(reply) == (500, "internal")
    assert "internals" not in reply.text
    assert "internals" in caplog.text
