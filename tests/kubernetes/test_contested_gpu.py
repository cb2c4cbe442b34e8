"""One pooled GPU and two tenants: a real control plane, server and agents, over an emulated Director."""

import json
from contextlib import ExitStack
from itertools import count
from uuid import uuid4

import pytest

from tenure import Client, wire
from tenure.drivers.kubernetes.names import DATA, MOVING, TENANT
from tenure.emulators.liqid import Emulator
from tenure.formats.scenario import parse_scenario
from tenure.formats.terms import parse_terms
from tests.kubernetes import harness
from tests.kubernetes.fabric import DevicePlugins, agent
from tests.kubernetes.harness import batch_job, gated, pods, running
from tests.servers.control_plane import control_plane
from tests.servers.nodes import Kubelets, add_node
from tests.servers.process import wait_for

TERMS = """
pool:
  margin: 2s
  hosts:
    - {name: batch, gpus: 0, cost: 1.20}
    - {name: sealed, gpus: 0, cost: 2.40}
    - {name: bargain, gpus: 1, model: L40S, cost: 0.60}
  fabrics:
    - name: rack-1
      slots: {batch: 4, sealed: 4}
      gpus: [{name: gpu-a, model: L40S, attached: batch}]
      timing: {detach: 100ms, attach: 100ms, ready: 100ms}
contract:
  classes:
    overnight: {start: best-effort, topology: any, preemption: {notice: 20s}, billing: {price: 1.50}}
    urgent:
      {priority: 10, start: {within: 8m}, topology: {within: host}, preemption: never, billing: {price: 5}}
  data: {patient: {require: {enclave: sealed}}}
  tenants: {research: {classes: [overnight]}, hospital: {classes: [urgent]}}
"""
HOSTS = {"batch": {"scratch": "nvme"}, "sealed": {"enclave": "sealed"}}
STAGES = ["admit", "dispatch", "reassign", "ready", "place", "accept"]

_NUMBERS = count(1)


@pytest.fixture(scope="module")
def charted(tmp_path_factory):
    """With a fabric, the chart also lets Tenure taint nodes."""
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        for host, labels in HOSTS.items():
            add_node(plane, host, gpus=0, model="L40S", labels=labels)
        add_node(plane, "bargain", gpus=1, model="L40S")
        yield plane, harness.install(plane, {"fabrics": {"rack-1": {"url": "https://director.invalid"}}})


class Contest:
    def __init__(self, plane, installed, folder, stack):
        self.plane, self.folder, self.uuid, number = plane, folder, f"GPU-{uuid4()}", next(_NUMBERS)
        self.research, self.hospital = (
            plane.namespace(f"{each}{number}", {TENANT: each}) for each in ("research", "hospital")
        )
        # Only the emulator is told the card's UUID. Tenure learns it by qualifying.
        known = TERMS.replace("attached: batch", f"attached: batch, uuid: {self.uuid}")
        self.emulator = Emulator(parse_scenario(known).pool.fabrics[0])
        url = stack.enter_context(self.emulator.serving())
        self.plugins = stack.enter_context(DevicePlugins(plane, url, HOSTS))
        stack.enter_context(Kubelets(plane, run=True))
        stack.callback(self._clear)
        flags = ("--fabric", f"rack-1={url}", "--agent-account", installed[0].agent_account)
        self.server = stack.enter_context(harness.governing(installed, folder, TERMS, *flags))
        self.operator = stack.enter_context(self.server.client())
        for host in HOSTS:
            stack.enter_context(agent(plane, self.server, url, host))

    def _clear(self):
        for each in (self.research, self.hospital):
            self.plane.kubectl("delete", "jobs,pods", "--all", "--namespace", each)

    def begin_qualifying(self):
        for host in HOSTS:
            self.operator.cordon(host, wire.Cordon(reason="qualifying"))
        drivers = {f"{host}/driver" for host in HOSTS}
        assert wait_for(lambda: drivers <= self.server.events("versions_seen")[-1]["versions"].keys())
        return self.operator.qualify(wire.QualificationRequest(gpu="gpu-a", hosts=list(HOSTS)))

    def finish_qualifying(self, begun):
        *_, last = self.operator.follow_qualification(begun)
        assert (last.state, last.effects, last.failure) == ("qualified", 4, None)
        assert self.uuid in last.record
        for host in HOSTS:
            self.operator.uncordon(host)
        self.earlier_writes = len(self.emulator.log)

    def _apply(self, body, script):
        """Its process holds the card, as the emulator sees it."""
        env = [{"name": "CUDA_VISIBLE_DEVICES", "value": self.uuid}]
        body["spec"]["template"]["spec"]["containers"][0] |= {"command": ["sh", "-c", script], "env": env}
        self.plane.kubectl("apply", "-f", "-", input=json.dumps(body))

    def begin(self):
        """The nightly job holds the GPU when the hospital asks for it."""
        nightly = batch_job(self.research, "nightly", "overnight", gpus=1, nodeSelector=HOSTS["batch"])
        self._apply(nightly, "exec sleep 3600")
        running(self.plane, self.research, "nightly")
        triage = batch_job(self.hospital, "triage", "urgent", gpus=1)
        triage["metadata"]["labels"][DATA] = "patient"
        self._apply(triage, "true")

    def triage_waits(self):
        return [gated(each) for each in pods(self.plane, self.hospital)] == [True]

    def writes(self, call):
        return [
            (each.host, each.outcome)
            for each in self.emulator.log[self.earlier_writes :]
            if each.call == call
        ]

    def applied(self):
        return sum(each["outcome"] == "applied" for each in self.server.events("effect_settled"))

    def tainted(self):
        nodes = self.plane.get("/api/v1/nodes")["items"]
        return [each["metadata"]["name"] for each in nodes if MOVING in str(each["spec"].get("taints"))]

    def assert_it_ends_well(self, tenure):
        """Returns the urgent job's one run."""
        triage = self.server.until(self.hospital, "triage", "accepted")
        (run,) = triage.runs
        assert (run.gpus, triage.broken) == ({"sealed": ["gpu-a"]}, [])
        assert [each["spec"]["nodeName"] for each in pods(self.plane, self.hospital)] == ["sealed"]

        nightly = self.server.until(self.research, "nightly", "running")
        assert [(each.hosts, each.ended) for each in nightly.runs] == [
            ({"batch": 1}, "preempted"),
            ({"batch": 1}, None),
        ]
        assert not any("bargain" in each["gpus"] for each in self.server.events("grant_issued"))
        assert self.writes("attach") == [("sealed", "applied"), ("batch", "applied")]
        assert (self.emulator.violations(), self.emulator.hazards()) == ([], [])
        assert len(self.emulator.log) <= len(self.server.events("call_intended"))
        assert wait_for(lambda: not self.tainted())
        for tenant in (None, "hospital"):
            with self.server.client(tenant) as client:
                client.export(packet := self.folder / f"{tenant}.zip")
            assert tenure("verify", packet).exit_code == 0
        return run


@pytest.fixture
def unqualified(charted, tmp_path):
    with ExitStack() as stack:
        yield Contest(*charted, tmp_path, stack)


@pytest.fixture
def contest(unqualified):
    unqualified.finish_qualifying(unqualified.begin_qualifying())
    return unqualified


def test_qualifying_waits_for_the_node_to_offer_the_gpu_and_records_that_time(unqualified):
    unqualified.plugins.stalled.add("sealed")
    begun = unqualified.begin_qualifying()
    assert wait_for(lambda: unqualified.applied() >= 2)
    assert not wait_for(lambda: len(unqualified.server.events("effect_intended")) > 2, 3)
    unqualified.plugins.stalled.clear()
    unqualified.finish_qualifying(begun)
    terms = unqualified.operator.terms()
    assert parse_terms(terms.pool, terms.contract, 0)[0].fabrics[0].timing.ready >= 3000


def test_the_gpu_moves_to_the_sealed_node_and_is_ready_only_once_that_offers_it(contest, tenure):
    contest.plugins.stalled.add("sealed")
    detaching = contest.emulator.hold("detach")
    contest.begin()
    detaching.wait()
    assert contest.tainted() == ["batch"]
    detaching.go()
    assert wait_for(lambda: contest.applied() == 4 + 2)
    # It is attached, and its agent sees it ready. Only the node does not offer it yet.
    assert not wait_for(lambda: not contest.triage_waits(), 2)
    (triage,) = contest.server.jobs(contest.hospital, "triage")
    assert "ready" not in [each.stage for each in triage.stages]
    contest.plugins.stalled.clear()
    assert [each.stage for each in contest.assert_it_ends_well(tenure).stages] == STAGES


def test_an_attach_whose_reply_is_lost_is_settled_by_looking_and_never_repeated(contest, tenure):
    # The first commit is the detach's.
    contest.emulator.switch("drop-reply=reprogram,2")
    contest.begin()
    run = contest.assert_it_ends_well(tenure)
    assert [each.host for each in contest.emulator.log if each.switch] == ["sealed"]
    assert len(contest.server.events("effect_unknown")) == 1
    assert contest.server.events("resolution_recorded") == []
    # A first look that comes before the host sees the card voids the grant. The next one finds it in place.
    voided = [each["reason"] for each in contest.server.events("grant_voided")]
    assert (voided, [each.stage for each in run.stages]) in (
        ([], STAGES),
        (["gpu-a is quarantined"], [each for each in STAGES if each != "reassign"]),
    )


def test_killed_as_the_attach_lands_it_goes_on_from_what_it_sees(contest, tenure):
    attaching = contest.emulator.hold("reprogram", "after", 2)
    contest.begin()
    attaching.wait()
    contest.server.kill()
    attaching.drop()
    assert wait_for(lambda: contest.plugins.offered["sealed"])
    assert contest.triage_waits()
    contest.server.start()
    contest.assert_it_ends_well(tenure)
    assert len(contest.server.events("effect_unknown")) == 1
    assert contest.server.events("resolution_recorded") == []


def test_killed_with_an_edit_open_it_waits_for_two_operators_and_the_pod_stays_gated(contest, tenure):
    staged = contest.emulator.hold("attach", "after")
    contest.begin()
    staged.wait()
    contest.server.kill()
    staged.drop()
    contest.server.start()
    assert wait_for(lambda: next(contest.operator.effects()).host_shows)
    assert contest.triage_waits()

    contest.emulator.switch("restart")
    contest.operator.resolve(wire.Resolution(gpu="gpu-a", fence="the sender is dead; Director restarted"))
    second = contest.plane.token_for("tenure-system", "tenure-operator", audience="tenure")
    with Client(contest.server.url, second) as client:
        client.resolve(wire.Resolution(gpu="gpu-a"))
    contest.earlier_writes = len(contest.emulator.log)
    contest.assert_it_ends_well(tenure)
