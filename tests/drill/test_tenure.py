"""Drills on a real `tenure serve --emulate`, and what every drill does whatever its target."""

import json
import signal
from decimal import Decimal

import pytest
from click.testing import CliRunner

from tenure import Client
from tenure.cli import main
from tenure.client import wire
from tests.drill import beds
from tests.drill.conftest import SAVES, guest, kept, owner, terms, thorough
from tests.servers.process import wait_for


@pytest.fixture(scope="module")
def mapping(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "terms.yaml").write_text(terms())
    with beds.tenure(folder, folder / "terms.yaml") as mapping:
        yield mapping


@pytest.fixture
def client(mapping):
    with Client(mapping["url"], token_file=mapping["token_file"], tenant="guest") as client:
        yield client


def going(client):
    return [job.name for job in client.jobs("waiting", "running")]


def test_tenure_keeps_its_terms_and_the_probe_agrees(mapping, drills):
    jobs = [guest("train", "4s", 4, SAVES), owner("owner", "2s"), guest("huge", "1s", 5)]
    found = drills.run("tenure", mapping, terms(), jobs, status=0)
    score = found["scorecard"]
    assert kept(score) == [1, 3, 1]
    assert [found["jobs"][name]["state"] for name in ("train", "owner", "huge")] == [
        "accepted",
        "accepted",
        "refused",
    ]
    assert (found["disagreements"], found["provenance"], found["trials"]) == ([], "emulated", 1)
    assert (drills.out / "drilled" / "scenario.yaml").exists()


def test_trials_follow_one_another_and_count_together(mapping, drills):
    jobs = [
        guest("bad", "1m", more="result: rejected"),
        guest("dies", "1m", more="result: failed"),
        owner("o", "0s"),
    ]
    found = drills.run("tenure", mapping, terms(), jobs, "--repeat", "2", "--time-scale", "1/300", status=0)
    states = {name: job["state"] for name, job in found["jobs"].items()}
    once = {"bad": "rejected", "dies": "failed", "o": "accepted"}
    assert states == once | {f"{name}#2": state for name, state in once.items()}
    assert found["jobs"]["bad#2"]["submitted"] > found["jobs"]["o"]["runs"][0]["end"]
    assert (found["scorecard"]["start_promises"]["kept"], found["rehearsal"]["start_promises"]["kept"]) == (
        2,
        1,
    )
    assert "in 2 trials" in (drills.out / "report.html").read_text()


def test_a_drill_whose_owner_the_target_refuses_does_not_pass(mapping, drills, client):
    text = terms().replace("blocks: 2", "blocks: 3").replace("{within: leaf}", "any")
    jobs = [guest("long", "10m"), owner("owner", "1s").replace("workers: 2", "workers: 3")]
    found = drills.run("tenure", mapping, text, jobs, status=1)
    assert found["partial"] == "the target refused job owner, which the contract admits"
    assert going(client) == []


def test_it_stops_within_its_budget(mapping, drills, client):
    # The reservation and the job cost 20 a second, and 200 is kept in hand.
    found = drills.run("tenure", mapping, terms(), [guest("long", "10m")], "--budget", "260", status=1)
    assert found["partial"] == "it reached its budget of 260 USD"
    assert 0 < Decimal(found["scorecard"]["billed"]) <= 260
    assert going(client) == []


def test_it_stops_at_its_deadline_and_verify_and_compare_say_that_it_is_partial(
    mapping, drills, client, tenure, tmp_path
):
    found = drills.run("tenure", mapping, terms(), [guest("long", "10m")], "--deadline", "2s", status=1)
    assert found["partial"] == "its deadline of 2s passed"
    assert going(client) == []
    said = "This drill is partial: its deadline of 2s passed."
    assert said in tenure("verify", drills.out).output
    assert said in (drills.out / "report.html").read_text()
    tenure("rehearse", tmp_path / "scenario.yaml", "--out", tmp_path / "rehearsed")
    assert "is a partial drill" in tenure("compare", drills.out, tmp_path / "rehearsed").output
    partial, whole = json.loads(tenure("compare", drills.out, tmp_path / "rehearsed", "--json").stdout)[
        "packets"
    ]
    assert (partial["not_ranked"]["cost_per_accepted"], whole["partial"]) == ("partial", None)


@pytest.mark.parametrize("how", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=thorough)])
def test_stopped_half_way_it_leaves_only_a_bystanders_job(mapping, drills, client, how):
    bystander = client.submit(wire.Submission(service_class="burst", gpus=1, command=["sleep", "600"])).name
    process = drills.start("tenure", mapping, terms(), [guest("runs", "10m", 2), guest("waits", "10m", 3)])
    try:
        assert wait_for(lambda: drills.heard("start") == 2 and len(going(client)) == 3, 120)
        process.send_signal(how)
        assert process.wait(120) == (1 if how == signal.SIGINT else -how)
        assert len(drills.clean()["removed"]) == (0 if how == signal.SIGINT else 2)
        assert going(client) == [bystander]
        assert drills.verified()["partial"]
    finally:
        process.kill()
        client.cancel(bystander)
        client.wait(bystander)


@pytest.mark.parametrize(("typed", "status"), [("n\n", 1), ("", 2)])
def test_it_prints_the_plan_and_its_cost_and_submits_nothing_without_a_yes(mapping, drills, typed, status):
    command = drills.command("tenure", mapping, terms(), [guest("a", "1m")], "--deadline", "90s")
    result = CliRunner().invoke(main, [str(each) for each in command if each != "--yes"], input=typed)
    assert result.exit_code == status
    assert "1m 30s, and 2,000.00 USD" in result.stdout
    assert not drills.out.exists()


def test_a_dry_run_says_what_a_shorter_drill_leaves_untested(mapping, drills, tenure):
    jobs = [guest("train", "2h", 4), owner("owner", "1h", "1h")]
    result = tenure(
        *drills.command("tenure", mapping, terms(), jobs, "--time-scale", "1/3600", "--dry-run", "--json")
    )
    untested = json.loads(result.stdout)["untested"]
    assert [each.split(":")[0] for each in untested[:2]] == [
        "The start promise of class reserved",
        "The notice of class burst",
    ]
    assert not drills.out.exists()


@pytest.mark.parametrize("limit", [("--deadline", "30s"), ("--budget", "1300")])
def test_the_plan_says_when_a_limit_would_cut_it_short(mapping, drills, tenure, limit):
    command = drills.command("tenure", mapping, terms(), [guest("a", "1m")], "--dry-run", "--json")
    assert json.loads(tenure(*command).stdout)["warnings"] == []
    assert json.loads(tenure(*command, *limit).stdout)["warnings"] == [
        f"Even as rehearsed, the drill would stop at its {limit[0]} and be partial."
    ]


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        ({"classes": {"burst": {"class": "gold"}}}, (), "Tenure takes no job of tenant guest in class burst"),
        ({}, ("--budget", "5"), "stopping this drill may itself cost 200.00 USD"),
        ({}, ("--time-scale", "2"), "above 0 and up to 1"),
    ],
)
def test_a_drill_that_could_not_work_is_refused_at_once(mapping, drills, tenure, change, options, said):
    result = tenure(*drills.command("tenure", mapping | change, terms(), [guest("a", "1s")], *options))
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr


@thorough
def test_a_scenarios_cancellations_and_its_end_are_carried_out(mapping, drills):
    text = terms() + "end: 5s\nactions: [{kind: cancel, at: 2s, job: a}]\n"
    found = drills.run("tenure", mapping, text, [guest("a", "10m"), guest("b", "10m")], status=0)
    a, b = (found["jobs"][name]["runs"][0] for name in "ab")
    assert (a["ended"], b["ended"], a["end"] < b["end"], found["warnings"]) == (
        "cancelled",
        "cancelled",
        True,
        [],
    )
