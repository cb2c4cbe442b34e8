"""A browser's cookie, in place of a bearer token."""

import asyncio
import base64
import secrets
import zipfile
from datetime import datetime, timedelta
from io import BytesIO

import pytest
from sqlalchemy import select

from tenure.ledger.schema import SETTINGS
from tenure.model.time import HOUR, wall_clock
from tenure.server.sessions import Sessions
from tests.server.issuer import issuing
from tests.server.live import JOB, code, submit
from tests.servers.process import wait_for

JOBS = "/v1/tenants/a/jobs"


def with_cookie(api, cookie):
    browser = api.client()
    browser.headers["Cookie"] = cookie
    return browser


def sign_in(api, secret):
    reply = api.bearing(secret).post("/v1/session").raise_for_status()
    browser = with_cookie(api, reply.headers["set-cookie"].partition(";")[0])
    browser.headers["X-CSRF-Token"] = reply.json()["csrf"]
    return browser


@pytest.fixture
def browser(shared):
    return sign_in(shared, shared.token("tenant", "a", "tess").secret)


def test_the_cookie_stands_for_the_token_and_shows_nothing_of_it(shared):
    secret = shared.token("tenant", "a", "tess").secret
    reply = shared.bearing(secret).post("/v1/session")
    cookie, *attributes = reply.headers["set-cookie"].split("; ")
    assert attributes == ["Max-Age=43200", "Path=/", "HttpOnly", "SameSite=Strict"]
    sealed = base64.urlsafe_b64decode(cookie.removeprefix("tenure=") + "==")
    assert secret[-64:] not in reply.text + cookie + sealed.decode("latin-1")
    browser = with_cookie(shared, f"other=1; {cookie}")
    assert browser.get("/v1/session").json() == reply.json()
    assert browser.get("/v1/whoami").json() == reply.json()["principal"]
    assert code(browser.get("/v1/tenants/b/jobs")) == (403, "forbidden")


def test_it_says_what_the_role_may_do(shared):
    def may(*who):
        return set(shared.client(*who).post("/v1/session").json()["may"])

    assert may("acceptor", "a") >= {"read_jobs", "read_logs", "accept"}
    assert may("tenant", "a") & {"submit", "accept", "read_pool"} == {"submit"}
    assert may("operator") & {"submit", "resolve", "accept", "report"} == {"submit", "resolve"}


def test_behind_a_proxy_the_cookie_is_secure_and_only_this_hosts(start):
    api = start(behind_proxy=True)
    cookie = api.client("auditor").post("/v1/session").headers["set-cookie"]
    assert cookie.startswith("__Host-tenure=")
    assert cookie.endswith("; Secure")
    pair = cookie.partition(";")[0]
    assert with_cookie(api, pair).get("/v1/status").status_code == 200
    assert with_cookie(api, pair.removeprefix("__Host-")).get("/v1/status").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"X-CSRF-Token": ""},
        {"X-CSRF-Token": b"\xe9"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_change_needs_the_csrf_token_and_this_origin(browser, headers):
    assert code(browser.post(JOBS, json=JOB, headers=headers)) == (403, "csrf")
    assert code(browser.delete("/v1/session", headers=headers)) == (403, "csrf")


def test_one_sessions_csrf_token_is_of_no_use_to_another(shared):
    secret = shared.token("tenant", "a").secret
    one, other = sign_in(shared, secret), sign_in(shared, secret)
    one.headers["X-CSRF-Token"] = other.headers["X-CSRF-Token"]
    assert code(one.post(JOBS, json=JOB)) == (403, "csrf")


def test_a_change_from_this_origin_passes_though_a_proxy_rewrites_the_host(shared, browser):
    proxied = {"Origin": "https://tenure.example", "Sec-Fetch-Site": "same-origin"}
    for headers in ({"Origin": shared.url}, proxied):
        assert browser.post(JOBS, json=JOB, headers=headers).status_code == 201


def test_a_packet_and_an_invoice_download_by_the_cookie_alone(browser):
    submit(browser, until="accepted")
    del browser.headers["X-CSRF-Token"]
    assert zipfile.ZipFile(BytesIO(browser.get("/v1/tenants/a/packet").content)).namelist()
    invoice = browser.get("/v1/tenants/a/invoices/current?format=csv").raise_for_status()
    assert invoice.headers["content-disposition"].startswith("attachment")


def test_signing_out_ends_its_stream_and_every_copy_of_the_cookie_but_not_the_token(shared):
    secret = shared.token("auditor").secret
    browser, other = sign_in(shared, secret), sign_in(shared, secret)
    with browser.stream("GET", "/v1/events/stream") as stream:
        lines = stream.iter_lines()
        assert any(line.startswith("data: ") for line in lines)
        assert "Max-Age=0" in browser.delete("/v1/session").headers["set-cookie"]
        assert [line for line in lines if line][-1] == ": ended: unauthenticated"
    assert "signed out" in browser.get("/v1/status").json()["detail"]
    assert other.get("/v1/status").status_code == 200


def test_another_server_of_the_ledger_knows_a_session_and_its_end(start):
    first = start()
    browser = sign_in(first, first.token("auditor").secret)
    there = with_cookie(start(), browser.headers["Cookie"])
    assert there.get("/v1/session").json() == browser.get("/v1/session").json()
    browser.delete("/v1/session")
    assert wait_for(lambda: there.get("/v1/status").status_code == 401)
    assert with_cookie(start(), browser.headers["Cookie"]).get("/v1/status").status_code == 401


def test_revoking_the_token_ends_the_session(shared):
    token = shared.token("auditor")
    browser = sign_in(shared, token.secret)
    shared.client("operator").delete(f"/v1/tokens/{token.id}")
    assert "revoked" in browser.get("/v1/status").json()["detail"]
    assert browser.get("/v1/session").status_code == 204


def test_it_ends_with_its_token_or_after_twelve_hours_and_cannot_prolong_itself(api):
    short = api.token("auditor", valid_for="1h")
    browser = sign_in(api, short.secret)
    assert datetime.fromisoformat(browser.get("/v1/session").json()["expires"]) == short.expires
    assert code(browser.post("/v1/session")) == (403, "forbidden")
    browser = sign_in(api, api.token("auditor").secret)
    later = Sessions(api.service.ledger, secure=False, clock=lambda: wall_clock() + 12 * HOUR)
    api.server.app.state.site.sessions = later
    assert "expired" in browser.get("/v1/status").json()["detail"]


def test_an_oidc_token_gets_one_unless_it_is_too_large_for_a_cookie(start):
    with issuing() as issuer:
        api = start(oidc=issuer.settings())
        session = sign_in(api, issuer.token(sub="ann", tenure_role="auditor")).get("/v1/session").json()
        assert session["principal"]["name"] == "ann"
        expires = datetime.fromisoformat(session["expires"])
        assert expires - datetime.now(expires.tzinfo) < timedelta(hours=2)
        large = issuer.token(sub="ann", tenure_role="auditor", groups=secrets.token_hex(4000))
        assert code(api.bearing(large).post("/v1/session")) == (422, "token_too_large")


@pytest.mark.parametrize("value", ["x", "AAAA", "A" * 80, '"\\351"', "%00"])
def test_a_made_up_cookie_is_no_session(shared, value):
    browser = with_cookie(shared, f"tenure={value}")
    assert code(browser.get("/v1/whoami")) == (401, "unauthenticated")
    assert browser.get("/v1/session").status_code == 204


def test_a_bad_bearer_token_is_not_made_good_by_a_cookie(browser):
    assert browser.get("/v1/whoami", headers={"Authorization": "Bearer nonsense"}).status_code == 401


def test_a_host_or_a_model_gets_none(shared):
    asked = {"principal": "helper", "role": "model", "rails": {"actions": ["read_jobs"], "tenants": ["a"]}}
    model = shared.client("operator").post("/v1/tokens", json=asked).raise_for_status().json()["secret"]
    for client in (shared.client("host", name="h1"), shared.bearing(model)):
        reply = client.post("/v1/session")
        assert code(reply)[0] == 403
        assert "set-cookie" not in reply.headers


def test_a_sign_out_is_forgotten_once_its_session_has_long_expired(start):
    ledger = start().service.ledger

    async def sign_out(at):
        sessions = Sessions(ledger, secure=False, clock=lambda: at)
        await sessions.end((await sessions.begin("token", at + HOUR))[0])

    def signed_out():
        keys = (key for (key,) in ledger._read(select(SETTINGS.c.key)))
        return sum(key.startswith("session-ended/") for key in keys)

    counts = [asyncio.run(sign_out(wall_clock() + hours * HOUR)) or signed_out() for hours in (0, 1, 48)]
    assert counts == [1, 2, 1]
    assert ledger.setting("session-key")
