"""As much of a pool and a contract as one tenant's events are judged by, and no more."""

from collections.abc import Iterable
from functools import partial
from itertools import count

import msgspec
from msgspec.structs import replace

from tenure.model.contract import Contract, Reservation, Tenant
from tenure.model.events import Event, JobSubmitted, RunStarted
from tenure.model.job import Job
from tenure.model.pool import Fabric, Host, Pool, PooledGpu
from tenure.terms.eligibility import Needs, Site, needs_of
from tenure.terms.selectors import keys_in


class Used:
    """The names that a tenant's reservations, jobs and runs refer to."""

    def __init__(self, tenant: Tenant | None = None, events: Iterable[Event] = ()) -> None:
        self.classes: set[str] = set()
        self.data: set[str | None] = set()
        self.slices: set[str | None] = set()
        self.labels: set[str] = set()
        self.hosts: set[str] = set()
        if tenant:
            self.add_tenant(tenant)
        for event in events:
            self.add(event)

    def add_tenant(self, tenant: Tenant) -> None:
        self.classes.update(tenant.classes or ())
        for reservation in tenant.reservations:
            self._add(reservation)

    def add(self, event: Event) -> None:
        if isinstance(event, JobSubmitted):
            self._add(event.spec)
        elif isinstance(event, RunStarted):
            self.classes.add(event.service_class)
            self.hosts.update(event.hosts)

    def covers(self, event: JobSubmitted | RunStarted) -> bool:
        if isinstance(event, RunStarted):
            return event.service_class in self.classes and self.hosts.issuperset(event.hosts)
        job = event.spec
        named = job.service_class in self.classes and job.data in self.data and job.slice in self.slices
        return named and self.labels.issuperset((*(job.require or ()), *keys_in(job.select)))

    def labels_tested(self, contract: Contract) -> set[str]:
        rules = (data for name, data in contract.data.items() if name in self.data)
        return self.labels | {key for data in rules for key in data.require}

    def _add(self, asker: Job | Reservation) -> None:
        self.classes.add(asker.service_class)
        self.data.add(asker.data)
        self.slices.add(asker.slice)
        self.labels.update(asker.require or (), keys_in(asker.select) if isinstance(asker, Job) else ())


def plain_host(host: Host, labels: set[str]) -> Host:
    return replace(host, cost=None, labels={key: host.labels[key] for key in host.labels if key in labels})


def tenant_terms(site: Site, tenant: Tenant, used: Used) -> tuple[Pool, Contract]:
    contract, plain = (
        _contract(site.contract, tenant, used),
        partial(plain_host, labels=used.labels_tested(site.contract)),
    )
    shapes = {_shape(site, name, plain(site.hosts[name])) for name in used.hosts & site.hosts.keys()}
    aliases = (alias for number in count(1) if (alias := f"unnamed-{number}") not in site.hosts)
    blocks = {needs_of(each, site.contract) for each in tenant.reservations}
    unweighed = used.slices
    hosts: dict[str, Host] = {}  # By the name that each has in the whole pool.
    for host in site.pool.hosts:
        # A slice of no named model counts as one of the first host that has such a slice.
        weighs = unweighed & {profile for card in host.mig for profile in card}
        unweighed = unweighed - weighs
        shape = _shape(site, host.name, plain(host))
        if host.name in used.hosts:
            hosts[host.name] = plain(host)
        elif weighs or (shape not in shapes and any(_suits(site, host, needs) for needs in blocks)):
            shapes.add(shape)
            hosts[host.name] = _unnamed(plain(host), next(aliases))
    fabrics = (_fabric(each, hosts) for each in site.pool.fabrics if hosts.keys() & each.slots.keys())
    return Pool(hosts=tuple(hosts.values()), handover=site.pool.handover, fabrics=tuple(fabrics)), contract


def _contract(whole: Contract, tenant: Tenant, used: Used) -> Contract:
    names = used.classes & whole.classes.keys()
    while overflows := {each for name in names if (each := whole.classes[name].sharing.overflow)} - names:
        names |= overflows
    return replace(
        whole,
        classes={name: terms for name, terms in whole.classes.items() if name in names},
        data={name: rules for name, rules in whole.data.items() if name in used.data},
        tenants={tenant.name: tenant},
    )


def _suits(site: Site, host: Host, needs: Needs) -> bool:
    """A block's size and models depend on every kind of host that could hold it, used or not."""
    return any(map(needs.accepts, site.models_at(host))) and not site.objection(host, needs)


def _unnamed(host: Host, alias: str) -> Host:
    return replace(host, name=alias, topology=dict.fromkeys(host.topology, "unnamed"))


def _shape(site: Site, name: str, host: Host) -> bytes:
    fabric = site.fabric_of.get(name)
    return msgspec.json.encode([_unnamed(host, ""), fabric and (fabric.name, fabric.slots[name])])


def _fabric(whole: Fabric, hosts: dict[str, Host]) -> Fabric:
    """With enough GPUs of each model to fill any one of these hosts."""
    slots = {host.name: whole.slots[name] for name, host in hosts.items() if name in whole.slots}
    by_model: dict[str, list[PooledGpu]] = {}
    for gpu in whole.gpus:
        by_model.setdefault(gpu.model, []).append(gpu)
    models = [gpu.model for alike in by_model.values() for gpu in alike[: max(slots.values())]]
    gpus = tuple(
        PooledGpu(name=f"{whole.name}-unnamed-{n}", model=model) for n, model in enumerate(models, 1)
    )
    return replace(whole, slots=slots, gpus=gpus, configurations=())
