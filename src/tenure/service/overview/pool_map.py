"""Every host and GPU: its state, who holds it and, if it is pooled, where it is."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tenure.allocator.layout import unused
from tenure.client.wire.overview import GpuState, Holder, MapFabric, MapHost, PooledGpu, PoolMap
from tenure.model.contract import Reservation
from tenure.model.events import EffectIntended
from tenure.model.pool import Fabric, Host
from tenure.model.time import or_forever, to_datetime
from tenure.report.unknowns import describe
from tenure.service.calls import RejectedError
from tenure.service.leader import Leader
from tenure.service.names import short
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
        {scope.fabric for name, scope in leader.engine.authority.scopes.items() if name in state.lacking},
        {host: limit.taken for host, limit in state.limits.items()},
        set(state.failed),
        {gpu: host for each in fabrics for gpu, host in each.attached.items()},
        {gpu for each in fabrics for gpu in each.quarantined},
        {each.effect.intent.gpu: each.effect.intent for each in fabrics if each.effect},
        {each.qualifying for each in fabrics},
    )


def _idle(leader: Leader) -> Iterator[_Idle]:
    for pledge in leader.engine.allocator.booking.pledges:
        if pledge.blocks and pledge.opens <= leader.state.now < pledge.closes:
            for bin, plot in pledge.plots.items():
                if gpus := unused(pledge, plot) & GPUS:
                    own = pledge.blocks.reservation
                    yield _Idle(own, pledge.device, bin.name, gpus - plot.floating, plot.floating)


def _closed(leader: Leader) -> Iterator[tuple[str, str]]:
    """Of several reasons, the last is the one to give."""
    state, authority = leader.state, leader.engine.authority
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


def draw(sight: Sight) -> PoolMap:
    return _Drawing(sight).finish()


def without_holders(whole: PoolMap) -> PoolMap:
    """They are most of its size."""
    return _with_holders(whole, whole.hosts, whole.fabrics, {})


def of_host(whole: PoolMap, name: str) -> PoolMap:
    """With its fabric, and the holders of both."""
    if not (host := next((each for each in whole.hosts if each.name == name), None)):
        raise RejectedError("missing", "no_such_host", "the pool has no such host")
    fabrics = [each for each in whole.fabrics if each.name == host.fabric]
    holders = {*host.holders, *(gpu.holder for each in fabrics for gpu in each.gpus)}
    kept = sorted(each for each in holders if each is not None)
    return _with_holders(whole, [host], fabrics, {old: new for new, old in enumerate(kept)})


def _with_holders(
    whole: PoolMap, hosts: list[MapHost], fabrics: list[MapFabric], places: dict[int, int]
) -> PoolMap:
    def place(old: int | None) -> int | None:
        return None if old is None else places.get(old)

    def on_host(host: MapHost) -> MapHost:
        return host.model_copy(update={"holders": list(map(place, host.holders)) if places else []})

    def on_fabric(fabric: MapFabric) -> MapFabric:
        gpus = [gpu.model_copy(update={"holder": place(gpu.holder)}) for gpu in fabric.gpus]
        return fabric.model_copy(update={"gpus": gpus})

    parts = {"hosts": list(map(on_host, hosts)), "fabrics": list(map(on_fabric, fabrics))}
    return whole.model_copy(update=parts | {"holders": [whole.holders[old] for old in places]})


class _Drawing:
    def __init__(self, sight: Sight) -> None:
        self._sight = sight
        self._states: dict[str, GpuState] = {}
        self._holder_of: dict[str, int] = {}
        self._allocated: dict[str, str] = {}
        self._holders: list[Holder] = []
        self._devices = {host.name: host.devices() for host in sight.site.pool.hosts}
        for holding in sight.holdings:
            self._hold(holding)
        self._mark_trouble()
        self._close()
        self._reserve()

    def _hold(self, holding: Holding) -> None:
        job, terms = holding.job, holding.terms
        held = GpuState.HELD if terms.reservation else GpuState.BORROWED
        state = GpuState.NOTICE if holding.stop_at else held
        for host, names in holding.grant.gpus.items():
            for name in names:
                self._states[name], self._holder_of[name] = state, len(self._holders)
                self._allocated[name] = host
                if self._sight.attached.get(name, host) != host:
                    self._states[name] = GpuState.MOVING
        self._holders.append(
            Holder(
                tenant=job.tenant,
                job=short(job.name, job.tenant),
                service_class=terms.service_class,
                reservation=short(terms.reservation, job.tenant),
                running=holding.run is not None,
                stop_at=to_datetime(holding.stop_at) if holding.stop_at else None,
            )
        )

    def _mark_trouble(self) -> None:
        self._states |= dict.fromkeys(self._sight.failed, GpuState.UNHEALTHY)
        self._states |= dict.fromkeys(self._sight.effects, GpuState.MOVING)
        self._states |= dict.fromkeys(self._sight.quarantined, GpuState.QUARANTINED)

    def _free(self, names: tuple[str, ...] | list[str]) -> list[str]:
        return [name for name in names if name not in self._states]

    def _close(self) -> None:
        sight = self._sight
        for host, devices in self._devices.items():
            for device, names in devices.items():
                if host in sight.closed:
                    self._states |= dict.fromkeys(self._free(names), GpuState.CLOSED)
                elif taken := sight.taken.get(host, {}).get(device):
                    self._states |= dict.fromkeys(self._free(names)[-taken:], GpuState.TAKEN)
        for fabric in sight.site.pool.fabrics:
            for name in self._free([gpu.name for gpu in fabric.gpus]):
                out_of_reach = fabric.name in sight.closed_fabrics or sight.attached[name] in sight.closed
                if out_of_reach or name in sight.withheld:
                    self._states[name] = GpuState.CLOSED

    def _reserve(self) -> None:
        sight, numbers = self._sight, dict[str, int]()
        for own, device, host, fixed, pooled in sight.idle:
            if own.name not in numbers:
                numbers[own.name] = len(self._holders)
                self._holders.append(
                    Holder(
                        tenant=own.tenant,
                        job=None,
                        service_class=own.service_class,
                        reservation=short(own.name, own.tenant),
                        running=False,
                        stop_at=None,
                    )
                )
            names = self._free(self._devices[host].get(device, ()))[:fixed]
            if fabric := sight.site.fabric_of.get(host):
                spare = self._free([gpu.name for gpu in fabric.gpus if gpu.model == device])
                # One that may not be moved counts as fixed where it is.
                names += [name for name in spare if sight.attached[name] == host][: fixed - len(names)]
                spare = [name for name in spare if name not in names]
                names += sorted(spare, key=lambda name: sight.attached[name] != host)[:pooled]
            for name in names:
                self._states[name], self._holder_of[name] = GpuState.RESERVED, numbers[own.name]

    def finish(self) -> PoolMap:
        pool, by_domain = self._sight.site.pool, defaultdict[tuple[str, ...], list[MapHost]](list)
        for host in pool.hosts:
            by_domain[tuple(host.topology.values())].append(self._host(host))
        hosts = [host for domain in sorted(by_domain) for host in by_domain[domain]]
        fabrics = [self._fabric(each) for each in pool.fabrics]
        letters = Counter("".join(host.gpus for host in hosts))
        letters.update(gpu.state.value for fabric in fabrics for gpu in fabric.gpus)
        return PoolMap(
            **self._sight.stamp,
            levels=list(max((host.topology for host in pool.hosts), key=len, default={})),
            counts={state.name.lower(): letters[state.value] for state in GpuState},
            hosts=hosts,
            fabrics=fabrics,
            holders=self._holders,
        )

    def _host(self, host: Host) -> MapHost:
        names = [name for alike in self._devices[host.name].values() for name in alike]
        fabric = self._sight.site.fabric_of.get(host.name)
        return MapHost(
            name=host.name,
            domain="/".join(host.topology.values()),
            model=host.model,
            fabric=fabric.name if fabric else None,
            closed=self._sight.closed.get(host.name),
            gpus="".join(self._states.get(name, GpuState.FREE) for name in names),
            holders=list(map(self._holder_of.get, names)),
            names=names if host.mig else None,
        )

    def _fabric(self, fabric: Fabric) -> MapFabric:
        sight = self._sight
        gpus = [
            PooledGpu(
                name=gpu.name,
                model=gpu.model,
                state=self._states.get(gpu.name, GpuState.FREE),
                holder=self._holder_of.get(gpu.name),
                allocated=self._allocated.get(gpu.name),
                attached=sight.attached[gpu.name],
                known=gpu.name not in sight.quarantined,
                effect=describe(sight.effects[gpu.name]) if gpu.name in sight.effects else None,
            )
            for gpu in fabric.gpus
        ]
        return MapFabric(name=fabric.name, slots=fabric.slots, gpus=gpus)
