"""The chart's own DaemonSet of agents, on the real node.

No image can be built here, so this machine's Python and Tenure are mounted into busybox.
"""

import sys
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import tenure
from tests.kubernetes.harness import running
from tests.servers import chart
from tests.servers.kubelet import IMAGE

_PROGRAMS = ("/usr", "/lib", "/lib64", sys.base_prefix, sys.prefix, Path(tenure.__file__).parents[1])


@contextmanager
def agents(plane, installed, url, emulator):
    body = deepcopy(chart.find(installed.objects, "DaemonSet", "tenure-agent"))
    spec = body["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    kept = [each for each in container["args"] if not each.startswith(("--url", "--driver-root"))]
    container |= {"image": IMAGE, "imagePullPolicy": "Never", "command": [sys.executable, "-m", "tenure"]}
    container["args"] = [*kept, f"--url={url}", f"--emulator={emulator}"]
    spec["hostNetwork"] = True
    for number, path in enumerate(sorted({str(each) for each in _PROGRAMS if Path(each).exists()})):
        spec["volumes"].append({"name": f"own-{number}", "hostPath": {"path": path}})
        container["volumeMounts"].append({"name": f"own-{number}", "mountPath": path, "readOnly": True})
    plane.create(body)
    try:
        running(plane, chart.NAMESPACE, "tenure-agent")
        yield
    finally:
        plane.kubectl("delete", "daemonset", "tenure-agent", "--namespace", chart.NAMESPACE)
