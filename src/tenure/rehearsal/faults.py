"""Strikes a scenario's faults, and takes its operators' actions, each at its time."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

from tenure.engine.authority import LEDGER
from tenure.engine.messages import PrerequisiteSeen
from tenure.model import scenario as s
from tenure.model.events import Standing
from tenure.rehearsal.agenda import MISHAP, Agenda
from tenure.rehearsal.fabric import CallFault, SimulatedFabric
from tenure.rehearsal.hosts import Hosts
from tenure.terms.eligibility import Site


class Target(Protocol):
    """What a fault can strike."""

    site: Site
    agenda: Agenda
    hosts: Hosts
    fabrics: dict[str, SimulatedFabric]
    call_faults: list[CallFault]

    def set_crashed(self, change: int) -> None: ...


class Faults:
    def __init__(self, world: Target) -> None:
        self.world, self.agenda, self.hosts = world, world.agenda, world.hosts
        self._lost: Counter[str] = Counter()

    def schedule(self, scenario: s.Scenario) -> None:
        for fault in scenario.faults:
            if isinstance(fault, s.SlowExit):
                self.hosts.slow_exits.append(fault)
            elif isinstance(fault, s.ReplyLost | s.ReplyFalse | s.CallRefused):
                self.world.call_faults.append(fault)
            else:
                self.agenda.at(max(fault.at, scenario.start), self._strike, fault, turn=MISHAP)
        for action in scenario.actions:
            self.agenda.at(max(action.at, scenario.start), self._act, action, turn=MISHAP)

    def _act(self, action: s.Action) -> None:
        if isinstance(action, s.Resolve):
            for fabric in self.world.fabrics.values():
                if action.gpu in fabric.listed:
                    fabric.fence_off(action.gpu)
        self.agenda.news.append(action)

    def _strike(self, fault: s.Fault) -> None:
        change = self._switch_for(fault)
        change(1)
        if fault.until is not None:
            self.agenda.at(max(fault.until, self.agenda.now), change, -1, turn=MISHAP)

    def _switch_for(self, fault: s.Fault) -> Callable[[int], None]:
        """A function that begins the fault when given 1, and ends it when given -1."""
        match fault:
            case s.HostDown():
                return lambda change: self.hosts.set_down(fault.host, change)
            case s.GpuDown():
                gpus = self._working_gpus(fault.host)[: fault.gpus]
                names = tuple(name for card in gpus for name in card)
                return lambda change: self.hosts.set_failed(names, failed=change > 0)
            case s.PrerequisiteLost():
                return lambda change: self._lose(fault.name, change)
            case s.LedgerDown():
                return lambda change: self._lose(LEDGER, change)
            case s.AllocatorCrash():
                return self.world.set_crashed
            case _:
                return self._fabric_switch(fault)

    def _lose(self, name: str, change: int) -> None:
        self._lost[name] += change
        self.agenda.news.append(
            PrerequisiteSeen(name, Standing.FAILED if self._lost[name] else Standing.HOLDS)
        )

    def _working_gpus(self, name: str) -> list[list[str]]:
        """The devices of each card that works. A card that is cut fails with all its slices."""
        cards: dict[str, list[str]] = {}
        for names in self.world.site.hosts[name].devices().values():
            for device in names:
                host, _, index = device.rpartition("/")
                cards.setdefault(f"{host}/{index.partition('.')[0]}", []).append(device)
        for fabric in self.world.fabrics.values():
            cards |= {gpu: [gpu] for gpu, host in fabric.plugged.items() if host == name}
        return [devices for devices in cards.values() if self.hosts.failed.isdisjoint(devices)]

    def _fabric_switch(self, fault: s.Fault) -> Callable[[int], None]:
        def switch(change: int) -> None:
            for name, fabric in self.world.fabrics.items():
                match fault:
                    case s.ObserverBlind() if fault.fabric == name:
                        fabric.blind += change
                    case s.ForeignEdit() if fault.fabric == name:
                        fabric.foreign_edits += change
                    case s.HostNotReady() if fault.host in fabric.fabric.slots:
                        fabric.never_ready[fault.host] += change
                    case s.GpuMoved() if fault.gpu in fabric.listed and change > 0:
                        fabric.plug(fault.gpu, fault.to)
                    case s.VersionChanged() if fault.fabric == name:
                        (fabric.upgrades.append if change > 0 else fabric.upgrades.remove)(fault)
                    case _:
                        continue
                fabric.stir()

        return switch
