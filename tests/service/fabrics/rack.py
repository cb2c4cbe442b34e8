"""One contested GPU: the real service, driver and agents over HTTP, real jobs, and an emulated Director."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from uuid import uuid4

from tenure import Client, ClientError, wire
from tenure.agent import Agent, EmulatedMachine
from tenure.drivers.liqid import Liqid
from tenure.emulators.liqid import Emulator
from tenure.formats.scenario import parse_scenario
from tests.server.live import api_over
from tests.servers.process import wait_for
from tests.service.estate import Estate
from tests.service.harness import loop, serving

TERMS = """
pool:
  margin: 2s
  hosts:
    - {name: batch, gpus: 0, cost: 1.20, labels: {scratch: nvme}}
    - {name: sealed, gpus: 0, cost: 2.40, labels: {enclave: sealed}}
    - {name: bargain, gpus: 1, model: L40S, cost: 0.60}
  fabrics:
    - name: f1
      slots: {batch: 2, sealed: 2}
      machines: {sealed: machine-2}
      gpus: [{name: gpu-a, device: gpu7, model: L40S, attached: batch, uuid: UUID}MORE]
      timing: {detach: 100ms, attach: 100ms, ready: 100ms}
      configurations: [{hosts: [batch, sealed], model: L40S, RECORD}]
contract:
  classes:
    overnight: {start: best-effort, topology: any, preemption: {notice: 20s}, billing: {price: 1.50}}
    urgent:
      {priority: 10, start: {within: 10m}, topology: {within: host}, preemption: never, billing: {price: 5}}
  data: {patient: {require: {enclave: sealed}}}
  tenants: {research: {classes: [overnight]}, hospital: {classes: [urgent]}}
"""
LOGIN = ("tenure", "director-secret")


class Rack:
    """`edits` are pairs of old and new text for the terms. `switches` are thrown before anything starts."""

    def __init__(
        self, folder, stack, edits=(), switches=(), more="", record="evidence: qualified, shows_staged: true"
    ):
        self.folder, self.stack, self.uuid = folder, stack, f"GPU-{uuid4()}"
        text = TERMS.replace("MORE", more).replace("UUID", self.uuid)
        self.emulator = Emulator(parse_scenario(text.replace("RECORD", record)).pool.fabrics[0], login=LOGIN)
        self.url = stack.enter_context(self.emulator.serving())
        with closing(self.driver()) as driver:
            tested, director = datetime.now(UTC).strftime("%FT%TZ"), driver.inventory().versions["director"]
        self.terms = text.replace(
            "RECORD", f"{record}, tested: {tested}, emulated: true, versions: {{director: '{director}'}}"
        )
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            old = old.replace("UUID", self.uuid)
            assert old in self.terms
            self.terms = self.terms.replace(old, new)
        self.emulator.switch(*switches)
        self.machines = {}

    def driver(self):
        return Liqid(self.url, user=LOGIN[0], password=LOGIN[1], timeout=20)

    def connect(self, url, token, *, processes=False):
        self.server, self.ada = url, self.stack.enter_context(Client(url, token, patience=60, timeout=5))
        self.bo = self.client(principal="bo", role="operator")
        self.research = self.client(principal="ray", role="tenant", tenant="research")
        self.hospital = self.client(principal="hal", role="tenant", tenant="hospital")
        for host in ("batch", "sealed"):
            (self.agent_process if processes else self.agent)(host)
        self.stack.callback(self.tidy)

    def token(self, **who):
        return self.ada.create_token(wire.TokenRequest(**who)).secret

    def client(self, **who):
        return self.stack.enter_context(Client(self.server, self.token(**who), patience=60, timeout=5))

    def agent(self, host):
        client = Client(self.server, self.token(principal=host, role="host"), patience=0, timeout=5)
        stop, self.machines[host] = threading.Event(), EmulatedMachine(self.url, host)
        threading.Thread(
            target=Agent(client, host, self.machines[host]).run, args=(stop,), daemon=True
        ).start()
        self.stack.callback(stop.set)

    def agent_process(self, host):
        command = [
            sys.executable,
            "-m",
            "tenure",
            "agent",
            "--emulator",
            self.url,
            "--state",
            self.folder / host,
        ]
        env = os.environ | {
            "TENURE_URL": self.server,
            "TENURE_TOKEN": self.token(principal=host, role="host"),
        }
        self.stack.callback(self.stack.enter_context(subprocess.Popen(command, env=env)).kill)

    def stall_releases(self, host):
        releasing, go, release = threading.Event(), threading.Event(), self.machines[host].release

        def stalled(*arguments):
            releasing.set()
            go.wait(60)
            return release(*arguments)

        self.machines[host].release = stalled
        return releasing, go

    def tidy(self):
        for job in self.ada.jobs("waiting", "running"):
            with suppress(ClientError):
                (self.research if job.tenant == "research" else self.hospital).cancel(job.name)
        assert wait_for(lambda: not list(self.ada.jobs("running")))

    # The story.

    def hold_the_gpu(self, command=None):
        command = list(command or loop(100_000))
        asked = {"service_class": "overnight", "gpus": 1, "require": {"scratch": "nvme"}, "command": command}
        self.research.submit(wire.Submission(name="nightly", **asked))
        assert wait_for(lambda: self.told("progress" if "loop.sh" in command else "run_started"))

    def ask_for_it(self):
        command = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES"]
        asked = wire.Submission(
            name="triage", service_class="urgent", gpus=1, data="patient", command=command
        )
        assert self.hospital.submit(asked).state != "refused"

    def contest(self):
        self.hold_the_gpu()
        self.ask_for_it()

    def told(self, kind):
        return [each.event for each in self.ada.events() if each.event["type"] == kind]

    def unknown(self):
        assert wait_for(lambda: list(self.ada.effects()))
        return next(self.ada.effects())

    def resolve(self):
        """The runbook."""
        doubt = self.unknown()
        for label in {each.sender for each in doubt.calls}:
            self.emulator.switch(f"revoke={label}")
        self.emulator.switch("restart")
        edit = self.emulator.state()["edit"]
        if doubt.edit == "unclear" and edit and not edit["foreign"]:
            self.emulator.switch("close-edit")
        # With no call pending, the views may have settled it meanwhile.
        with suppress(ClientError):
            self.ada.resolve(wire.Resolution(gpu=doubt.gpu, fence="key revoked; Director restarted"))
            self.bo.resolve(wire.Resolution(gpu=doubt.gpu))

    def served(self):
        return self.hospital.job("triage").state == "accepted"

    def assert_it_ends_well(self):
        """The urgent job ran once, on that card in the sealed host, and the card went back."""
        assert wait_for(self.served), (self.ada.status(), list(self.ada.effects()), self.emulator.log)
        (run,) = self.hospital.job("triage").runs
        assert run.gpus == {"sealed": ["gpu-a"]}
        assert [each.stage for each in run.stages] == [
            "admit",
            "dispatch",
            "reassign",
            "ready",
            "place",
            "accept",
        ] or self.told("grant_voided")
        assert (
            "".join(each.text for each in self.hospital.logs("triage")).strip()
            == self.emulator.uuids["gpu-a"]
        )
        assert wait_for(lambda: self.research.job("nightly").state == "running")
        self.assert_nothing_was_unsafe()

    def assert_nothing_was_unsafe(self):
        assert (self.emulator.violations(), self.emulator.hazards()) == ([], [])
        assert len(self.emulator.log) <= len(self.told("call_intended")), (
            "a write was sent that the ledger lacks"
        )

    def writes(self, call):
        return [each for each in self.emulator.log if each.call == call]


@contextmanager
def rack(folder, *edits, **keys):
    """The server is in this process."""
    with ExitStack() as stack:
        site = Rack(folder, stack, edits, **keys)
        site.service = stack.enter_context(serving(folder, site.terms, fabrics={"f1": site.driver()}))
        api = stack.enter_context(api_over(site.service))
        site.connect(api.url, api.token("operator", name="ada").secret)
        yield site


@contextmanager
def rack_of_processes(folder, *edits, database=None, replicas=1, agents=False, **keys):
    """Each server is a `tenure serve`, and with `agents` each agent a `tenure agent`."""
    with ExitStack() as stack:
        site = Rack(folder, stack, edits, **keys)
        estate = site.estate = stack.enter_context(
            Estate(folder, database, terms=site.terms, replicas=replicas)
        )
        (folder / "login").write_text(":".join(LOGIN) + "\r\n")
        estate.command += ["--fabric", f"f1={site.url}", "--fabric-login", f"f1={folder / 'login'}"]
        for replica in range(replicas):
            estate.start(replica)
        site.connect(
            ",".join(f"http://127.0.0.1:{port}" for port in estate.ports), estate.token, processes=agents
        )
        yield site
