"""A device plugin and a DRA driver for a real kubelet, with no device behind them."""

import threading
from contextlib import contextmanager
from pathlib import Path

import grpc

from tenure.agent.protobuf import fields, text
from tenure.drivers.kubernetes.names import DRA_DRIVER, GPU
from tests.servers.protobuf import field, serving

ROOT = Path("/var/lib/kubelet")


@contextmanager
def device_plugin(uuids):
    def watch(_, call):
        call.add_callback((over := threading.Event()).set)
        yield b"".join(field(1, field(1, uuid), field(2, "Healthy")) for uuid in uuids)
        over.wait()

    def allocate(request, _):
        given = (b",".join(fields(container, 1)) for container in fields(request, 1))
        return b"".join(
            field(1, field(1, field(1, "CUDA_VISIBLE_DEVICES"), field(2, each))) for each in given
        )

    folder = ROOT / "device-plugins"
    methods = {"GetDevicePluginOptions": lambda *_: b"", "ListAndWatch": watch, "Allocate": allocate}
    with serving(folder / "gpu.sock", {"v1beta1.DevicePlugin": methods}):
        with grpc.insecure_channel(
            f"unix:{folder}/kubelet.sock", [("grpc.default_authority", "localhost")]
        ) as it:
            request = field(1, "v1beta1") + field(2, "gpu.sock") + field(3, GPU)
            it.unary_unary("/v1beta1.Registration/Register")(request, timeout=60, wait_for_ready=True)
        yield


@contextmanager
def dra_driver(plane):
    """Prepares whatever the scheduler allocated. Its ResourceSlices are the test's to write."""
    socket, registered = ROOT / "plugins_registry" / "dra.sock", threading.Event()

    def devices(claim):
        body = plane.get(
            f"/apis/resource.k8s.io/v1/namespaces/{text(claim, 1)}/resourceclaims/{text(claim, 3)}"
        )
        for each in body["status"]["allocation"]["devices"]["results"]:
            named = field(1, each["request"]), field(2, each["pool"]), field(3, each["device"])
            yield field(1, *named, field(4, f"k8s.{DRA_DRIVER}/claim={text(claim, 2)}-{each['device']}"))

    def for_each_claim(answer):
        return lambda request, _: b"".join(
            field(1, field(1, text(claim, 2)), field(2, *answer(claim))) for claim in fields(request, 1)
        )

    info = field(1, "DRAPlugin") + field(2, DRA_DRIVER) + field(3, str(socket)) + field(4, "v1.DRAPlugin")
    services = {
        "pluginregistration.Registration": {
            "GetInfo": lambda *_: info,
            "NotifyRegistrationStatus": lambda *_: registered.set() or b"",
        },
        "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
            "NodePrepareResources": for_each_claim(devices),
            "NodeUnprepareResources": for_each_claim(lambda _: ()),
        },
    }
    with serving(socket, services):
        assert registered.wait(60)
        yield
