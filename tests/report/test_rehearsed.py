"""The views on what the engine really emits, under each kind of fault."""

import pytest
from playwright.sync_api import expect

SCENARIO = """\
pool:
  hosts:
    - {name: batch-1, gpus: 0, labels: {storage: scratch}}
    - {name: secure-1, gpus: 0, labels: {enclave: sealed}}
  fabrics:
    - name: f1
      slots: {batch-1: 2, secure-1: 2}
      gpus: [{name: gpu0, model: L40S, attached: batch-1}]
      configurations: [{hosts: [batch-1, secure-1], model: L40S, evidence: qualified}]
  prerequisites: [{name: attestation, hosts: [secure-1]}]
contract:
  classes:
    batch: {start: best-effort, topology: any, preemption: {notice: 2m}, billing: {price: 1}}
    urgent: {priority: 9, start: {within: 10m}, topology: any, preemption: never, billing: {price: 6}}
  tenants: {lab: {}, clinic: {}}
jobs:
  - {name: train, tenant: lab, class: batch, at: 0s, gpus: 1, runtime: 1h, require: {storage: scratch}}
  - {name: serve, tenant: clinic, class: urgent, at: 30m, gpus: 1, runtime: 20m, require: {enclave: sealed}}
"""
LOST = "faults: [{kind: reply_lost, effect: attach, applied: false}]\n"
RESOLVED = "actions: [{kind: resolve, at: 50m, gpu: gpu0, by: ana, approver: bo, fence: restarted}]\n"


@pytest.fixture
def rehearsed(tenure, tmp_path):
    def rehearse(more=""):
        (tmp_path / "scenario.yaml").write_text(SCENARIO + more)
        assert tenure("rehearse", tmp_path / "scenario.yaml", "--out", tmp_path).exit_code == 0
        return tmp_path

    return rehearse


@pytest.mark.parametrize(
    ("more", "said", "unknowns"),
    [
        (LOST, "moves stop on the whole of fabric f1", 1),
        (LOST + RESOLVED, "ana resolved gpu0, approved by bo", 0),
        ("faults: [{kind: reply_lost, effect: attach, applied: true}]", "its reply was lost", 0),
        ("faults: [{kind: reply_false, effect: attach}]", "Unknown: attach gpu0 to secure-1", 1),
        ("faults: [{kind: call_refused, effect: attach}]", "not applied", 0),
        ("faults: [{kind: gpu_moved, gpu: gpu0, to: secure-1, at: 10m}]", "Unknown: where gpu0 is", 1),
        ("faults: [{kind: host_not_ready, host: secure-1}]", "until an operator clears it", 0),
        ("faults: [{kind: host_down, host: batch-1, at: 10m, for: 5m}]", "Host batch-1 went down", 0),
        ("faults: [{kind: prerequisite_lost, name: attestation, at: 20m}]", "attestation: failed", 0),
        ("faults: [{kind: allocator_crash, at: 31m, for: 1m}]", "leader epoch 2", 0),
    ],
)
def test_the_report_and_why_tell_of_each_fault(rehearsed, visit, tenure, more, said, unknowns):
    out = rehearsed(more)
    page = visit((out / "report.html").read_text(encoding="utf-8"))
    expect(page.locator("main")).to_contain_text(said)
    expect(page.locator(".doubt")).to_have_count(unknowns)
    stories = [tenure("why", job, out).stdout for job in ("train", "serve")]
    assert stories[0].count("Settled if") == unknowns
    assert not [story for story in stories if "Recorded: " in story]


def test_a_tenants_own_packet_tells_its_story_and_bills_the_same(rehearsed, tenure):
    out = rehearsed()
    assert tenure("export", out, "--tenant", "lab", "--out", out / "lab.zip").exit_code == 0
    story = tenure("why", "train", out / "lab.zip").stdout
    assert "Seen applied: each move that it needed." in story
    assert "serve" not in story
    totals = [tenure("invoice", "lab", each).stdout.partition("Lines")[0] for each in (out, out / "lab.zip")]
    assert "Total" in totals[0]
    assert totals[0] == totals[1]
