import pytest

from tests.audit.histories import CONTRACT, jobs, row, said, seconds


def kinds(document):
    return {kind: value / 8 for kind, value in document["scorecard"]["gpu_seconds"].items() if value}


def test_reports_sort_a_jobs_time_into_its_kinds(audit):
    rows = [row(1, "PREEMPTED", 0, 0, 100), row(1, "COMPLETED", 100, 200, 260)]
    reports = [
        said(1, 5, "start", done=0, total=90),
        said(1, 60, "checkpoint", done=50, took=5),
        said(1, 70, "notice"),
        said(1, 99, "progress", done=89),
        said(1, 204, "start"),
        said(1, 220, "restore", done=50),
        said(1, 260.4, "finish", done=90),
    ]
    document = audit(rows, contract=CONTRACT, progress=reports[::-1])
    assert kinds(document) == {
        "held": 160,
        "startup": 5,
        "useful": 90,
        "checkpoint": 5,
        "lost": 40,
        "restart": 20,
    }
    assert [(each["done"], each["kept"]) for each in document["work"]] == [(89, 50), (40, 40)]
    assert document["scorecard"]["notices"]["kept"] == 1


def test_a_checkpoint_counts_from_its_beginning_and_saves_nothing_until_it_is_whole(audit):
    reports = [
        said(1, 0, "start"),
        said(1, 40, "checkpointing", done=40),
        said(1, 50, "checkpoint", done=40, took=3),
        said(1, 90, "checkpointing", done=80),
    ]
    document = audit([row(1, "PREEMPTED", 0, 0, 100), row(1, "COMPLETED", 100, 200, 200)], progress=reports)
    assert kinds(document) == {"held": 100, "useful": 40, "checkpoint": 10, "lost": 50}
    assert [(each["done"], each["kept"]) for each in document["work"]] == [(80, 40)]


@pytest.mark.parametrize(
    ("state", "reports", "verdict"),
    [
        ("PREEMPTED", [], "not_evidenced"),
        ("PREEMPTED", [said(1, 0, "start")], "broken"),
        ("PREEMPTED", [said(1, 100.3, "notice")], "broken"),
        ("PREEMPTED", [said(1, 90, "notice")], "broken"),
        ("PREEMPTED", [said(1, 80, "notice")], "kept"),
        ("PREEMPTED", [said(1, 90, "notice"), said(1, 100, "exit")], "not_evidenced"),
        ("REQUEUED", [said(1, 90, "notice")], "not_evidenced"),
        ("REQUEUED", [said(1, 90, "notice", stop_at="2026-01-01T00:01:50Z")], "kept"),
    ],
)
def test_a_notice_is_judged_only_as_far_as_the_reports_show_it(audit, state, reports, verdict):
    document = audit([row(1, state, 0, 0, 100)], contract=CONTRACT, progress=reports)
    assert document["jobs"][0]["runs"][0]["promises"]["preemption"] == verdict


@pytest.mark.parametrize(
    ("last", "state"),
    [
        (said(1, 9, "finish"), "accepted"),
        (said(1, 9, "progress", done=80), "accepted"),
        (said(1, 9, "checkpoint", done=14), "rejected"),
    ],
)
def test_completed_is_accepted_unless_its_progress_shows_it_unfinished(audit, last, state):
    document = audit([row(1, "COMPLETED", 0, 0, 10)], progress=[said(1, 0, "start", total=80), last])
    assert jobs(document)["1"]["state"] == state


def test_reports_that_fall_in_no_run_are_not_used(audit):
    document = audit([row(1, "NODE_FAIL", 0, 0, 10)], progress=[said(1, 3600, "start")])
    assert (seconds(document, "unreported"), "fall in no run" in document["warnings"][0]) == (80, True)


def test_a_half_written_last_line_is_passed_over(audit):
    document = audit([row(1, "NODE_FAIL", 0, 0, 10)], progress=said(1, 0, "start") + '\n{"t": 17')
    assert (seconds(document, "lost"), "half-written" in document["warnings"][0]) == (80, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (said(1, 0, "checkpont"), "Did you mean 'checkpoint'?"),
        (said(1, 0, "start", v=2), "version '2'"),
        (said(1, 0, "progress", done="many"), "done: 'many' is not a number"),
        (said(1, 0, "progress", done="NaN"), "done: 'NaN' is not a number"),
        ('{"t": 1767225600000, "job": 1, "event": "start"}', "is not a time"),
        ('{"t": 1e999999999, "job": 1, "event": "start"}', "is not a number"),
        ('{"job": 1, "event": "start"}', "has no 't'"),
        ("[1]", "not a JSON object"),
        ("[" * 100_000, "not a JSON object"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_report_is_refused_with_its_line(tenure, files, line, cause):
    result = tenure(
        "audit", "slurm", *files([row(1, "COMPLETED", 0, 0, 10)], progress=[said(1, 0, "start"), line])
    )
    assert (result.exit_code, "progress:2: " in result.stderr, cause in result.stderr) == (2, True, True)
