"""A first offer of reservations to the accounts of a history, to be edited and rehearsed."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from tenure.formats.importers.assumed import BURST, RESERVED, reserved_and_burst
from tenure.formats.importers.imported import Assumption
from tenure.formats.spelling import listed
from tenure.model.contract import Contract, Reservation, Tenant
from tenure.model.errors import InputError, Problem
from tenure.model.job import Job
from tenure.model.pool import Pool
from tenure.model.scenario import Scenario
from tenure.model.time import Duration, Instant


class _Hosts(NamedTuple):
    """Hosts that are alike."""

    model: str
    gpus: int
    many: int

    def __str__(self) -> str:
        return f"{self.gpus} x {self.model}"

    def suit(self, job: Job) -> bool:
        return not job.slice and job.model in (None, self.model) and max(job.workers) <= self.gpus


def with_reservations(scenario: Scenario, end: Instant) -> tuple[Scenario, list[Assumption]]:
    hosts = _commonest(scenario.pool)
    blocks = _mean_demand(scenario, end - scenario.start, hosts)
    if not blocks:
        cause = f"no account kept a whole host ({hosts}) busy on average"
        raise InputError(
            Problem(cause, "Leave out --reserve, and write smaller reservations in contract.yaml.")
        )
    tenants = {name: Tenant(name=name) for name in scenario.contract.tenants}
    for name, count in blocks.items():
        reservation = Reservation(
            name=f"{name}-1",
            tenant=name,
            service_class=RESERVED,
            blocks=count,
            gpus=hosts.gpus,
            model=hosts.model,
            opens=scenario.start,
        )
        tenants[name] = Tenant(name=name, reservations=(reservation,))

    def classed(job: Job) -> Job:
        return replace(job, service_class=RESERVED if job.tenant in blocks and hosts.suit(job) else BURST)

    classes, terms = reserved_and_burst()
    sizes = listed(f"{name} {count}" for name, count in blocks.items())
    assumptions = [
        Assumption(
            "reservations",
            f"each account's mean demand, rounded down to whole hosts: {sizes}. "
            f"That is {sum(blocks.values()):,} of the {hosts.many:,} hosts with {hosts}",
        ),
        Assumption(
            "classes", "whatever its QOS, a job is reserved if its account has a host for it, or else burst"
        ),
        Assumption("period", "it ends with the history, so that every policy bills the same time"),
    ]
    offered = replace(
        scenario,
        end=end,
        contract=Contract(classes=classes, tenants=tenants),
        jobs=tuple(replace(each, job=classed(each.job)) for each in scenario.jobs),
    )
    return offered, [*assumptions, *terms]


def _commonest(pool: Pool) -> _Hosts:
    kinds = Counter(
        (host.model, host.gpus) for host in pool.hosts if host.model and not (host.mig or host.taints)
    )
    if not kinds:
        raise InputError(Problem("no host has only whole GPUs of its own to reserve", "Leave out --reserve."))
    alike = (_Hosts(model, gpus, many) for (model, gpus), many in kinds.items())
    return max(alike, key=lambda hosts: hosts.gpus * hosts.many)


def _mean_demand(scenario: Scenario, period: Duration, hosts: _Hosts) -> dict[str, int]:
    used: Counter[str] = Counter()
    for each in scenario.jobs:
        if hosts.suit(each.job):
            used[each.job.tenant] += each.job.gpus * each.application.runtime
    # Jobs that would suit these hosts may have run on others too, and then there are too few for all.
    per_host = max(period * hosts.gpus, -(-used.total() // hosts.many), 1)
    return {name: count for name, total in used.most_common() if (count := total // per_host)}
