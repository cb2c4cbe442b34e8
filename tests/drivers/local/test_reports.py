import pytest

from tenure.drivers.local.supervisor.record import now
from tenure.drivers.local.supervisor.steps import Steps
from tenure.engine.messages import Exited
from tenure.formats.progress import Said
from tenure.model.time import HOUR
from tests.drivers.local.leader import OWN_USER


def steps_of(events, *, resumes=False):
    steps = Steps(resumes=resumes)
    return " ".join(step for event in events.split() for step in steps.take(event, 0))


@pytest.mark.parametrize(
    ("events", "steps"),
    [
        ("start progress progress unit restore start", "working"),
        ("notice exit nonsense", ""),
        ("checkpoint", "working checkpointed"),
        ("start checkpointing checkpointing checkpoint", "working checkpointing checkpointed"),
        ("start checkpointing progress progress", "working checkpointing working"),
        ("finish checkpoint finish", "working done"),
    ],
)
def test_events_become_steps(events, steps):
    assert steps_of(events) == steps


def test_every_event_of_the_format_means_something():
    for said in Said:
        steps = Steps(resumes=False)
        steps.warn()
        assert steps.take(said.value, 0) or steps.heeded


def test_after_a_checkpoint_work_counts_from_the_restore(leader):
    leader.run("say checkpoint")
    silent = leader.start("say start")
    leader.end(silent)
    assert leader.steps(silent) == []
    assert steps_of("start restore", resumes=True) == "working"


def test_the_allowance_of_checkpoints_comes_back():
    steps = Steps(resumes=False)
    assert sum("checkpointed" in steps.take("checkpoint", 0) for _ in range(999)) == 60
    assert sum("checkpointed" in steps.take("checkpoint", clock) for clock in range(106)) == 10


def test_reports_are_told_while_it_runs_and_only_from_the_first_worker(leader):
    order = leader.start("say checkpoint; await go; say finish", workers=(1, 1))
    leader.until(lambda: leader.steps(order) == ["working", "checkpointed"])
    (leader.work(order) / "go").touch()
    leader.end(order)
    assert leader.steps(order) == ["working", "checkpointed", "done"]


def test_a_run_that_is_stopped_after_it_finished_keeps_its_result(leader):
    order = leader.ready("say finish; echo up; sleep 600")
    leader.driver.stop("a/j")
    assert leader.end(order) == Exited("a/j", "accepted")


def test_a_flood_stays_out_of_the_ledger_and_hides_no_answer_to_a_notice(leader):
    flood = """yes '{"event": "checkpoint"}' | head -n 400000 >>$TENURE_PROGRESS; echo up; """
    order = leader.ready(flood + 'await "$TENURE_NOTICE"; say checkpointing; say checkpoint')
    leader.driver.warn("a/j", now() + HOUR, 0)
    assert leader.end(order) == Exited("a/j")
    assert len(leader.steps(order)) < 80
    assert leader.steps(order)[-2:] == ["checkpointing", "checkpointed"]


@pytest.mark.parametrize(
    "garbage",
    [
        "head -c 9000000 /dev/urandom",
        """printf '{"event": "checkpoint", "x": "%09000000d"}' 0""",
        """printf '{"event": "checkp'""",
        """echo '["event"]'; echo '{"event": {}}'; echo '{"event": "checkpoint", "v": 2}'""",
        """printf '{"event": '; yes [ | head -n 3000 | tr -d '\\n'""",
        "truncate -s 100G $TENURE_PROGRESS",
    ],
)
def test_garbage_is_passed_over(leader, garbage):
    order = leader.start(f"({garbage}; echo) >>$TENURE_PROGRESS; say finish")
    assert leader.end(order).result == "accepted"
    assert leader.steps(order) == ["working", "done"]


def test_a_line_may_come_in_parts_and_the_last_needs_no_break(leader):
    order = leader.start("""(printf '{"eve'; sleep 0.1; printf 'nt": "finish"}') >>$TENURE_PROGRESS""")
    leader.end(order)
    assert leader.steps(order) == ["working", "done"]


@pytest.mark.parametrize("swap", ["mkfifo", "mkdir", "ln -s {target}"])
def test_files_that_are_swapped_are_not_followed(lead, tmp_path, swap):
    leader, target = lead(run_as=OWN_USER), tmp_path / "target"
    target.write_text(untouched := '{"event": "finish"}\n')
    names = "progress notice .notice"
    script = f"cd $(dirname $TENURE_NOTICE); rm -f {names}; for x in {names}; do {swap} $x; done; "
    order = leader.ready(script.format(target=target) + "echo up; sleep 600")
    for stop_at in (2 * HOUR, HOUR):
        leader.driver.warn("a/j", now() + stop_at, 0)
    leader.driver.stop("a/j")
    assert leader.end(order) == Exited("a/j")
    assert (leader.steps(order), leader.log(order), target.read_text()) == ([], "up\n", untouched)
