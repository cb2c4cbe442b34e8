"""The loop and the real client, against a server that answers as each test says."""

import base64
import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from signal import SIGKILL

import pytest

from tenure.agent import Agent, leases, loop
from tenure.agent.standing import pod_of
from tenure.client import Client, wire
from tests.agent.host import Card
from tests.servers.process import wait_for

LEASE = {"id": "7", "gpus": ["GPU-a"], "lasts_ms": 300, "notice_ms": 0}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        report, answer = self.rfile.read(int(self.headers["Content-Length"])), Queue()
        self.server.calls.put((wire.HostReport.model_validate_json(report), answer))
        self.server.answers.append(answer)
        status, body = (503, {}) if self.server.over else answer.get()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls, self.answers, self.over = Queue(), [], False

    def next(self):
        report, self._answer = self.calls.get(timeout=60)
        return report

    def say(self, serial, status=200, *, epoch=1, release=(), leases=()):
        self._answer.put((status, {"epoch": epoch, "serial": serial, "release": release, "leases": leases}))

    def refuse(self, problem):
        self._answer.put((problem.status, problem.model_dump()))
        return self.next()

    def order(self, *arguments, **orders):
        """Answers the last report, and returns the next."""
        self.say(*arguments, **orders)
        return self.next()


@pytest.fixture
def running(machine, state, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_RETRY_S", 0.01)
    monkeypatch.setattr(loop, "PATIENCE_S", 60)
    monkeypatch.setattr("tenure.client.client._REPORT", 60)
    (tmp_path / "token").write_text("first")

    @contextmanager
    def run(**options):
        with ExitStack() as stack:
            server, stop = stack.enter_context(Server()), threading.Event()
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            url = f"http://127.0.0.1:{server.server_port}"
            client = stack.enter_context(Client(url, token_file=tmp_path / "token"))
            agent = threading.Thread(
                target=Agent(client, "h", machine, state=state, **options).run, args=(stop,)
            )
            agent.start()
            try:
                server.first = server.next()
                yield server
            finally:
                stop.set()
                server.over = True
                for answer in server.answers:
                    answer.put((503, {}))
                agent.join()

    return run


def seen(report):
    return [gpu.uuid for gpu in report.gpus]


def test_each_report_shows_the_host_after_the_orders_that_it_names(running):
    with running() as server:
        assert (server.first.after, server.first.emulated, len(server.first.gpus)) == (None, False, 2)
        report = server.order("s1", release=["GPU-a", "GPU-z"])
        assert (report.after, seen(report), report.released) == ("s1", ["GPU-b"], ["GPU-a"])
        assert list(report.unreleased) == ["GPU-z"]
        report = server.order("s2")
        assert (report.after, len(report.gpus), report.released, report.unreleased) == ("s2", 2, [], {})


def test_a_report_that_failed_is_not_sent_again_but_read_anew(host, running):
    with running() as server:
        host.a.pids = [4242]
        assert server.order("", 503).gpus[0].busy


def test_after_a_restart_a_card_stays_released_until_orders_say_otherwise(running):
    with running() as server:
        server.order("s1", release=["GPU-a"])
    with running(rescan=True) as server:
        assert server.first.released == server.order("", 503).released == ["GPU-a"]
        assert server.order("s1", release=["GPU-a"]).released == ["GPU-a"]
        assert seen(server.order("s2")) == ["GPU-a", "GPU-b"]


def test_an_earlier_epoch_is_ignored_even_after_a_restart_until_the_token_changes(running, tmp_path, caplog):
    with running() as server:
        server.order("new", epoch=5, release=["GPU-a"])
        report = server.order("old", epoch=4)
        assert (report.after, report.released) == ("new", ["GPU-a"])
    with running() as server:
        (tmp_path / "token").write_text("second")
        assert server.order("old", epoch=4).released == ["GPU-a"]
        assert "new token" in caplog.records[-1].cause
        assert server.order("restored", epoch=2).after == "restored"
        assert server.order("older", epoch=1).after == "restored"


def test_a_pods_rotating_token_does_not_forget_the_epoch_and_a_new_pod_does(running, tmp_path):
    def issue(uid, at):
        claims = json.dumps({"iat": at, "kubernetes.io": {"pod": {"name": "agent", "uid": uid}}}).encode()
        (tmp_path / "token").write_bytes(b"e30.%s.c2ln" % base64.urlsafe_b64encode(claims).rstrip(b"="))
        return pod_of(tmp_path / "token")

    assert pod_of(tmp_path / "token") is None
    with running(pod=issue("one", at=1)) as server:
        server.order("new", epoch=5)
        issue("one", at=2)
        server.order("old", epoch=4)
        assert server.order("old", epoch=4).after == "new"
    with running(pod=issue("one", at=3)) as server:
        assert server.order("old", epoch=4).after is None
    with running(pod=issue("two", at=4)) as server:
        assert server.order("restored", epoch=2).after == "restored"


def test_a_server_that_does_not_know_the_newer_fields_is_sent_reports_without_them(running):
    def problem(cause):
        return wire.Problem(type="urn:tenure:problem:invalid", title="Invalid", status=422, detail=cause)

    with running() as server:
        assert server.refuse(problem("this host is real, and the pool is not")).gpus[0].model
        plain = server.refuse(problem("gpus.0.utilisation: Extra inputs are not permitted"))
        for report in (plain, server.order("s1")):
            assert report.gpus[0].model_fields_set == {"uuid", "serial", "busy", "ready"}


@pytest.mark.parametrize("odd", [{"serial": ""}, {"release": ["a\nb"]}, {"epoch": "x"}])
def test_orders_that_make_no_sense_are_ignored_whole(running, odd):
    with running() as server:
        assert server.order(**{"serial": "s1", "release": ["GPU-a"]} | odd).after is None
        assert server.order("s2").after == "s2"


def test_while_the_driver_hangs_it_reports_that_it_cannot_see_and_names_no_new_orders(
    host, running, monkeypatch
):
    with running() as server:
        server.order("s1")
        monkeypatch.setattr(loop, "PATIENCE_S", 0.05)
        host.answers.clear()
        for _ in range(3):
            assert server.order("s2", release=["GPU-a"]) == wire.HostReport(after="s1", gpus=None)
        monkeypatch.setattr(loop, "PATIENCE_S", 60)
        host.answers.set()
        assert server.order("s2", release=["GPU-a"]).released == ["GPU-a"]


def test_a_look_that_fails_or_is_stale_shows_nothing_as_idle_or_released(host, running, monkeypatch):
    with running() as server:
        server.order("s1", release=["GPU-a"])
        host.loaded = False
        report = server.order("s2", release=["GPU-a"])
        assert (report.after, report.gpus, report.released) == ("s2", None, [])
        host.loaded = True
        monkeypatch.setattr(loop, "STALE_S", -1)
        assert server.order("s3").gpus is None


@pytest.mark.parametrize("rescan", [False, True])
def test_the_bus_is_rescanned_only_on_request(host, running, rescan):
    host.plug(Card("GPU-c", minor=2, bus=1), noticed=False)
    with running(rescan=rescan) as server:
        assert ("GPU-c" in seen(server.order("s1"))) == rescan


def test_a_lease_is_enforced_while_a_report_hangs(host, running, hold, monkeypatch):
    monkeypatch.setattr(leases, "GRACE_MS", 0)
    with running() as server:
        process = hold(host.a)
        server.order("s1", leases=[LEASE])
        assert wait_for(lambda: process.poll() == -SIGKILL)
        assert server.order("", 503).enforced == ["7"]
        assert server.order("s2").enforced == []
