"""The state of every device, and who holds it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tenure.allocator.layout import unused
from tenure.client.wire.overview import GpuState
from tenure.model.contract import Reservation
from tenure.model.events import EffectIntended
from tenure.model.time import or_forever
from tenure.service.leader import Leader
from tenure.service.overview.holdings import Holding, Stamp, holdings, stamp
from tenure.terms.amount import GPUS
from tenure.terms.eligibility import Site


class _Idle(NamedTuple):
    """A reservation's unused GPUs on one host."""

    reservation: Reservation
    device: str
    host: str
    fixed: int
    pooled: int


class Sight(NamedTuple):
    stamp: Stamp
    site: Site
    holdings: list[Holding]
    idle: list[_Idle]
    closed: dict[str, str]
    """By host."""
    closed_fabrics: set[str | None]
    taken: dict[str, dict[str, int]]
    failed: set[str]
    attached: dict[str, str | None]
    quarantined: set[str]
    effects: dict[str, EffectIntended]
    withheld: set[str | None]
    """GPUs that are being qualified."""


def look(leader: Leader) -> Sight:
    state, fabrics = leader.state, leader.state.fabrics.values()
    return Sight(
        stamp(leader),
        state.site,
        holdings(leader),
        list(_idle(leader)),
        dict(_closed(leader)),
        {scope.fabric for name, scope in leader.authority.scopes.items() if name in state.lacking},
        {host: limit.taken for host, limit in state.limits.items()},
        set(state.failed),
        {gpu: host for each in fabrics for gpu, host in each.attached.items()},
        {gpu for each in fabrics for gpu in each.quarantined},
        {each.effect.intent.gpu: each.effect.intent for each in fabrics if each.effect},
        {each.qualifying for each in fabrics},
    )


def _idle(leader: Leader) -> Iterator[_Idle]:
    for pledge in leader.pledges():
        if pledge.blocks and pledge.opens <= leader.state.now < pledge.closes:
            for bin, plot in pledge.plots.items():
                if gpus := unused(pledge, plot) & GPUS:
                    own = pledge.blocks.reservation
                    yield _Idle(own, pledge.device, bin.name, gpus - plot.floating, plot.floating)


def _closed(leader: Leader) -> Iterator[tuple[str, str]]:
    """Of several reasons, the last is the one to give."""
    state, authority = leader.state, leader.authority
    if cut_off := authority.cut_off() - state.down:
        scopes = [authority.scopes[name] for name in state.lacking if name in authority.scopes]
        for scope in (each for each in scopes if each.hosts or not (each.fabric or each.data)):
            reason = f"prerequisite {scope.name} does not hold"
            yield from ((host, reason) for host in scope.hosts or cut_off)
    for window in state.site.pool.maintenance:
        if window.opens <= state.now < or_forever(window.closes):
            yield from ((host, "it is under maintenance") for host in window.hosts)
    yield from ((host, limit.closed) for host, limit in state.limits.items() if limit.closed)
    yield from state.excluded.items()
    yield from ((host, "it is down") for host in state.down)


class Marks:
    """Each device's state and holder, by its name. One that has no state here is free."""

    def __init__(self, sight: Sight) -> None:
        self.sight = sight
        self.states: dict[str, GpuState] = {}
        self.holder_of: dict[str, Holding | Reservation] = {}
        self.allocated: dict[str, str] = {}
        self.devices = {host.name: host.devices() for host in sight.site.pool.hosts}
        for holding in sight.holdings:
            self._hold(holding)
        self._mark_trouble()
        self._close()
        self._reserve()

    def _hold(self, holding: Holding) -> None:
        held = GpuState.HELD if holding.terms.reservation else GpuState.BORROWED
        state = GpuState.NOTICE if holding.stop_at else held
        for host, names in holding.gpus.items():
            for name in names:
                self.states[name], self.holder_of[name] = state, holding
                self.allocated[name] = host
                if self.sight.attached.get(name, host) != host:
                    self.states[name] = GpuState.MOVING

    def _mark_trouble(self) -> None:
        self.states |= dict.fromkeys(self.sight.failed, GpuState.UNHEALTHY)
        self.states |= dict.fromkeys(self.sight.effects, GpuState.MOVING)
        self.states |= dict.fromkeys(self.sight.quarantined, GpuState.QUARANTINED)

    def _free(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self.states]

    def _close(self) -> None:
        sight = self.sight
        for host, devices in self.devices.items():
            for device, names in devices.items():
                if host in sight.closed:
                    self.states |= dict.fromkeys(self._free(names), GpuState.CLOSED)
                elif taken := sight.taken.get(host, {}).get(device):
                    self.states |= dict.fromkeys(self._free(names)[-taken:], GpuState.TAKEN)
        for fabric in sight.site.pool.fabrics:
            for name in self._free([gpu.name for gpu in fabric.gpus]):
                out_of_reach = fabric.name in sight.closed_fabrics or sight.attached[name] in sight.closed
                if out_of_reach or name in sight.withheld:
                    self.states[name] = GpuState.CLOSED

    def _reserve(self) -> None:
        sight = self.sight
        for own, device, host, fixed, pooled in sight.idle:
            names = self._free(self.devices[host].get(device, ()))[:fixed]
            if fabric := sight.site.fabric_of.get(host):
                spare = self._free([gpu.name for gpu in fabric.gpus if gpu.model == device])
                # One that may not be moved counts as fixed where it is.
                names += [name for name in spare if sight.attached[name] == host][: fixed - len(names)]
                spare = [name for name in spare if name not in names]
                names += sorted(spare, key=lambda name: sight.attached[name] != host)[:pooled]
            for name in names:
                self.states[name], self.holder_of[name] = GpuState.RESERVED, own
