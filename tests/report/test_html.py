import re

import pytest
from playwright.sync_api import expect

from tenure.model import events as e
from tenure.report import html
from tenure.report.invoice_views import invoice_html
from tenure.report.sweep import sweep_html
from tenure.report.term_sheet import term_sheet
from tenure.report.term_views import terms_html
from tests.accounting.streams import Stream
from tests.report.cases import move, page_of, reclaim, unreported

HOSTILE = [
    '</script><img src=x onerror="alert(1)">',
    '" autofocus onfocus="alert(1)',
    "{{ 7 * 7 }}<!--",
    "__proto__",
    "学習-" + "x" * 300,
]


def point_at(page, minute, lane, of_lanes=4, of_minutes=200):
    """The pointer goes to a time in a host's lane. Labels take the first 45 pixels."""
    page.locator("#lanes").scroll_into_view_if_needed()
    box = page.locator("#lanes").bounding_box()
    x = box["x"] + 45 + (box["width"] - 45) * minute / of_minutes
    y = box["y"] + box["height"] * (lane + 0.5) / of_lanes
    page.mouse.move(x, y)
    return x, y


def rows(table):
    return [[cell.strip() for cell in row.split("\t")] for row in table.locator("tbody tr").all_inner_texts()]


def test_the_verdicts_come_first_and_need_no_script(visit):
    page = visit(page_of(reclaim(owner_starts=70)), java_script_enabled=False)
    assert page.locator("h1").inner_text() == "1 promise was broken."
    assert page.locator(".stamp").text_content() == "simulated"
    verdicts = page.locator(".promise .verdict")
    assert verdicts.all_text_contents() == ["✗Broken", "✓Kept", "✓Kept", "✓Itemised"]
    assert verdicts.last.bounding_box()["y"] < 500
    assert "started 5m after its deadline" in page.locator("#broken").inner_text()
    assert "158.33" in page.locator("#invoices tfoot").first.inner_text()


def test_what_the_record_cannot_show_is_neither_kept_nor_zero(visit):
    page = visit(page_of(unreported(), notes=["Times are read as UTC."]))
    expect(page.locator("#verdict li")).to_have_text(["Times are read as UTC."])
    assert page.locator(".stamp").text_content() == "measured"
    expect(page.locator("#promise-start")).to_contain_text("Not promised")
    expect(page.locator("#promise-preemption")).to_contain_text("Not evidenced")
    expect(page.locator(".kinds tr", has_text="Lost work")).to_contain_text("not evidenced")
    expect(page.locator("#invoice-1")).to_contain_text("up to 4.80 could be owed back")


def test_other_policies_stand_beside_it(visit):
    page = visit(page_of(reclaim(), others={"quota": reclaim(owner_starts=70).statement()}))
    assert page.locator("#policies tbody tr").first.locator("td").all_text_contents() == [
        "✓1 of 1",
        "✗0 of 1",
    ]


def test_pointing_at_a_run_says_what_it_was_doing_and_clicking_tells_its_story(visit):
    page = visit(page_of(reclaim()))
    point_at(page, 90, lane=0)
    expect(page.locator("#tip")).to_contain_text(re.compile("owner.*under a-1.*16 GPUs on h1, h2", re.DOTALL))
    where = point_at(page, 30, lane=1)
    expect(page.locator("#tip")).to_contain_text(re.compile("stubborn.*notice.*Here: lost, 1h", re.DOTALL))
    page.mouse.click(*where)
    expect(page.locator("dialog")).to_contain_text("Given 2m of notice for owner")
    page.get_by_role("button", name="Open owner").click()
    expect(page.locator("#job-name")).to_have_text("owner")


@pytest.mark.parametrize(("scheme", "reserved"), [("light", [36, 80, 138]), ("dark", [141, 182, 242])])
def test_a_reserved_run_is_painted_in_the_readers_scheme(visit, scheme, reserved):
    page = visit(page_of(reclaim()), color_scheme=scheme)
    pixel = "c => [...c.getContext('2d').getImageData(c.width * 0.55, c.height / 8, 1, 1).data].slice(0, 3)"
    assert page.locator("#lanes").evaluate(pixel) == reserved


def test_dragging_zooms_and_pans_without_opening_a_job(visit):
    page = visit(page_of(reclaim()))
    (start, y), (end, _) = point_at(page, 50.5, lane=0), point_at(page, 100.5, lane=0)
    above = page.locator("#use").bounding_box()["y"] + 50
    for a, b, height, shown in (
        (start, end, above, "00:50.* 01:40"),
        (end, end + 900, y, "00:[01]\\d.* 0[01]:"),
    ):
        page.mouse.move(a, height)
        page.mouse.down()
        page.mouse.move(b, height, steps=3)
        page.mouse.up()
        expect(page.locator("#range")).to_have_text(re.compile(f"^1970-01-01 {shown}"))
    expect(page.locator("dialog")).to_be_hidden()


def test_the_timeline_works_by_keyboard_alone(visit):
    page = visit(page_of(reclaim()))
    page.locator("#highlight").focus()
    for key in ("Tab", "+", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#range")).to_have_text("1970-01-01 01:10:00 to 1970-01-01 02:50:00")
    for key in "0nn":
        page.keyboard.press(key)
    expect(page.locator("#tip")).to_contain_text("stubborn")
    page.keyboard.press("Enter")
    expect(page.locator("#job-name")).to_have_text("stubborn")
    page.keyboard.press("Escape")
    expect(page.locator("#hosts")).to_be_focused()


def test_every_invoice_line_leads_to_its_own_events(visit):
    stream = reclaim(owner_starts=70)
    page = visit(page_of(stream))
    page.locator("#invoice-1 details > summary").click()
    for index, invoice in enumerate(stream.statement().invoices):
        links = page.locator(f"#invoice-{index} .link").all()
        for link, line in zip(links, invoice.lines, strict=True):
            link.click()
            assert page.locator(".cited td:last-child").all_inner_texts() == [str(n) for n in line.events]
            page.keyboard.press("Escape")


def test_a_job_shows_its_stages_and_the_hosts_it_may_not_use(visit):
    page = visit(page_of(move(settles=True)))
    page.locator("#job-list").get_by_role("button", name="serve").click()
    stages = [stage for stage in page.locator("dialog .stage").all_inner_texts() if stage]
    assert stages == ["admit", "dispatch", "reassign", "ready", "place", "accept"]
    assert rows(page.get_by_role("region", name="Excluded hosts")) == [
        ["cheap-1", "scope", "lacks enclave=sealed"]
    ]
    expect(page.locator(".doubt")).to_have_count(0)


def test_an_unknown_effect_says_what_it_stops_and_what_would_settle_it(visit):
    page = visit(page_of(move(settles=False)))
    expect(page.locator("#verdict")).to_contain_text("stops moves on the whole of fabric f1")
    expect(page.locator(".doubt")).to_contain_text("a later host report both show gpu0 in secure-1")
    expect(page.locator(".doubt")).to_contain_text("second approver and evidence of a fence")
    assert rows(page.locator(".gpu"))[-1][1] == "quarantined"


def many(jobs):
    stream = Stream()
    for n in range(jobs):
        stream.submit(n, f"job-{n}").start(n, f"job-{n}").finish(
            n + 1, f"job-{n}", "failed" if n == 33 else "accepted"
        )
    return stream


def test_a_long_list_is_paged_searched_and_filtered(visit):
    page = visit(page_of(many(45)))
    names = page.locator("#job-list .link")
    for _ in range(2):
        page.locator("#jobs").get_by_role("button", name="Next").click()
    expect(names).to_have_text([f"job-{n}" for n in range(40, 45)])
    page.locator("#find").fill("JOB-3")
    expect(names).to_have_count(11)
    page.locator("#show").select_option("failed")
    expect(names).to_have_text(["job-33"])


def test_past_its_limit_the_page_says_so_and_its_totals_stay_whole(visit, monkeypatch):
    monkeypatch.setattr(html, "MOST_JOBS", 10)
    page = visit(page_of(many(15)))
    expect(page.locator("#timeline .callout")).to_contain_text("the first 10 of 15 jobs")
    expect(page.locator("#job-list .link")).to_have_count(10)
    expect(page.locator("#range")).to_contain_text("to 1970-01-01 00:10:00")
    expect(page.locator("#invoices tfoot").first).to_contain_text("2.40")


def test_a_period_in_which_nothing_happened_still_makes_a_page(visit):
    assert visit(page_of(Stream())).locator("h1").inner_text() == "No promise was put to the test."


def test_a_host_that_went_down_is_marked(visit):
    stream = reclaim().add(e.HostChanged, 20, "h4", False).add(e.HostChanged, 50, "h4", True)
    page = visit(page_of(stream))
    point_at(page, 30, lane=3)
    expect(page.locator("#tip")).to_contain_text("h4: down\n1970-01-01 00:20:00, for 30m")


@pytest.mark.parametrize("name", HOSTILE, ids=range(len(HOSTILE)))
def test_a_name_stays_text_and_fits_a_narrow_screen(visit, name):
    stream = reclaim(name, owner_starts=70).submit(5, f"{name}2", "a", "reserved", (8, 8))
    statement = stream.statement()
    page = visit(page_of(stream, title=name, others={name: statement}), width=360)
    assert page.locator("#job-list .link").first.text_content() == name
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#job-list .link").first.click()
    assert page.locator("#job-name").text_content() == name
    assert page.locator("dialog").evaluate("node => node.scrollWidth <= node.clientWidth")
    others = (
        invoice_html(statement, statement.invoices[1], name),
        sweep_html(name, {name: [statement.scorecard]}, "USD"),
    )
    for each in (page, *(visit(other, width=360) for other in others)):
        assert name in each.locator("main").text_content()
        assert each.locator("img, [onfocus]").count() == 0
        assert each.evaluate("document.documentElement.scrollWidth") == 360


def test_pages_print_dark_on_white_without_their_controls(visit):
    stream = reclaim()
    for html_text in (page_of(stream), terms_html(term_sheet(stream.contract, 0, "a"), "a")):
        page = visit(html_text, color_scheme="dark")
        page.emulate_media(media="print")
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        expect(page.locator("body")).to_have_css("color", "rgb(28, 29, 33)")
        expect(page.locator(".toolbar:visible")).to_have_count(0)


def test_the_same_events_give_the_same_page():
    assert page_of(reclaim()) == page_of(reclaim())
