import json
import shutil
import sys

import pytest

from tenure import progress
from tenure.drivers.local import site
from tenure.drivers.local.supervisor.record import now
from tenure.engine.messages import Exited, Warned
from tenure.model.contract import Disposition, Preemption
from tenure.model.time import HOUR, MINUTE
from tests.drivers.local.leader import EXAMPLES, OWN_USER, terms, until

NOTICED = 'echo up; await "$TENURE_NOTICE"; '


def warn(leader, stop_at, at_least=0):
    """When it was delivered."""
    before = len(leader.news(Warned))
    leader.driver.warn("a/j", stop_at, at_least)
    leader.until(lambda: len(leader.news(Warned)) > before)
    return [each.at for each in leader.seen if isinstance(each.observation, Warned)][-1]


def deadline(leader, order):
    text = (leader.work(order).with_name(f"run-{order.grant.grant}") / "notice").read_text()
    return round(json.loads(text)["stop_at"] * 1000)


def test_a_late_notice_is_owed_in_full_and_only_ever_comes_nearer(leader):
    order, start = leader.start("sleep 600"), now()
    delivered = warn(leader, start, HOUR)
    assert deadline(leader, order) == delivered + HOUR
    warn(leader, start + 2 * HOUR)
    assert deadline(leader, order) == delivered + HOUR
    warn(leader, start + MINUTE)
    assert deadline(leader, order) == start + MINUTE


def test_a_notice_repeated_after_a_restart_changes_nothing(leader):
    script = "trap 'echo signal' USR1; echo up; until [ -e go ]; do sleep 0.01; done 2>/dev/null"
    order, start = leader.ready(script, notice_signal="USR1"), now()
    delivered = warn(leader, start, HOUR)
    leader.until(lambda: "signal" in leader.log(order))
    leader.restart((order, 0))
    assert warn(leader, start, HOUR) == delivered
    assert deadline(leader, order) == delivered + HOUR
    (leader.work(order) / "go").touch()
    leader.end(order)
    assert leader.log(order) == "up\nsignal\n"


@pytest.mark.parametrize(
    ("script", "signal", "result"),
    [
        (NOTICED + "say checkpoint", None, None),
        (NOTICED + "say notice; exit 1", None, None),
        (NOTICED + "say notice; say checkpoint; say finish", None, "accepted"),
        (NOTICED + "say notice; say finish; exit 1", None, "failed"),
        ("say checkpoint; " + NOTICED, None, "accepted"),
        (NOTICED + "exit 1", None, "failed"),
        ("echo up; sleep 600", "TERM", None),
        ("trap 'exit 0' INT; echo up; while :; do sleep 0.01; done", "INT", None),
        ("say finish; echo up; sleep 600", "TERM", "accepted"),
    ],
)
def test_a_run_that_heeds_its_notice_has_no_result(leader, script, signal, result):
    order = leader.ready(script, notice_signal=signal)
    warn(leader, now() + HOUR)
    assert leader.end(order) == Exited("a/j", result, code=1 if result == "failed" else None)


def test_a_worker_that_the_signal_ends_leaves_the_rest_their_notice(leader):
    script = """
        if [ $TENURE_WORKER = 1 ]; then touch up; exec sleep 600; fi
        trap 'sleep 0.2; say checkpoint; exit' TERM; await up; echo up; while :; do sleep 0.01; done"""
    order = leader.ready(script, workers=(1, 1), notice_signal="TERM")
    warn(leader, now() + HOUR)
    assert leader.end(order) == Exited("a/j")
    assert "checkpointed" in leader.steps(order)


def test_without_a_leader_the_deadline_is_kept_after_a_grace(leader):
    order, stop_at = leader.start("sleep 600"), now() + 50
    warn(leader, stop_at)
    assert leader.end(order) == Exited("a/j", None, "notice")
    assert leader.seen[-1].at >= stop_at + site.GRACE


def test_without_a_leader_the_limit_is_kept(leader, monkeypatch):
    monkeypatch.setattr(site, "GRACE", 10)
    assert leader.run("sleep 600", limit=50)[0] == Exited("a/j", None, "limit")


def test_a_lapsed_lease_is_followed_by_its_disposition(leader):
    def under(disposition, notice=HOUR):
        return terms(lease=1, disposition=disposition, preemption=Preemption(notice=notice))

    finishes = leader.start("sleep 600", "a/finishes", under=under(Disposition.FINISH))
    promoted = leader.start("sleep 600", "a/promoted", under=under(Disposition.STOP))
    leader.driver.reclass("a/promoted", under(Disposition.FINISH))
    demoted = leader.start("sleep 600", "a/demoted")
    leader.driver.reclass("a/demoted", under(Disposition.STOP))
    stops = leader.start("sleep 600", "a/stops", under=under(Disposition.STOP))
    saves = leader.start(NOTICED + "say checkpoint", "a/saves", under=under(Disposition.NOTICE))
    deaf = leader.start("sleep 600", "a/deaf", under=under(Disposition.NOTICE, 50))
    leader.driver.close()
    lapsing = (demoted, stops, saves, deaf)
    until(lambda: not any(map(leader.processes, lapsing)))
    leader.begin(*((order, 0) for order in lapsing))
    assert [leader.end(order) for order in lapsing] == [Exited(x.job.name, None, "lease") for x in lapsing]
    assert leader.steps(saves) == ["working", "checkpointed"]
    assert leader.processes(finishes)
    assert leader.processes(promoted)


def test_a_renewed_lease_does_not_lapse(leader):
    order = leader.start("sleep 3", under=terms(lease=1, disposition=Disposition.STOP))
    leader.until(lambda: leader.driver.renew() or leader.news(Exited))
    assert leader.end(order).result == "accepted"


@pytest.mark.parametrize("example", ["loop.sh", "loop.py"])
def test_the_examples_save_on_notice_and_resume(lead, tmp_path, example):
    leader = lead(run_as=OWN_USER)
    for source in (EXAMPLES / example, progress.__file__):
        shutil.copy(source, tmp_path)
    program = [sys.executable, "-S"] if example.endswith(".py") else []
    first = leader.start([*program, str(tmp_path / example), "5000", "0.01"])
    leader.until(lambda: leader.steps(first))
    warn(leader, now() + HOUR)
    assert leader.end(first) == Exited("a/j")
    assert leader.steps(first) == ["working", "checkpointing", "checkpointed"]
    done = int(leader.log(first).split()[2])
    second = leader.start([*program, str(tmp_path / example), str(done + 2), "0"])
    assert leader.end(second) == Exited("a/j", "accepted")
    assert leader.steps(second) == ["working", "done"]
    assert leader.log(second) == f"resumed at {done} of {done + 2}\nfinished {done + 2}\n"
