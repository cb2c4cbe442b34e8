"""Every prerequisite, and what each that does not hold has closed."""

from collections.abc import Iterator
from functools import cache, reduce
from heapq import nsmallest
from operator import or_
from typing import Final, Literal

from tenure.allocator.records import Want
from tenure.client.wire.overview import Closure, LapsingLease
from tenure.engine.authority import CLUSTER, edits_of
from tenure.engine.records import JobState
from tenure.engine.stages import Stage
from tenure.model.pool import Fabric, Prerequisite
from tenure.model.time import Instant, to_datetime
from tenure.service.fabrics.facts import fabric_named
from tenure.service.leader import Leader
from tenure.service.names import short

_NAMED: Final = 20

_Closes = Literal["everything", "hosts", "fabric", "moves", "data"]


def names(leader: Leader) -> list[str]:
    return list(_scopes(leader))


def _scopes(leader: Leader) -> dict[str, Prerequisite]:
    fabrics, scopes = leader.state.site.pool.fabrics, leader.authority.scopes
    edits = [Prerequisite(name=edits_of(each.name), fabric=each.name) for each in fabrics]
    in_a_cluster = leader.driver.identity.startswith("kubernetes")
    return {each.name: each for each in (*scopes.values(), *edits) if each.name != CLUSTER or in_a_cluster}


def closure(leader: Leader, name: str) -> Closure | None:
    """None if new terms have dropped it since."""
    if not (scope := _scopes(leader).get(name)):
        return None
    state, closes = leader.state, _closes(scope)
    lacking, attested = state.lacking.get(name), state.attested.get(name)
    own = scope in state.site.pool.prerequisites
    held_up = _held_up(leader, scope) if lacking and not state.observed else []
    runs = list(_runs(leader, name)) if lacking else []
    soonest = nsmallest(_NAMED, runs, key=lambda job: job.terms.lease)
    return Closure(
        name=name,
        kind="built_in" if not own else "probe" if scope.probe else "attestation",
        standing=lacking.standing.value if lacking else "holds",
        since=to_datetime(lacking.at) if lacking else None,
        attested_by=attested.by if attested else None,
        until=to_datetime(attested.until) if attested else None,
        closes=closes,
        hosts=list(scope.hosts),
        fabric=scope.fabric,
        data=scope.data,
        gpus=_gpus(leader, scope) if lacking and closes != "moves" else 0,
        held_up=len(held_up),
        jobs=held_up[:_NAMED],
        running=len(runs),
        leases=[_lease(job, lacking.at) for job in soonest] if lacking else [],
    )


def _closes(scope: Prerequisite) -> _Closes:
    if scope.fabric:
        return "moves" if scope.name == edits_of(scope.fabric) else "fabric"
    return "hosts" if scope.hosts else "data" if scope.data else "everything"


def _fabric(leader: Leader, scope: Prerequisite) -> Fabric | None:
    return fabric_named(leader.state, scope.fabric) if scope.fabric else None


def _gpus(leader: Leader, scope: Prerequisite) -> int:
    state, hosts = leader.state, set(scope.hosts)
    if _closes(scope) == "everything":
        return state.site.pool.gpus
    pooled = (
        name == scope.fabric or host in hosts
        for name, fabric in state.fabrics.items()
        for host in fabric.attached.values()
    )
    return sum(state.site.hosts[host].gpus for host in hosts) + sum(pooled)


def _held_up(leader: Leader, scope: Prerequisite) -> list[str]:
    allocator, fabric = leader.engine.allocator, _fabric(leader, scope)
    named = allocator.capacity.named
    hosts = named if _closes(scope) == "everything" else (*scope.hosts, *(fabric.slots if fabric else ()))
    closed = reduce(or_, (1 << named[host].index for host in hosts), 0)

    @cache
    def affects(want: Want) -> bool:
        return bool(scope.data and scope.data == want.needs.data) or any(
            eligible & closed for eligible in want.hosts.values()
        )

    return [name for name, each in allocator.tickets.items() if not each.hold and affects(each.want)]


def _runs(leader: Leader, name: str) -> Iterator[JobState]:
    """A lease runs from when the first of its prerequisites was lost, so it counts under that one."""
    over = leader.authority.over
    for job in leader.state.jobs.values():
        lost = job.grant and job.stage is Stage.RUNNING and over(job.spec, job.grant.gpus)
        if lost and lost.name == name:
            yield job


def _lease(job: JobState, since: Instant) -> LapsingLease:
    return LapsingLease(
        tenant=job.spec.tenant,
        job=short(job.spec.name, job.spec.tenant),
        lapses=to_datetime(since + job.terms.lease),
        lapsed=job.lapsed,
        disposition=job.terms.disposition.value,
    )
