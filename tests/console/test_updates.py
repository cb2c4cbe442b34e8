"""Pages change under their reader without taking anything from them."""

import re

from playwright.sync_api import expect

from tests.console.browsing import fill, press, settled, turn_to, visit
from tests.console.desk import Desk


def test_a_list_grows_around_the_link_that_has_the_focus(api, browse):
    desk = Desk(api.service)
    desk.run("b", "first", "burst")
    page = browse(api.url, api.token("tenant", "b").secret)
    link = settled(page).get_by_role("link", name="first")
    link.focus()
    desk.run("b", "second", "burst")
    expect(page.locator("tbody a")).to_have_text(["second", "first"])
    expect(link).to_be_focused()


def test_a_half_filled_dialog_outlasts_an_update_and_gives_the_focus_back(api, browse):
    page = browse(api.url, api.token("operator").secret)
    main = visit(page, "hosts/h1")
    press(main, "Cordon…")
    page.keyboard.type("a fan is ")
    Desk(api.service).run("b", "wide", "burst", workers=2)
    expect(page.locator("main tbody")).to_contain_text("b/wide")
    page.keyboard.type("loud\n")
    expect(main).to_contain_text(re.compile("It takes no new work.*fan is loud"))
    expect(main.get_by_role("button", name="Cordon…", exact=True)).to_be_focused()
    press(main, "Uncordon…")
    press(page, "Uncordon it")
    expect(main).not_to_contain_text("It takes no new work")


def test_a_job_is_submitted_and_cancelled_by_keyboard_alone(api, browse):
    page = browse(api.url, api.token("tenant", "b").secret)

    def tab_to(target):
        target.wait_for()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("(node) => node === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    def enter(role, name):
        tab_to(page.get_by_role(role, name=name, exact=True).first)
        page.keyboard.press("Enter")

    enter("link", "New job")
    expect(page.get_by_role("main")).to_be_focused()
    page.get_by_label("Class", exact=True).wait_for()
    tab_to(page.get_by_label("Class", exact=True))
    page.keyboard.type("burst")
    tab_to(page.get_by_label("Command"))
    page.keyboard.type("sleep 600")
    enter("button", "Get a quote")
    enter("button", "Submit the job")
    expect(page.locator("#standing")).to_contain_text("running")
    enter("button", "Cancel…")
    expect(page.get_by_role("button", name="Go back")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#standing")).to_contain_text("cancelled")


def test_a_quote_is_withdrawn_when_its_request_changes(api, browse):
    main = turn_to(browse(api.url, api.token("tenant", "b").secret), "New job")
    main.get_by_label("Class", exact=True).select_option("burst")
    press(main, "Get a quote")
    quote = main.get_by_role("region", name="Quote")
    expect(quote).to_contain_text(re.compile("not known.*unbounded"))
    fill(main, {"Command": "true"})
    expect(quote.get_by_role("button")).to_be_visible()
    fill(main, {"GPUs": "9"})
    expect(quote).to_contain_text("The request has changed")
    press(main, "Get a quote")
    expect(quote).to_contain_text(re.compile("Not offered.*(could never fit|No host is eligible)"))
    expect(quote.get_by_role("button")).to_have_count(0)


def test_a_submission_whose_answer_was_lost_is_made_only_once(api, browse):
    def lose(route):
        route.fetch()
        route.abort()

    page = browse(api.url, api.token("tenant", "b").secret, refusals=True)
    main = turn_to(page, "New job")
    fill(main, {"Command": "true"})
    press(main, "Get a quote")
    page.route("**/jobs", lose, times=1)
    press(main, "Submit the job")
    expect(main.get_by_role("alert")).to_contain_text("It is safe to try again")
    expect(page.locator("#connection")).to_contain_text("Live")
    press(main, "Submit the job")
    expect(main.locator("#standing")).to_be_visible()
    assert len(Desk(api.service).jobs("b", (), None, 10).items) == 1


def test_the_timeline_keeps_the_chosen_run_as_others_arrive_and_opens_its_job(api, browse):
    desk = Desk(api.service)
    desk.run("b", "early", "burst")
    desk.until("b", "early", "running")
    page = browse(api.url, api.token("operator").secret)
    turn_to(page, "Timeline").get_by_role("application").focus()
    page.keyboard.press("n")
    expect(page.locator("#tip")).to_contain_text("b/early")
    desk.run("a", "late", "reserved")
    expect(page.locator("#highlight option")).to_have_text(["every tenant", "a", "b"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("early")
