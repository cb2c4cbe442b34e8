import json
from contextlib import contextmanager

import pytest

from tests.server.live import code, submit
from tests.servers.process import wait_for

STREAM = "/v1/tenants/a/events/stream"


@contextmanager
def following(client, url=STREAM, **others):
    with client.stream("GET", url, **others) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        yield filter(None, reply.iter_lines())


def next_event(lines):
    number = next(line for line in lines if line.startswith("id: "))
    event = json.loads(next(lines).removeprefix("data: "))
    assert number == f"id: {event['number']}"
    return event


def test_it_gives_what_was_and_then_what_happens(api):
    client = api.client("tenant", "a")
    submit(client, until="accepted")
    with following(client) as lines:
        seen = [next_event(lines)]
        submit(client, until="accepted")
        listed = client.get("/v1/tenants/a/events").json()["items"]
        assert seen + [next_event(lines) for _ in listed[1:]] == listed


@pytest.mark.parametrize(("headers", "first"), [({}, 1), ({"Last-Event-ID": "2"}, 3)])
def test_it_resumes(api, headers, first):
    client = api.client("tenant", "a")
    submit(client, until="accepted")
    with following(client, params={"after": 0}, headers=headers) as lines:
        assert next_event(lines)["number"] == first


def test_silence_is_filled(start):
    with following(start(keep_alive_s=0.01).client("auditor")) as lines:
        assert ": keep-alive" in lines


def test_it_ends_when_its_token_is_revoked_and_sends_nothing_later(api):
    token, operator = api.token("tenant", "a"), api.client("operator")
    with following(api.bearing(token.secret)) as lines:
        operator.delete(f"/v1/tokens/{token.id}")
        submit(operator, name="too-late")
        rest = list(lines)
    assert rest[-1] == ": ended: unauthenticated"
    assert "too-late" not in "".join(rest)


def test_it_ends_when_its_token_expires(api):
    client = api.client()
    secret = api.token("tenant", "a", valid_for="3s").secret
    with following(client, headers={"Authorization": f"Bearer {secret}"}) as lines:
        assert list(lines)[-1] == ": ended: unauthenticated"


def test_it_ends_when_the_service_no_longer_leads(api):
    with following(api.client("auditor"), "/v1/events/stream") as lines:
        api.service.stop()
        assert list(lines)[-1] == ": ended: unavailable"


def test_it_ends_at_shutdown(api):
    with following(api.client("auditor")) as lines:
        api.server.should_exit = True
        assert list(lines)[-1] == ": ended: unavailable"


def test_a_principal_has_only_so_many_and_hanging_up_frees_one(start):
    api = start(limits={"streams": 1})
    client = api.client("tenant", "a")

    def opens(client):
        with client.stream("GET", STREAM) as reply:
            return reply.status_code == 200

    with following(client):
        assert code(client.get(STREAM)) == (429, "too_many_at_once")
        assert opens(api.client("tenant", "a", "another"))
    assert wait_for(lambda: opens(client))
