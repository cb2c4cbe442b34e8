import json
from collections import Counter

import pytest

from tenure.formats.scenario import load_scenario
from tenure.model.time import HOUR, MINUTE, SECOND, format_instant

LOG = """\
job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue
7,u1,vcA,14,56,2,COMPLETED,2020-09-02 10:00:00,2020-09-02 10:05:00,2020-09-02 11:05:00,3600,300
5,u2,vcB,1,4,1,CANCELLED,2020-09-02 10:00:00,2020-09-02 10:00:00,2020-09-02 10:01:00,60,0
8,u2,vcB,0,4,1,COMPLETED,2020-09-02 11:00:00,2020-09-02 11:00:00,2020-09-02 11:01:00,60,0
9,u3,vcC,40,4,5,FAILED,2020-09-03 12:00:00,2020-09-03 12:00:00,2020-09-03 12:00:09,9,0
"""
QUOTAS = "date,vcA,vcB,vcC,total\n2020-09-01,8,8,0,16\n2020-09-02,80,48,0,128\n2020-09-03,8,8,40,56\n"


@pytest.fixture
def run(tenure, tmp_path):
    def run(*args):
        result = tenure("import", *args, "--out", tmp_path / "out", "--json")
        assert result.exit_code == 0, result.output
        assumed = "\n".join(
            f"{each['about']}: {each['assumed']}" for each in json.loads(result.output)["assumptions"]
        )
        return load_scenario(tmp_path / "out"), assumed

    return run


@pytest.fixture
def helios(tmp_path):
    (tmp_path / "cluster_log.csv").write_text(LOG)
    (tmp_path / "cluster_gpu_number.csv").write_text(QUOTAS)
    return tmp_path


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "history.csv").write_text(text)
        return tmp_path / "history.csv"

    return table


def blocks(scenario):
    return {
        name: [each.blocks for each in tenant.reservations]
        for name, tenant in scenario.contract.tenants.items()
    }


def gpu_seconds(scenario):
    return sum(each.job.gpus * each.application.runtime for each in scenario.jobs) // SECOND


def test_each_virtual_cluster_reserves_its_quota_and_overflows(run, helios):
    scenario, assumed = run("helios", helios)
    assert blocks(scenario) == {"vcA": [10], "vcB": [6], "vcC": []}
    assert [
        (each.job.name, each.job.service_class, each.job.workers, each.application.result)
        for each in scenario.jobs
    ] == [
        ("7", "reserved", (8, 6), "accepted"),
        ("5", "reserved", (1,), "rejected"),
        ("9", "burst", (8,) * 5, "failed"),
    ]
    reserved, burst = scenario.contract.classes.values()
    assert (reserved.within, reserved.notice, reserved.sharing.overflow) == (5 * MINUTE, None, "burst")
    assert (burst.within, burst.notice, burst.sharing.borrow) == (None, 2 * MINUTE, True)
    saving = scenario.jobs[0].application.checkpoint
    assert (saving.takes, saving.restore, saving.on_notice) == (30 * SECOND, 30 * SECOND, True)
    for fact in ("30s to save", "quotas of 2020-09-02", "ask for no GPU", "vcC", "placeholders", "in UTC"):
        assert fact in assumed


def test_scaling_never_goes_below_the_largest_job(run, helios):
    scenario, _ = run("helios", helios, "--scale", "0.1", "--no-checkpoint")
    assert blocks(scenario) == {"vcA": [2], "vcB": [1], "vcC": []}
    assert not any(each.application.checkpoint.on_notice for each in scenario.jobs)


def test_reservations_are_split_to_fill_racks(run, helios):
    scenario, assumed = run("helios", helios, "--rack-size", "4")
    assert blocks(scenario) == {"vcA": [4, 4, 2], "vcB": [4, 2], "vcC": []}
    assert list(Counter(host.domain("rack") for host in scenario.pool.hosts).values()) == [4] * 4
    assert scenario.contract.classes["reserved"].topology.within == "rack"
    assert "constructed case" in assumed


def test_a_period_takes_its_own_quotas(run, helios):
    scenario, _ = run("helios", helios, "--from", "2020-09-03")
    assert (blocks(scenario), len(scenario.jobs)) == ({"vcA": [1], "vcB": [1], "vcC": [5]}, 1)


def test_any_table_through_a_mapping(run, table):
    path = table(
        "Export\nLab;Queued on;Began;Done;Cards\n"
        "x;03/04/2026 10:00;03/04/2026 11:00;03/04/2026 13:00;16\n"
        "x;03/04/2026 10:00;Unknown;Unknown;1\n"
    )
    mapping = ["tenant=lab", "at=Queued on", "started=Began", "ended=Done", "gpus=Cards"]
    scenario, assumed = run(
        "csv", path, *(f"--map={each}" for each in mapping), "--dates", "day-first", "--zone", "Europe/Berlin"
    )
    (job,) = scenario.jobs
    assert (format_instant(job.at), job.application.runtime, job.job.workers) == (
        "2026-04-03T08:00:00Z",
        2 * HOUR,
        (8, 8),
    )
    assert blocks(scenario) == {"x": [2]}
    assert "have no runtime" in assumed


def test_usual_headings_units_and_repeated_names(run, table):
    scenario, _ = run(
        "csv",
        table(
            "Job ID,Submit (s),duration_min,GPUs\nj,1767225600,1.5,1\nj,1767225660,2,1\nj~2,1767225660,2,1\n"
        ),
    )
    assert [
        (each.job.name, each.at - scenario.start, each.application.runtime) for each in scenario.jobs
    ] == [
        ("j", 0, 90 * SECOND),
        ("j~3", MINUTE, 2 * MINUTE),
        ("j~2", MINUTE, 2 * MINUTE),
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "submit,duration,gpus\n2026-01-01,60,1\n",
            [],
            "history.csv:2: duration: '60' has no unit. Pass --unit",
        ),
        ("submit,duration,cards\n2026-01-01,1h,1\n", [], "Pass --map gpus=COLUMN"),
        ("submit,duration,cards\n2026-01-01,1h,1\n", ["--map", "gpus=card"], "Did you mean 'cards'?"),
        ("submit,duration,gpus\n46047.5,60,1\n", ["--unit", "s"], "a spreadsheet's day numbers"),
        ("submit,duration,gpus,state\n2026-01-01,1h,1,odd\n", [], "'odd' is not a known way"),
        ("submit,start,end,gpus\n2026-01-01,2026-01-03,2026-01-02,1\n", [], "ends before it starts"),
        ("submit,duration,gpus,workers\n2026-01-01,1h,16,2\n", [], "a worker has 16 GPUs"),
        ("submit,duration,gpus\n", [], "holds no job"),
        ("submit,duration,gpus\n2026-01-01,1h,1\n", ["--scale", "nan"], "not a number above zero"),
    ],
)
def test_bad_input_writes_nothing(tenure, tmp_path, table, text, options, message):
    result = tenure("import", "csv", table(text), "--out", tmp_path / "out", *options)
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert message in result.output


def test_an_edited_contract_is_not_replaced_unasked(tenure, helios):
    command = ("import", "helios", helios, "--out", helios / "out")
    assert tenure(*command).exit_code == tenure(*command).exit_code == 0
    (helios / "out" / "contract.yaml").write_text("mine")
    assert tenure(*command).exit_code == 2
    assert (helios / "out" / "contract.yaml").read_text() == "mine"
    assert tenure(*command, "--force").exit_code == 0


def test_venus_keeps_its_known_totals(run, real_data):
    scenario, _ = run("helios", real_data / "traces" / "helios-venus-2020-09")
    assert (len(scenario.jobs), gpu_seconds(scenario), scenario.pool.gpus) == (23_859, 2_167_138_881, 1080)
    assert (len(scenario.contract.tenants), blocks(scenario)["vcWoR"]) == (15, [5])


def test_philly_keeps_its_known_totals(run, real_data):
    scenario, _ = run("philly", real_data / "traces" / "philly-2017")
    assert (len(scenario.jobs), gpu_seconds(scenario), len(scenario.pool.hosts)) == (
        82_247,
        3_521_082_502,
        352,
    )
    assert sum(each.job.service_class == "burst" for each in scenario.jobs) == 18
