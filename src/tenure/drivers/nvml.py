"""This machine's own GPUs, through NVML. Every call only reads."""

import os
import re
import socket
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext, suppress
from typing import Any, Final, NamedTuple

import pynvml  # type: ignore[import-untyped]

from tenure.drivers import nvml_calls as calls
from tenure.drivers.gpus import EmulatedGpus, Sight, pooled_uuids
from tenure.formats.keys.pool import DEFAULT_MODEL
from tenure.formats.mig import parse_profile
from tenure.formats.spelling import SpellingError
from tenure.model.device import device_of, split
from tenure.model.errors import InputError, Problem
from tenure.model.events import Provenance
from tenure.model.pool import Host, Pool

__all__ = ["EmulatedGpus", "NvmlGpus"]

_DEMO: Final = "To try Tenure on an emulated pool, run `tenure serve --demo`."
_UNTOLD: Final = (*calls.LACKING, pynvml.NVML_ERROR_NO_PERMISSION)


class _Card(NamedTuple):
    model: str
    uuid: str
    slices: tuple[tuple[str, str], ...] | None
    """The profile and UUID of each. None where MIG is off."""


class NvmlGpus:
    """`model_of` gives Tenure's name for a product, such as `H100` for `NVIDIA H100 80GB HBM3`.

    A machine that is `on_a_fabric` may have no card for now. NVML is then opened only for each reading: to
    the host's agent, a card that the server holds open is busy, and can never be released.
    """

    provenance = Provenance.MEASURED

    def __init__(self, model_of: Callable[[str], str | None], *, on_a_fabric: bool = False) -> None:
        self._model_of = model_of
        self._cards: list[_Card] = []
        self._left_out: list[str] = []
        self._session = calls.session if on_a_fabric else nullcontext
        try:
            if not on_a_fabric:
                pynvml.nvmlInit()
            self._read()
        except pynvml.NVMLError as error:
            cause = f"no working NVIDIA driver ({error})"
            if not on_a_fabric:
                raise InputError(Problem(f"this machine has {cause}", _DEMO)) from error
            self._left_out = [f"This machine has {cause}. That is usual only while it has no card."]
        if not (self._cards or on_a_fabric):
            raise InputError(Problem(" ".join(["this machine has no usable GPU.", *self._left_out]), _DEMO))

    def _read(self) -> None:
        self._cards, self._left_out = [], []
        with self._session():
            for index in range(pynvml.nvmlDeviceGetCount()):
                try:
                    card = self._card(pynvml.nvmlDeviceGetHandleByIndex(index))
                except (pynvml.NVMLError, SpellingError) as error:
                    self._left_out.append(f"GPU {index} is left out: {error}.")
                    continue
                if card.slices == ():
                    self._left_out.append(f"GPU {index} is left out: MIG is on, and no slice is cut.")
                else:
                    self._cards.append(card)

    def _card(self, handle: Any) -> _Card:
        model = self._model_of(calls.name_of(handle)) or DEFAULT_MODEL
        mode = calls.if_able(pynvml.nvmlDeviceGetMigMode, handle)
        cut = mode and mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE
        return _Card(model, pynvml.nvmlDeviceGetUUID(handle), tuple(_slices(handle)) if cut else None)

    def _main_model(self) -> str | None:
        """A host has one model: the commonest here, and of equals the first."""
        return next((model for model, _ in Counter(card.model for card in self._cards).most_common(1)), None)

    def discover(self) -> Pool:
        cards = [card for card in self._cards if card.model == self._main_model()]
        host = Host(
            name=_own_name(),
            gpus=len(cards),
            model=self._main_model(),
            millicpus=1000 * len(os.sched_getaffinity(0)),
            memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
            mig=tuple(tuple(profile for profile, _ in card.slices) for card in cards if card.slices),
        )
        return Pool(hosts=(host,))

    def warnings(self) -> list[str]:
        found = list(self._left_out)
        if len(models := Counter(card.model for card in self._cards)) > 1:
            counts = ", ".join(f"{count} {model}" for model, count in models.items())
            found.append(
                f"This machine has GPUs of several models ({counts}). A host has one, so only "
                f"those of the pool's model are used: {self._main_model()} by default."
            )
        if unseen := self._untold():
            found.append(
                f"NVML does not say who holds {unseen} of the devices, so outsiders go unnoticed there."
            )
        return found

    def _untold(self) -> int:
        """A device that fails outright is not counted, since `look` closes it."""
        count = 0
        with suppress(pynvml.NVMLError), self._session():
            for uuid in (each for uuids in self._by_kind().values() for each in uuids):
                with suppress(pynvml.NVMLError):
                    count += _processes(uuid) is None
        return count

    def _by_kind(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for card in self._cards:
            for profile, uuid in card.slices or ((None, card.uuid),):
                found.setdefault(device_of(card.model, profile), []).append(uuid)
        return found

    def objections(self, pool: Pool, known: Mapping[str, str]) -> list[str]:
        others, reached = self.beyond_reach(pool), {host for each in pool.fabrics for host in each.slots}
        own = [host for host in pool.hosts if host.name not in others]
        if not own or others - reached or any(host.gpus for host in pool.hosts if host.name in others):
            cause = f"the pool has {len(pool.hosts)} hosts, and the local driver governs this machine alone"
            return [
                f"{cause}. Name it {_own_name()}; others must be on a fabric, with `gpus: 0`"
                if reached
                else cause
            ]
        assigned = self.assign(pool, known)
        here = ", ".join(f"{len(uuids)} {kind}" for kind, uuids in self._by_kind().items()) or "none"
        return [
            f"the pool has {len(names)} {kind}, and this machine has {here}"
            for kind, names in own[0].devices().items()
            if not all(name in assigned for name in names)
        ]

    def beyond_reach(self, pool: Pool) -> set[str]:
        return {host.name for host in pool.hosts} - {_own_name()} if pool.hosts[1:] else set()

    def assign(self, pool: Pool, known: Mapping[str, str]) -> dict[str, str]:
        """A name keeps its device. If that is gone it takes a spare, such as the card that replaced it."""
        try:
            self._read()
        except pynvml.NVMLError:
            self._cards = []
        here, assigned, pooled = self._by_kind(), {}, set(pooled_uuids(pool).values())
        present = {uuid for uuids in here.values() for uuid in uuids}
        for kind, names in (each for host in pool.hosts for each in host.devices().items()):
            model, profile = split(kind)
            meant = self._main_model() if model == DEFAULT_MODEL else self._model_of(model)
            fitting = [each for each in here.get(device_of(meant or "", profile), []) if each not in pooled]
            kept = {name: known[name] for name in names if known.get(name) in fitting}
            spares = (uuid for uuid in fitting if uuid not in kept.values())
            for name in names:
                missing = known.get(name) if known.get(name) not in present else None
                if uuid := kept.get(name) or next(spares, missing):
                    assigned[name] = uuid
        return assigned

    def look(self, devices: Collection[str]) -> dict[str, Sight]:
        with self._session() if devices else nullcontext():
            return {uuid: sight for uuid in devices if (sight := _sight(uuid)) != Sight()}

    def utilisation(self, devices: Collection[str]) -> dict[str, int]:
        found = {}
        with self._session() if devices else nullcontext():
            for uuid in devices:
                with suppress(pynvml.NVMLError):
                    if (percent := calls.utilisation(pynvml.nvmlDeviceGetHandleByUUID(uuid))) is not None:
                        found[uuid] = percent
        return found


def _own_name() -> str:
    return re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0]) or "localhost"


def _slices(card: Any) -> Iterator[tuple[str, str]]:
    for handle in calls.slices(card):
        # Its name is like `NVIDIA A100-SXM4-40GB MIG 1g.5gb`.
        profile = parse_profile(calls.name_of(handle).rpartition("MIG ")[2])
        yield profile, pynvml.nvmlDeviceGetUUID(handle)


def _processes(uuid: str) -> tuple[int, ...] | None:
    handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
    try:
        return calls.pids(pynvml.nvmlDeviceGetComputeRunningProcesses, handle)
    except pynvml.NVMLError as error:
        if error.value in _UNTOLD:
            return None
        raise


def _sight(uuid: str) -> Sight:
    try:
        return Sight(_processes(uuid) or ())
    except pynvml.NVMLError as error:
        return Sight(trouble=f"NVML says: {error}", lost=error.value in calls.LOST)
