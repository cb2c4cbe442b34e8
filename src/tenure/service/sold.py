"""What has been sold stays sold: the parts of a contract and a pool that new terms may not touch."""

from collections import Counter
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from tenure.engine.state import State
from tenure.model.answers import Finding
from tenure.model.contract import Contract, Reservation, ServiceClass
from tenure.model.pool import Host, Pool
from tenure.model.time import Instant, or_forever
from tenure.report.words import some
from tenure.terms.eligibility import Site, needs_of


def merged(
    old: Contract, new: Contract, agreed: Collection[str], now: Instant
) -> tuple[Contract, list[Finding]]:
    """What is sold stays sold. A reservation that the new contract leaves out is kept, unless it is agreed to
    end; a tenant that it leaves out keeps its bills, and may submit nothing more."""
    asked, sold = {r.name: r for r in new.reservations}, {r.name: r for r in old.reservations}
    errors = [
        Finding("no_such_reservation", "agreed", f"There is no reservation {name}.")
        for name in agreed
        if name not in sold
    ]
    reservations = []
    for name, own in sold.items():
        wanted = _as_of(now, own, asked.get(name)) if name in asked or name in agreed else own
        if objection := _objection(own, wanted, now, agreed=name in agreed):
            errors.append(Finding("promised", f"tenants.{own.tenant}.reservations", objection))
        reservations.append(own if objection else wanted)
    fresh = (each for name, each in asked.items() if name not in sold and or_forever(each.closes) > now)
    reservations += [replace(each, opens=max(now, each.opens)) for each in fresh]
    tenants = {name: replace(each, classes=()) for name, each in old.tenants.items()} | new.tenants
    own_ones: dict[str, list[Reservation]] = {name: [] for name in tenants}
    for each in reservations:
        own_ones[each.tenant].append(each)
    tenants = {name: replace(each, reservations=tuple(own_ones[name])) for name, each in tenants.items()}
    return replace(new, tenants=tenants), errors


def too_late(old: Contract, new: Contract, now: Instant) -> list[Finding]:
    """A warning of the reservations that `merged` leaves out."""
    sold = {each.name for each in old.reservations}
    names = [
        each.name for each in new.reservations if each.name not in sold and or_forever(each.closes) <= now
    ]
    message = f"These reservations would have closed already, and are left out: {some(names)}."
    return [Finding("past", "tenants", message)] if names else []


def _as_of(now: Instant, own: Reservation, wanted: Reservation | None) -> Reservation:
    """The past cannot be changed, so a time in it stands for the one on record."""
    if not wanted:
        return replace(own, opens=min(own.opens, now), closes=min(or_forever(own.closes), now))
    opens = own.opens if max(own.opens, wanted.opens) <= now else max(now, wanted.opens)
    if wanted.closes is None or wanted.closes > now:
        return replace(wanted, opens=opens)
    return replace(wanted, opens=opens, closes=min(or_forever(own.closes), now))


def _objection(own: Reservation, wanted: Reservation, now: Instant, *, agreed: bool) -> str | None:
    if wanted == own:
        return None
    moved = wanted.opens != own.opens and own.opens <= now
    if moved or replace(wanted, opens=own.opens, closes=own.closes) != own or or_forever(own.closes) <= now:
        return (
            f"Reservation {own.name} is sold, and only the part of its window that is to come can change. "
            "End it, and add one under another name."
        )
    return (
        None if agreed else f"Reservation {own.name} is sold. If its tenant agrees, add --agreed {own.name}."
    )


def conflicts(state: State, pool: Pool, contract: Contract) -> Iterator[Finding]:
    old = state.site
    if old.contract.tenants and contract.currency != old.contract.currency:
        yield Finding("fixed", "currency", f"The ledger's currency is {old.contract.currency}, for good.")
    yield from _of_fabrics(state, pool)
    for name in contract.tenants:
        if "/" in name or name in (".", ".."):
            yield Finding("name", f"tenants.{name}", "A tenant's name must be able to stand in a URL's path.")
    yield from dict.fromkeys(_of_reservations(state, contract))
    yield from dict.fromkeys(_of_jobs(state, Site(pool, old.contract), contract))


def _of_fabrics(state: State, pool: Pool) -> Iterator[Finding]:
    """Where a GPU is attached is the ledger's to say, so `attached` counts only for a new one."""
    new = {each.name: each for each in pool.fabrics}
    held = {
        gpu for job in state.jobs.values() if job.grant for names in job.grant.gpus.values() for gpu in names
    }
    for old in state.site.pool.fabrics:
        known, fabric, clause = state.fabrics[old.name], new.get(old.name), f"fabrics.{old.name}"
        if not fabric:
            yield Finding("fixed", clause, "A fabric stays in the pool, even with no GPU left on it.")
            continue
        if fabric != old and known.effect and not known.effect.unknown:
            yield Finding("busy", clause, "A GPU is being moved. Try again when it has arrived.")
        gpus, moving = {gpu.name: gpu for gpu in fabric.gpus}, known.effect.intent if known.effect else None
        for gpu in old.gpus:
            changed = gpu.name not in gpus or replace(gpus[gpu.name], attached=gpu.attached) != gpu
            if changed and gpu.name in held:
                yield Finding("in_use", clause, f"{gpu.name} is granted, and must stay as it is.")
            elif moving and moving.gpu == gpu.name and gpu.name not in {*gpus, *known.resolving}:
                yield Finding("in_use", clause, f"A call may still move {gpu.name}. Resolve it first.")
        places = Counter(known.attached.get(name, gpu.attached) for name, gpu in gpus.items())
        places.update([moving.host] if moving and moving.kind == "attach" else [])
        for host in (host for host, count in places.items() if host and count > fabric.slots.get(host, 0)):
            yield Finding("in_use", clause, f"{host} has more GPUs attached than it would have slots.")
        if moving and moving.gpu in gpus and moving.host not in fabric.slots:
            yield Finding(
                "in_use", clause, f"An effect at {moving.host} is unknown, so the fabric must reach it."
            )


def _promises(terms: ServiceClass) -> object:
    sharing = terms.sharing
    return terms.start, terms.topology, terms.preemption, terms.billing, sharing.lend, sharing.lend_credit


def _of_reservations(state: State, contract: Contract) -> Iterator[Finding]:
    old = state.site.contract
    for own in contract.reservations:
        name, data = own.service_class, own.data
        stands = own.name in state.dues.blocks and or_forever(own.closes) > state.now
        if name not in contract.classes or (data and data not in contract.data):
            lost = f"classes.{name}" if name not in contract.classes else f"data.{data}"
            yield Finding("in_use", lost, f"It must stay, since reservation {own.name} was sold under it.")
        elif stands and name not in _allowed(contract, own.tenant):
            message = (
                f"It pays for reservation {own.name}, so it must keep class {name} until that has ended."
            )
            yield Finding("promised", f"tenants.{own.tenant}", message)
        elif stands and _promises(old.classes[name]) != _promises(contract.classes[name]):
            remedy = "Put the new terms in a new class."
            yield Finding(
                "promised", f"classes.{name}", f"Reservation {own.name} was sold under it. {remedy}"
            )
        elif stands and data and old.data[data] != contract.data[data]:
            yield Finding("promised", f"data.{data}", f"Reservation {own.name} was sold under its rules.")


def _allowed(contract: Contract, tenant: str) -> Collection[str]:
    classes = contract.tenants[tenant].classes
    return contract.classes if classes is None else classes


def _hardware(host: Host) -> object:
    return host.gpus, host.model, host.mig, host.millicpus, host.memory_bytes


def _of_jobs(state: State, site: Site, contract: Contract) -> Iterator[Finding]:
    """`site` is the new pool under the old contract, by which the runs that stand are judged."""
    for job in state.jobs.values():
        spec, grant = job.spec, job.grant
        names = {spec.service_class, job.terms.name, grant.service_class if grant else spec.service_class}
        lost = [f"classes.{name}" for name in sorted(names - contract.classes.keys())]
        lost += [f"data.{spec.data}"] if spec.data and spec.data not in contract.data else []
        yield from (
            Finding("in_use", each, "It must stay until the jobs that name it are over.") for each in lost
        )
    for name, host in changed_under_jobs(state, site):
        message = f"{name} runs there and needs it as it is. Cordon the host, and let it drain."
        yield Finding("in_use", f"hosts.{host}", message)


def changed_under_jobs(state: State, site: Site) -> Iterator[tuple[str, str]]:
    """Each job, with a host of its grant that would no longer do."""
    old = state.site
    for name, job in state.jobs.items():
        for host in state.hosts_of(job):
            was, now = old.hosts[host], site.hosts.get(host)
            if was == now and site.fabric_of.get(host) == old.fabric_of.get(host):
                continue
            needs = needs_of(job.spec, old.contract, job.grant.service_class if job.grant else None)
            ruled_out = now and site.objection(now, needs) and not old.objection(was, needs)
            if not now or _hardware(now) != _hardware(was) or ruled_out:
                yield name, host
