"""A real kubelet and containerd, with one image and made-up GPUs. They run only under `confined`."""

import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tenure.drivers.kubernetes.names import GPU
from tests.servers.confined import NODE_IP, is_confined
from tests.servers.kubelet_plugins import ROOT, device_plugin
from tests.servers.kubernetes import command
from tests.servers.need import need
from tests.servers.nodes import PRODUCTS
from tests.servers.process import running, wait_for

IMAGE = "localhost/busybox:test"
POD_RESOURCES = ROOT / "pod-resources" / "kubelet.sock"

_SOCKET = Path("/run/containerd/containerd.sock")
_CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.conf_dir = "/run/cni"
"""
_NETWORK = {"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": "127.0.0.1",
    "readOnlyPort": 0,
    "healthzPort": 0,
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "makeIPTablesUtilChains": False,
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "10Mi"},
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "volumePluginDir": str(ROOT / "volume-plugins"),
    "nodeStatusUpdateFrequency": "2s",
}


def pod_spec(script, *, gpus=1, shared=None, **more):
    """Runs a shell script. `shared` is a folder that it sees as /shared. There is no pod network."""
    container = {"name": "main", "image": IMAGE, "imagePullPolicy": "Never", "command": ["sh", "-c", script]}
    spec = {"hostNetwork": True, "restartPolicy": "Never", "containers": [container]}
    if gpus:
        container["resources"] = {"limits": {GPU: gpus}}
    if shared:
        container["volumeMounts"] = [{"name": "shared", "mountPath": "/shared"}]
        spec["volumes"] = [{"name": "shared", "hostPath": {"path": str(shared)}}]
    return spec | more


@contextmanager
def real_node(plane, name, uuids, model="L40S"):
    """Its device plugin offers the `uuids`, and gives a pod its own in CUDA_VISIBLE_DEVICES."""
    if not is_confined():
        raise RuntimeError("A kubelet would change this machine. Use: python -m tests.servers.confined")
    folder, labels = plane.folder, f"{GPU}.present=true,{GPU}.product={PRODUCTS[model][0]}"
    (folder / "kubelet.json").write_text(json.dumps(_KUBELET))
    flags = {
        "config": folder / "kubelet.json",
        "kubeconfig": plane.kubeconfig,
        "hostname-override": name,
        "node-ip": NODE_IP,
        "node-labels": labels,
    }

    def offers():
        status = plane.get(f"/api/v1/nodes/{name}")["status"]
        ready = next(each["status"] for each in status["conditions"] if each["type"] == "Ready")
        return (ready, status["allocatable"].get(GPU)) == ("True", str(len(uuids)))

    with ExitStack() as stack:
        stack.enter_context(_containerd(folder))
        # On starting, it removes the plugins' sockets.
        started = (ROOT / "device-plugins" / "kubelet.sock").exists
        stack.enter_context(running(command("kubelet", flags), folder, ready=started))
        stack.enter_context(device_plugin(uuids))
        assert wait_for(offers), (folder / "kubelet.log").read_text()[-4000:]
        yield


@contextmanager
def _containerd(folder):
    Path("/run/cni").mkdir(exist_ok=True)
    Path("/run/cni/none.conflist").write_text(json.dumps(_NETWORK))
    (folder / "containerd.toml").write_text(_CONTAINERD)
    (folder / "image.tar").write_bytes(_image())
    helpers = [str(need(each).parent) for each in ("runc", "containerd-shim-runc-v2")]
    env = os.environ | {"PATH": os.pathsep.join([*helpers, *os.get_exec_path()])}
    daemon = command("containerd", {"config": folder / "containerd.toml"})
    with running(daemon, folder, ready=_SOCKET.exists, env=env):
        ctr = [need("ctr"), "--address", _SOCKET, "--namespace", "k8s.io"]
        subprocess.run(
            [*ctr, "images", "import", "--snapshotter", "native", folder / "image.tar"], check=True
        )
        yield


def _image():
    """Busybox alone, as `docker save` would write it. It is the sandbox's image too."""
    busybox = need("busybox")
    applets = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    layer = _tar({"bin/busybox": busybox.read_bytes()} | {f"bin/{each}": "busybox" for each in applets})
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Cmd": ["sleep", "infinity"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    documents = {"manifest.json": manifest, "config.json": config}
    return _tar({"layer.tar": layer} | {name: json.dumps(each).encode() for name, each in documents.items()})


def _tar(files):
    """Bytes make a file, and text a link."""
    with tarfile.open(fileobj=(whole := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return whole.getvalue()
