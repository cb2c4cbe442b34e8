"""Ending the runs whose leases lapse while the server is away."""

import signal
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Final

import msgspec
from msgspec.structs import replace

from tenure.agent import processes
from tenure.agent.complaints import Complaints, log
from tenure.agent.machine import Machine, MachineError
from tenure.agent.processes import Process
from tenure.agent.state import Stored
from tenure.client import wire

GRACE_MS: Final = 5000
"""A run's own supervisor, where it has one, acts first."""


class _Lease(msgspec.Struct, frozen=True):
    gpus: tuple[str, ...]
    due_ms: int
    """When its next step is, by the monotonic clock, which all of one boot's processes share."""
    notice_ms: int
    """Still to be given."""
    signalled: frozenset[Process] = frozenset()


class _Leases(msgspec.Struct, frozen=True):
    boot: str = ""
    leases: dict[str, _Lease] = {}
    enforced: tuple[str, ...] = ()


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


class Leases:
    """One thread renews, and another enforces."""

    def __init__(
        self, machine: Machine, folder: Path | None, clock: Callable[[], int] = _monotonic_ms
    ) -> None:
        self._machine, self._clock, self._boot = machine, clock, processes.boot()
        self._lock, self._complaints = threading.Lock(), Complaints()
        self._stored = Stored(folder, "leases", _Leases(), durable=False)
        found = self._stored.value
        # The server may have been there all the while that the agent was not, so it is given time to say so.
        self._leases = {
            name: replace(lease, due_ms=max(lease.due_ms, clock() + GRACE_MS))
            for name, lease in found.leases.items()
            if found.boot == self._boot
        }
        self._enforced = list(found.enforced)

    def enforced(self) -> list[str]:
        with self._lock:
            return list(self._enforced)

    def renew(self, listed: Collection[wire.Lease], *, heard: Collection[str] = ()) -> None:
        """Takes fresh orders, which answer a report that named the leases `heard` as enforced."""
        with self._lock:
            now = self._clock()
            # An unlisted lease's GPUs may be another's by now, so only what was warned is still to be ended.
            self._leases = {
                name: replace(lease, gpus=()) for name, lease in self._leases.items() if lease.signalled
            }
            for each in listed:
                self._leases[each.id] = _Lease(
                    tuple(each.gpus), now + each.lasts_ms + GRACE_MS, each.notice_ms
                )
            self._enforced = [name for name in self._enforced if name not in heard]
            self._save()

    def enforce(self) -> None:
        with self._lock:
            leases = dict(self._leases)
        for name, lease in leases.items():
            if lease.signalled or lease.due_ms <= self._clock():
                with self._complaints.trying(f"enforce lease {name}"):
                    targets = self._targets(lease)
                    with self._lock:
                        # Orders may have come while it looked.
                        if self._leases.get(name) is lease:
                            self._act(name, lease, targets)

    def _targets(self, lease: _Lease) -> set[Process]:
        warned = {each for each in lease.signalled if processes.living(each.pid) == each}
        if not lease.gpus or (warned and self._clock() < lease.due_ms):
            return warned
        try:
            found = {each for pid in self._machine.holders(lease.gpus) if (each := processes.living(pid))}
            # An id may have changed hands before its process was looked up. Then it is not listed again.
            still = self._machine.holders(lease.gpus) if found else set()
        except MachineError:
            if not warned:
                raise
            return warned
        return warned | {each for each in found if each.pid in still and not processes.is_spared(each.pid)}

    def _act(self, name: str, lease: _Lease, targets: set[Process]) -> None:
        now = self._clock()
        if not targets:
            del self._leases[name]
            if lease.signalled:
                self._ended(name)
        elif lease.due_ms <= now:
            number = signal.SIGTERM if lease.notice_ms > 0 else signal.SIGKILL
            reached = self._send(name, targets, number)
            self._leases[name] = _Lease(lease.gpus, now + lease.notice_ms, 0, lease.signalled | reached)
            if reached and number == signal.SIGKILL:
                self._ended(name)
        self._save()

    def _send(self, name: str, targets: set[Process], number: signal.Signals) -> set[Process]:
        reached = set()
        for each in sorted(targets):
            with self._complaints.trying(f"signal process {each.pid}"):
                if processes.send(each, number):
                    reached.add(each)
        # A process that is stuck in the driver is sent SIGKILL every round.
        if reached and (number == signal.SIGTERM or name not in self._enforced):
            pids = sorted(each.pid for each in reached)
            log.warning("a lease has lapsed", extra={"lease": name, "signal": number.name, "pids": pids})
        return reached

    def _ended(self, name: str) -> None:
        if name not in self._enforced:
            self._enforced.append(name)

    def _save(self) -> None:
        with self._complaints.trying("store the leases"):
            self._stored.save(_Leases(self._boot, dict(self._leases), tuple(self._enforced)))
