"""What the server adds to the service: pages, keys, files and tokens."""

import tempfile
from urllib.parse import quote

import pytest

from tests.server.issuer import issuing
from tests.server.live import JOB, code, submit
from tests.servers.process import wait_for

JOBS = "/v1/tenants/a/jobs"


def pages(client, url, limit):
    found = [client.get(url, params={"limit": limit}).json()]
    while found[-1]["next"] is not None:
        found.append(client.get(url, params={"limit": limit, "after": found[-1]["next"]}).json())
    return [each["items"] for each in found]


def test_hosts_come_in_pages_in_natural_order(shared):
    names = [[host["name"] for host in each] for each in pages(shared.client("auditor"), "/v1/hosts", 6)]
    assert names == [[f"h{n}" for n in range(1, 7)], [f"h{n}" for n in range(7, 13)]]


def test_pages_add_up_to_the_whole_list(api):
    client = api.client("operator")
    for _ in range(3):
        submit(client, until="accepted")
        client.post("/v1/tenants/a/reservations", json={"class": "firm", "gpus": 1}).raise_for_status()
        client.post("/v1/periods/close").raise_for_status()
        api.token("auditor")
    for url in ("/v1/tokens", "/v1/jobs", *(f"/v1/tenants/a/{each}" for each in ("reservations", "events"))):
        (whole,), parts = pages(client, url, 1000), pages(client, url, 2)
        assert len(parts) > 1
        assert [item for part in parts for item in part][: len(whole)] == whole, url
    invoices = pages(client, "/v1/tenants/a/invoices", 3)
    assert [[each["period"]["number"] for each in part] for part in invoices] == [[1, 2, 3], [4]]


def test_a_key_makes_a_change_once_for_its_principal(api):
    def post(client, url=JOBS, **changes):
        return client.post(url, json=JOB | changes, headers={"Idempotency-Key": "k"})

    alice = api.client("tenant", "a", "alice")
    first = post(alice).json()
    assert post(alice).json() == post(api.client("tenant", "a", "alice")).json() == first
    assert (
        code(post(alice, gpus=2))
        == code(post(alice, f"{JOBS}/{first['name']}/cancel"))
        == (422, "key_reused")
    )
    assert post(api.client("tenant", "b", "alice"), "/v1/tenants/b/jobs").json()["tenant"] == "b"
    assert post(api.client("tenant", "a", "bo")).json()["name"] != first["name"]
    assert post(api.client("operator", None, "alice")).json()["name"] != first["name"]
    assert len(alice.get(JOBS).json()["items"]) == 3


@pytest.mark.parametrize("key", [b"", b"k" * 256, b"\xff"])
def test_a_bad_key_is_refused(shared, key):
    reply = shared.client("operator").post(JOBS, json=JOB, headers={"Idempotency-Key": key})
    assert reply.json()["detail"].startswith("Idempotency-Key: ")


def test_a_token_is_issued_once_works_and_is_revoked_at_once(api):
    operator, body = api.client("operator"), {"principal": "bo", "role": "tenant", "tenant": "b"}
    token, again = (
        operator.post("/v1/tokens", json=body, headers={"Idempotency-Key": "k"}) for _ in range(2)
    )
    token_id, holder = token.json()["id"], api.bearing(token.json()["secret"])
    assert token.headers["cache-control"] == "no-store"
    assert code(again) == (409, "already_created")
    assert token_id in again.json()["detail"]
    whose = {"name": "bo", "role": "tenant", "tenant": "b", "provenance": "emulated"}
    assert holder.get("/v1/whoami").json() == whose
    assert token.json()["secret"] not in operator.get("/v1/tokens").text
    assert operator.delete(f"/v1/tokens/{token_id}").json()["revoked"]
    assert code(holder.get("/v1/whoami")) == (401, "unauthenticated")
    assert "no tenant 'c'" in operator.post("/v1/tokens", json=body | {"tenant": "c"}).json()["detail"]


def test_an_issuer_that_hangs_holds_up_only_its_own_tokens(start):
    with issuing() as issuer:
        api = start(oidc=issuer.settings())
        issuer.answering.clear()
        waiting = api.connect()
        waiting.sendall(f"GET /v1/whoami HTTP/1.1\r\nAuthorization: Bearer {issuer.token()}\r\n\r\n".encode())
        assert wait_for(lambda: issuer.asked)
        assert api.client("auditor").get("/v1/status").status_code == 200
        issuer.answering.set()
        assert waiting.recv(12) == b"HTTP/1.1 200"
        alice = api.bearing(issuer.token())
        assert [alice.get(f"/v1/tenants/{each}/jobs").status_code for each in "ab"] == [200, 403]


@pytest.mark.parametrize(
    ("form", "media_type", "holds"),
    [
        ("text", "text/plain", "Invoice for"),
        ("html", "text/html", "&lt;b&gt;Us"),
        ("csv", "text/csv", "amount"),
        ("focus", "text/csv", "BilledCost"),
    ],
)
def test_an_invoice_is_a_file_with_safe_headers(shared, form, media_type, holds):
    url = f"/v1/tenants/{quote('Ünï ')}%22x%22/invoices/current"
    reply = shared.client("auditor").get(url, params={"format": form, "issuer": "<b>Us"})
    assert holds in reply.text
    assert reply.headers["content-type"] == f"{media_type}; charset=utf-8"
    assert reply.headers["content-disposition"].startswith('attachment; filename="invoice-_n___x_-current.')
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in reply.headers["content-security-policy"]


@pytest.mark.parametrize("prefix", ["/v1", "/v1/tenants/a"])
def test_a_packet_verifies_and_leaves_no_file_behind(api, prefix, tenure, tmp_path, monkeypatch):
    client, scratch = api.client("operator"), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    submit(client, until="accepted")
    for name, url in {"pub": "/v1/key", "head": f"{prefix}/head", "p.zip": f"{prefix}/packet"}.items():
        (tmp_path / name).write_bytes(client.get(url).raise_for_status().content)
    result = tenure("verify", tmp_path / "p.zip", "--key", tmp_path / "pub", "--since", tmp_path / "head")
    assert result.exit_code == 0, result.output
    assert list(scratch.iterdir()) == []
