"""The console as a newcomer meets it: on `tenure serve --demo`, with the tokens that it prints."""

import json
import re
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from playwright.sync_api import expect

from tests.cli.test_serve import started
from tests.console.browsing import barriers, confirm, download, fill, menu, press, settled, turn_to, visit

MARKUP = "<img src=x onerror=alert(1)>"
TRAINING = f"""
echo '{MARKUP}'
echo '{{"event": "progress", "done": 3, "total": 4}}' >> "$TENURE_PROGRESS"
until [ -e "$GO" ]; do sleep 0.2; done
echo trained
"""


@pytest.fixture(scope="module")
def demo():
    with started("--demo") as said:
        yield said


@pytest.fixture
def sign_in_as(browse, demo):
    tokens = {"admin": demo["token"], **demo["demo_tokens"]}
    return lambda name, **options: browse(demo["url"], tokens[name], **options)


@pytest.fixture
def go():
    """A file for a job to wait for, where it can see it whoever it runs as."""
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder, "go")


@pytest.mark.parametrize(
    ("name", "theme", "width"), [("admin", "light", 1280), ("admin", "dark", 375), ("intern", "dark", 1280)]
)
def test_every_page_says_that_the_pool_is_emulated_and_has_no_barrier(sign_in_as, name, theme, width):
    page, found = sign_in_as(name, color_scheme=theme, width=width), {}
    visit(page, "jobs?tenant=interns&state=finished").locator("tbody a").first.click()
    expect(page.get_by_role("region", name="Story")).to_be_visible()
    addresses = [page.url.split("#/")[1], "reserve", *["hosts/a1"] * (name == "admin")]
    for address in addresses + [each.get_attribute("href")[2:] for each in menu(page).all()]:
        expect(visit(page, address).get_by_role("heading", level=1)).to_be_visible()
        expect(page.get_by_role("main").get_by_role("alert")).to_have_count(0)
        expect(page.locator(".stamp")).to_have_text("emulated")
        found[address] = barriers(page)
    assert len(found) >= 10
    assert {address: each for address, each in found.items() if each} == {}


def test_a_tenant_goes_from_a_quote_to_a_verified_packet(sign_in_as, go, tenure, tmp_path, monkeypatch):
    page = sign_in_as("intern")
    main = turn_to(page, "New job")
    main.get_by_label("Class", exact=True).select_option("reviewed")
    fill(main, {"GPUs": "2", "Expected time": "30m", "Time limit": "1h", "Name": "mine", "Command": TRAINING})
    main.get_by_text("More needs").click()
    fill(main, {"Environment": f"GO={go}"})
    press(main, "Get a quote")
    expect(page.get_by_role("region", name="Quote")).to_contain_text(
        re.compile(r"Offered.*1\.80 USD.*5s of notice")
    )
    assert barriers(page) == []
    press(main, "Submit the job")

    expect(main.get_by_role("heading", level=1)).to_have_text("mine")
    expect(main.get_by_text("3 of 4 (75%)")).to_be_visible()
    go.touch()
    expect(main.get_by_role("region", name="Output")).to_contain_text(f"{MARKUP}\ntrained")
    expect(main.locator("#standing")).to_contain_text("awaits acceptance")
    expect(main.get_by_role("button", name="Accept…")).to_have_count(0)

    reviewer = sign_in_as("reviewer")
    settled(reviewer).get_by_role("link", name="mine").click()
    confirm(reviewer, "Accept…", "Accept it")
    expect(main.locator("#standing")).to_contain_text(re.compile("accepted.*judged by reviewer"))
    expect(main.locator(".stages .reached .label")).to_have_text(
        ["admit", "dispatch", "ready", "place", "accept"]
    )

    expect(
        turn_to(page, "Invoice").get_by_role("row", name=re.compile("^Useful work reviewed"))
    ).to_be_visible()
    expect(main.get_by_role("region", name="Lost and resumed work")).to_contain_text("Restarts are credited.")
    assert "mine" in download(page, "CSV", tmp_path).read_text()

    command = turn_to(page, "Evidence").locator("pre").inner_text()
    for words in ("Download the packet", "Download the key"):
        download(page, words, tmp_path)
    monkeypatch.chdir(tmp_path)
    verified = json.loads(tenure(*shlex.split(command)[1:], "--json").stdout)
    assert (verified["verified"], verified["provenance"]) == (True, "emulated")


def test_markup_in_a_jobs_name_is_refused_and_stays_as_it_was_typed(sign_in_as):
    page = sign_in_as("intern", refusals=True)
    main = turn_to(page, "New job")
    fill(main, {"Name": MARKUP, "Command": "true"})
    press(main, "Get a quote")
    press(main, "Submit the job")
    expect(main.get_by_role("alert")).to_contain_text(re.compile("It was not submitted.*name", re.IGNORECASE))
    expect(main.get_by_label("Name", exact=True)).to_have_value(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_two_operators_resolve_an_unknown_effect(sign_in_as):
    first, second = sign_in_as("admin"), sign_in_as("second", refusals=True)
    first.get_by_role("link", name="1 unknown effect").click()
    expect(first.get_by_role("region", name="Calls about gpu-b")).to_contain_text(re.compile("commit.*lost"))
    pooled = turn_to(second, "Map").get_by_role("row", name="gpu-b")
    expect(pooled).to_contain_text(re.compile("Quarantined.*not known"))

    confirm(first, "Propose…", "Propose it", {"What was done": "Waited a while"})
    expect(first.get_by_text("You proposed it, so it takes somebody else.")).to_be_visible()
    expect(first.get_by_role("button", name="Approve…")).to_have_count(0)

    press(turn_to(second, "Unknown effects"), "Approve…")
    assert barriers(second) == []
    confirm(first, "Replace…", "Propose it", {"What was done": f"Restarted the Director {MARKUP}"})
    press(second, "Approve it")
    expect(second.get_by_role("dialog")).to_contain_text("nother fence has been proposed since")
    press(second, "Go back")
    expect(second.get_by_role("main")).to_contain_text(MARKUP)
    confirm(second, "Approve…", "Approve it")

    expect(first.get_by_text("No effect is unknown, and no GPU is quarantined.")).to_be_visible()
    turn_to(second, "Map")
    expect(pooled).to_contain_text(re.compile("robotics/grasp.*bench.*bench"))


def test_a_models_proposal_runs_once_a_person_approves_it(sign_in_as):
    page = sign_in_as("second")
    main = turn_to(page, "Proposals")
    expect(main.locator(".case")).to_contain_text(
        re.compile("costs at most 0.87.*echo evaluating.*own words")
    )
    main.get_by_text("1 call refused").click()
    expect(main.get_by_role("region", name="Refusals of model:planner")).to_contain_text("gpus")
    confirm(page, "Approve…", "Approve it")
    main.get_by_role("region", name="Earlier proposals").get_by_role("link").click()
    expect(main.get_by_role("region", name="Output")).to_contain_text("evaluating")

    turn_to(page, "Proposals")
    confirm(page, "Revoke…", "Revoke it")
    expect(main.locator(".model")).to_contain_text("revoked")


def test_an_attestation_opens_what_its_prerequisite_had_closed(sign_in_as):
    page = sign_in_as("admin")
    page.get_by_role("link", name="1 prerequisite lacking").click()
    expect(page.locator(".case")).to_contain_text(re.compile("burn-in.*unverifiable.*Host b3: 8 GPUs"))
    confirm(page, "Attest…", "Record it", {"Evidence": "A day of load, with no error"})
    expect(page.get_by_role("row", name="burn-in")).to_contain_text(re.compile("holds.*by admin"))
    expect(visit(page, "map?state=closed")).to_contain_text("No host matches.")
