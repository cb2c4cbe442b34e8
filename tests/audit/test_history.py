import random
from fractions import Fraction

import pytest

from tests.audit.histories import CONTRACT, EPOCH, HEADER, jobs, row, said, seconds

REQUEUED = [
    row(1, "PREEMPTED", 0, 10, 110),
    row(2, "COMPLETED", 50, 110, 150),
    row(1, "COMPLETED", 115, 300, 400),
]


def test_a_first_run_joins_the_line_when_it_is_eligible(audit):
    document = audit([row(1, "COMPLETED", 0, 500, 600, eligible=490)])
    assert (document["scorecard"]["mean_wait_s"], document["provenance"]) == (10, "measured")


def test_a_jobs_runs_are_one_job_in_whatever_order_they_are_listed(audit):
    document = audit(REQUEUED[::-1])
    assert [run["ended"] for run in jobs(document)["1"]["runs"]] == ["preempted", "finished"]
    assert (seconds(document), seconds(document, "unreported"), document["warnings"]) == (1920, 800, [])


def test_it_warns_where_duplicates_seem_left_out(audit, tmp_path):
    assert "job 1 may have been requeued" in audit(REQUEUED[1:], "--out", tmp_path / "out")["warnings"][0]
    assert "--duplicates seems left out" in (tmp_path / "out" / "report.html").read_text()


def test_lost_work_is_not_evidenced_by_the_history_alone(audit):
    assert audit(REQUEUED)["scorecard"]["lost_work_evidenced"] is False
    assert audit(REQUEUED, progress=[said(1, 10, "start")])["scorecard"]["lost_work_evidenced"] is True


def test_exports_that_overlap_count_each_run_once(audit):
    earlier = [REQUEUED[0], row(2, "RUNNING", 50, 110, None), row(1, "PENDING", 115, None, None)]
    assert audit([*earlier, HEADER, *REQUEUED])["jobs"] == audit(REQUEUED)["jobs"]


def test_a_run_that_sacct_truncated_at_a_boundary_is_joined_again(audit):
    halves = [row(1, "COMPLETED", 0, 10, 50), row(1, "COMPLETED", 0, 50, 90)]
    assert audit(halves)["jobs"] == audit([row(1, "COMPLETED", 0, 10, 90)])["jobs"]


def test_an_id_that_is_used_again_is_another_job(audit):
    document = audit([row(7, "COMPLETED", 0, 0, 10), row(7, "FAILED", 900, 900, 910, account="a")])
    assert {name: job["state"] for name, job in jobs(document).items()} == {"7": "accepted", "7#2": "failed"}


def test_pending_tasks_beyond_an_arrays_throttle_are_held(audit):
    document = audit([row(1, "COMPLETED", 0, 0, 10), row("2_[1-5:2,8%3]", "PENDING", 0, None, None)])
    held = {name: job["lined_up"] is None for name, job in jobs(document).items() if name != "1"}
    assert held == {"2_1": False, "2_3": False, "2_5": False, "2_8": True}


def test_neighbouring_periods_add_up_to_the_whole(audit):
    for boundary in (10, 60, 110, 200, 300):
        before, after = (
            audit(REQUEUED, "--until", EPOCH + boundary),
            audit(REQUEUED, "--from", EPOCH + boundary),
        )
        assert seconds(before) + seconds(after) == 1920
        assert before["scorecard"]["preemptions"] + after["scorecard"]["preemptions"] == 1
        assert before["scorecard"]["accepted"] + after["scorecard"]["accepted"] == 2


def test_a_run_from_before_the_period_has_no_wait_and_keeps_its_age(audit):
    terms = CONTRACT.replace("{notice: 20s}", "{notice: 0s, min_run: 90s}")
    scorecard = audit(REQUEUED[:1], "--from", EPOCH + 100, contract=terms)["scorecard"]
    assert (scorecard["mean_wait_s"], scorecard["notices"]["kept"]) == (None, 1)


def test_times_without_a_zone_are_read_in_the_one_given(audit):
    rows = [
        row(1, "COMPLETED", 0, 0, 10)
        .replace(str(EPOCH + 10), "2026-01-01T01:00:10")
        .replace(str(EPOCH), "2026-01-01T01:00:00")
    ]
    assert audit(rows, "--zone", "Europe/Berlin")["period"]["start"] == "2026-01-01T00:00:00Z"


def test_a_runs_gpus_are_spread_as_its_hosts_allow(audit):
    pool = "hosts: [{name: n1, gpus: 2, model: A}, {name: n2, gpus: 8, model: A}]"
    rows = [row(1, "COMPLETED", 0, 0, 10, gpus=7, nodes="n[1-2]")]
    assert audit(rows)["jobs"][0]["runs"][0]["hosts"] == {"n1": 4, "n2": 3}
    assert audit(rows, pool=pool)["jobs"][0]["runs"][0]["hosts"] == {"n1": 2, "n2": 5}


def test_the_pools_name_for_a_model_need_not_be_slurms(audit):
    pool = "hosts: [{name: n1, gpus: 8, model: H100-SXM}]"
    document = audit([row(1, "COMPLETED", 0, 0, 10, gpu="gpu:hopper")], pool=pool, contract=CONTRACT)
    assert (document["jobs"][0]["runs"][0]["model"], document["broken"]) == ("H100-SXM", [])


def test_a_mig_slice_counts_as_its_share_of_a_card(audit):
    assert seconds(audit([row(1, "COMPLETED", 0, 0, 70, gpus=1, gpu="gpu:a100_3g.20gb")])) == 30


def owner(job, *times, state="COMPLETED", **more):
    return row(job, state, *times, account="a", qos="reserved", **more)


def test_runs_fill_the_reservation_and_the_rest_overflow_until_there_is_room(audit):
    document = audit([owner(1, 0, 0, 100), owner(2, 40, 50, 200, nodes="n2")], contract=CONTRACT)
    runs = [(run["class"], run["reservation"], run["ended"]) for run in jobs(document)["2"]["runs"]]
    assert runs == [("burst", None, "promoted"), ("reserved", "a-1", "finished")]
    assert document["invoices"][0]["total"] == "1640.00"


def test_a_run_that_outlasts_its_window_is_charged_as_overflow(audit):
    document = audit([owner(1, 0, 0, 100)], contract=CONTRACT.replace("gpus: 8}", "gpus: 8, until: 60s}"))
    assert [run["ended"] for run in document["jobs"][0]["runs"]] == ["demoted", "finished"]
    assert document["invoices"][0]["total"] == "512.00"


def test_an_owner_is_late_only_from_when_its_reservation_had_room(audit):
    document = audit([owner(1, 0, 0, 100), owner(2, 10, 140, 200)], contract=CONTRACT)
    assert [(each["job"], each["late_s"]) for each in document["broken"]] == [("2", 10)]


def test_what_the_contract_lacks_is_not_promised_and_has_no_price(audit):
    document = audit([row(1, "COMPLETED", 0, 0, 10, account="c", qos="debug")], contract=CONTRACT)
    assert (document["scorecard"]["billed"], len(document["warnings"])) == (None, 2)


@pytest.mark.parametrize(
    ("options", "flags", "cause"),
    [
        ({"pool": "hosts: [{name: other, gpus: 8}]"}, (), "hosts that the pool lacks: n1"),
        (
            {"contract": CONTRACT.replace("topology: any", "topology: {within: leaf}")},
            (),
            "no host is in any",
        ),
        ({"contract": CONTRACT.replace("gpus: 8}", "gpus: 8, model: B200}")}, (), "a model that no host has"),
        ({"cluster": "hello"}, (), "has no NodeName="),
        ({}, ("--until", "2020-01-01"), "no GPU job in that period"),
        ({}, ("--until", "soon"), "is not a date"),
        ({}, ("--zone", "Mars"), "is not a time zone"),
    ],
)
def test_inputs_that_do_not_fit_together_are_refused_and_nothing_is_written(
    tenure, files, tmp_path, options, flags, cause
):
    result = tenure("audit", "slurm", *files(REQUEUED, **options), *flags, "--out", tmp_path / "out")
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert cause in result.stderr


def test_the_drafts_load_back_and_are_never_overwritten(tenure, files, tmp_path):
    out, history = (
        tmp_path / "out",
        files([*REQUEUED, row(3, "RUNNING", 0, 0, None, gpus=3, gpu="gpu:a100_3g.20gb", nodes="m1")]),
    )
    assert tenure("audit", "slurm", *history, "--out", out).exit_code == 0
    filled = (out / "contract.yaml").read_text().replace("price: unstated", "price: 3600")
    (out / "contract.yaml").write_text(filled)
    assert tenure("audit", "slurm", *history, "--out", out).exit_code == 0
    assert (out / "contract.yaml").read_text() == filled
    drafts = ("--contract", out / "contract.yaml", "--pool", out / "pool.yaml")
    assert "2,434.29" in tenure("audit", "slurm", *history, *drafts, "--out", out).stdout
    assert tenure("verify", out).exit_code == 0


def random_history(rng):
    rows, reports = [], []
    for job in range(1, 25):
        at, size = (
            rng.randrange(60),
            {"gpus": rng.choice([2, 8]), "nodes": rng.choice(["n1", "n2", "n[1-2]"])},
        )
        who = rng.choice([{"account": "a", "qos": "reserved"}, {}])
        interruptions = rng.choices(["PREEMPTED", "REQUEUED", "NODE_FAIL"], k=rng.randrange(3))
        for state in [
            *interruptions,
            rng.choice(["COMPLETED", "TIMEOUT", "CANCELLED", "RUNNING", "PENDING", "REQUEUED"]),
        ]:
            start = at + rng.choice([0, 0, 10, 50])
            end = start + rng.choice([0, 10, 40])
            span = {"PENDING": (None, None), "RUNNING": (start, None)}.get(state, (start, end))
            rows.append(row(job, state, at, *span, **size, **who, eligible=rng.randint(at, start)))
            events = rng.choices(
                ["start", "restore", "notice", "checkpoint", "finish", "exit"], k=rng.randrange(4)
            )
            reports += [said(job, rng.randint(start - 1, end + 3), event, took=2) for event in events]
            at = end + 1
    return rows, reports


@pytest.mark.parametrize("seed", range(25))
def test_any_history_cut_anywhere_adds_up_to_the_time_that_its_rows_held(audit, seed):
    rng = random.Random(seed)
    rows, reports = random_history(rng)
    since, until = rng.choice([0, 20, 50]), rng.choice([70, 100, 400])
    terms = CONTRACT.replace(
        "gpus: 8}", "gpus: 8, from: 10s, until: 45s}, {class: reserved, gpus: 8, from: 45s}"
    )
    document = audit(
        rows, "--from", EPOCH + since, "--until", EPOCH + until, contract=terms, progress=reports
    )
    held = 0
    for *_, start, end, _, _, tres in (each.split("|") for each in rows):
        if tres:
            end = until if end == "Unknown" else min(until, int(end) - EPOCH)
            held += max(0, end - max(since, int(start) - EPOCH)) * int(tres.split("=")[2][0])
    assert seconds(document) == held
    for invoice in document["invoices"]:
        assert Fraction(invoice["total"]) == round(
            sum(Fraction(line["exact"]) for line in invoice["lines"]), 2
        )
