"""The hardware itself: where each card is really plugged, and what each host makes of that.

It knows nothing of what a fabric's manager lists, so the two can disagree. Its owner holds the lock.
"""

import os
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final
from uuid import uuid4

from msgspec import Struct

from tenure.model.pool import Fabric
from tenure.model.time import SECOND

_VARIABLE: Final = b"CUDA_VISIBLE_DEVICES="


class Unplugged(Struct, frozen=True):
    gpu: str
    host: str
    pids: tuple[int, ...]
    """The processes that held it."""
    released: bool


@dataclass
class Card:
    uuid: str
    model: str
    host: str | None
    ready_at: float = 0
    moved: bool = False
    """Attached since the start. Some faults of hosts show only then."""
    released: bool = False
    swap_on_attach: bool = False

    @property
    def serial(self) -> str:
        return f"132{zlib.crc32(self.uuid.encode()):010}"


@dataclass
class Host:
    driver: str = "570.0-emulated"
    kernel: str = "6.8.0-emulated"
    blind: bool = False
    never_ready: bool = False
    unhealthy: bool = False
    sees_nothing: bool = False


def new_uuid() -> str:
    return f"GPU-{uuid4()}"


def holders() -> dict[str, list[int]]:
    """By UUID, the live processes whose environment names it. Other users' are seen only by root."""
    found: dict[str, list[int]] = {}
    with suppress(FileNotFoundError):
        for pid in sorted(map(int, filter(str.isdecimal, os.listdir("/proc")))):  # noqa: PTH208
            with suppress(OSError):
                for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                    if entry.startswith(_VARIABLE):
                        for uuid in os.fsdecode(entry.removeprefix(_VARIABLE)).split(","):
                            found.setdefault(uuid.strip(), []).append(pid)
    return found


class Rack:
    def __init__(self, fabric: Fabric) -> None:
        self.cards = {gpu.name: Card(gpu.uuid or new_uuid(), gpu.model, gpu.attached) for gpu in fabric.gpus}
        self.hosts = {name: Host() for name in fabric.slots}
        self.blank_serials = False
        self._ready_s = fabric.timing.ready / SECOND

    def plugged(self) -> dict[str, str | None]:
        return {gpu: card.host for gpu, card in self.cards.items()}

    def plug(self, gpu: str, host: str | None) -> Unplugged | None:
        """Moves it whoever is using it, as a fabric would, and says what it was pulled from."""
        card = self.cards[gpu]
        if card.host == host:
            return None
        pulled = None
        if card.host:
            pulled = Unplugged(gpu, card.host, tuple(holders().get(card.uuid, ())), card.released)
        if host and card.swap_on_attach:
            card.uuid, card.swap_on_attach = new_uuid(), False
        card.host, card.moved, card.released = host, True, False
        card.ready_at = time.monotonic() + self._ready_s
        return pulled

    def view(self, name: str, held: dict[str, list[int]]) -> dict[str, Any]:
        host = self.hosts[name]
        gpus = [
            {
                "uuid": card.uuid,
                "serial": None if self.blank_serials else card.serial,
                "model": card.model,
                "trouble": "it has uncorrected memory errors (emulated)" if host.unhealthy else None,
                "ready": time.monotonic() >= card.ready_at and not (card.moved and host.never_ready),
                "utilisation": 100 if card.uuid in held else 0,
                "pids": held.get(card.uuid, []),
            }
            for card in self.within(name)
            if not (card.released or (card.moved and host.sees_nothing))
        ]
        return {"driver": host.driver, "kernel": host.kernel, "gpus": gpus}

    def within(self, host: str) -> list[Card]:
        return [card for card in self.cards.values() if card.host == host]
