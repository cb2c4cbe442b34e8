"""A fabric under a cluster: the emulated Director, its hosts as nodes, and an agent on each."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from tenure.agent import EmulatedMachine
from tenure.drivers.kubernetes.names import GPU
from tests.servers import chart
from tests.servers.nodes import set_allocatable

LAG_S = 0.5


class DevicePlugins:
    """Each node offers as many GPUs as its emulated host saw a moment ago. A `stalled` one offers no more."""

    def __init__(self, plane, emulator, hosts):
        self._plane, self._machines = plane, {host: EmulatedMachine(emulator, host) for host in hosts}
        self._over, self._thread = threading.Event(), threading.Thread(target=self._follow, daemon=True)
        self.offered, self.stalled = {}, set()

    def __enter__(self):
        self._offer(self._seen())
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()

    def _seen(self):
        return {host: len(machine.look().gpus) for host, machine in self._machines.items()}

    def _offer(self, counts):
        for host, count in counts.items():
            if host not in self.stalled and count != self.offered.get(host):
                set_allocatable(self._plane, host, {GPU: count})
                self.offered[host] = count

    def _follow(self):
        while not self._over.is_set():
            counts = self._seen()
            time.sleep(LAG_S)
            self._offer(counts)


@contextmanager
def agent(plane, server, emulator, host):
    """`tenure agent`, with the token that a pod of the chart's DaemonSet has on that node."""
    namespace, account = server.chart.agent_account.split("/")
    spec = {
        "nodeName": host,
        "serviceAccountName": account,
        "containers": [{"name": "agent", "image": "none"}],
    }
    metadata = {"namespace": chart.NAMESPACE, "generateName": "agent-"}
    pod = plane.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    token = server.folder / f"{host}.token"
    token.write_text(plane.token_for(namespace, account, audience="tenure", pod=pod))
    flags = [
        "--url",
        server.url,
        "--token-file",
        token,
        "--state",
        server.folder / host,
        "--emulator",
        emulator,
    ]
    with subprocess.Popen([sys.executable, "-m", "tenure", "agent", *flags]) as process:
        try:
            yield
        finally:
            process.kill()
            plane.admin.delete(
                f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}?gracePeriodSeconds=0"
            )
