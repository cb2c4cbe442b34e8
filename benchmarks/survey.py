"""What `tenure survey collect` costs on a large cluster: `python benchmarks/survey.py [NODES [PODS]]`.

The dump is made up, with objects about as large as kubectl's: GPU nodes with 120 labels, and pods with their
environment, volumes and status. Every node has 8 cards, and four pods in five hold one. It is written once as
JSON and once as YAML. The command runs in a process of its own, and its counts are checked.
"""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import yaml

WHEN = "2026-01-01T00:00:00Z"


def conditions(*kinds):
    return [
        {"lastProbeTime": None, "lastTransitionTime": WHEN, "status": "True", "type": kind} for kind in kinds
    ]


def node():
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(115)}
    gpu = {
        "gpu.product": "NVIDIA-H100-80GB-HBM3",
        "gpu.count": "8",
        "gpu.replicas": "1",
        "mig.capable": "true",
    }
    labels |= {f"nvidia.com/{key}": value for key, value in gpu.items()} | {"kubernetes.io/hostname": "NODE_"}
    resources = {"cpu": "160", "memory": "1792Gi", "nvidia.com/gpu": "8", "pods": "110"}
    images = [{"names": [f"images/app-{n}@sha256:{'0f' * 32}"], "sizeBytes": 10**9} for n in range(20)]
    status = {
        "allocatable": resources,
        "capacity": dict(resources),
        "conditions": conditions("Ready"),
        "images": images,
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"labels": labels, "name": "NODE_"},
        "status": status,
    }


def pod(gpus):
    wanted = {"cpu": "8", "memory": "64Gi"} | ({"nvidia.com/gpu": str(gpus)} if gpus else {})
    container = {
        "command": ["sh", "-c", "python train.py --epochs 90 &wait"],
        "env": [{"name": f"SETTING_{n}", "value": f"the value of setting {n}"} for n in range(16)],
        "image": "images/train:1.4.2",
        "name": "main",
        "resources": {"limits": wanted, "requests": dict(wanted)},
        "volumeMounts": [{"mountPath": f"/mnt/volume-{n}", "name": f"volume-{n}"} for n in range(4)],
    }
    metadata = {
        "annotations": {"note": "one wide character: \N{ROCKET}"},
        "creationTimestamp": WHEN,
        "labels": {"app": "train", "kueue.x-k8s.io/queue-name": "default"},
        "name": "POD_",
        "namespace": "TEAM_",
        "ownerReferences": [{"apiVersion": "batch/v1", "controller": True, "kind": "Job", "name": "POD_"}],
    }
    spec = {
        "containers": [container],
        "nodeName": "NODE_",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
        "tolerations": [
            {"effect": "NoExecute", "key": f"node.kubernetes.io/{key}", "operator": "Exists"}
            for key in ("not-ready", "unreachable")
        ],
        "volumes": [
            {"name": f"volume-{n}", "persistentVolumeClaim": {"claimName": f"claim-{n}"}} for n in range(4)
        ],
    }
    running = {
        "containerID": "0f" * 32,
        "imageID": "0f" * 32,
        "name": "main",
        "state": {"running": {"startedAt": WHEN}},
    }
    status = {
        "conditions": conditions(
            "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"
        ),
        "containerStatuses": [running],
        "phase": "Running",
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def as_json(item):
    return textwrap.indent(json.dumps(item, indent=4, ensure_ascii=False), " " * 8)


def as_yaml(item):
    return yaml.safe_dump([item], sort_keys=False, allow_unicode=True)


FORMS = {
    "json": (
        '{\n    "apiVersion": "v1",\n    "items": [\n',
        as_json,
        ",\n",
        '\n    ],\n    "kind": "List"\n}\n',
    ),
    "yaml": ("apiVersion: v1\nitems:\n", as_yaml, "", "kind: List\n"),
}


def write_dump(path, form, nodes, pods):
    head, spell, between, tail = FORMS[form]
    a_node, with_gpu, without = spell(node()), spell(pod(1)), spell(pod(0))
    with path.open("w", encoding="utf-8") as file:
        file.write(head + between.join(a_node.replace("NODE_", f"node-{n}") for n in range(nodes)))
        for n in range(pods):
            text = (with_gpu if n % 5 else without).replace("NODE_", f"node-{n // 10 % nodes}")
            file.write(between + text.replace("POD_", f"pod-{n}").replace("TEAM_", f"team-{n % 200}"))
        file.write(tail)


def measure(form, nodes, pods):
    with tempfile.TemporaryDirectory() as folder:
        write_dump(dump := Path(folder, "dump"), form, nodes, pods)
        command = [
            sys.executable,
            "-m",
            "tenure",
            "survey",
            "collect",
            dump,
            "--out",
            Path(folder, "out"),
            "--json",
        ]
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        seconds, gpus = time.perf_counter() - began, json.loads(printed)["gpus"]
        if (gpus["cards"], gpus["held"]) != (8 * nodes, pods - len(range(0, pods, 5))):
            sys.exit(f"wrong counts: {gpus}")
        print(
            f"{form}: {nodes:,} nodes, {pods:,} pods, {dump.stat().st_size / 1e6:,.0f} MB: {seconds:.1f} s "
            f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
            f"peak memory {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"
        )


if __name__ == "__main__":
    node_count = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
    for each in FORMS:
        measure(each, node_count, int(sys.argv[2]) if len(sys.argv) > 2 else 10 * node_count)
