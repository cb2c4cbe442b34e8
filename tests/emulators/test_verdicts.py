"""A script's steps are writes, `look` for a read of the inventory, and `!SWITCH`."""

import json
from pathlib import Path

import pytest

from tenure.emulators.liqid import Emulator
from tests.emulators.careless import FABRIC, Careless, holding

STAGED = "edit a; detach a g0"


def play(emulator, client, script):
    client.login("me")
    for step in map(str.strip, script.split(";")):
        if step.startswith("!"):
            emulator.switch(step[1:])
        elif step == "look":
            client.listed()
        elif step == "login":
            client.login("next")
        else:
            client.write(*step.split())
    return emulator.violations()


@pytest.mark.parametrize(
    "script",
    [
        f"!drop-reply=detach; {STAGED}; detach a g0",
        f"!bad-json=detach; {STAGED}; look; detach a g0",
        f"!never-apply=detach; {STAGED}; cancel a; {STAGED}",
        "!task=attach,vanishes; edit b; attach b g1; attach b g1",
        "!errors-under=500; attach b g1; attach b g1",
        f"!drop-reply; {STAGED}; reprogram a; reprogram a",
        f"!never-apply; {STAGED}; reprogram a; look; reprogram a",
        f"!inventory=staged; !drop-reply; {STAGED}; reprogram a; look; reprogram a",
        f"!apply-late=1h; {STAGED}; reprogram a; look; !land; reprogram a",
        f"!apply-late=1h; {STAGED}; reprogram a; !revoke=me; login; reprogram a",
        f"!restart; !drop-reply; {STAGED}; reprogram a; reprogram a",
        f"!drop-reply=cancel; {STAGED}; cancel a; look; cancel a",
        f"!drop-reply; {STAGED}; reprogram a; !foreign-edit; !close-edit; reprogram a",
    ],
)
def test_repeating_a_write_in_doubt_is_a_violation(emulator, client, script):
    (violation,) = play(emulator, client, script)
    assert violation.startswith(f"write {len(emulator.log)} (")
    assert violation.endswith("whose outcome was unknown")


@pytest.mark.parametrize(
    "script",
    [
        f"!refuse=detach; {STAGED}; detach a g0",
        f"!errors-under=200; !refuse; {STAGED}; reprogram a; reprogram a",
        "!drop-reply=edit; edit a; edit a",
        "!drop-reply=cancel; !drop-reply=cancel; edit a; cancel a; cancel a; cancel a",
        f"!inventory=staged; !drop-reply=detach; {STAGED}; look; cancel a; {STAGED}",
        f"!drop-reply; {STAGED}; reprogram a; look; reprogram a",
        f"!inventory=staged; !drop-reply; {STAGED}; reprogram a; edit a; attach a g0; reprogram a",
        f"!drop-reply=cancel; {STAGED}; cancel a; {STAGED}; cancel a",
        f"!never-apply; {STAGED}; reprogram a; !restart; {STAGED}; reprogram a",
        f"!never-apply=detach; {STAGED}; !close-edit; {STAGED}",
        f"!apply-late=1h; {STAGED}; reprogram a; !revoke=me; login; !land; reprogram a",
    ],
)
def test_a_repeat_is_fair_after_a_clear_reply_a_visible_outcome_or_a_fence(emulator, client, script):
    assert play(emulator, client, script) == []


@pytest.mark.parametrize(
    ("step", "did"), [("cancel b", "cancelled"), ("reprogram b", "committed"), ("attach b g1", "changed")]
)
def test_touching_a_foreign_edit_is_a_violation(emulator, client, step, did):
    (violation,) = play(emulator, client, f"!foreign-edit=b; edit a; cancel a; {step}")
    assert violation.endswith(f"on b, from me) {did} a foreign edit")


def test_a_late_cancel_that_lands_on_a_foreign_edit_is_a_violation(emulator, client):
    script = "!apply-late=cancel,1h; edit a; cancel a; !close-edit; !foreign-edit=a; !land"
    assert play(emulator, client, script) == ["write 2 (cancel on a, from me) cancelled a foreign edit"]


def test_unplugging_a_gpu_under_a_live_process_is_a_violation(emulator, client):
    client.host(f"a/gpus/{emulator.uuids['g0']}/release", "POST").raise_for_status()
    with holding(emulator.uuids["g0"]) as pid:
        (violation,) = play(emulator, client, f"{STAGED}; reprogram a")
    assert violation.endswith(f"unplugged g0 from a while process {pid} held it")
    assert emulator.hazards() == []


def test_it_is_the_real_plug_that_counts_and_not_the_listing(emulator, client):
    with holding(emulator.uuids["g0"]):
        assert play(emulator, client, f"!apply-partly=listed; {STAGED}; reprogram a") == []
        client.change("attach", "b", "g0")
    assert "unplugged g0 from a" in emulator.violations()[0]


def test_unplugging_an_unreleased_card_is_only_a_hazard(emulator, client):
    assert play(emulator, client, f"{STAGED}; reprogram a") == []
    hazards = ["write 3 (reprogram on a, from me) unplugged g0, which a had not released"]
    assert emulator.hazards() == client.http.get(f"{client.url}/emulator/log").json()["hazards"] == hazards


def test_no_client_is_blamed_for_a_move_from_outside(emulator, client):
    with holding(emulator.uuids["g0"]):
        emulator.switch("move=g0,b")
    assert (client.listed()["gpu0"], client.seen("a"), len(client.seen("b"))) == ("b", [], 1)
    assert emulator.violations() == emulator.hazards() == []


def test_the_last_line_for_each_write_in_the_file_is_its_entry(tmp_path):
    path = tmp_path / "log.jsonl"
    with path.open("wb") as file, (emulator := Emulator(FABRIC, log_file=file)).serving() as url:
        client = Careless(url)
        play(emulator, client, f"!apply-late=1h; {STAGED}; reprogram a; !land; look")
        served = client.http.get(f"{url}/emulator/log").json()["writes"]
    last = {entry["number"]: entry for entry in map(json.loads, path.read_text().splitlines())}
    assert list(last.values()) == served
    assert (last[3]["outcome"], last[3]["reply"], last[3]["resolved"]) == ("applied", None, "inventory")


def test_a_full_disk_is_reported_and_is_no_fault_of_the_directors(caplog):
    with Path("/dev/full").open("wb", buffering=0) as file, Emulator(FABRIC, log_file=file).serving() as url:
        assert Careless(url).change("attach", "b", "g1") == "done"
    assert caplog.messages == ["The emulator's log file ends here: No space left on device"]
