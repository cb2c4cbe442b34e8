import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.evidence.editing import members_of, rows, signed_again, with_rows, zipped

ODD = "[bold]<b>a|b</b> *x* `y` [z](u) :smile: &amp;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_packets_take_the_name_of_their_folder_or_file_or_the_one_given(provider, compared, tmp_path):
    for folder in ("north", "south"):
        (tmp_path / folder).mkdir()
        provider("evidence").rename(tmp_path / folder / "evidence.zip")
    given = [tmp_path / "north", tmp_path / "south/evidence.zip", provider("a=b"), f"west={provider('w')}"]
    assert list(compared(*given)["packets"]) == ["north", "south", "a=b", "west"]


def test_one_packet_or_one_name_twice_is_bad_usage(tenure, provider):
    assert "from 2 to 16" in tenure("compare", provider("x")).stderr
    assert "Two packets are named 'x'" in tenure("compare", provider("x"), provider("x")).stderr


def test_nothing_is_compared_unless_every_packet_verifies(tenure, provider, tmp_path):
    members, lines = members_of(provider("y")), "invoice-lines.jsonl"
    wrong = zipped(tmp_path / "y.zip", signed_again(with_rows(members, lines, rows(members, lines)[1:])))
    result = tenure("compare", provider("x"), wrong, "--out", tmp_path / "page.html")
    assert result.exit_code == 1
    assert "y.zip does not verify" in result.stdout
    assert not (tmp_path / "page.html").exists()


def test_signers_are_checked_against_the_keys_given(tenure, provider, tmp_path, monkeypatch):
    packets, keys = [], []
    for name in "xy":
        monkeypatch.setenv("TENURE_SIGNING_KEY", str(tmp_path / f"{name}.pem"))
        (tmp_path / f"{name}.pub").write_text(tenure("key").stdout)
        packets.append(provider(name))
        keys += ["--key", tmp_path / f"{name}.pub"]
    assert tenure("compare", *packets, *keys[:2]).exit_code == 1
    document = json.loads(tenure("compare", *packets, *keys, "--json").stdout)
    signers = [each["signer"] for each in document["packets"]]
    assert [(each["known"], each["key_file"]) for each in signers] == [(True, str(key)) for key in keys[1::2]]
    assert document["cautions"] == []

    forged = json.loads(tenure("compare", provider("x"), packets[1], *keys, "--json").stdout)
    assert forged["cautions"][0].startswith(f"No packet was signed by the key in {keys[1]}.")


def test_costs_file_in_the_help_settles_a_buyers_question(tenure, provider, compared, tmp_path):
    costs = re.search(r"all: \{.*?\}", tenure("compare", "--help").stdout, re.DOTALL)[0]
    own = tmp_path / "own.zip"
    assert tenure("export", provider("x"), "--tenant", "guest", "--out", own).exit_code == 0
    assert compared(own, provider("y", "2"), costs=costs)["headline"] == "own is cheaper than y."


def test_bill_that_credits_for_broken_promises_lowered_is_marked(tenure, provider):
    shown = tenure("compare", provider("x"), provider("late", delay=35)).stdout
    assert "late has the lowest cost" in shown
    assert "late broke 2 promises. Its bill is after any credits." in shown
    assert "after 8.00 in credits" in shown


@pytest.mark.parametrize("form", ["text", "markdown", "html", "json"])
def test_simulated_and_measured_are_never_mixed_unmarked(tenure, provider, form):
    shown = tenure(
        "compare", provider("x"), provider("y", "2", provenance="measured"), "--format", form
    ).stdout
    assert "x (simulated) has the lowest cost" in shown
    assert "y (measured)" in shown


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_names_stay_text(tenure, provider, form):
    odd = provider("x", results={ODD: "accepted"})
    name = ODD.replace("/", "")
    shown = tenure(
        "compare", f"{name}={odd}", provider("y", "2", results={ODD: "accepted"}), "--format", form
    ).stdout
    if form != "text":
        page = Page(MarkdownIt().enable("table").render(shown) if form == "markdown" else shown)
        assert not {"b", "a", "code", "script"} & set(page.tags)
        shown = page.text
    assert f"{name} has the lowest cost" in shown
    assert ODD in shown


@pytest.mark.parametrize(
    ("name", "begins"), [("c.md", "# "), ("c.html", "<!doctype"), ("c.json", '{"headline')]
)
def test_out_writes_the_format_of_its_ending_and_still_prints(tenure, provider, tmp_path, name, begins):
    (tmp_path / "costs.yaml").write_text("all: {hardware: billed}")
    options = ["--costs", tmp_path / "costs.yaml", "--out", tmp_path / name]
    assert "Whole cost" in tenure("compare", provider("x"), provider("y"), *options).stdout
    assert (tmp_path / name).read_text().startswith(begins)


def test_out_of_no_known_format_is_bad_usage(tenure, provider, tmp_path):
    assert tenure("compare", provider("x"), provider("y"), "--out", tmp_path / "c.pdf").exit_code == 2
