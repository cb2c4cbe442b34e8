"""What pages show of cases that the demo does not bring about."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tenure.client import wire
from tenure.client.wire.observing import Observing
from tenure.client.wire.overview import Usage, Use
from tenure.service import jobs
from tenure.service.calls import RejectedError
from tests.console.browsing import barriers, fill, menu, press, settled, turn_to, visit
from tests.console.desk import Desk
from tests.service.harness import OPERATOR, TERMS

MARKUP = '<img src=x onerror="alert(1)">?#%'
HOSTILE = f"""
pool:
  hosts: [{{name: &it {json.dumps(MARKUP)}, gpus: 8, model: *it, topology: {{rack: *it}}}}]
contract:
  classes: {{*it : {{start: {{within: 1m}}, topology: any, preemption: never, billing: {{price: 1}}}}}}
  tenants: {{*it : {{reservations: [{{name: *it, class: *it, gpus: 8}}]}}}}
"""
RACKS = ",".join(
    f'{{name: "r{n}-[1-8]", gpus: 8, topology: {{zone: z{n % 2}, rack: r{n}}}}}' for n in range(40)
)
LARGE = re.sub("hosts: .*", f"hosts: [{RACKS}]", TERMS)


@pytest.mark.parametrize("terms", [HOSTILE], ids=["hostile"])
def test_markup_in_a_jobs_name_or_any_other_stays_text(api, browse):
    desk = Desk(api.service)
    # The API would refuse these names.
    for name in (MARKUP, f"{MARKUP}\u00e9"):
        asked = wire.Submission(service_class=MARKUP, gpus=8, command=["sleep", "600"])
        desk.submit(OPERATOR, MARKUP, asked.model_copy(update={"name": name}))
    desk.until(MARKUP, MARKUP, "running")
    page = browse(api.url, api.token("operator", name=MARKUP).secret)
    for title in (
        "Overview",
        "Map",
        "New job",
        "Queue",
        "Reservations",
        "Usage",
        "Invoice",
        "Evidence",
        "Timeline",
    ):
        expect(turn_to(page, title)).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
    turn_to(page, "Map").locator(".rack li:has(.held) a").click()
    page.get_by_role("region", name="GPUs").get_by_role("link").first.click()
    expect(page.locator("#standing")).to_contain_text("running")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    press(page, "Cancel…")
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_a_promise_at_risk_comes_before_all_else(api, browse):
    page, desk = browse(api.url, api.token("operator").secret), Desk(api.service)
    expect(page.get_by_role("heading", level=1)).to_have_text("No promise is at risk.")
    for host in ("h1", "h2"):
        desk.cordon(OPERATOR, host, wire.Cordon(reason="a flood"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("1 promise is at risk.")
    expect(page.locator("main table").first).to_contain_text(re.compile("a/a-1.*no room"))
    expect(menu(page).first).to_have_text("Overview1")
    assert barriers(page) == []


def test_the_queue_gives_reasons_and_estimates_a_page_at_a_time(api, browse):
    desk = Desk(api.service)
    desk.run("b", "wide", "burst", workers=2, limit="2h")
    for number in range(27):
        desk.run("b", f"next-{number:02}", "burst", limit="1h")
    main = turn_to(browse(api.url, api.token("operator").secret), "Queue")
    expect(main.locator("tbody tr").first).to_contain_text(
        re.compile(r"next-00.*Too few GPUs are free.*in [12]h")
    )
    press(main, "Next")
    expect(main.locator("tbody a")).to_have_text(["b/next-25", "b/next-26"])
    main.get_by_role("link", name="b/next-26").click()
    expect(main).to_contain_text(re.compile("Why it waits.*an estimate, not a promise"))


@pytest.mark.parametrize("terms", [LARGE], ids=["large"])
def test_a_large_pool_opens_from_zones_to_racks_to_hosts(api, browse):
    Desk(api.service).run("b", "needle", "burst")
    page = browse(api.url, api.token("operator").secret)
    main = turn_to(page, "Map")
    expect(main.locator(".tiles a")).to_have_text(["zone z0", "zone z1"])
    assert barriers(page) == []
    main.get_by_label("Find").fill("needle")
    expect(main.locator(".rack li")).to_have_count(1)
    expect(main.get_by_role("img")).to_have_accessible_name("8 borrowed or unreserved")
    main.get_by_label("Find").fill("")
    main.get_by_role("link", name="zone z1").click()
    main.get_by_role("link", name="rack z1/r1", exact=True).click()
    expect(main.locator(".rack li a")).to_have_text([f"r1-{n}" for n in range(1, 9)])


def test_a_reservation_is_quoted_booked_and_shown_on_the_calendar(api, browse):
    day = (datetime.now(UTC) + timedelta(days=30)).date()
    page = browse(api.url, api.token("tenant", "b").secret, timezone_id="Asia/Tokyo")
    main = visit(page, "reserve")
    main.get_by_label("Class", exact=True).select_option("reserved")
    fill(main, {"GPUs": "8", "From": f"{day}T09:00", "Until": f"{day}T11:00", "Name": "launch"})
    press(main, "Get a quote")
    expect(main.get_by_role("region", name="Quote")).to_contain_text("57,600.00 USD")
    press(main, "Reserve")
    expect(main.get_by_role("row", name="launch")).to_contain_text(f"From {day} 09:00:00 to {day} 11:00:00")


def test_a_closed_period_keeps_its_bill_and_a_correction_is_explained(api, browse):
    desk = Desk(api.service)
    desk.close_period(OPERATOR)
    desk.correct(OPERATOR, "a", 1, wire.Correction(amount="-1234.5", reason="the cooling failed"))
    main = turn_to(browse(api.url, api.token("tenant", "a").secret), "Invoice")
    expect(main.get_by_role("row", name="Correction to period 1")).to_contain_text(
        re.compile("cooling.*-1,234.50")
    )
    main.get_by_label("Period").select_option("1")
    expect(main.locator("tfoot .num")).to_have_text(f"{desk.invoice('a', 1).total:,}")
    expect(main).not_to_contain_text("Correction")


def test_busy_is_compared_only_with_what_was_measured(api, browse):
    """No GPU of an emulated pool is ever busy, so the answer is the server's with figures put in."""
    use = Use(tenant="a", model="H100", held=8, borrowed=0, measured=4, busy=1, sources=["dcgm"])
    real = Usage.model_validate_json(api.client("operator").get("/v1/usage").content)
    measured = real.model_copy(update={"total": use, "tenants": [use], "models": [use], "rows": [use]})
    page = browse(api.url, api.token("operator").secret)
    expect(turn_to(page, "Usage")).to_contain_text(re.compile("GPUs busy ?not measured"))
    page.route("**/usage", lambda route: route.fulfill(body=measured.model_dump_json()))
    expect(page.get_by_role("region", name="Use by tenant", exact=True)).to_contain_text("25% of 4")
    expect(page.get_by_role("main")).to_contain_text("of 4 measured, by DCGM")


def test_a_pool_that_is_only_observed_says_so_and_what_is_left_out(api, browse):
    left_out = [{"reason": "its namespace names no tenant", "pods": 3, "example": "lab/train-0"}]
    observing = Observing.model_validate({"scheduler": "kueue", "behind_s": 0, "left_out": left_out})
    observed = api.client("operator").get("/v1/overview").json() | {"observing": observing.model_dump()}
    page = browse(api.url, api.token("operator").secret)
    page.route("**/overview", lambda route: route.fulfill(json=observed))
    expect(page.locator("main .callout")).to_contain_text(
        re.compile("only observes.*kueue.*3 pods.*lab/train-0")
    )


def test_output_is_shown_as_a_terminal_would_leave_it_for_each_worker(api, browse):
    script = r"printf '\033[31mworker %s\033[0m\n10%%\r99%%\r\n\342\200\256x\n' $TENURE_WORKER; sleep 600"
    Desk(api.service).run("b", "noisy", "burst", ("sh", "-c", script), workers=2)
    main = visit(browse(api.url, api.token("tenant", "b").secret), "jobs/b/noisy")
    output = main.get_by_role("region", name="Output")
    expect(output).to_have_text("worker 0\n99%\n\\u202ex")
    main.get_by_label("Worker").select_option("1")
    expect(output).to_contain_text("worker 1")


def test_a_long_log_is_read_only_as_far_as_its_reader_asks(api, browse):
    desk = Desk(api.service)
    desk.run("b", "long", "burst", ("seq", "900000"))
    desk.until("b", "long", "accepted")
    main = visit(browse(api.url, api.token("tenant", "b").secret), "jobs/b/long")
    expect(main).to_contain_text("Earlier output is left out.")
    press(main, "Read on")
    expect(main.get_by_role("region", name="Output")).to_contain_text("899999\n900000")


def test_where_only_kubectl_can_submit_or_read_logs_the_server_is_quoted(api, browse, monkeypatch):
    def refuse(kind, cause):
        def raising(*_):
            raise RejectedError(kind, "use_kubectl", cause)

        return raising

    Desk(api.service).run("b", "pod", "burst")
    monkeypatch.setattr(jobs, "submit", refuse("conflict", "jobs are pods: create them with kubectl"))
    monkeypatch.setattr(jobs, "logs", refuse("missing", "for a pod's log, use `kubectl logs`"))
    page = browse(api.url, api.token("tenant", "b").secret, refusals=True)
    expect(visit(page, "jobs/b/pod").locator(".callout code")).to_have_text("kubectl logs")
    fill(turn_to(page, "New job"), {"Command": "true"})
    press(page, "Get a quote")
    press(page, "Submit the job")
    expect(settled(page).get_by_role("alert")).to_contain_text("Jobs are pods: create them with kubectl.")


def test_money_is_summed_and_rounded_exactly(api, browse):
    spelt = browse(api.url).evaluate(
        """async () => {
            const { money, total } = await import("./parts/spelling.js");
            const sums = [["0.1", "0.025000"], ["9007199254740993", "0.01"], ["-0.000200"], ["1", null], []];
            return [...sums.map((each) => money(total(each), "USD")), money("2.5", "JPY")];
        }"""
    )
    assert spelt == ["0.12", "9,007,199,254,740,993.01", "-0.0002", "unstated", "0.00", "2"]
