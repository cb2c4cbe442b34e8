"""Which pod the kubelet gave each GPU to, from its PodResources API."""

from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import quote

import grpc  # type: ignore[import-untyped]

from tenure.agent.machine import MachineError
from tenure.agent.protobuf import fields, text
from tenure.drivers.kubernetes.names import DRA_DRIVER, GPU, is_gpu_resource

PATIENCE_S: Final = 2.0

_LIST: Final = "/v1.PodResourcesLister/List"
_OPTIONS: Final = (("grpc.default_authority", "localhost"), ("grpc.max_receive_message_length", 16 << 20))


class Given(NamedTuple):
    device: str
    """As its device plugin or DRA driver names it."""
    pod: str
    """NAMESPACE/NAME."""


class Kubelet:
    def __init__(self, socket: Path) -> None:
        self._socket = socket.absolute()

    def given(self) -> set[Given]:
        # A channel for each call: one that is kept waits ever longer for a kubelet that restarts.
        try:
            with grpc.insecure_channel(f"unix:{quote(bytes(self._socket))}", _OPTIONS) as channel:
                return set(_given(channel.unary_unary(_LIST)(b"", timeout=PATIENCE_S)))
        except grpc.RpcError as error:
            cause = error.code().name.lower().replace("_", " ")
            raise MachineError(f"the kubelet does not answer at {self._socket}: {cause}") from None
        except ValueError as error:
            raise MachineError(f"the kubelet's answer cannot be read: {error}") from None


def _given(answer: bytes) -> Iterator[Given]:
    """The numbers are those of k8s.io/kubelet/pkg/apis/podresources/v1/api.proto."""
    for pod in fields(answer, 1):
        name = f"{text(pod, 2)}/{text(pod, 1)}"
        for container in fields(pod, 3):
            yield from (Given(device, name) for device in (*_of_plugins(container), *_of_claims(container)))


def _of_plugins(container: bytes) -> Iterator[str]:
    for devices in fields(container, 2):
        # A card that is shared by time may be offered as nvidia.com/gpu.shared.
        if is_gpu_resource(resource := text(devices, 1)) or resource.startswith(f"{GPU}."):
            yield from (each.decode() for each in fields(devices, 2))


def _of_claims(container: bytes) -> Iterator[str]:
    for claim in fields(container, 5):
        yield from (text(each, 4) for each in fields(claim, 4) if text(each, 2) == DRA_DRIVER)
