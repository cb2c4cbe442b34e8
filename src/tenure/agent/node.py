"""A host that is a Kubernetes node. A card that a pod was given is held, even before a process opens it."""

import re
from collections.abc import Collection
from typing import Final

from tenure.agent.complaints import Complaints
from tenure.agent.kubelet import Kubelet
from tenure.agent.machine import Card, Machine, MachineError, View, held_by
from tenure.client import wire

_BY_UUID: Final = re.compile(r"(?:MIG-)?(GPU-[\w-]+)(?:/\d+/\d+)?")
"""A card, or a slice of it as older drivers name one."""
_BY_MINOR: Final = re.compile(r"gpu-(\d+)(?:-mig-.+)?|nvidia(\d+)(?:/.+)?")
"""The same, as NVIDIA's DRA driver and GKE's device plugin name them."""


class NodeMachine:
    def __init__(self, machine: Machine, kubelet: Kubelet) -> None:
        self._machine, self._kubelet, self._complaints = machine, kubelet, Complaints()
        self.emulated = machine.emulated

    def look(self) -> View:
        view, pods = self._machine.look(), None
        with self._complaints.trying("tell which GPUs pods hold"):
            pods = self._pods()
        return view._replace(gpus=[_report(gpu, pods) for gpu in view.gpus])

    def prepare(self, uuid: str) -> Card:
        self._refuse_if_given(uuid)
        return self._machine.prepare(uuid)

    def release(self, card: Card) -> None:
        self._refuse_if_given(card.uuid)
        self._machine.release(card)

    def _refuse_if_given(self, uuid: str) -> None:
        if pods := self._pods().get(uuid):
            raise held_by([f"pod {pod}" for pod in sorted(pods)])

    def _pods(self) -> dict[str, set[str]]:
        """By the card's UUID."""
        # A replica of a shared card is ID::N.
        given = [(device.partition("::")[0], pod) for device, pod in self._kubelet.given()]
        aliases = {} if all(_BY_UUID.fullmatch(device) for device, _ in given) else self.aliases()
        pods: dict[str, set[str]] = {}
        for device, pod in sorted(given):
            if not (uuid := _card_of(device, aliases)):
                raise MachineError(f"pod {pod} was given {device!r}, which may be any of these cards")
            pods.setdefault(uuid, set()).add(pod)
        return pods

    def aliases(self) -> dict[str, str]:
        return self._machine.aliases()

    def holders(self, uuids: Collection[str]) -> set[int]:
        return self._machine.holders(uuids)

    def take_back(self, card: Card, *, may_rescan: bool) -> None:
        self._machine.take_back(card, may_rescan=may_rescan)

    def rescan(self) -> None:
        self._machine.rescan()


def _card_of(device: str, aliases: dict[str, str]) -> str | None:
    if named := _BY_UUID.fullmatch(device):
        return named[1]
    if numbered := _BY_MINOR.fullmatch(device):
        return aliases.get(numbered[1] or numbered[2])
    return aliases.get(device)


def _report(gpu: wire.GpuReport, pods: dict[str, set[str]] | None) -> wire.GpuReport:
    """`pods` is None where they are unknown."""
    if pods is not None and gpu.uuid not in pods:
        return gpu
    pod = min(pods[gpu.uuid]) if pods else None
    return wire.GpuReport.model_validate(dict(gpu, pod=pod, busy=True, ready=False))
