"""The real chart, rendered by helm and applied to a real API server. Tenure itself runs beside the test."""

import json
import subprocess
from base64 import b64decode
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.servers.need import need
from tests.servers.process import wait_for

CHART = Path(__file__).parents[2] / "charts" / "tenure"
NAMESPACE = "tenure-system"
REQUIRED = {"image": {"repository": "tenure"}, "database": {"secret": "ledger"}}
EVERYTHING = {
    "database": {"trial": {"enabled": True}},
    "fabrics": {"rack": {"url": "https://127.0.0.1:1", "loginSecret": "director"}},
    "fabricCaSecret": "director",
    "topology": [{"level": "rack", "label": "example.com/rack"}],
    "server": {"replicas": 2},
    "agent": {"rescan": True, "restart": ["nvidia-device-plugin"]},
    "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True, "tokenSecret": "metrics"},
}
WORKLOADS = {"Deployment", "DaemonSet", "StatefulSet"}


class Installed(NamedTuple):
    kubeconfig: Path
    """The server's own service account."""
    cert: Path
    """Good for 127.0.0.1, for the API as for the webhook."""
    key: Path
    ca: Path
    agent_account: str
    objects: list
    """All that was rendered, of which the workloads were not applied."""


def helm(*arguments, values=None, check=True):
    """`values` go over the few that the chart requires. Only a `--kubeconfig` among the arguments is used."""
    given = [] if values is None else ["--values", "-"]
    done = subprocess.run(
        [need("helm"), *map(str, arguments), "--namespace", NAMESPACE, *given],
        input=json.dumps(REQUIRED | (values or {})),
        env={"KUBECONFIG": "/dev/null", "HOME": "/nonexistent"},
        text=True,
        capture_output=True,
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def render(values=None, *arguments):
    text = helm("template", "tenure", CHART, *arguments, values=values or {}).stdout
    return [each for each in yaml.safe_load_all(text) if each]


def find(objects, kind, name):
    return next((each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name)), None)


def install(plane, *, webhook_port, values=None):
    """Then serve the webhook on that port of 127.0.0.1, with `.cert` and `.key`."""
    values = {"webhook": {"url": f"https://127.0.0.1:{webhook_port}/"}} | (values or {})
    objects = render(values, "--no-hooks")
    ensure_namespace(plane, NAMESPACE)
    items = [each for each in objects if each["kind"] not in WORKLOADS]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=listed)
    if not values.get("observe"):
        wait_until_enforced(plane)
    folder, files = plane.kubeconfig.parent, ("tls.crt", "tls.key", "ca.crt")
    for name in files:
        (folder / f"chart-{name}").write_bytes(b64decode(find(objects, "Secret", "tenure-tls")["data"][name]))
    paths = (folder / f"chart-{name}" for name in files)
    return Installed(plane.kubeconfig_for(NAMESPACE, "tenure"), *paths, f"{NAMESPACE}/tenure-agent", objects)


def ensure_namespace(plane, name, labels=None):
    if not plane.get(f"/api/v1/namespaces/{name}"):
        plane.namespace(name, labels)


def wait_until_enforced(plane):
    """The API server reloads all policies together, and helm lists the one for new pods last."""
    ensure_namespace(plane, "chart-probe")
    plane.kubectl("label", "--overwrite", "namespace", "chart-probe", "tenure/tenant=chart-probe")
    container = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    pod = {"metadata": {"name": "probe"}, "spec": {"nodeName": "any", "containers": [container]}}
    path = "/api/v1/namespaces/chart-probe/pods?dryRun=All"
    assert wait_for(lambda: "tenure-new-pods" in plane.admin.post(path, json=pod).text)
    plane.kubectl("label", "namespace", "chart-probe", "tenure/tenant-")
