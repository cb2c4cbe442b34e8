"""Real output of Slurm 22.05, against answers that were worked out without sacct."""

import csv
import json
from collections import Counter
from datetime import datetime

import pytest

from tenure.formats.scenario import load_pool
from tests.audit.histories import jobs

WHOLE = [
    "sacct-duplicates.psv",
    "sacct-allocations.psv",
    "sacct-epoch.psv",
    "sacct-delimiter.txt",
    "sacct-all-fields.psv",
    "sacct.json",
]
ARRAY_TASKS = {"10_0": "17", "10_1": "18", "10_2": "10"}
CONTRACT = """
classes:
  reserved: {start: {within: 30s}, topology: {within: leaf}, preemption: never, billing: {price: "36"}}
  burst: {start: best-effort, topology: any, preemption: {notice: 20s}, billing: {price: "36"}}
tenants: {tenant_a: {}, tenant_b: {}}
"""


@pytest.fixture
def sample(real_data):
    return real_data / "slurm"


@pytest.fixture
def audited(tenure, sample):
    def run(name, *flags):
        result = tenure("audit", "slurm", sample / name, *flags, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


def expected_runs(sample):
    with (sample / "expected.csv").open() as file:
        return [run for run in csv.DictReader(file) if run["gpus"] != "0"]


def held(document):
    return {name: own["gpu_seconds"]["held"] for name, own in document["scorecard"]["tenants"].items()}


def finished(document, among=None):
    totals = Counter()
    for job in document["jobs"]:
        for run in job["runs"]:
            if run["end"] and (among is None or job["name"] in among):
                length = datetime.fromisoformat(run["end"]) - datetime.fromisoformat(run["start"])
                totals[job["tenant"]] += length.seconds * sum(run["hosts"].values())
    return totals


@pytest.mark.parametrize("name", WHOLE)
def test_every_run_is_where_the_controllers_log_has_it(audited, sample, name):
    document = audited(name)
    found = {
        (
            ARRAY_TASKS.get(job["name"], job["name"]),
            str(number),
            job["tenant"],
            str(sum(run["hosts"].values())),
            run["start"][11:19],
            run["end"][11:19],
        )
        for job in document["jobs"]
        for number, run in enumerate(job["runs"])
        if run["end"]
    }
    keys = ("job_id_raw", "run", "account", "gpus", "start", "end")
    assert found == {tuple(run[key] for key in keys) for run in expected_runs(sample)}
    assert finished(document) == {"tenant_a": 1006, "tenant_b": 2986}
    assert finished(document, among=["1", "2", "3", "4"]) == {"tenant_b": 1984}
    assert document["warnings"] == []


@pytest.mark.parametrize("name", WHOLE)
def test_up_to_the_hour_it_equals_sreport(audited, name):
    assert held(audited(name, "--until", "2026-12-25T03:00:00")) == {"tenant_a": 1006, "tenant_b": 3492}


@pytest.mark.parametrize("name", [*WHOLE, "sacct-window.psv", "sacct-window-truncated.psv"])
def test_a_window_is_clipped(audited, name):
    window = ("--from", "2026-12-25T02:48:00", "--until", "2026-12-25T02:51:00")
    assert held(audited(name, *window)) == {"tenant_a": 480, "tenant_b": 784}


def test_a_window_that_sacct_clipped_needs_no_flags(audited):
    assert held(audited("sacct-window-truncated.psv")) == {"tenant_a": 480, "tenant_b": 784}


def test_without_duplicates_only_last_runs_count_and_it_says_so(audited):
    document = audited("sacct-no-duplicates.psv")
    assert finished(document) == {"tenant_a": 894, "tenant_b": 2050}
    assert finished(document, among=["1", "2", "3", "4"]) == {"tenant_b": 1072}
    assert document["warnings"][0].startswith("--duplicates seems left out")


def test_untyped_gpus_count_and_an_unknown_wait_is_not_zero(audited):
    document = audited("sacct-untyped-only.psv")
    assert (held(document), document["scorecard"]["mean_wait_s"]) == ({"tenant_b": 18}, None)


def test_held_jobs_never_join_the_line(audited):
    document = audited("sacct-by-id-held.psv")
    assert document["scorecard"]["states"] == {"waiting": 11, "cancelled": 1}
    assert ({job["lined_up"] for job in document["jobs"]}, held(document)) == ({None}, {"tenant_b": 0})


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sacct-default.txt", "fixed-width"),
        ("sacct-fixed-width-tres.txt", "fixed-width"),
        ("sacct-default.psv", "no GPU counts"),
        ("sacct-gpus-not-tracked.psv", "AccountingStorageTRES=gres/gpu"),
    ],
)
def test_output_that_cannot_be_audited_is_refused_with_the_command_to_run(tenure, sample, name, cause):
    result = tenure("audit", "slurm", sample / name)
    assert (result.exit_code, cause in result.stderr, "--duplicates" in result.stderr) == (2, True, True)


@pytest.fixture
def terms(sample, tmp_path):
    (tmp_path / "contract.yaml").write_text(CONTRACT)
    return "--contract", tmp_path / "contract.yaml", "--cluster", sample / "scontrol-show-topology.txt"


@pytest.mark.parametrize("name", WHOLE)
def test_the_history_alone_shows_ends_and_waits_but_no_notice_or_lost_work(audited, terms, name):
    document = audited(name, *terms)
    ends = {
        job: [run["ended"] for run in jobs(document)[job]["runs"]] for job in ("1", "9", "12", "14", "23")
    }
    assert ends == {
        "1": ["preempted", "finished"],
        "9": ["expired"],
        "12": ["cancelled"],
        "14": ["fault", "finished"],
        "23": ["preempted", "finished"],
    }
    assert [jobs(document)[job]["state"] for job in ("2", "15", "22")] == ["accepted", "failed", "running"]
    assert document["scorecard"]["tenants"]["tenant_a"]["p99_wait_s"] == 48
    assert document["scorecard"]["notices"] == {
        "made": 5,
        "kept": 0,
        "broken": 0,
        "not_evidenced": 5,
        "not_promised": 0,
    }
    suspended = [line for line in document["invoices"][1]["lines"] if line["job"] == "24"]
    assert {line["kind"]: line["gpu_seconds"] for line in suspended} == {"useful": 20, "unreported": 20}


@pytest.mark.parametrize("name", WHOLE)
def test_progress_shows_what_the_history_hides(audited, sample, terms, name):
    document = audited(name, *terms, "--progress", sample / "progress.jsonl")
    assert (jobs(document)["2"]["state"], jobs(document)["2"]["judged_by"]) == ("rejected", "progress")
    assert {(each["job"], each["promise"]): each["cause"] for each in document["broken"]} == {
        ("3", "preemption"): "had no notice, of 20s owed",
        ("6", "preemption"): "had no notice, of 20s owed",
        ("23", "preemption"): "had no notice, of 20s owed",
        ("5", "start"): "started 18s after its deadline",
        ("5", "topology"): "spans more than one leaf: spine/leaf1, spine/leaf2",
        ("8", "topology"): "spans more than one leaf: spine/leaf1, spine/leaf2",
    }
    assert [jobs(document)[job]["runs"][0]["notice"][11:19] for job in "124"] == ["02:47:43"] * 3
    work = {(ARRAY_TASKS.get(each["job"], each["job"]), str(each["run"])): each for each in document["work"]}
    for run in expected_runs(sample):
        found = work[run["job_id_raw"], run["run"]]
        assert (found["done"], found["kept"]) == (int(run["units_done"]), int(run["units_kept"]))


@pytest.mark.parametrize(
    "names",
    [
        ("scontrol-show-node.txt", "scontrol-show-topology.txt"),
        ("scontrol-show-node-oneline.txt", "topology.conf"),
        ("slurm.conf", "topology.conf"),
    ],
)
def test_slurms_own_files_give_the_pool(tenure, sample, tmp_path, names):
    cluster = [part for name in names for part in ("--cluster", sample / name)]
    assert (
        tenure("audit", "slurm", sample / "sacct-by-id-held.psv", *cluster, "--out", tmp_path).exit_code == 0
    )
    hosts = [
        (host.name, host.gpus, host.model, host.domain("leaf"))
        for host in load_pool(tmp_path / "pool.yaml").hosts
    ]
    assert hosts == [(f"n000{n}", 8, "H100", f"spine/leaf{(n + 1) // 2}") for n in (1, 2, 3, 4)]
