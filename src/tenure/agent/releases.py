"""Letting go of GPUs before a detach, and taking them back. Each is written down before it is touched."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from tenure.agent.complaints import Complaints, log
from tenure.agent.machine import Card, Machine, MachineError
from tenure.agent.state import Stored


class _Release(msgspec.Struct, frozen=True):
    card: Card
    done: bool


class _Releases(msgspec.Struct, frozen=True):
    gpus: dict[str, _Release] = {}


class Releases:
    def __init__(self, machine: Machine, folder: Path | None) -> None:
        self._machine, self._complaints = machine, Complaints()
        self._stored = Stored(folder, "released", _Releases())

    @property
    def _all(self) -> dict[str, _Release]:
        return self._stored.value.gpus

    @property
    def may_rescan(self) -> bool:
        return not self._all

    def done(self) -> list[str]:
        return sorted(uuid for uuid, each in self._all.items() if each.done)

    def obey(self, wanted: Collection[str]) -> dict[str, str]:
        """Returns why each of the `wanted` that is not released is not."""
        for uuid in sorted(self._all.keys() - set(wanted)):
            with self._complaints.trying(f"take back {uuid}"):
                self._take_back(uuid, wanted)
                log.info("no longer released", extra={"gpu": uuid})
        refused = {}
        for uuid in wanted:
            with self._complaints.trying(task := f"release {uuid}"):
                self._release(uuid, wanted)
            if task in self._complaints:
                refused[uuid] = self._complaints[task]
        return refused

    def _release(self, uuid: str, wanted: Collection[str]) -> None:
        earlier = self._all.get(uuid)
        # One that was released is seen again after a reboot, or after someone's rescan.
        if any(gpu.uuid == uuid for gpu in self._machine.look().gpus):
            if earlier and earlier.done:
                self._note(earlier.card, done=False)
            card = self._machine.prepare(uuid)
            if earlier and earlier.card.persistent:
                card = msgspec.structs.replace(card, persistent=True)
        elif not earlier:
            raise MachineError("this host does not see it")
        elif earlier.done:
            return
        else:
            card = earlier.card
        self._note(card, done=False)
        try:
            self._machine.release(card)
        except MachineError:
            with self._complaints.trying(f"take back {uuid}"):
                self._take_back(uuid, wanted)
            raise
        self._note(card, done=True)
        log.info("released", extra={"gpu": uuid})

    def _take_back(self, uuid: str, wanted: Collection[str]) -> None:
        card, others = self._all[uuid].card, {key: each for key, each in self._all.items() if key != uuid}
        kept = [each.card for key, each in others.items() if key in wanted]
        # Where a kept card has taken its place on the bus, this one has left.
        if not (card.address and any(each.address == card.address for each in kept)):
            self._note(card, done=False)
            self._machine.take_back(card, may_rescan=not kept)
        self._stored.save(_Releases(others))

    def _note(self, card: Card, *, done: bool) -> None:
        self._stored.save(_Releases(self._all | {card.uuid: _Release(card, done)}))
