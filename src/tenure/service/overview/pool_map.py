"""The map: every host and GPU and, for a pooled one, its allocation beside its attachment."""

from collections import Counter

from tenure.client.wire.overview import GpuState, Holder, MapFabric, MapHost, PooledGpu, PoolMap
from tenure.model.contract import Reservation
from tenure.model.pool import Fabric, Host
from tenure.model.time import to_datetime
from tenure.report.unknowns import describe
from tenure.service.calls import RejectedError
from tenure.service.names import short
from tenure.service.overview.holdings import Holding
from tenure.service.overview.marks import Marks


def draw(marks: Marks, only: str | None, with_holders: bool) -> PoolMap:
    """Of `only` one host and its fabric, if that is given."""
    site, drawing = marks.sight.site, _Drawing(marks, with_holders)
    if only is not None and only not in site.hosts:
        raise RejectedError("missing", "no_such_host", "the pool has no such host")
    shown = site.pool.hosts if only is None else [site.hosts[only]]
    hosts = [drawing.host(each) for each in sorted(shown, key=lambda host: tuple(host.topology.values()))]
    fabrics = [drawing.fabric(each) for each in site.pool.fabrics if only is None or only in each.slots]
    counts = Counter(marks.states.values())
    fixed = sum(len(names) for devices in marks.devices.values() for names in devices.values())
    counts[GpuState.FREE] = fixed + len(marks.sight.attached) - len(marks.states)
    return PoolMap(
        **marks.sight.stamp,
        levels=max([[], *(list(host.topology) for host in site.pool.hosts)], key=len),
        counts={state.name.lower(): counts[state] for state in GpuState},
        hosts=hosts,
        fabrics=fabrics,
        holders=drawing.holders,
    )


class _Drawing:
    def __init__(self, marks: Marks, with_holders: bool) -> None:
        self._marks, self._with_holders = marks, with_holders
        self.holders: list[Holder] = []
        self._places: dict[int, int] = {}

    def _place(self, device: str) -> int | None:
        if not self._with_holders or not (holder := self._marks.holder_of.get(device)):
            return None
        if id(holder) not in self._places:
            self._places[id(holder)] = len(self.holders)
            self.holders.append(_holder(holder))
        return self._places[id(holder)]

    def host(self, host: Host) -> MapHost:
        marks, sight = self._marks, self._marks.sight
        names = [name for alike in marks.devices[host.name].values() for name in alike]
        fabric = sight.site.fabric_of.get(host.name)
        return MapHost(
            name=host.name,
            domain="/".join(host.topology.values()),
            model=host.model,
            fabric=fabric.name if fabric else None,
            closed=sight.closed.get(host.name),
            gpus="".join(marks.states.get(name, GpuState.FREE) for name in names),
            holders=list(map(self._place, names)) if self._with_holders else [],
            names=names if host.mig else None,
        )

    def fabric(self, fabric: Fabric) -> MapFabric:
        marks, sight = self._marks, self._marks.sight
        gpus = [
            PooledGpu(
                name=gpu.name,
                model=gpu.model,
                state=marks.states.get(gpu.name, GpuState.FREE),
                holder=self._place(gpu.name),
                allocated=marks.allocated.get(gpu.name),
                attached=sight.attached[gpu.name],
                known=gpu.name not in sight.quarantined,
                effect=describe(sight.effects[gpu.name]) if gpu.name in sight.effects else None,
            )
            for gpu in fabric.gpus
        ]
        return MapFabric(name=fabric.name, slots=fabric.slots, gpus=gpus)


def _holder(holder: Holding | Reservation) -> Holder:
    if isinstance(holder, Reservation):
        return Holder(
            tenant=holder.tenant,
            job=None,
            service_class=holder.service_class,
            reservation=short(holder.name, holder.tenant),
            running=False,
            stop_at=None,
        )
    job, terms = holder.job, holder.terms
    return Holder(
        tenant=job.tenant,
        job=short(job.name, job.tenant),
        service_class=terms.service_class,
        reservation=short(terms.reservation, job.tenant),
        running=holder.run is not None,
        stop_at=to_datetime(holder.stop_at) if holder.stop_at else None,
    )
