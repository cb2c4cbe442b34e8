import httpx
import pytest

from tenure.model.errors import InputError
from tests.emulators.careless import Careless, until


@pytest.mark.parametrize(
    ("when", "then", "heard", "outcome"),
    [
        ("before", "go", "done", "applied"),
        ("before", "drop", "lost", "not applied"),
        ("after", "go", "done", "applied"),
        ("after", "drop", "lost", "applied"),
    ],
)
def test_a_held_write_goes_on_or_is_dropped(emulator, client, background, when, then, heard, outcome):
    hold = emulator.hold("write", when, 3)
    call = background(client.change, "detach", "a", "g0")
    hold.wait()
    assert client.listed()["gpu0"] == ("mach-a" if when == "before" else "n/a")
    assert (emulator.state()["held"], call.done()) == ([3], False)
    getattr(hold, then)()
    assert emulator.log[-1].outcome == outcome
    assert call.result() == heard


@pytest.mark.parametrize(("switch", "heard"), [("let-go", "done"), ("let-drop", "lost"), ("restart", "lost")])
def test_a_gate_is_worked_by_switches_too(emulator, client, background, switch, heard):
    emulator.switch("hold-before=edit")
    call = background(client.write, "edit", "a")
    until(lambda: emulator.state()["held"])
    emulator.switch("land", switch)
    assert (call.result(), bool(emulator.state()["edit"])) == (heard, heard == "done")


def test_a_late_write_can_land_while_its_reply_is_held(emulator, client, background):
    emulator.switch("apply-late=edit,1h,done", "hold-after")
    call = background(client.write, "edit", "a")
    until(lambda: emulator.state()["held"])
    emulator.switch("land")
    assert (emulator.log[0].outcome, emulator.log[0].reply) == ("applied", None)
    emulator.switch("let-go")
    assert call.result() == "done"


def test_a_reply_to_a_caller_that_has_gone_did_not_get_out(emulator, client):
    client.write("edit", "a")
    hold = emulator.hold("detach")
    with pytest.raises(httpx.ReadTimeout):
        client.send("detach", client.body("a", "g0"), timeout=httpx.Timeout(60, read=0.05))
    hold.wait()
    hold.go()
    client.write("detach", "a", "g0")
    assert (emulator.log[1].outcome, emulator.log[1].reply) == ("applied", None)
    assert len(emulator.violations()) == 1


def test_revoking_a_key_stops_a_write_on_its_way(emulator, client, background):
    client.login("old leader")
    hold = emulator.hold("edit")
    call = background(client.write, "edit", "a")
    hold.wait()
    emulator.switch("revoke=old leader")
    hold.go()
    assert (call.result(), emulator.state()["edit"]) == ("refused", None)


def test_stopping_frees_a_held_write(emulator, background):
    hold = emulator.hold()
    with emulator.serving() as url:
        call = background(Careless(url).write, "edit", "a")
        hold.wait()
    assert (call.result(), emulator.log[0].outcome) == ("lost", "not applied")


def test_a_gate_says_what_went_wrong(emulator):
    with pytest.raises(InputError, match="'commit'"):
        emulator.hold("commit")
    with pytest.raises(TimeoutError, match="no write came"):
        emulator.hold().wait(0)
