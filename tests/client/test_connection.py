import json

import pytest

from tenure import Client, ClientError, InputError, wire
from tenure.server.options import Options
from tests.client.relay import LOSE_REPLY, dead_url, first, relayed, reply
from tests.client.served import listening, shell
from tests.servers.kubernetes import write_certificate

BUSY = json.dumps({"type": "urn:tenure:problem:rate", "title": "", "status": 429, "detail": "slow"}).encode()


@pytest.mark.parametrize("fate", [LOSE_REPLY, reply(503), reply(429, body=BUSY)], ids=["lost", "503", "429"])
def test_a_change_is_tried_again_under_one_key_and_made_once(served, fate):
    with relayed(served.port, first(2, fate)) as relay:
        job = served.client("b", relay.url).submit(shell("true"))
    assert (len(relay.keys()), len(set(relay.keys()))) == (3, 1)
    assert [each.name for each in served.client("b").jobs()] == [job.name]


def test_giving_up_after_a_lost_reply_gives_the_key_that_settles_it(served):
    with relayed(served.port, first(1, LOSE_REPLY)) as relay, pytest.raises(ClientError) as raised:
        served.client("b", relay.url, patience=0).submit(shell("true"))
    assert raised.value.outcome_unknown
    job = served.client("b").submit(shell("true"), key=raised.value.key)
    assert [each.name for each in served.client("b").jobs()] == [job.name]


def test_a_later_refusal_at_the_door_does_not_settle_an_earlier_doubt(served):
    fates = iter([LOSE_REPLY, reply(401)])
    with relayed(served.port, lambda head: next(fates)) as relay, pytest.raises(ClientError) as raised:
        served.client("b", relay.url, tenant="b").submit(shell("true"))
    assert (raised.value.status, raised.value.outcome_unknown) == (401, True)


def test_a_change_that_was_never_taken_up_is_known_not_to_be_made(served):
    with (
        relayed(served.port, first(1, reply(429, "Retry-After: 3600\r\n", BUSY))) as relay,
        dead_url() as dead,
    ):
        for url, patience in ((relay.url, 60), (dead, 0)):
            with pytest.raises(ClientError) as raised:
                served.client("b", url, tenant="b", patience=patience).submit(shell("true"))
            assert not raised.value.outcome_unknown
    assert list(served.client("b").jobs()) == []


def test_a_token_whose_secret_was_lost_is_not_made_twice(served):
    with relayed(served.port, first(1, LOSE_REPLY)) as relay, pytest.raises(ClientError) as raised:
        served.client("admin", relay.url).create_token(wire.TokenRequest(principal="eve", role="auditor"))
    (made,) = [each for each in served.client("admin").tokens() if each.principal == "eve"]
    assert made.id in str(raised.value)


def test_the_leader_is_found_among_replicas_and_remembered(served):
    with dead_url() as dead, relayed(served.port, lambda head: reply(503, "Retry-After: 1\r\n")) as standby:
        client = served.client("b", f"{dead}, {standby.url},{served.url}", patience=0)
        assert client.submit(shell("true")).tenant == "b"
        assert len(list(client.jobs())) == len(standby.requests) == 1


def test_a_redirect_is_not_followed(served):
    moved = reply(307, f"Location: {served.url}/v1/whoami\r\n")
    with relayed(served.port, lambda head: moved) as relay, pytest.raises(ClientError, match="not followed"):
        served.client("a", relay.url).whoami()


def test_another_kind_of_server_is_named_as_such(served):
    page = reply(200, body=b"<html>")
    with relayed(served.port, lambda head: page) as relay, pytest.raises(ClientError, match="Check the URL"):
        served.client("a", relay.url).whoami()


def test_a_proxy_in_the_environment_is_not_given_a_loopback_token(served, monkeypatch):
    with relayed(served.port, lambda head: reply(403)) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        assert served.client("a").whoami().tenant == "a"
    assert proxy.requests == []


def test_a_certificate_is_trusted_only_by_its_authority(served, tmp_path, monkeypatch):
    write_certificate(tmp_path / "server", "tenure")
    cert, key = tmp_path / "server.crt", tmp_path / "server.key"
    with listening(served.service, Options(tls_cert=cert, tls_key=key)) as port:
        with pytest.raises(ClientError, match="not trusted"):
            served.client("a", f"https://127.0.0.1:{port}").whoami()
        monkeypatch.setenv("TENURE_CA", str(cert))
        with Client(f"https://127.0.0.1:{port}", served.tokens["a"]) as client:
            assert client.whoami().name == "a"


def test_a_name_stays_one_part_of_the_path(served):
    client = served.client("b")
    client.submit(shell("true", name="j"))
    for name in ("j/why", "j?x=1", "j#", "../jobs/j", "%6a"):
        with pytest.raises(ClientError) as raised:
            client.job(name)
        assert raised.value.status == 404
    with pytest.raises(InputError, match="cannot be a name"):
        client.job("..")
