"""A host of `tenure emulate liqid`. Its GPUs are made up, and the processes that hold them are real."""

from collections.abc import Collection
from pathlib import Path

import httpx
import msgspec

from tenure.agent.machine import Card, MachineError, View, held_by, sentence
from tenure.client import wire
from tenure.client.replicas import base_url
from tenure.client.routes import part
from tenure.model.errors import InputError, Problem


class _Gpu(msgspec.Struct):
    uuid: str
    serial: str | None
    trouble: str | None
    ready: bool
    pids: list[int]
    model: str | None = None
    utilisation: int | None = None


class _Host(msgspec.Struct):
    driver: str
    kernel: str
    gpus: list[_Gpu]


class EmulatedMachine:
    emulated = True

    def __init__(self, url: str, host: str) -> None:
        if not (parsed := base_url(url)) or parsed.scheme != "http":
            raise InputError(Problem(f"{url!r} is not an emulator's URL", "Write http://HOST:PORT."))
        self._base = f"{url.rstrip('/')}/emulator/hosts/{part(host)}"
        # It keeps no connection, so there is nothing to close.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._http = httpx.Client(timeout=10, trust_env=False, verify=False, limits=limits)

    def _ask(self, method: str, path: str = "") -> bytes:
        try:
            reply = self._http.request(method, self._base + path)
        except httpx.HTTPError as error:
            raise MachineError(f"the emulator does not answer: {error}") from None
        if not reply.is_success:
            raise MachineError(f"the emulator answers {reply.status_code}: {reply.text}")
        return reply.content

    def _host(self) -> _Host:
        try:
            return msgspec.json.decode(self._ask("GET"), type=_Host)
        except ValueError as error:
            raise MachineError(f"that is not an emulated host: {error}") from None

    def _gpu(self, uuid: str) -> _Gpu | None:
        return next((gpu for gpu in self._host().gpus if gpu.uuid == uuid), None)

    def look(self) -> View:
        host = self._host()
        gpus = [
            wire.GpuReport(
                uuid=gpu.uuid,
                serial=gpu.serial or None,
                trouble=gpu.trouble and sentence(gpu.trouble),
                busy=bool(gpu.pids),
                ready=gpu.ready and not gpu.trouble and not gpu.pids,
                utilisation=gpu.utilisation,
                model=gpu.model or None,
            )
            for gpu in host.gpus
        ]
        return View(gpus, {"driver": host.driver, "kernel": host.kernel})

    def aliases(self) -> dict[str, str]:
        return {}

    def holders(self, uuids: Collection[str]) -> set[int]:
        # The emulator may be on another machine, whose process ids mean nothing here.
        gpus = [gpu for gpu in self._host().gpus if gpu.uuid in uuids]
        return {pid for gpu in gpus for pid in gpu.pids if _was_given(pid, gpu.uuid)}

    def prepare(self, uuid: str) -> Card:
        if (gpu := self._gpu(uuid)) and gpu.pids:
            raise held_by([f"process {pid}" for pid in gpu.pids])
        return Card(uuid)

    def release(self, card: Card) -> None:
        if self._gpu(card.uuid):
            self._ask("POST", f"/gpus/{part(card.uuid)}/release")

    def take_back(self, card: Card, *, may_rescan: bool) -> None:
        if self._gpu(card.uuid):
            return
        if not may_rescan:
            raise MachineError("a rescan would also find a GPU that must stay released")
        self.rescan()

    def rescan(self) -> None:
        self._ask("POST", "/rescan")


def _was_given(pid: int, uuid: str) -> bool:
    try:
        variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    except OSError:
        return False
    return any(each.startswith(b"CUDA_VISIBLE_DEVICES=") and uuid.encode() in each for each in variables)
