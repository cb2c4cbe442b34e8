"""All of a pool's fabrics for one term, as the leader sees them."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING

from tenure.client import wire
from tenure.drivers.fabric import FabricDriver
from tenure.engine import messages as m
from tenure.engine.records import JobState
from tenure.engine.state import State
from tenure.model.contract import Disposition
from tenure.model.events import GrantIssued
from tenure.model.pool import Pool
from tenure.service.calls import RejectedError
from tenure.service.fabrics.agents import Agents
from tenure.service.fabrics.facts import uuids_of
from tenure.service.fabrics.link import Link
from tenure.service.fabrics.term import Term
from tenure.terms.notice import notice_on_lapse

if TYPE_CHECKING:
    from tenure.service.leader import Leader


_log = logging.getLogger(__name__)


def objections(pool: Pool, drivers: Mapping[str, FabricDriver], *, emulated: bool) -> Iterator[str]:
    for fabric in pool.fabrics:
        if fabric.name not in drivers:
            yield f"the server cannot reach {fabric.name}. Start it with --fabric {fabric.name}=URL"
        elif fabric.driver != drivers[fabric.name].kind:
            yield f"there is no fabric driver named {fabric.driver}"
        for each in (each for each in fabric.configurations if each.qualified):
            which = f"the qualification of {each.model} on fabric {fabric.name}"
            if each.tested is None or not each.versions:
                yield f"{which} has no date or no versions. Make it `listed`, and run `tenure qualify`"
            elif each.emulated != emulated:
                against = "an emulator" if each.emulated else "hardware"
                yield f"{which} was made against {against}, and qualifies nothing else"
    uuids = [gpu.uuid for fabric in pool.fabrics for gpu in fabric.gpus if gpu.uuid]
    yield from (
        f"two pooled GPUs have the UUID {each}" for each in sorted(set(uuids)) if uuids.count(each) > 1
    )
    for fabric in pool.fabrics:
        devices = {gpu.device or gpu.name for gpu in fabric.gpus}
        if len(devices) < len(fabric.gpus) or len(set(map(fabric.machine, fabric.slots))) < len(fabric.slots):
            yield f"two GPUs or two hosts of fabric {fabric.name} go by the same name there"


class Fabrics:
    def __init__(
        self,
        drivers: Mapping[str, FabricDriver],
        term: Term,
        epoch: int,
        wake: Callable[[], None],
        *,
        emulated: bool,
    ) -> None:
        self.drivers, self.term, self.emulated, self._wake = drivers, term, emulated, wake
        self.agents = Agents(epoch, self._host_changed)
        self.links: dict[str, Link] = {}
        self._news: deque[m.Observation] = deque()
        self._changed: deque[str] = deque()
        self._revision = 0

    def close(self) -> None:
        self.term.over.set()

    def _tell(self, news: m.Observation) -> None:
        self._news.append(news)
        self._wake()

    def _host_changed(self, host: str) -> None:
        self._changed.append(host)
        self._wake()

    def obey(self, command: m.Send | m.Look) -> None:
        name = command.fabric if isinstance(command, m.Look) else command.effect.fabric
        if name not in self.links and name in self.drivers:
            self.links[name] = Link(
                name, self.drivers[name], self.term, self.agents, self._tell, emulated=self.emulated
            )
        if isinstance(command, m.Send):
            self.links[name].send(command.effect)
        elif name in self.links:
            self.links[name].look(command.look)
        else:
            self._tell(m.FabricView(name, command.look, None, {}, {}, False))

    def news(self, state: State) -> list[m.Observation]:
        news = [self._news.popleft() for _ in range(len(self._news))]
        hosts = {self._changed.popleft() for _ in range(len(self._changed))}
        if news or hosts or self._revision != state.revision:
            self._revision = state.revision
            news += self._health(state)
            news += [
                m.FabricStirred(each.name) for each in state.site.pool.fabrics if hosts & each.slots.keys()
            ]
        return news

    def _health(self, state: State) -> Iterator[m.GpusSeen]:
        """A GPU that is not enrolled, or that its host does not see, could never be shown ready."""
        for fabric in state.site.pool.fabrics:
            known = state.fabrics[fabric.name]
            for gpu in fabric.gpus:
                host, moving = known.attached[gpu.name], known.effect and known.effect.intent.gpu == gpu.name
                report = self.agents.latest(host) if host and not moving else None
                if not gpu.uuid or not host:
                    yield m.GpusSeen((gpu.name,), bool(gpu.uuid))
                elif report and report.gpus is not None and gpu.uuid not in report.released:
                    yield m.GpusSeen(
                        (gpu.name,), any(each.uuid == gpu.uuid and not each.lost for each in report.gpus)
                    )


def _check_host(leader: "Leader", host: str) -> None:
    site = leader.state.site
    if leader.cluster and host not in site.hosts:
        raise RejectedError("missing", "no_such_host", "the pool has no host of this name")
    if not leader.cluster and host not in site.fabric_of:
        raise RejectedError("missing", "no_such_host", "no fabric of the pool reaches a host of this name")


def hear(leader: "Leader", host: str, report: wire.HostReport) -> Future[None] | None:
    """From any thread. Returns what to wait on for new orders, unless there are some already."""
    _check_host(leader, host)
    if report.emulated != leader.fabrics.emulated:
        cause = f"this host is {'emulated' if report.emulated else 'real'}, and the pool is not"
        raise RejectedError("conflict", "wrong_provenance", cause)
    for lease in report.enforced:
        _log.warning("a host enforced a lease", extra={"host": host, "grant": lease})
    return leader.fabrics.agents.hear(host, report)


def orders(leader: "Leader", host: str) -> wire.HostOrders:
    state, fabrics = leader.state, leader.fabrics
    _check_host(leader, host)
    # Read first, so that the orders are at least as new as it says.
    serial, uuids, release = fabrics.agents.serial(host), dict[str, str](), list[str]()
    if fabric := state.site.fabric_of.get(host):
        known, link = state.fabrics[fabric.name], fabrics.links.get(fabric.name)
        uuids, intent = uuids_of(fabric, known), known.effect.intent if known.effect else None
        detaching = intent and intent.kind == "detach" and intent.host == host and intent.gpu in uuids
        if intent and detaching and not (link and link.taken_back == intent.effect):
            release = [uuids[intent.gpu]]

    def cards(job: JobState, grant: GrantIssued) -> list[str]:
        """In a cluster the grant's names prove nothing, and another job's processes must never be ended."""
        if leader.cluster:
            return list(job.uuids.get(host, ()))
        return [uuids[gpu] for gpu in grant.gpus.get(host, ()) if gpu in uuids]

    leases = [
        wire.Lease(
            id=str(job.grant.grant),
            gpus=held,
            lasts_ms=job.terms.lease,
            notice_ms=notice_on_lapse(job.terms),
        )
        for job in map(state.jobs.__getitem__, leader.engine.allocator.running_on({host}, set()))
        if job.grant and job.terms.disposition is not Disposition.FINISH and (held := cards(job, job.grant))
    ]
    return wire.HostOrders(epoch=state.epoch, serial=serial, release=release, leases=leases)
