"""The fork server, from which supervisors are started."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tenure.drivers.local import forks, spawn
from tenure.engine.messages import Exited
from tests.conftest import ROOT
from tests.drivers.local.leader import alive, until


def test_runs_share_a_fork_server_that_keeps_nothing_of_them_or_of_the_server(leader, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "secret")
    orders = [leader.ready("echo up; await go", f"a/{n}", first=n) for n in range(2)]
    (server,) = {leader.fork_server(each) for each in orders}
    for each in orders:
        assert os.getsid(leader.supervisor(each)) == leader.supervisor(each)
        (leader.work(each) / "go").touch()
        leader.end(each)
    proc = Path(f"/proc/{server}")
    until(lambda: not (proc / f"task/{server}/children").read_text())
    assert leader.marks.grant_of(server) is None
    if os.geteuid() == 0:
        assert (proc / "environ").read_bytes() == b""
        assert sorted(each.name for each in (proc / "fd").iterdir()) == ["0", "1", "2"]
    else:
        assert not os.access(proc / "mem", os.R_OK)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_one_that_dies_or_hangs_is_replaced_and_its_runs_go_on(leader, monkeypatch, number):
    earlier = leader.ready("echo up; await go")
    monkeypatch.setattr(forks, "PATIENCE", 500)
    os.kill(server := leader.fork_server(earlier), number)
    orders = [leader.order("echo x >>starts", f"b/{n}", first=n) for n in range(1, 7)]
    for each in orders:
        leader.driver.place(each)
    for each in orders:
        assert leader.end(each).result == "accepted"
        assert (leader.work(each) / "starts").read_text() == "x\n"
    until(lambda: not alive(server))
    (leader.work(earlier) / "go").touch()
    assert leader.end(earlier) == Exited("a/j", "accepted")


def test_one_that_cannot_start_says_why_and_is_tried_again(leader, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(spawn, "_BOOT", "import half_upgraded")
        leader.driver.place(order := leader.order("true"))
        leader.until(lambda: "No module named 'half_upgraded'" in caplog.text)
    assert leader.end(order).result == "accepted"


def test_it_ends_with_the_term(leader):
    server = leader.fork_server(order := leader.ready("echo $$; exec sleep 600"))
    leader.driver.close()
    until(lambda: not alive(server))
    assert alive(int(leader.log(order)))


@pytest.mark.parametrize("number", [signal.SIGCONT, signal.SIGSTOP])
def test_it_dies_with_a_killed_server_even_if_it_hangs(leader, number):
    script = f"""
import os, pathlib
from tests.drivers.local.leader import Leader
leader = Leader(pathlib.Path({str(leader.folder)!r}))
print(server := leader.fork_server(leader.ready("echo up; sleep 600")), flush=True)
os.kill(server, {int(number)})
os.kill(os.getpid(), 9)"""
    server = int(subprocess.run([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE).stdout)
    until(lambda: not alive(server))
    assert alive(leader.supervisor(leader.order("true")))
