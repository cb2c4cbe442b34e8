"""Made-up Kubernetes objects. Every private name in them holds `acme`, so a leak past redaction shows."""

import json

KUEUE = "kueue.x-k8s.io/v1beta2"
GPU = "nvidia.com/gpu"
H100 = "NVIDIA-H100-80GB-HBM3"


def kube(version, kind, name, namespace=None, labels=None, annotations=None, **body):
    given = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": version, "kind": kind, "metadata": {k: v for k, v in given.items() if v}, **body}


def listing(*items):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}, indent=2)


def uuid(number):
    return f"GPU-{number:08x}-1234-5678-9abc-def012345678"


def node(name, resources, labels=None, allocatable=None, annotations=None, addresses=()):
    """A label without a slash is one of NVIDIA's."""
    named = {key if "/" in key else f"nvidia.com/{key}": str(value) for key, value in (labels or {}).items()}
    status = {
        key: {"cpu": "64", "memory": "512Gi", "pods": "110"} | {name: str(n) for name, n in amounts.items()}
        for key, amounts in (("capacity", resources), ("allocatable", allocatable or resources))
    }
    status["addresses"] = [{"type": "InternalIP", "address": each} for each in addresses]
    return kube("v1", "Node", name, labels=named, annotations=annotations, status=status)


def h100(name, cards=8, **more):
    labels = {"gpu.product": H100, "gpu.count": cards, "gpu.replicas": 1, "mig.capable": "true"}
    return node(name, {GPU: cards}, labels | {"mig.strategy": "single"}, **more)


def container(gpus=0, resource=GPU, name="main", image="acme/train", **more):
    return {
        "name": name,
        "image": image,
        "resources": {"limits": {resource: str(gpus)} if gpus else {}},
        **more,
    }


def pod(name, namespace, gpus=0, on="acme-1", phase="Running", annotations=None, **spec):
    spec = {"containers": [container(gpus)], **({"nodeName": on} if on else {}), **spec}
    return kube("v1", "Pod", name, namespace, annotations=annotations, spec=spec, status={"phase": phase})


def running_image(kind, name, image):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container(image=image)]}}
    return kube(
        "apps/v1", kind, name, "acme-system", spec={"selector": {"matchLabels": labels}, "template": template}
    )


def cluster_queue(name, quota, limits=None, version=KUEUE, **spec):
    flavor = {"name": "acme-flavor", "resources": [{"name": GPU, "nominalQuota": quota, **(limits or {})}]}
    return kube(version, "ClusterQueue", name, spec={"resourceGroups": [{"flavors": [flavor]}], **spec})


def priority(name, value, **more):
    return kube("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def config_map(name, key, text):
    return kube("v1", "ConfigMap", name, "acme-system", data={key: text})


def resource_slice(name, host, devices, generation=1, slices=1):
    listed = [
        {"name": f"gpu-{index}", "attributes": {key: {"string": value} for key, value in each.items()}}
        for index, each in enumerate(devices)
    ]
    pool = {"name": host, "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": "gpu.nvidia.com", "nodeName": host, "pool": pool, "devices": listed}
    return kube("resource.k8s.io/v1", "ResourceSlice", name, spec=spec)


def scrape(host, percents, held=(), first=0):
    lines = ["# TYPE DCGM_FI_DEV_GPU_UTIL gauge"]
    for index, percent in enumerate(percents):
        labels = (
            f'gpu="{index}",UUID="{uuid(first + index)}",modelName="NVIDIA H100 80GB HBM3",Hostname="{host}"'
        )
        holder = ',pod="acme-job",namespace="acme-a"' * (index in held)
        lines.append(f"DCGM_FI_DEV_GPU_UTIL{{{labels}{holder}}} {percent}")
    return "\n".join(lines) + "\n"


def smi_list(cards, first=0, product="NVIDIA H100 80GB HBM3"):
    return "".join(f"GPU {index}: {product} (UUID: {uuid(first + index)})\n" for index in range(cards))


IBM = "ibm-cloud.kubernetes.io/"
SLICED = {"gpu.product": f"{H100}-MIG-1g.10gb", "gpu.count": 14, "mig.config": "all-1g.10gb"}
SHARED = {"gpu.product": "NVIDIA-L4-SHARED", "gpu.count": 2, "gpu.replicas": 4, "mig.capable": "false"}
ON_IBM = {
    f"{IBM}machine-type": "gx3.32x160.2l4",
    f"{IBM}worker-pool-name": "acme-pool",
    f"{IBM}zone": "acme-z1",
}
KUEUE_SETTINGS = (
    "apiVersion: config.kueue.x-k8s.io/v1beta1\nkind: Configuration\nfairSharing:\n  enable: true\n"
)
VOLCANO_SETTINGS = (
    'actions: "enqueue, allocate, backfill"\ntiers:\n- plugins:\n  - name: gang\n  - name: drf\n'
)
SHARING = "sharing:\n  timeSlicing:\n    resources:\n    - {name: nvidia.com/gpu, replicas: 4}\n"

# 12 cards, advertised as 30, of which 11 are held.
ESTATE = [
    kube("v1", "Namespace", "acme-a", labels={"mlbatch-team-namespace": "true"}),
    kube("v1", "Namespace", "acme-b"),
    kube("v1", "Namespace", "acme-system"),
    h100("acme-1", addresses=["10.77.0.1"]),
    node("acme-2", {GPU: 14}, SLICED),
    node("10.77.0.3", {GPU: 8}, SHARED | ON_IBM),
    node("acme-cpu", {}),
    priority("acme-low", 1),
    priority("acme-high", 10),
    pod("acme-train", "acme-a", 8, priorityClassName="acme-high"),
    pod("acme-serve", "acme-b", 3, on="acme-2", schedulerName="acme-scheduler"),
    pod("acme-waits", "acme-b", 8, on=None, phase="Pending"),
    kube("v1", "ResourceQuota", "acme-quota", "acme-b", spec={"hard": {f"requests.{GPU}": "12"}}),
    running_image("Deployment", "kueue", "kueue/kueue:v0.14.2"),
    running_image("DaemonSet", "exporter", "nvidia/k8s/dcgm-exporter:4.2.3"),
    cluster_queue(
        "acme-qa", 8, {"borrowingLimit": 4}, cohortName="acme-all", preemption={"reclaimWithinCohort": "Any"}
    ),
    cluster_queue("slack-cluster-queue", 2, cohortName="acme-all"),
    kube(KUEUE, "ResourceFlavor", "acme-flavor", spec={"nodeLabels": {"acme.org/kind": "big"}}),
    kube(KUEUE, "LocalQueue", "acme-local", "acme-a", spec={"clusterQueue": "acme-qa"}),
    kube("scheduling.volcano.sh/v1beta1", "Queue", "acme-qv", spec={"weight": 2, "capability": {GPU: 6}}),
    kube(
        "nvidia.com/v1",
        "ClusterPolicy",
        "acme-policy",
        spec={"devicePlugin": {"config": {"name": "time-slicing-config"}}},
    ),
    config_map("kueue-manager-config", "controller_manager_config.yaml", KUEUE_SETTINGS),
    config_map("volcano-scheduler-configmap", "volcano-scheduler.conf", VOLCANO_SETTINGS),
    config_map("time-slicing-config", "acme-setting", SHARING),
    config_map("acme-app", "password", "hunter2"),
    kube("v1", "Secret", "acme-secret", "acme-a", stringData={"password": "hunter2"}),
]
