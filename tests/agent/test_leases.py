"""Real processes, on a clock that the test moves."""

import os
from signal import SIGKILL, SIGTERM

import pytest

from tenure.agent import holders, processes
from tenure.agent.leases import GRACE_MS, Leases
from tenure.client import wire
from tests.servers.process import wait_for

LASTS, NOTICE = 60_000, 30_000
LAPSE = LASTS + GRACE_MS


def lease(notice_ms=NOTICE):
    return wire.Lease(id="7", gpus=["GPU-a"], lasts_ms=LASTS, notice_ms=notice_ms)


class Clocked(Leases):
    def __init__(self, machine, state, now=0):
        self.now = now
        super().__init__(machine, state, lambda: self.now)

    def at(self, now):
        self.now = now
        self.enforce()


@pytest.fixture
def leases(machine, state):
    leases = Clocked(machine, state)
    leases.renew([lease()])
    return leases


@pytest.fixture
def sent(monkeypatch):
    """Each signal, so that one that was not sent need not be waited for."""
    sent, send = [], processes.send
    monkeypatch.setattr(
        processes, "send", lambda to, number: sent.append((to.pid, number)) or send(to, number)
    )
    return sent


def test_a_holder_is_warned_once_then_killed_and_that_is_reported_until_heard(host, leases, hold, sent):
    process = hold(host.a, stubborn=True)
    leases.at(LAPSE - 1)
    assert not sent
    for now in (LAPSE, LAPSE + NOTICE - 1):
        leases.at(now)
        assert (sent, leases.enforced()) == ([(process.pid, SIGTERM)], [])
    leases.at(LAPSE + NOTICE)
    assert process.wait() == -SIGKILL
    leases.renew([])
    assert leases.enforced() == ["7"]
    leases.renew([], heard=["7"])
    assert leases.enforced() == []


def test_a_lease_that_has_ended_never_touches_a_later_process(host, leases, hold, sent):
    process = hold(host.a)
    leases.at(LAPSE)
    assert process.wait() == -SIGTERM
    leases.at(LAPSE + 1)
    hold(host.a)
    leases.at(10 * LAPSE)
    assert (len(sent), leases.enforced()) == (1, ["7"])


def test_with_no_notice_there_is_no_warning(host, leases, hold, sent):
    process = hold(host.a)
    leases.renew([lease(0)])
    leases.at(LAPSE)
    assert (process.wait(), sent) == (-SIGKILL, [(process.pid, SIGKILL)])


def test_the_notice_counts_from_the_warning_however_late_that_is(host, leases, hold, sent):
    process = hold(host.a, stubborn=True)
    leases.at(10 * LAPSE)
    leases.at(10 * LAPSE + NOTICE - 1)
    assert sent == [(process.pid, SIGTERM)]


def test_only_those_that_work_on_its_gpus_are_ended(host, leases, hold, sent):
    ours, idle, neighbour = hold(host.a, host.b), hold(host.a), hold(host.a, host.b)
    daemon, elsewhere = hold(host.a, program="nvidia-cuda-mps-server"), hold()
    # The last is an id from another namespace, which here is a process that holds nothing.
    host.a.pids, host.b.pids = [ours.pid, daemon.pid, elsewhere.pid], [neighbour.pid]
    leases.at(LAPSE)
    assert sorted(sent) == sorted([(ours.pid, SIGTERM), (idle.pid, SIGTERM)])


def test_a_worker_that_is_out_of_sight_is_complained_of(host, leases, sent, caplog):
    host.a.pids = [1 << 30]
    leases.at(LAPSE)
    leases.at(LAPSE + 1)
    assert (sent, ["namespace" in each.cause for each in caplog.records]) == ([], [True])


def test_init_and_the_agent_itself_are_spared(machine, leases, monkeypatch):
    monkeypatch.setattr(processes, "send", lambda *asked: pytest.fail(f"it would send {asked}"))
    monkeypatch.setattr(machine, "holders", lambda _: {0, 1, os.getpid()})
    leases.at(LAPSE)
    assert leases.enforced() == []


def test_a_process_that_was_given_a_holders_id_is_not_signalled(machine, leases, spawn, sent, monkeypatch):
    process = spawn()
    answers = iter([{process.pid}, set()])
    monkeypatch.setattr(machine, "holders", lambda _: next(answers))
    leases.at(LAPSE)
    assert not sent
    now = processes.living(process.pid)
    assert not processes.send(now._replace(started=now.started - 1), SIGKILL)


def test_fresh_orders_call_off_the_kill(host, leases, hold, sent):
    process = hold(host.a, stubborn=True)
    leases.at(LAPSE)
    leases.renew([lease()])
    leases.at(LAPSE + NOTICE)
    assert (sent, leases.enforced()) == ([(process.pid, SIGTERM)], [])


def test_orders_that_come_while_it_looks_call_off_the_warning(host, leases, hold, sent):
    hold(host.a)
    host.after["GetCount_v2"] = lambda: leases.renew([lease()])
    leases.at(LAPSE)
    assert not sent


def test_orders_without_the_lease_end_it_but_for_those_already_warned(host, leases, hold, sent):
    warned = hold(host.a, stubborn=True)
    leases.renew([])
    leases.at(LAPSE)
    assert not sent
    leases.renew([lease()])
    leases.at(2 * LAPSE)
    leases.renew([])
    hold(host.a)
    leases.at(2 * LAPSE + NOTICE)
    assert sent == [(warned.pid, SIGTERM), (warned.pid, SIGKILL)]


def test_a_restart_keeps_each_deadline_but_first_gives_the_server_time(
    host, machine, state, leases, hold, sent
):
    process = hold(host.a, stubborn=True)
    again = Clocked(machine, state, now=10 * LAPSE)
    again.at(10 * LAPSE + GRACE_MS - 1)
    assert not sent
    again.at(warned := 10 * LAPSE + GRACE_MS)
    again = Clocked(machine, state, now=warned + 1)
    again.at(warned + NOTICE - 1)
    assert sent == [(process.pid, SIGTERM)]
    again.at(warned + NOTICE)
    assert (process.wait(), Clocked(machine, state).enforced()) == (-SIGKILL, ["7"])


def test_no_lease_outlives_a_reboot(host, machine, state, leases, hold, sent, monkeypatch):
    hold(host.a)
    monkeypatch.setattr(processes, "boot", lambda: "another")
    Clocked(machine, state).at(10 * LAPSE)
    (state / "leases.json").write_text("")
    Clocked(machine, state).at(10 * LAPSE)
    assert not sent


def test_a_disk_that_takes_no_writes_stops_no_enforcement(host, state, leases, hold):
    (state / "leases.draft").mkdir()
    process = hold(host.a)
    leases.renew([lease(0)])
    leases.at(LAPSE)
    assert process.wait() == -SIGKILL


def test_while_nvml_hangs_the_sure_holders_are_ended_and_the_doubtful_wait(
    host, leases, hold, sent, monkeypatch
):
    sure, doubtful = hold(host.a), hold(host.a, host.b)
    host.a.pids = [sure.pid, doubtful.pid]
    monkeypatch.setattr(holders, "PATIENCE_S", 0.05)
    host.answers.clear()
    leases.at(LAPSE)
    sure.wait()
    leases.at(LAPSE + NOTICE)
    assert sent == [(sure.pid, SIGTERM)]
    host.answers.set()
    assert wait_for(lambda: leases.at(LAPSE + NOTICE) or doubtful.poll() == -SIGKILL)
