"""Restarts, deposed leaders and void grants."""

import os
import signal
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from tenure.drivers.local.supervisor.record import now
from tenure.engine.messages import Exited, Placed
from tests.conftest import ROOT
from tests.drivers.local.leader import until


def settle(leader, order):
    """Waits until the leader no longer expects anything of a grant."""
    leader.until(lambda: order.job.name not in leader.driver._term.runs)


def test_the_identity_is_the_folders(lead, tmp_path):
    first, second = lead(), lead()
    assert first.driver.identity == second.driver.identity
    first.folder.rename(tmp_path / "elsewhere")
    assert lead().driver.identity != first.driver.identity


def test_a_run_outlives_a_killed_server(leader):
    script = f"""
import os, pathlib
from tests.drivers.local.leader import Leader
Leader(pathlib.Path({str(leader.folder)!r})).ready("echo up; await go; say finish")
os.killpg(0, 9)"""
    server = subprocess.run([sys.executable, "-c", script], cwd=ROOT, start_new_session=True)
    assert server.returncode == -9
    leader.restart((order := leader.order("true"), 0))
    (leader.work(order) / "go").touch()
    assert leader.end(order) == Exited("a/j", "accepted")
    assert leader.steps(order) == ["working", "done"]


@pytest.mark.parametrize("recorded", range(5))
def test_the_next_poll_tells_just_what_was_not_recorded(leader, recorded):
    order = leader.start("say start; say progress; say checkpointing; say checkpoint; say finish")
    leader.end(order)
    told = leader.seen[2:]
    until(lambda: not leader.processes(order))
    leader.restart((order, recorded))
    assert leader.driver.poll()[1:] == told[recorded:]


def test_a_run_that_left_no_trace_ended_by_a_fault(leader):
    leader.restart((leader.order("true"), 0))
    assert leader.driver.poll()[-1].observation == Exited("a/j", None, "hardware")


def test_a_run_that_went_down_with_the_machine_ended_when_it_was_last_alive(leader):
    order = leader.ready("echo up; sleep 600")
    leader.driver.close()
    os.kill(leader.supervisor(order), signal.SIGKILL)
    leader.marks.kill(1)
    down = now()
    leader.begin((order, 0))
    at, exited = leader.driver.poll()[-1]
    assert exited == Exited("a/j", None, "hardware")
    assert order.grant.at <= at <= down


def test_leftovers_of_a_supervisor_that_died_unseen_are_killed(leader):
    order = leader.ready("(setsid env -i sleep 600 &); echo $$; sleep 600")
    leader.driver.close()
    os.kill(leader.supervisor(order), signal.SIGKILL)
    until(lambda: int(leader.log(order)) not in leader.processes(order))
    leader.begin((order, 0))
    assert leader.end(order).killed_by == "hardware"
    assert not leader.processes(order)


def test_a_grant_starts_once_however_many_place_it(lead):
    leaders = [lead() for _ in range(3)]
    order = leaders[0].order("echo x >>starts")
    for each in leaders * 2:
        each.driver.place(order)
    for each in leaders:
        assert each.end(order).result == "accepted"
        assert len(each.news(Placed)) == 1
    assert (leaders[0].work(order) / "starts").read_text() == "x\n"


@pytest.mark.parametrize("how", ["fence", "remove", "expire"])
def test_a_deposed_leader_that_places_late_starts_nothing(lead, how):
    old, new = lead(), lead()
    order = old.order("touch started", lasts=-1 if how == "expire" else 60_000)
    if how == "fence":
        assert new.driver.fence(order) is None
    elif how == "remove":
        new.driver.remove("a/j", 1)
    old.driver.place(order)
    settle(old, order)
    assert not old.news((Placed, Exited))
    assert not (old.work(order) / "started").exists()


def test_a_fence_and_a_start_agree_on_who_won(lead):
    old, new = lead(), lead()
    for number in range(20):
        order = old.order("touch started", f"a/{number}")
        old.driver.place(order)
        time.sleep(number / 500)
        started = new.driver.fence(order)
        settle(old, order)
        assert (old.work(order) / "started").exists() == (started is not None)
        if started:
            assert (started, Placed(order.grant)) in old.seen
            assert new.end(order).result == "accepted"
    assert not new.news(Placed)


def test_a_deposed_leader_cannot_touch_a_later_grant(lead):
    old, new = lead(), lead()
    first = old.start("sleep 600")
    new.restart((first, 0))
    new.driver.stop("a/j")
    new.end(first)
    new.numbers = old.numbers
    second = new.ready("echo up; await go; [ ! -e $TENURE_NOTICE ]")
    old.driver.warn("a/j", now(), 0)
    old.driver.stop("a/j")
    old.end(first)
    (new.work(second) / "go").touch()
    assert new.end(second).result == "accepted"


@pytest.mark.parametrize("by", ["its own leader", "the next", "nobody"])
def test_the_gpus_of_a_void_grant_take_no_run_until_it_is_gone(leader, by):
    void = leader.ready("echo $$; exec sleep 600")
    os.kill(supervisor := leader.supervisor(void), signal.SIGSTOP)
    if by != "its own leader":
        leader.restart()
    if by != "nobody":
        leader.driver.remove("a/j", 1)
    order = leader.order(f"[ ! -e /proc/{int(leader.log(void))} ]", "b/next")
    leader.driver.place(order)
    leader.run("true", "b/elsewhere", first=1)
    assert Placed(order.grant) not in leader.news()
    os.kill(supervisor, signal.SIGCONT)
    assert leader.end(order).result == "accepted"
    assert not leader.of(void, Exited)


@pytest.mark.parametrize("before", ["ran", "runs", "void"])
def test_a_restored_ledger_may_use_a_grants_number_again(leader, before):
    old = leader.order("echo old; sleep 600" if before == "runs" else "echo old")
    if before == "void":
        leader.driver.fence(old)
    else:
        leader.driver.place(old)
        leader.until(lambda: leader.log(old))
    leader.restart()
    order = leader.order("echo new")
    order = replace(order, grant=replace(old.grant, at=old.grant.at + 1))
    leader.driver.place(order)
    assert leader.end(order).result == "accepted"
    assert leader.log(order) == "new\n"
