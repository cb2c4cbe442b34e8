"""Which of a pool's GPUs can take work. It looks in the background, since a sick GPU can hang a look."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from tenure.drivers.gpus import Gpus, Sight, gpu_names, pooled_uuids
from tenure.engine.messages import GpusSeen
from tenure.formats.output import write_file
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Pool
from tenure.model.time import FOREVER, SECOND, Instant, wall_clock

EVERY = SECOND
PATIENCE = 10 * SECOND
"""With no answer for this long, no GPU is known to be well."""

_LINGERS: Final = 3 * SECOND
"""How long NVML may still list a process of ours that has ended."""
_WELL: Final = Sight()

_log = logging.getLogger(__name__)


class _Look(NamedTuple):
    began: Instant
    sights: dict[str, Sight]
    strangers: frozenset[int]
    """Processes that are seen not to be ours. In a container, even ours may be unseen."""
    utilisation: dict[str, int]


class Health:
    def __init__(self, gpus: Gpus, store: Path, is_stranger: Callable[[int], bool]) -> None:
        self._gpus, self._store, self._is_stranger = gpus, store, is_stranger
        self.devices = self._stored()
        """By the pool's name. Kept on disk, since cards are numbered anew when one falls off."""
        self.lost: set[str] = set()
        self._pool: Pool | None = None
        self._names: list[str] = []
        self._told: dict[str, str | None] = {}
        self._ours_until: dict[str, Instant] = {}
        self._waiting: list[tuple[Instant, float, Callable[[], None]]] = []
        self._latest: _Look | None = None
        self._judged: tuple[_Look | None, bool] | None = None
        self._spared = False
        self._asked: float | None = None
        """When the look that is under way began."""
        self._wake: Callable[[], None] = lambda: None
        self._stop, self._prompt = threading.Event(), threading.Event()

    def _stored(self) -> dict[str, str]:
        try:
            return msgspec.json.decode(self._store.read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            remedy = "Remove it while no job runs."
            raise InputError(
                Problem(f"this file cannot be read: {error}", remedy, str(self._store))
            ) from error

    def open(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        if self._pool and self._stop.is_set():
            self.follow(self._pool)

    def close(self) -> None:
        self._halt()
        self._wake, self._names, self._waiting, self._ours_until = lambda: None, [], [], {}

    def _halt(self) -> None:
        self._stop.set()
        self._prompt.set()

    def follow(self, pool: Pool) -> None:
        self._halt()
        self._pool, known = pool, self._stored()
        self.devices = self._gpus.assign(pool, known)
        if self.devices != known:
            try:
                write_file(self._store, msgspec.json.encode(self.devices))
            except (OSError, InputError) as error:
                _log.error("Cannot keep which device each GPU is: %s.", error)
        self._names, self._told, self._latest, self._judged = gpu_names(pool), {}, None, None
        self._stop, self._prompt, answered = threading.Event(), threading.Event(), threading.Event()
        arguments = (list(self.devices.values()), self._stop, self._prompt, answered)
        # Their hosts' agents watch these.
        self.devices = self.devices | pooled_uuids(pool)
        threading.Thread(target=self._watch, args=arguments, name="tenure-gpus", daemon=True).start()
        answered.wait(PATIENCE / SECOND)

    def _watch(
        self, devices: list[str], stop: threading.Event, prompt: threading.Event, answered: threading.Event
    ) -> None:
        while not stop.is_set():
            self._asked, began = time.monotonic(), wall_clock()
            try:
                sights, utilisation = self._gpus.look(devices), self._gpus.utilisation(devices)
            except Exception as error:
                sights = dict.fromkeys(devices, Sight(trouble=f"it cannot be read: {error!r}"))
                utilisation = {}
            strangers = frozenset(filter(self._is_stranger, {p for x in sights.values() for p in x.pids}))
            if stop.is_set():
                return
            self._latest, self._asked = _Look(began, sights, strangers, utilisation), None
            answered.set()
            if sights or self._waiting:
                self._wake()
            prompt.wait(EVERY / SECOND)
            prompt.clear()

    def utilisation(self) -> dict[str, int]:
        look = self._latest
        return look.utilisation if look and wall_clock() - look.began < PATIENCE else {}

    def occupy(self, gpus: Iterable[str]) -> None:
        self._ours_until.update(dict.fromkeys(gpus, FOREVER))

    def vacate(self, gpus: Iterable[str]) -> None:
        self._ours_until.update(dict.fromkeys(gpus, wall_clock() + _LINGERS))
        if self._spared:
            self._judged = None

    def once_seen(self, at: Instant, then: Callable[[], None]) -> None:
        """Calls back from `poll`, once `lost` is no older than a given time or no answer is coming."""
        self._waiting.append((at, time.monotonic() + PATIENCE / SECOND, then))
        self._prompt.set()

    def poll(self) -> list[GpusSeen]:
        look, asked, clock = self._latest, self._asked, time.monotonic()
        silent = asked is not None and clock - asked >= PATIENCE / SECOND
        changes = []
        if self._judged != (look, silent):
            changes, self._judged = self._judge(None if silent else look), (look, silent)
        waiting, self._waiting = self._waiting, []
        for at, until, then in waiting:
            if not self._names or (look and look.began >= at) or clock >= until:
                then()
            else:
                self._waiting.append((at, until, then))
        return changes

    def _judge(self, look: _Look | None) -> list[GpusSeen]:
        changed: dict[bool, list[str]] = {False: [], True: []}
        self.lost, self._spared = set(), False
        for name in self._names:
            trouble = self._trouble(name, look)
            if name not in self._told or (trouble is None) != (self._told[name] is None):
                changed[trouble is None].append(name)
                if trouble:
                    _log.warning("GPU %s takes no work: %s.", name, trouble)
            self._told[name] = trouble
        return [GpusSeen(tuple(names), healthy) for healthy, names in changed.items() if names]

    def _trouble(self, name: str, look: _Look | None) -> str | None:
        if name not in self.devices:
            return "this machine has no such device"
        sight = look.sights.get(self.devices[name], _WELL) if look else Sight(trouble="NVML does not answer")
        ours_until = self._ours_until.get(name, 0)
        if sight.lost:
            self.lost.add(name)
        elif sight.trouble and ours_until == FOREVER:
            # A run on an unhealthy GPU is stopped, and a mere doubt is not worth its work.
            self._spared = True
            return self._told.get(name)
        for pid in sight.pids:
            if look and (look.began > ours_until or pid in look.strangers):
                return f"process {pid} holds it without a grant"
        return sight.trouble
