import csv
import io
import json

import pytest
from msgspec.structs import replace

from tenure.formats.slurm.allocation import Resources, parse_resources
from tenure.formats.slurm.cluster import read_cluster
from tenure.formats.slurm.sacct import read_sacct
from tenure.model.errors import InputError

TRES = "cpu=2,gres/gpu:l4=2,gres/gpu=2,node=2"
JOB = {
    "JobID": "7_1",
    "JobName": "train",
    "Account": "lab",
    "QOS": "burst",
    "State": "CANCELLED by 1000",
    "Submit": "2026-01-01T00:00:00",
    "Start": "2026-01-01T00:00:10",
    "End": "2026-01-01T00:01:00",
    "NodeList": "g[1,3]",
    "ReqTRES": TRES,
    "AllocTRES": TRES,
    "SubmitLine": "sbatch train.sh",
}


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "sacct").write_text(text)
        return [replace(row, line=None) for row in read_sacct(tmp_path / "sacct").allocations]

    return run


def table(delimiter="|", end="\n", **changes):
    job = JOB | changes
    return delimiter.join(job) + end + delimiter.join(job.values()) + end


@pytest.mark.parametrize("delimiter", ["^|^", ";", "\t", ",", "::", "SEP", " | ", "\x1f"])
def test_any_delimiter_gives_the_same_rows(read, delimiter):
    (row,) = read(table(delimiter))
    assert (row.nodes, row.allocated, row.state) == (("g1", "g3"), Resources(2, "l4", 2), "CANCELLED")
    assert [row] == read(table())


@pytest.mark.parametrize(
    "text",
    [
        table(end="|\n"),
        table(JobName="a|b|c", SubmitLine="sbatch --wrap 'ls | wc'"),
        table(JobName="two\nlines"),
        table(SubmitLine="sbatch --wrap 'ls\nls | wc'"),
        table(JobName='"quoted'),
        "$ sacct -P\n\n" + table() + "|||\n" + table(JobID="7_1.batch", Account=""),
        table(Account="LAB").replace("JobID", "JOBID").replace("AllocTRES", " alloctres "),
    ],
    ids=["parsable", "pipes", "name on two lines", "command on two lines", "quote", "title and step", "case"],
)
def test_text_that_users_control_shifts_no_column(read, text):
    assert read(text) == read(table())


def test_a_spreadsheets_copy_gives_the_same_rows(read):
    saved = io.StringIO()
    csv.writer(saved, quoting=csv.QUOTE_ALL).writerows([JOB, JOB.values()])
    assert read(saved.getvalue()) == read(table())


def test_a_row_that_can_be_read_two_ways_is_refused(read):
    text = "JobID|State|Start|End|AllocTRES|JobName|Account|Comment\n1|PENDING|||gres/gpu=1|a|lab|b|c\n"
    with pytest.raises(InputError, match=r"sacct:2: .* nothing shows which value holds"):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (table().split("\n")[0], "holds no job"),
        (table().split("\n")[1], "no header row"),
        (table()[:-70], "cut short"),
        (table(JobID="#N/A"), "is not a job's id"),
        (table(State="DONE"), "State: 'DONE' is not a state"),
        (table(Start="Ystday 10:00"), "SLURM_TIME_FORMAT"),
        (table(End="2025-01-01T00:00:00"), "ends before it starts"),
        (table(End="Unknown"), "has no End"),
        (table(AllocTRES="gres/gpu=1K"), "--noconvert"),
        (table(NodeList="g[1-999999999]"), "limit"),
        (table(JobID="7_[0-999999999]"), "limit"),
        (table(Cluster="x") + table(Cluster="y"), "mixes the clusters x, y"),
        ('{"jobs": [', "not whole JSON"),
        ('{"nodes": []}', "not what sacct --json prints"),
        ('{"jobs": [], "errors": [{"error": "timeout"}]}', "jobs may be missing"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_history_that_cannot_be_trusted_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "gpus", "kind"),
    [
        ("gres/gpu:h100=8,gres/gpu=8", 8, "h100"),
        ("gres/gpu:h100=8", 8, "h100"),
        ("gres/gpu:a=1,gres/gpu:b=2,gres/gpu=3", 3, None),
        ("gres/gpumem=80G,gres/gpuutil=97,gres/shard=4", 0, None),
    ],
)
def test_typed_gpus_are_part_of_the_untyped_count(text, gpus, kind):
    assert parse_resources(text) == Resources(gpus, kind)


def test_json_with_wrapped_numbers_and_listed_states_reads_like_the_table(read):
    def wrapped(number):
        return {"set": number is not None, "infinite": False, "number": number or 0}

    tres = [{"type": "gres", "name": name, "count": 2} for name in ("gpu", "gpu:l4")]
    tres.append({"type": "node", "name": "", "count": 2})
    job = {
        "job_id": 9,
        "account": "lab",
        "qos": "burst",
        "nodes": "g[1,3]",
        "array": {"job_id": 7, "task_id": wrapped(1), "task": ""},
        "het": {"job_id": 0, "job_offset": wrapped(None)},
        "state": {"current": ["CANCELLED"]},
        "time": {"submission": 1767225600, "start": 1767225610, "end": 1767225660, "limit": wrapped(None)},
        "tres": {"allocated": tres, "requested": tres},
    }
    assert read(json.dumps({"jobs": [job]})) == read(table(JobIDRaw="9"))


def test_a_cluster_is_read_from_slurms_configuration(tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "NodeName=DEFAULT Gres=gpu:4\n"
        "NodeName=a[1-2] CPUs=8  # Gres=gpu:9\n"
        "nodename=b1 \\\nGres=gpu:A100:2(S:0,1),shard:8,gpu:a100_1g.5gb:7\n"
        "SwitchName=s1 Nodes=a[1-2]\nSwitchName=top Switches=s1\n"
    )
    cluster = read_cluster([tmp_path / "slurm.conf"])
    assert cluster.gpus == {"a1": {None: 4}, "a2": {None: 4}, "b1": {"a100": 2, "a100_1g.5gb": 7}}
    assert (cluster.topology("a2"), cluster.topology("b1")) == ({"spine": "top", "leaf": "s1"}, {})
