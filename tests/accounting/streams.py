"""Small pools, contracts and event streams, written by hand. Times are minutes."""

from decimal import Decimal

from tenure.accounting import account
from tenure.model import events as e
from tenure.model.contract import (
    Billing,
    Contract,
    Preemption,
    Reservation,
    ServiceClass,
    Sharing,
    Start,
    Tenant,
    Topology,
)
from tenure.model.job import Job
from tenure.model.pool import Host, Pool
from tenure.model.time import MINUTE

POOL = Pool(
    hosts=tuple(
        Host(name=f"h{n}", gpus=8, model="H100", topology={"rack": f"r{(n + 1) // 2}"}) for n in (1, 2, 3, 4)
    )
)


def reserved(**terms):
    usual = {
        "start": Start(within=5 * MINUTE, late_credit=Decimal(6)),
        "topology": Topology(within="rack"),
        "preemption": Preemption(notice=None),
        "billing": Billing(price=Decimal(2)),
        "sharing": Sharing(overflow="burst"),
    }
    return ServiceClass(name="reserved", **usual | terms)


def burst(**terms):
    usual = {
        "start": Start(within=None),
        "topology": Topology(),
        "preemption": Preemption(notice=2 * MINUTE),
        "billing": Billing(price=Decimal("1.20")),
        "sharing": Sharing(borrow=True),
    }
    return ServiceClass(name="burst", **usual | terms)


def window(tenant="a", blocks=1, opens=0, closes=240, **more):
    usual = {"name": f"{tenant}-1", "service_class": "reserved", "gpus": 8}
    return Reservation(
        tenant=tenant, blocks=blocks, opens=opens * MINUTE, closes=closes * MINUTE, **usual | more
    )


def contract(*parts, currency="USD"):
    """Tenants a, b and c, with the classes and reservations given; the usual classes otherwise."""
    classes = [reserved(), burst(), *(each for each in parts if isinstance(each, ServiceClass))]
    windows = [each for each in parts if isinstance(each, Reservation)]
    tenants = {
        name: Tenant(name=name, reservations=tuple(each for each in windows if each.tenant == name))
        for name in "abc"
    }
    return Contract(currency=currency, classes={each.name: each for each in classes}, tenants=tenants)


class Stream:
    """Events may be added in any order of time; within an instant they keep the order of adding."""

    def __init__(self, terms=None, pool=POOL, provenance=e.Provenance.SIMULATED):
        self.contract, self.pool = terms or contract(), pool
        self._events = [e.Opened(0, e.VERSION, provenance, "by hand")]
        self._jobs = {}

    def add(self, kind, at, *args, **more):
        self._events.append(kind(round(at * MINUTE), *args, **more))
        return self

    def submit(self, at, job, tenant="b", service_class="burst", workers=(8,), held=False, **more):
        self._jobs[job] = Job(name=job, tenant=tenant, service_class=service_class, workers=workers, **more)
        return self.add(e.JobSubmitted, at, self._jobs[job], held)

    def place(self, at, job, hosts=None, under=None, service_class=None, model="H100"):
        spec = self._jobs[job]
        hosts = hosts or {"h1": spec.gpus}
        return self.add(e.RunStarted, at, job, service_class or spec.service_class, under, model, hosts)

    def start(self, at, job, *args, startup=0, **more):
        return self.place(at, job, *args, **more).add(e.Progress, at + startup, job, e.Step.WORKING)

    def checkpoint(self, at, until, job):
        self.add(e.Progress, at, job, e.Step.CHECKPOINTING)
        return self.add(e.Progress, until, job, e.Step.CHECKPOINTED)

    def warn(self, at, job, stop_at):
        return self.add(e.NoticeGiven, at, job, stop_at * MINUTE, e.Cause.RECLAIM)

    def kill(self, at, job):
        return self.add(e.StopOrdered, at, job, e.Cause.RECLAIM).end(at, job, "preempted")

    def end(self, at, job, ended, **more):
        return self.add(e.RunEnded, at, job, e.Ending(ended), **more)

    def finish(self, at, job, result="accepted"):
        return self.end(at, job, "finished").add(e.JobJudged, at, job, result, "exit-code")

    def events(self, close=None):
        events = sorted(self._events, key=lambda event: event.at)
        return [*events, e.Closed(events[-1].at if close is None else close * MINUTE)]

    def statement(self, close=None):
        return account(self.pool, self.contract, self.events(close))


def minutes(statement):
    """GPU time by kind, as minutes of 8 GPUs."""
    return {kind: gpu_ms / 8 / MINUTE for kind, gpu_ms in statement.scorecard.gpu_ms.items() if gpu_ms}


def invoice(statement, tenant):
    return next(each for each in statement.invoices if each.tenant == tenant)


def credits(statement, tenant="b"):
    """Credited time by kind, as minutes of 8 GPUs, with the clause's last words."""
    lines = [line for line in invoice(statement, tenant).lines if line.category == "credit"]
    return [(line.kind, line.gpu_ms / 8 / MINUTE, line.clause.split(".", 2)[2]) for line in lines]
