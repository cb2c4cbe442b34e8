"""Signing in and out, what each role is shown, and what is said when there is nothing to show."""

import re
from contextlib import contextmanager
from threading import Thread

import pytest
from playwright.sync_api import expect

from tenure.server.options import Options
from tenure.server.run import Server, listen
from tenure.server.tokens import Tokens
from tests.console.browsing import barriers, fill, menu, press, settled, sign_in, turn_to, visit
from tests.console.desk import Desk

TENANTS_PAGES = [
    "Jobs",
    "New job",
    "Queue",
    "Timeline",
    "Reservations",
    "Proposals",
    "Usage",
    "Invoice",
    "Evidence",
]


@pytest.mark.parametrize(("token", "cause"), [("tenure_wrong", "did not issue"), ("tökén", "not a token")])
def test_a_wrong_token_is_named(api, browse, token, cause):
    page = browse(api.url, refusals=True)
    fill(page, {"Token": token})
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text(cause)
    assert barriers(page) == []


def test_a_link_outlasts_signing_in_and_a_reload_and_the_token_is_kept_nowhere(api, browse):
    page = browse(api.url)
    page.goto(f"{api.url}/console/#/usage")
    sign_in(page, api.token("tenant", "a").secret)
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Usage")
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
    press(page, "Sign out")
    expect(page.get_by_role("status")).to_have_text("You have signed out.")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_revoking_a_token_empties_the_page(api, browse):
    token = api.token("operator")
    page = browse(api.url, token.secret, refusals=True)
    Tokens(api.service.ledger).revoke(token.id)
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    expect(page.get_by_role("navigation")).to_have_count(0)


def test_each_role_is_shown_what_it_may_use(api, browse):
    Desk(api.service).run("b", "theirs", "burst")
    tenant = browse(api.url, api.token("tenant", "a").secret, refusals=True)
    expect(menu(tenant)).to_have_text(TENANTS_PAGES)
    expect(visit(tenant, "map")).to_contain_text("you lack the action read_pool")
    expect(visit(tenant, "jobs/b/theirs").get_by_role("alert")).to_contain_text("only its own tenant")

    acceptor = browse(api.url, api.token("acceptor", "b").secret)
    expect(menu(acceptor)).to_have_text(["Jobs", "Queue", "Timeline"])
    expect(settled(acceptor)).to_contain_text("No job awaits acceptance.")
    expect(acceptor.locator("#connection")).to_contain_text("Polling")

    auditor = browse(api.url, api.token("auditor").secret)
    for address in ("jobs/b/theirs", "hosts/h1"):
        expect(visit(auditor, address).get_by_role("button")).to_have_count(0)
    press(turn_to(auditor, "New job"), "Get a quote")
    quote = auditor.get_by_role("region", name="Quote")
    expect(quote).to_contain_text("Offered")
    expect(quote.get_by_role("button")).to_have_count(0)


def test_an_idle_pool_says_so_on_every_page(api, browse):
    page = browse(api.url, api.token("operator").secret)
    for address, said in {
        "overview": "no proposal waits",
        "jobs": "No jobs yet",
        "queue": "Nothing waits",
        "timeline": "No job ran or waited",
        "calendar?from=2001-01-01": "Nothing is reserved from Jan 1 to Jan 8",
        "proposals": "No model has a token",
        "effects": "No effect is unknown",
        "prerequisites": "Every prerequisite holds",
        "usage": "No GPU is held now",
        "invoice?tenant=b": "Nothing is billed",
        "nowhere/%": "No such page",
    }.items():
        expect(visit(page, address)).to_contain_text(said)


def test_a_view_says_that_it_loads_and_why_it_failed_and_then_recovers(api, browse):
    page, held = browse(api.url, api.token("tenant", "a").secret, refusals=True), []
    page.route("**/usage", lambda route: held.append(route))
    with page.expect_request("**/usage"):
        menu(page).filter(has_text="Usage").click()
    expect(page.get_by_text("Loading…")).to_be_visible()
    held[0].fulfill(status=500, json={"detail": "a fault in the server"})
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("A fault in the server.")
    page.unroute("**/usage")
    expect(page.get_by_text("Lending earned")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("alert")).to_have_count(0)


@contextmanager
def answering(service, port=0):
    server = Server(service, Options())
    with listen("127.0.0.1", port) as listener:
        port, thread = listener.getsockname()[1], Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()


def test_when_the_server_goes_the_page_stays_and_says_so_and_then_catches_up(api, browse):
    desk = Desk(api.service)
    desk.run("a", "before", "reserved")
    with answering(api.service) as port:
        page = browse(f"http://127.0.0.1:{port}", api.token("tenant", "a").secret, refusals=True)
        expect(page.locator("#connection")).to_contain_text("Live")
        expect(page.get_by_role("link", name="before")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"Disconnected.*as of \d\d:\d\d:\d\d"))
    expect(page.get_by_role("link", name="before")).to_be_visible()
    assert barriers(page) == []
    desk.run("a", "meanwhile", "burst")
    with answering(api.service, port):
        expect(page.get_by_role("link", name="meanwhile")).to_be_visible()
        expect(page.locator("#connection")).to_contain_text("Live")
        expect(page.get_by_role("alert")).to_be_empty()
        page.close()
