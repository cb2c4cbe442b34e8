"""Pods bound a second, with Tenure and without: `python benchmarks/kubernetes.py --help`.

Bare and governed runs alternate. Each has a new, real control plane, with the same fake nodes, the same
one-GPU pods in four namespaces, and the scheduler's client at 5,000 requests a second. No kubelet is
played, so no pod ends. In both arms every pod is queued first, and then the thing under test is let go:

  bare      Nothing of Tenure's is installed. The scheduler is started.
  governed  The chart is installed, and the pods pass its webhook (served from this process while they
            are created) and its policies. The scheduler is running, and `tenure serve --kubernetes` is
            started, under the chart's own RBAC and with a SQLite ledger. It must admit, record, pin and
            ungate each pod before the scheduler can bind it.

Binds are seen through a watch, and the rate is taken from the first to the last. That leaves out whatever
either arm does before its first bind, so that time is given too, with the rate that includes it. Creating
the pods is in neither rate. Everything shares this machine's cores. Memory is Tenure's peak resident set.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.api import Api
from tenure.drivers.kubernetes.feed import Feed, Listed
from tenure.server.webhook import Settings, Webhook

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.servers.chart import install
from tests.servers.control_plane import control_plane
from tests.servers.nodes import add_node
from tests.servers.process import free_ports, running

SCHEDULER_QPS = 5000
STALLED_SECONDS = 300
TENANTS = ("t0", "t1", "t2", "t3")
TERMS = """
contract:
  classes:
    burst: {start: best-effort, topology: any, preemption: {notice: 2m}, billing: {price: 1.20}}
  tenants: {t0: {}, t1: {}, t2: {}, t3: {}}
"""


class Run(NamedTuple):
    pods: int
    creating: float
    until_first: float
    binding: float
    peak_mb: float | None
    cpu_seconds: float | None

    @property
    def rate(self):
        return (self.pods - 1) / self.binding

    @property
    def rate_with_start(self):
        return self.pods / (self.until_first + self.binding)

    def __str__(self):
        text = f"{self.rate:.0f} pods bound a second; first after {self.until_first:.1f} s, "
        text += f"so {self.rate_with_start:.0f} with the start; created at {self.pods / self.creating:.0f}"
        if self.peak_mb:
            text += f"; Tenure peaked at {self.peak_mb:.0f} MB and took {self.cpu_seconds:.1f} s of CPU"
        return text


class Metadata(Struct):
    uid: str


class Pod(Struct):
    metadata: Metadata


class Binds:
    """When each pod was first seen on a node."""

    def __init__(self, api):
        self.times = {}
        bound = {"fieldSelector": "spec.nodeName!="}
        self.feed = Feed(api, "/api/v1/pods", Pod, self.note, params=bound, metadata_only=True)

    def note(self, change):
        for pod in change.items if isinstance(change, Listed) else [change.item]:
            self.times.setdefault(pod.metadata.uid, time.perf_counter())

    def wait_for(self, count, process, log):
        """Returns the times of the first and the last."""
        seen, since = 0, time.monotonic()
        while seen < count:
            time.sleep(0.25)
            if len(self.times) > seen:
                seen, since = len(self.times), time.monotonic()
            elif process.poll() is not None or time.monotonic() > since + STALLED_SECONDS:
                sys.exit(f"Only {seen} of {count} pods were bound. {log.name}:\n{log.read_text()[-3000:]}")
        return min(self.times.values()), max(self.times.values())


def each(work, count):
    """Returns the seconds that it took."""
    began = time.perf_counter()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(count)))
    return time.perf_counter() - began


def create_pods(api, count):
    resources = {"limits": {names.GPU: 1}, "requests": {"cpu": "1", "memory": "1Gi"}}
    spec = {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "none", "resources": resources}],
    }

    def create(number):
        path = f"/api/v1/namespaces/{TENANTS[number % len(TENANTS)]}/pods"
        api.call("POST", path, {"metadata": {"name": f"pod-{number}"}, "spec": spec}, timeout=120)

    return each(create, count)


def serve_command(folder, installed, port):
    (folder / "terms.yaml").write_text(TERMS)
    command = [Path(sys.executable).with_name("tenure"), "serve", folder / "terms.yaml"]
    command += ["--kubernetes", "--kubeconfig", installed.kubeconfig, "--emulate"]
    command += ["--state", folder / "state", "--listen", "127.0.0.1:0", "--webhook", f"127.0.0.1:{port}"]
    return [*command, "--webhook-cert", installed.cert, "--webhook-key", installed.key]


def usage(process):
    """Its peak memory in MB, and the CPU seconds that it has taken."""
    peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return peak * 1024 / 1e6, (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(governed, nodes, pods):
    with ExitStack() as stack:
        enter = stack.enter_context
        folder = Path(enter(tempfile.TemporaryDirectory()))
        plane = enter(control_plane(folder, scheduler=False, controllers="serviceaccount-controller"))
        api = enter(closing(Api.connect(plane.kubeconfig)))
        each(lambda number: add_node(plane, f"node-{number}"), nodes)
        for tenant in TENANTS:
            plane.namespace(tenant, {names.TENANT: tenant, names.CLASS: "burst"})
        if governed:
            (port,) = free_ports(1)
            installed = install(plane, webhook_port=port)
            enter(plane.scheduler(SCHEDULER_QPS))
            with Webhook(("127.0.0.1", port), installed.cert, installed.key, Settings((), None, None)):
                creating = create_pods(api, pods)
            subject = running(serve_command(folder, installed, port), folder, ready=lambda: True)
        else:
            creating, subject = create_pods(api, pods), plane.scheduler(SCHEDULER_QPS)
        binds = Binds(api)
        enter(closing(binds.feed)).start()
        if not binds.feed.listed.wait(STALLED_SECONDS) or binds.times:
            sys.exit("The pods were not all seen to wait.")
        began, process = time.perf_counter(), enter(subject)
        first, last = binds.wait_for(pods, process, folder / f"{Path(process.args[0]).name}.log")
        return Run(
            pods, creating, first - began, last - first, *(usage(process) if governed else (None, None))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1000, help="of 8 GPUs each (default 1000)")
    parser.add_argument("--pods", type=int, help="default: one for every GPU")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each arm (default 3)")
    parser.add_argument("--only", choices=("bare", "governed"), help="run one arm, and compare nothing")
    options = parser.parse_args()
    pods = 8 * options.nodes if options.pods is None else options.pods
    if not 2 <= pods <= 8 * options.nodes or options.rounds < 1:
        parser.error("give at least one round, and from 2 pods to one for every GPU")
    print(f"{options.nodes} nodes of 8 GPUs, {pods} pods, {os.cpu_count()} cores")
    runs = {arm: [] for arm in ("bare", "governed") if options.only in (None, arm)}
    for _ in range(options.rounds):
        for arm, done in runs.items():
            done.append(measure(arm == "governed", options.nodes, pods))
            print(f"{arm:9} {done[-1]}", flush=True)
    if options.only:
        return
    for label, key, target in (
        ("First bind to last", "rate", " (target: 70%)"),
        ("With the start", "rate_with_start", ""),
    ):
        bare, governed = (median(getattr(run, key) for run in done) for done in runs.values())
        print(f"{label}: medians {governed:.0f} against {bare:.0f} a second, {governed / bare:.0%}{target}")
    print(f"Tenure's highest peak: {max(run.peak_mb for run in runs['governed']):.0f} MB (target: 500 MB)")


if __name__ == "__main__":
    main()
