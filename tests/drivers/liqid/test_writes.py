import asyncio
import json
from pathlib import Path

import pytest

from tenure.drivers.fabric import UnreadableError
from tenure.drivers.liqid import Liqid
from tenure.drivers.liqid.endpoints import WRITES
from tenure.drivers.liqid.exchange import MAX_REPLY_BYTES
from tenure.model.events import FabricCall
from tests.drivers.liqid.canned import API, canned_director, envelope, error, in_turn, machine, trickle

COMMIT = "fabric/reprogram"


def commit(canned, **options):
    return Liqid(canned.url, **options).prepare(FabricCall.COMMIT, "a", None)()


def accepted(href):
    return 202, envelope({"links": [{"href": href}]})


def task(state):
    return [{"command_execution_state": state}]


REPLIES = {
    "clean": ("done", (200, envelope({}))),
    "clean, with no data": ("done", (201, b'{"response": {"data": null, "errors": [], "code": 0}}')),
    "an error under 200": ("refused", (200, error())),
    "an error under 409": ("refused", (409, error())),
    "a code alone": ("refused", (200, envelope(code=7))),
    "errors alone": ("refused", (200, envelope(errors=[{"message": "no"}]))),
    "401": ("refused", (401, b"<html>")),
    "403": ("refused", (403, b"")),
    "an error under 500": ("lost", (500, error())),
    "a timeout under 408": ("lost", (408, error("timed out"))),
    "clean under 500": ("lost", (500, envelope())),
    "clean under 400": ("lost", (400, envelope())),
    "a proxy's 404": ("lost", (404, b"<html>")),
    "a redirect": ("lost", (307, error(), {"Location": API + COMMIT})),
    "a redirect to nowhere": ("lost", (308, b"", {"Location": "http://["})),
    "a request to try again": ("lost", (503, b"", {"Retry-After": "0"})),
    "no body": ("lost", (204, b"")),
    "no envelope": ("lost", (200, b"{}")),
    "an empty envelope": ("lost", (200, b'{"response": {}}')),
    "a negative code": ("lost", (200, envelope(code=-1))),
    "a null error": ("lost", (200, envelope(errors=[None]))),
    "not UTF-8": ("lost", (200, error("X").replace(b"X", b"\xff"))),
    "nested without end": ("lost", (200, b'{"response": {"code": 0, "data": ' + b"[" * 200_000)),
    "too large": ("lost", (200, envelope() + b" " * MAX_REPLY_BYTES)),
    "dropped": ("lost", None),
    "not HTTP": ("lost", lambda handler: handler.wfile.write(b"hello\r\n\r\n") and None),
    "cut short": ("lost", lambda handler: handler.answer(200, envelope(), {"Content-Length": 999})),
    "202 with no task": ("lost", (202, envelope())),
    "202 with an error": ("lost", (202, error())),
}


@pytest.mark.parametrize("case", REPLIES)
def test_a_write_is_sent_once_and_only_a_clear_refusal_is_one(canned, case):
    expected, canned.says[COMMIT] = REPLIES[case]
    answer = commit(canned)
    assert answer.reply == expected, answer.detail
    assert [each.path for each in canned.seen] == ["machine", COMMIT]


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"]
)
def test_a_server_that_trickles_for_ever_is_given_up_on(canned, start):
    canned.says[COMMIT] = canned.says["version"] = trickle(start)
    answer = commit(canned, timeout=2)
    assert (answer.reply, "time allowed" in answer.detail) == ("lost", True)
    with pytest.raises(UnreadableError, match="time allowed"):
        Liqid(canned.url, timeout=1).inventory()


def test_a_connection_that_was_never_made_is_a_refusal():
    with canned_director() as canned:
        send = Liqid(canned.url).prepare(FabricCall.COMMIT, "a", None)
    answer = send()
    assert (answer.reply, "nothing was sent" in answer.detail) == ("refused", True)


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (task("SUCCESS"), "done"),
        (task("FAILURE"), "lost"),
        ([None], "lost"),
        ((404, error()), "lost"),
        ((401, b""), "lost"),
        (None, "lost"),
        (task("Pending"), "lost"),
    ],
)
def test_a_task_must_be_seen_to_succeed(canned, end, expected):
    canned.says |= {COMMIT: accepted(f"{API}task/1"), "task/1": in_turn(task("Pending"), end)}
    assert commit(canned, timeout=3).reply == expected
    assert len(canned.at(COMMIT)) == 1


def test_a_task_is_followed_only_on_the_directors_own_origin(canned):
    with canned_director() as other:
        other.says["task/1"] = canned.says["task/1"] = task("SUCCESS")
        own, foreign = f"{canned.url}{API}task/1", f"{other.url}{API}task/1"
        for href in (foreign, foreign.removeprefix("http:"), own.replace("//", "//me@"), "http://[", "", 7):
            canned.says[COMMIT] = accepted(href)
            assert commit(canned).reply == "lost", href
        assert other.seen == canned.at("task") == []
    for href in (own, "task/1"):
        canned.says[COMMIT] = accepted(href)
        assert commit(canned).reply == "done"


def test_each_write_echoes_what_was_read_on_a_connection_of_its_own(canned):
    driver = Liqid(canned.url)
    for call in FabricCall:
        driver.prepare(call, "b", "gpu1")()
    in_group = {"deviceStatus": {"name": "gpu1"}, "group": canned.says["group"][0]}
    relator = {"groupDeviceRelator": in_group, "machine": machine("b", 2)}
    assert [(each.method, each.path, json.loads(each.body)) for each in canned.seen if each.body] == [
        ("POST", "fabric/edit", machine("b", 2)),
        ("POST", "relate/gpu", relator),
        ("DELETE", "relate/gpu", relator),
        ("POST", "fabric/reprogram", machine("b", 2)),
        ("POST", "fabric/edit/cancel", machine("b", 2)),
    ]
    assert len({each.connection for each in canned.seen}) == len(canned.seen)
    assert [call for call, each in driver.calls.items() if each.repeatable] == [FabricCall.OPEN]


def test_a_prepared_write_cannot_be_sent_twice_or_after_closing(canned):
    driver = Liqid(canned.url)
    first, second = (driver.prepare(FabricCall.COMMIT, "a", None) for _ in range(2))
    assert [first().reply, first().reply] == ["done", "lost"]
    driver.close()
    assert second().reply == "refused"
    assert len(canned.at(COMMIT)) == 1


@pytest.mark.parametrize(
    ("host", "gpu", "said"), [("z", "gpu0", "no machine named z"), ("a", "gpu9", "no GPU named gpu9")]
)
def test_nothing_is_written_about_what_the_director_does_not_list(canned, host, gpu, said):
    with pytest.raises(UnreadableError, match=said):
        Liqid(canned.url).prepare(FabricCall.ATTACH, host, gpu)
    assert {each.method for each in canned.seen} == {"GET"}


def test_no_proxy_is_taken_from_the_environment(canned, monkeypatch):
    with canned_director() as proxy:
        for name in ("http_proxy", "all_proxy", "no_proxy"):
            for spelt in (name, name.upper()):
                monkeypatch.setenv(spelt, "" if name == "no_proxy" else proxy.url)
        assert commit(canned).reply == "done"
        assert proxy.seen == []


def test_it_can_be_called_from_a_thread_that_has_an_event_loop(canned):
    async def call():
        return commit(canned)

    assert asyncio.run(call()).reply == "done"


def test_the_manual_has_the_table_of_writes():
    manual = (Path(__file__).parents[3] / "docs" / "liqid.md").read_text()
    for call, (method, path, _, (repeatable, why)) in WRITES.items():
        assert f"| {call} | `{method} {path}` | {'yes' if repeatable else 'no'} | {why} |" in manual
