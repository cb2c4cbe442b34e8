import re

import httpx
import pytest
from msgspec.structs import replace

from tenure.emulators.liqid.switches import SWITCHES
from tenure.model.errors import InputError
from tenure.model.pool import Timing
from tenure.model.time import HOUR
from tests.conftest import ROOT
from tests.emulators.careless import FABRIC, until


def where(emulator, gpu="g0"):
    state = emulator.state()
    return state["listed"][gpu], state["plugged"][gpu], "open" if state["edit"] else "closed"


UNTOUCHED, DETACHED = ("a", "a", "open"), (None, None, "closed")


@pytest.mark.parametrize(
    ("switch", "heard", "outcome", "after"),
    [
        ("drop-reply", "lost", "applied", DETACHED),
        ("drop-reply=error", "lost", "applied", DETACHED),
        ("bad-json", "lost", "applied", DETACHED),
        ("never-apply", "lost", "not applied", UNTOUCHED),
        ("never-apply=done", "done", "not applied", UNTOUCHED),
        ("apply-late=1h", "lost", "pending", UNTOUCHED),
        ("apply-late=done,1h,reprogram", "done", "pending", UNTOUCHED),
        ("apply-partly", "done", "partly applied", (None, "a", "closed")),
        ("apply-partly=plugged,dropped", "lost", "partly applied", ("a", None, "closed")),
        ("edit-left-open", "done", "partly applied", (None, None, "open")),
        ("refuse", "refused", "refused", UNTOUCHED),
        ("inventory=staged refuse", "refused", "refused", (None, "a", "open")),
    ],
)
def test_what_is_heard_and_what_happens_are_two_things(emulator, client, switch, heard, outcome, after):
    emulator.switch(*switch.split())
    assert client.change("detach", "a", "g0") == heard
    assert (emulator.log[-1].outcome, emulator.log[-1].switch) == (outcome, switch.split()[-1])
    assert where(emulator) == after
    assert (client.listed()["gpu0"] == "mach-a", bool(client.seen("a"))) == (bool(after[0]), bool(after[1]))


@pytest.mark.parametrize(
    ("switches", "lost"),
    [
        *((f"drop-reply=write,{n}", [n]) for n in range(1, 7)),
        ("drop-reply=edit,2", [4]),
        ("drop-reply=attach", [5]),
        ("drop-reply=detach bad-json=reprogram,2", [2, 6]),
        ("drop-reply drop-reply", [3, 6]),
        ("drop-reply=cancel", []),
    ],
)
def test_a_fault_strikes_only_the_call_that_it_is_aimed_at(emulator, client, switches, lost):
    emulator.switch(*switches.split())
    move = ("edit a", "detach a g0", "reprogram a", "edit b", "attach b g0", "reprogram b")
    heard = [client.write(*step.split()) for step in move]
    assert heard == ["lost" if n in lost else "done" for n in range(1, 7)]
    assert where(emulator) == ("b", "b", "closed")


def test_a_late_write_lands_by_itself(emulator, client):
    emulator.switch("apply-late=20ms")
    assert client.change("detach", "a", "g0") == "lost"
    until(lambda: where(emulator) == DETACHED)


def test_a_late_staging_write_lands_in_whichever_edit_is_open_by_then(emulator, client):
    emulator.switch("apply-late=detach,1h")
    heard = [client.write(*step.split()) for step in ("edit a", "detach a g0", "cancel a", "edit a")]
    assert (heard, emulator.state()["edit"]["staged"]) == (["done", "lost", "done", "done"], {})
    emulator.switch("land")
    assert emulator.state()["edit"]["staged"] == {"g0": None}


def test_a_silent_director_leaves_its_caller_to_time_out(emulator, client):
    emulator.switch("drop-reply=edit,silent")
    with pytest.raises(httpx.ReadTimeout):
        client.send("edit", client.body("a"), timeout=httpx.Timeout(60, read=0.1))
    until(lambda: emulator.state()["edit"])
    assert emulator.log[0].reply is None


@pytest.mark.parametrize("emulator", [replace(FABRIC, timing=Timing(detach=HOUR))], indirect=True)
@pytest.mark.parametrize(
    ("end", "polled", "after"),
    [
        ("succeeds", ["Pending", "SUCCESS"], DETACHED),
        ("fails", ["FAILURE"] * 2, UNTOUCHED),
        ("vanishes", [404] * 2, DETACHED),
    ],
)
def test_a_task_succeeds_fails_or_vanishes(emulator, client, end, polled, after):
    def poll():
        answer = client.http.get(reply.json()["response"]["data"][0]["links"][0]["href"])
        return answer.json()["response"]["data"][0]["command_execution_state"] if answer.is_success else 404

    emulator.switch(f"task={end}")
    client.stage("detach", "a", "g0")
    reply = client.send("reprogram", client.body("a"))
    first = poll()
    emulator.switch("land")
    assert (reply.status_code, [first, poll()], where(emulator)) == (202, polled, after)
    assert emulator.log[-1].resolved == (None if end == "vanishes" else "task")


@pytest.mark.parametrize(("value", "status"), [("200", 200), ("500", 500), ("4xx", 409)])
def test_errors_come_under_the_chosen_status(emulator, client, value, status):
    emulator.switch(f"errors-under={value}")
    reply = client.send("cancel", client.body("a"))
    assert (reply.status_code, reply.json()["response"]["code"]) == (status, 409)
    assert reply.json()["response"]["errors"][0].keys() == {"code", "message", "type"}


@pytest.mark.parametrize(
    ("winner", "heard", "after"),
    [("off", "refused", DETACHED), ("commit", "done", DETACHED), ("cancel", "done", ("a", "a", "closed"))],
)
def test_a_cancel_races_a_commit(emulator, client, winner, heard, after):
    emulator.switch("apply-late=1h", f"cancel-race={winner}")
    client.change("detach", "a", "g0")
    assert client.write("cancel", "a") == heard
    emulator.switch("land")
    assert where(emulator) == after


@pytest.mark.parametrize(
    ("switch", "heard"), [("cancel-refused", "refused"), ("edit-left-open=cancel", "done")]
)
def test_an_edit_that_will_not_cancel_is_closed_by_hand(emulator, client, switch, heard):
    emulator.switch(switch)
    client.stage("detach", "a", "g0")
    assert (client.write("cancel", "a"), where(emulator)) == (heard, UNTOUCHED)
    emulator.switch("close-edit")
    assert where(emulator) == ("a", "a", "closed")


@pytest.mark.parametrize(("how", "host"), [("cancel", None), ("commit", "b")])
def test_a_foreign_edit_blocks_the_fabric_until_its_owner_closes_it(emulator, client, how, host):
    emulator.switch("foreign-edit=b,g1")
    assert client.write("edit", "a") == "refused"
    emulator.switch(f"close-edit={how}")
    assert where(emulator, "g1") == (host, host, "closed")
    assert (client.write("edit", "a"), emulator.violations()) == ("done", [])


def test_a_key_is_revoked_mid_move(emulator, client):
    client.login("one")
    emulator.switch("key-revoked=detach")
    client.write("edit", "a")
    assert client.send("detach", client.body("a", "g0")).status_code == 401
    assert client.http.get("group").status_code == 401
    client.login("one")
    assert client.write("detach", "a", "g0") == "done"


@pytest.mark.parametrize(("survives", "edit"), [("on", "open"), ("off", "closed")])
def test_a_restart_kills_pending_calls(emulator, client, survives, edit):
    emulator.switch("apply-late=1h", f"edit-survives-restart={survives}")
    client.change("detach", "a", "g0")
    emulator.switch("restart", "land")
    assert (emulator.log[-1].outcome, where(emulator)) == ("not applied", ("a", "a", edit))


@pytest.mark.parametrize(("part", "truth"), [("listed", "a"), ("plugged", None)])
def test_a_restarted_director_lists_the_truth(emulator, client, part, truth):
    emulator.switch(f"apply-partly={part}")
    client.change("detach", "a", "g0")
    emulator.switch("restart")
    assert where(emulator) == (truth, truth, "closed")


@pytest.mark.parametrize(("survive", "status"), [("on", 200), ("off", 401)])
def test_keys_may_die_with_the_director(emulator, client, survive, status):
    client.login("one")
    emulator.switch(f"keys-survive-restart={survive}", "restart")
    assert client.http.get("group").status_code == status


@pytest.mark.parametrize(
    ("switch", "said"),
    [
        ("drop-replay", "Did you mean 'drop-reply'"),
        ("drop-reply=atach", "Did you mean 'attach'"),
        ("drop-reply=0", "count from 1"),
        ("drop-reply=edit,cancel", "'cancel' means nothing here"),
        ("apply-late=5parsecs", "5parsecs"),
        ("apply-late=2d", "a day late at most"),
        ("apply-partly=edit", "'edit' means nothing here"),
        ("inventory", "Use one of: staged, committed"),
        ("host-blind=c", "'c' means nothing here"),
        ("move=g0,c", "'c' means nothing here"),
        ("driver-version=a", "needs a version"),
        ("foreign-edit=b,g0", "not in the group's free pool"),
        ("revoke=nobody", "no key was issued"),
        ("let-go", "no write is held"),
        ("restart=\x1b[2J", r"'\x1b[2J'"),
    ],
)
def test_a_bad_switch_is_explained_and_changes_nothing(emulator, switch, said):
    before = emulator.state()
    with pytest.raises(InputError, match=re.escape(said)):
        emulator.switch(switch)
    assert emulator.state() == before


def test_switches_are_thrown_over_http(client):
    def throw(body):
        return client.http.post(f"{client.url}/emulator/switches", json=body)

    assert throw({"switch": "refuse=edit"}).json()["armed"] == ["refuse=edit"]
    assert client.write("edit", "a") == "refused"
    assert client.http.get(f"{client.url}/emulator/state").json()["armed"] == []
    assert "no switch" in throw({"switch": "x"}).json()["cause"]
    assert throw(["restart"]).status_code == 400
    # What a page in a browser could send without asking first.
    plain = client.http.post(f"{client.url}/emulator/switches", content='{"switch": "restart"}')
    assert plain.json() == {"cause": "the body must be application/json"}


def test_the_manual_has_every_switch():
    manual = (ROOT / "docs" / "emulator.md").read_text()
    assert [name for name in SWITCHES if not re.search(f"`{name}[`=[]", manual)] == []
