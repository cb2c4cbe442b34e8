import os
import resource
import signal
from pathlib import Path

import pytest

from tenure.drivers.local import site
from tenure.drivers.local.run import entries
from tenure.drivers.local.supervisor.record import Record
from tenure.drivers.protocol import Log
from tenure.engine.messages import Exited, GpusSeen, Placed
from tests.drivers.local.leader import alive, until

ESCAPE = "(setsid env -i sleep 600 & echo $!) ; "


@pytest.mark.parametrize(
    ("script", "result", "code"),
    [("true", "accepted", None), ("exit 3", "failed", 3), ("kill -9 $$", "failed", -9)],
)
def test_the_exit_code_is_the_result(leader, script, result, code):
    assert leader.run(script)[0] == Exited("a/j", result, code=code)
    assert [type(each) for each in leader.news()] == [GpusSeen, Placed, Exited]


def test_the_leader_is_woken_for_an_exit(leader):
    order = leader.ready("echo up; await go")
    leader.driver.poll()
    leader.woken.clear()
    (leader.work(order) / "go").touch()
    assert leader.woken.wait(30)


def test_workers_split_the_gpus_and_lead_their_own_groups(leader):
    script = (
        'echo $TENURE_JOB $TENURE_WORKER/$TENURE_WORKERS $CUDA_VISIBLE_DEVICES; cut -d" " -f1,5 /proc/$$/stat'
    )
    order = leader.start(script, workers=(2, 1), first=3)
    leader.end(order)
    first, second = (leader.log(order, worker).splitlines() for worker in (0, 1))
    assert (first[0], second[0]) == ("a/j 0/2 emulated:h/3,emulated:h/4", "a/j 1/2 emulated:h/5")
    assert all(len(set(lines[1].split())) == 1 for lines in (first, second))


def test_one_failed_worker_ends_the_gang(leader):
    order = leader.start("[ $TENURE_WORKER = 1 ] && exit 1; sleep 600", workers=(1, 1, 1))
    assert leader.end(order) == Exited("a/j", "failed", code=1)
    until(lambda: not leader.processes(order))


def test_a_gang_waits_for_its_last_worker(leader):
    script = "if [ $TENURE_WORKER = 1 ]; then touch left; else await left; sleep 0.1; echo last; fi"
    assert leader.run(script, workers=(1, 1)) == (Exited("a/j", "accepted"), "last\n")


def test_no_descendant_outlives_an_exit(leader):
    exited, log = leader.run(ESCAPE)
    assert exited.result == "accepted"
    assert not alive(int(log))


def test_a_stop_kills_everything_and_gives_no_result(leader):
    order = leader.ready("trap '' TERM; " + ESCAPE + "while :; do (setsid sleep 600 &); sleep 0.01; done")
    leader.driver.stop("a/j")
    assert leader.end(order) == Exited("a/j")
    assert not alive(int(leader.log(order)))
    until(lambda: not leader.processes(order))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_what_a_killed_supervisor_leaves_is_killed_first(leader, number):
    other = leader.ready("echo $$; sleep 600", "b/other", first=1)
    order = leader.ready(ESCAPE + "sleep 600")
    os.kill(leader.supervisor(order), number)
    assert leader.end(order) == Exited("a/j", None, "hardware")
    assert not alive(int(leader.log(order).split()[0]))
    assert alive(int(leader.log(other)))


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"command": ["no-such-program"]}, "cannot run 'no-such-program': No such file"),
        ({"command": ["/etc/passwd"]}, "cannot run '/etc/passwd': Permission denied"),
        ({"command": ["true"], "directory": "/no/where"}, "cannot enter '/no/where': No such file"),
        ({"command": [""]}, "cannot run ''"),
        ({"command": ["true", "x" * 200_000]}, "Argument list too long"),
    ],
)
def test_a_command_that_cannot_start_fails_and_says_why(leader, how, cause):
    exited, log = leader.run(**how)
    assert exited == Exited("a/j", "failed")
    assert cause in log


def test_the_machines_failure_after_the_claim_is_not_the_tenants(leader):
    order = leader.order("true")
    leader.work(order).parent.mkdir(parents=True)
    leader.work(order).with_name("run-1").touch()
    leader.driver.place(order)
    assert leader.end(order) == Exited("a/j", None, "hardware")
    assert "this machine could not run the job" in leader.log(order)


def test_the_machines_failure_before_the_claim_is_tried_again(leader, caplog):
    order = leader.order("true")
    (obstacle := leader.work(order).parents[1]).touch()
    leader.driver.place(order)
    leader.until(lambda: "This machine cannot start 'a/j'" in caplog.text)
    assert not leader.news(Placed)
    obstacle.unlink()
    assert leader.end(order).result == "accepted"


def test_the_work_folder_lasts_from_run_to_run(leader):
    leader.run("echo kept >file")
    assert leader.run("cat $TENURE_WORKDIR/file; pwd", directory="/usr")[1] == "kept\n/usr\n"


@pytest.mark.parametrize("name", ["a/..", "../..", "a/x/../../b/j", "a/é $(x)", "a/" + "é" * 250])
def test_any_name_gets_a_folder_of_its_own(leader, name):
    exited, log = leader.run('pwd -P; echo "$TENURE_JOB"', name)
    folder, told = log.splitlines()
    assert (exited.result, told) == ("accepted", name)
    assert Path(folder).parents[2] == (leader.folder / "jobs").resolve()


def test_logs_are_read_in_parts(leader):
    leader.run("echo out; echo err >/dev/stderr")
    assert leader.driver.logs(1, 0, 2, 4) == Log(b"t\ner", 8)
    assert leader.driver.logs(1, 0, 1 << 70, 1 << 70) == Log(b"", 8)
    assert leader.driver.logs(1, 1, 0, 9) is None
    assert leader.driver.logs(2, 0, 0, 9) is None


def test_a_full_log_keeps_its_beginning_and_its_end(leader, monkeypatch):
    monkeypatch.setattr(site, "LOG_BYTES", 1000)
    exited, log = leader.run("seq 500000")
    assert exited.result == "accepted"
    assert log.startswith("1\n2\n")
    assert log.endswith("\n500000\n")
    assert "bytes are left out here" in log
    assert len(log) < 70_000


def test_a_record_that_cannot_grow_still_takes_the_exit(tmp_path):
    if not (child := os.fork()):
        try:
            record = Record(str(tmp_path), b"")
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
            for at in range(1000):
                record.add("step", at, "checkpointed", spare=True)
            record.add("step", 1, "done")
            for at in range(1000):
                record.add("warned", at, 0)
            record.add("exited", 2, "accepted", None, 0)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    found, _ = entries(tmp_path, 0)
    assert ("step", 1, ["done"]) in found
    assert found[-1] == ("exited", 2, ["accepted", None, "0"])
