"""Three real schedulers over the emulated pool of examples/drills, each set up to keep its contract."""

import json
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.servers.control_plane import control_plane
from tests.servers.nodes import Kubelets, add_node
from tests.servers.process import running
from tests.servers.slurm_cluster import slurm_cluster

EXAMPLES = Path(__file__).parents[2] / "examples" / "drills"
TENURE = [sys.executable, "-c", "from tenure.cli import main; main()"]

# Every interval and delay that the manual offers, at its shortest.
PROMPT_SLURM = [
    *("PriorityType=priority/multifactor", "PriorityWeightQOS=10000"),
    *("PreemptType=preempt/qos", "PreemptMode=REQUEUE"),
    "SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0,sched_min_interval=0",
    "{auth},cred_expire=5",
]
ONE_LEAF = "--constraint=[leaf1|leaf2]"


def slurm(grace, kill_wait=0):
    """alice is the owner and bob the guest. carol, in the guest's account, is in no drill."""
    accounts = [
        f"add qos burst Priority=10 GraceTime={grace} PreemptMode=requeue",
        "add qos reserved Priority=100 Preempt=burst",
        "add account owner QOS=reserved,burst",
        "add account guest QOS=burst DefaultQOS=burst",
        "add user alice Account=owner",
        "add user bob,carol Account=guest",
    ]
    return slurm_cluster(4, [*PROMPT_SLURM, f"KillWait={kill_wait}"], accounts)


def slurm_mapping(cluster, *reserved_options, **more):
    tenants = {"owner": {"through": cluster.through("alice")}, "guest": {"through": cluster.through("bob")}}
    classes = {"reserved": {"options": reserved_options}}
    return {"folder": str(cluster.shared), "tenants": tenants, "classes": classes, **more}


@contextmanager
def kubernetes(folder):
    """The stock scheduler, with priority preemption."""
    with control_plane(folder) as plane, _serving_logs(plane) as port:
        reachable = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        for number in range(1, 5):
            add_node(plane, f"n{number}", labels={"leaf": f"leaf{(number + 1) // 2}"})
            plane.patch(f"/api/v1/nodes/n{number}/status", {"status": reachable})
        for name, value, policy in (("reserved", 1000, "PreemptLowerPriority"), ("burst", 10, "Never")):
            kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            plane.create(kind | {"metadata": {"name": name}, "value": value, "preemptionPolicy": policy})
        for tenant in ("owner", "guest"):
            plane.namespace(tenant, {"pod-security.kubernetes.io/enforce": "restricted"})
        with Kubelets(plane, run=True) as plane.kubelets:
            yield plane


@contextmanager
def _serving_logs(plane):
    """The kubelets' end of `kubectl logs`, while `plane.logs` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            namespace, pod = self.path.split("/")[2:4]
            self.send_response(200 if plane.logs else 404)
            self.end_headers()
            self.wfile.write(plane.kubelets.log(namespace, pod).encode() if plane.logs else b"")

        def log_message(self, *_):
            """Quiet."""

    plane.logs, tls = True, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.folder / "server.crt", plane.folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def kubernetes_mapping(plane):
    classes = {
        "reserved": {"priority_class": "reserved", "topology_key": "leaf"},
        "burst": {"priority_class": "burst"},
    }
    return {"kubeconfig": str(plane.kubeconfig), "classes": classes}


@contextmanager
def tenure(folder, terms=EXAMPLES):
    """Yields its mapping."""
    serve = [
        *TENURE,
        "serve",
        terms,
        "--emulate",
        "--json",
        "--state",
        folder / "state",
        "--listen",
        "127.0.0.1:0",
    ]

    def announced():
        lines = (folder / f"{Path(sys.executable).name}.log").read_text().splitlines()
        return next(json.loads(line) for line in lines if '"token"' in line)

    with running(serve, folder, ready=announced):
        (folder / "token").write_text(announced()["token"])
        yield {"url": announced()["url"], "token_file": str(folder / "token")}


def drill_command(scenario, target, mapping, out, *options):
    """Writes the mapping beside `out`."""
    file = out.with_name(f"{out.name}-map.yaml")
    file.write_text(json.dumps({target: mapping}))
    return ["drill", scenario, "--target", target, "--mapping", file, "--out", out, "--yes", *options]


def start(arguments, log):
    with log.open("w") as output:
        return subprocess.Popen(
            [*TENURE, *map(str, arguments)], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
