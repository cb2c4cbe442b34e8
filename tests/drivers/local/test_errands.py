import pytest

from tenure.drivers.local import errands
from tenure.engine.messages import Judged
from tenure.model.events import Standing
from tenure.model.time import MINUTE
from tests.drivers.local.leader import until


def judge(leader, order, *check):
    leader.driver.judge(order.job, order.launch, check)


@pytest.mark.parametrize(("content", "result"), [("good", "accepted"), ("bad", "rejected")])
def test_a_check_judges_the_jobs_work(leader, content, result):
    leader.end(order := leader.start(f"echo {content} >out"))
    judge(leader, order, "grep", "good", "out")
    assert leader.until(lambda: leader.news(Judged)) == [Judged("a/j", result, "check")]


def test_a_check_has_the_jobs_user_and_directory_and_neither_its_gpus_nor_its_variables(leader):
    leader.end(order := leader.start("id -u >$HOME/user", env={"STEER": "1"}, directory="/usr"))
    check = 'echo "$(id -u) $PWD ${CUDA_VISIBLE_DEVICES-all}$STEER$HOME." >$TENURE_WORKDIR/check'
    judge(leader, order, "sh", "-c", check)
    leader.until(lambda: leader.news(Judged))
    user = (leader.work(order) / "user").read_text().strip()
    assert (leader.work(order) / "check").read_text() == f"{user} /usr .\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [(None, "No such file"), ("sleep 600", "more than 500ms"), ("kill -9 $$", "signal 9")],
)
def test_a_check_with_no_verdict_is_tried_again(leader, caplog, monkeypatch, script, cause):
    def write(text):
        (check := leader.work(order) / "check").write_text(f"#!/bin/sh\n{text}\n")
        check.chmod(0o755)

    monkeypatch.setattr(errands, "CHECK_TIMEOUT", 500)
    leader.end(order := leader.start("true"))
    if script:
        write(script)
    judge(leader, order, "./check")
    leader.until(lambda: cause in caplog.text)
    assert not leader.news(Judged)
    write("exit 127")
    assert leader.until(lambda: leader.news(Judged)) == [Judged("a/j", "rejected", "check")]


def test_checks_end_with_the_term(leader):
    judge(leader, order := leader.order("true"), "sh", "-c", "touch up; sleep 600")
    until((leader.work(order) / "up").exists)
    leader.driver.close()
    until(lambda: not list(leader.marks.living()))


@pytest.mark.parametrize(
    ("command", "timeout", "standing"),
    [
        (["true"], MINUTE, Standing.HOLDS),
        (["false"], MINUTE, Standing.FAILED),
        (["sh", "-c", "exit 2"], MINUTE, Standing.UNVERIFIABLE),
        (["no-such-program"], MINUTE, Standing.UNVERIFIABLE),
        ([], MINUTE, Standing.UNVERIFIABLE),
        (["sh", "-c", "setsid sleep 600 & sleep 600"], 100, Standing.UNVERIFIABLE),
    ],
)
def test_a_probe_answers_by_its_exit_code_and_leaves_nothing(leader, command, timeout, standing):
    assert leader.driver.probe(command, timeout) is standing
    assert not list(leader.marks.living())
    assert not list((leader.folder / "errands").iterdir())
