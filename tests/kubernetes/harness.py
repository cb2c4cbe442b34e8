"""`tenure serve --kubernetes` as a process, on a real control plane, under the chart's own rights."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from tenure import Client
from tests.servers import chart
from tests.servers.process import free_ports, wait_for

CONTRACT = """
classes:
  reserved:
    start: {within: 1m}
    topology: any
    preemption: never
    billing: {price: 3600}
    sharing: {lend_credit: 360}
  burst: &burst
    start: best-effort
    topology: any
    preemption: {notice: 3s}
    billing: {price: 1800, restart: credited}
    sharing: {borrow: true}
  racked: {<<: *burst, topology: {within: rack}}
data:
  sealed: {isolated: true}
tenants:
  a: {RESERVATIONS}
  b: {}
"""

# Runs the real command, after shortening some of its waits.
_MAIN = """
import json, sys
from importlib import import_module
for name, value in json.loads(sys.argv.pop(1)).items():
    module, _, constant = name.rpartition(".")
    assert hasattr(import_module(module), constant), name
    setattr(import_module(module), constant, value)
from tenure.cli import main
main()
"""


def contract(reserved=0):
    own = f"reservations: [{{class: reserved, gpus: {reserved}}}]" if reserved else ""
    return CONTRACT.replace("RESERVATIONS", own)


def install(plane, values=None):
    """The chart, and the port where it expects the webhook."""
    (port,) = free_ports(1)
    return chart.install(plane, webhook_port=port, values=values), port


class Tenure:
    """It can be stopped, killed and started again, on one ledger and at one address."""

    def __init__(self, installed, folder, terms, *flags, constants=None):
        (self.chart, webhook), self.folder, (port,) = installed, folder, free_ports(1)
        self.url, self.token, self.process = f"http://127.0.0.1:{port}", None, None
        (folder / "terms.yaml").write_text(terms)
        self.command = [
            *(
                sys.executable,
                "-c",
                _MAIN,
                json.dumps(constants or {}),
                "serve",
                folder / "terms.yaml",
                "--json",
            ),
            *(
                "--kubernetes",
                "--emulate",
                "--kubeconfig",
                self.chart.kubeconfig,
                "--state",
                folder / "state",
            ),
            *("--listen", f"127.0.0.1:{port}", *flags),
        ]
        if "--observe" not in flags:
            self.command += ["--webhook", f"127.0.0.1:{webhook}", "--progress-url", self.url]
            self.command += ["--webhook-cert", self.chart.cert, "--webhook-key", self.chart.key]

    def start(self):
        said = self.folder / "serve.json"
        with said.open("wb") as out, (self.folder / "serve.log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=out, stderr=log)
        assert wait_for(lambda: self.process.poll() is not None or json.loads(said.read_text())), self.log
        assert self.process.poll() is None, self.log
        self.token = self.token or json.loads(said.read_text())["token"]
        assert wait_for(lambda: self.client().status()), self.log

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)
            self.process = None

    def kill(self):
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    def client(self, tenant=None, token=None):
        return Client(self.url, token=token or self.token, tenant=tenant, patience=0)

    def events(self, kind=None):
        with self.client() as client:
            return [each.event for each in client.events() if kind in (None, each.event["type"])]

    def jobs(self, namespace, name):
        """Every job that a workload has been, oldest first. `name` may be the start of its name."""
        with self.client() as client:
            found = [each for each in client.jobs() if each.name.startswith(f"{namespace}.{name}")]
        return [self._whole(each) for each in reversed(found)]

    def _whole(self, summary):
        with self.client(summary.tenant) as client:
            return client.job(summary.name)

    def until(self, namespace, name, state):
        """The workload's latest job, once it is in that state."""
        reached = wait_for(lambda: self.jobs(namespace, name)[-1].state == state)
        assert reached, (self.jobs(namespace, name), self.log)
        return self.jobs(namespace, name)[-1]

    def host(self, name):
        """Its last limit, which is empty if it has none."""
        limits = [each for each in self.events("host_limited") if each["host"] == name]
        return {
            key: value for key, value in (limits or [{}])[-1].items() if key not in ("type", "at", "host")
        }


@contextmanager
def governing(installed, folder, terms=None, *flags, constants=None):
    tenure = Tenure(installed, folder, terms or contract(), *flags, constants=constants)
    with ExitStack() as stack:
        stack.callback(tenure.kill)
        tenure.start()
        yield tenure
        assert "Traceback" not in tenure.log, tenure.log


def pod_spec(gpus=8, resource="nvidia.com/gpu", requests=None, **more):
    resources = {"limits": {resource: gpus} if gpus else {}, "requests": requests or {}}
    container = {"name": "main", "image": "none", "resources": resources}
    return {"restartPolicy": "Never", "containers": [container]} | more


def _metadata(namespace, name, service_class, labels):
    return {"namespace": namespace, "name": name, "labels": {"tenure/class": service_class} | (labels or {})}


def pod(namespace, name, service_class="burst", labels=None, annotations=None, **spec):
    metadata = _metadata(namespace, name, service_class, labels) | {"annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(**spec)}


def batch_job(namespace, name, service_class="burst", workers=1, job=None, annotations=None, **spec):
    template = {"metadata": {"annotations": annotations or {}}, "spec": pod_spec(**spec)}
    own = {"parallelism": workers, "completions": workers, "backoffLimit": 0, "template": template}
    metadata = _metadata(namespace, name, service_class, None)
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": own | (job or {})}


def pods(plane, namespace, name=""):
    listed = plane.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
    return [each for each in listed if each["metadata"]["name"].startswith(name)]


def running(plane, namespace, name, count=1):
    """The pods, once that many run."""

    def found():
        live = (each for each in pods(plane, namespace, name) if "deletionTimestamp" not in each["metadata"])
        return [each for each in live if each["status"]["phase"] == "Running"]

    assert wait_for(lambda: len(found()) == count), pods(plane, namespace, name)
    return found()


def gated(pod):
    return {"name": "tenure/admission"} in pod["spec"].get("schedulingGates", ())


def endings(job):
    return [run.ended for run in job.runs]


def suspended(plane, namespace, name):
    return wait_for(
        lambda: plane.get(f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}")["spec"]["suspend"]
    )


def told(plane, namespace, name, reason):
    """The message of an Event about an object whose name starts so, once there is one."""

    def found():
        events = plane.get(f"/api/v1/namespaces/{namespace}/events")["items"]
        about = (each for each in events if each["involvedObject"]["name"].startswith(name))
        return [each["message"] for each in about if each["reason"] == reason]

    assert wait_for(found), plane.kubectl("get", "events", "-n", namespace).stdout
    return "\n".join(found())
