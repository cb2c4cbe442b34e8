"""A morning in a pool of three tenants, by hand. Every name of `rival`'s begins with `rival`."""

from decimal import Decimal

from tenure.accounting import Accountant
from tenure.evidence import PacketWriter
from tenure.model import events as ev
from tenure.model.contract import (
    Billing,
    Contract,
    DataClass,
    Preemption,
    Reservation,
    ServiceClass,
    Sharing,
    Start,
    Tenant,
    Topology,
)
from tenure.model.job import Job
from tenure.model.pool import Fabric, Host, Pool, PooledGpu, Prerequisite
from tenure.model.refusal import Exclusion, Layer, Reason, Refusal
from tenure.model.time import MINUTE

START = 1_767_225_600_000


def at(minutes):
    return START + minutes * MINUTE


def _class(name, price, *, within=None, notice=None, **sharing):
    return ServiceClass(
        name=name,
        start=Start(within=within),
        topology=Topology(within="rack"),
        preemption=Preemption(notice=notice),
        billing=Billing(price=Decimal(price), restart="credited"),
        sharing=Sharing(**sharing),
    )


def _host(name, rack, gpus=8, **more):
    return Host(name=name, gpus=gpus, model="H100", topology={"rack": rack}, cost=Decimal("0.987"), **more)


POOL = Pool(
    hosts=(
        _host("h1", "r1", labels={"paid-for-by": "rival"}),
        _host("h2", "r1"),
        _host("rival-host", "rival-rack", gpus=4, labels={"rival-vault": "yes"}),
    ),
    fabrics=(
        Fabric(
            name="f1",
            slots={"h2": 1, "rival-host": 1},
            gpus=(PooledGpu(name="g0", model="L40S", attached="rival-host"),),
        ),
    ),
    prerequisites=(Prerequisite(name="rival-attestation", hosts=("rival-host",)),),
)
CONTRACT = Contract(
    classes={
        "reserved": _class("reserved", "2.00", within=5 * MINUTE, lend_credit=Decimal("0.25")),
        "burst": _class("burst", "1.10", notice=2 * MINUTE, borrow=True),
        "rival-rate": _class("rival-rate", "0.77", within=5 * MINUTE),
    },
    data={"rival-data": DataClass(require={"rival-vault": "yes"})},
    tenants={
        "owner": Tenant(
            name="owner",
            reservations=(
                Reservation(
                    name="owner-1", tenant="owner", service_class="reserved", blocks=2, gpus=8, opens=START
                ),
            ),
        ),
        "guest": Tenant(name="guest"),
        "rival": Tenant(name="rival"),
    },
)


def submit(minute, name, tenant, service_class, gpus=8, screening=None, **more):
    job = Job(name=name, tenant=tenant, service_class=service_class, workers=(gpus,), **more)
    return [ev.JobSubmitted(at(minute), job), ev.JobAdmitted(at(minute), name, screening)]


def start(minute, job, grant, service_class, host, gpus=8, reservation=None, model="H100"):
    names = {host: tuple(f"{host}/{index}" for index in range(gpus))}
    return [
        ev.GrantIssued(at(minute), job, grant, 1, at(minute + 5), service_class, reservation, model, names),
        ev.HostsReady(at(minute), job),
        ev.RunStarted(at(minute), job, service_class, reservation, model, {host: gpus}),
        ev.Progress(at(minute + 1), job, ev.Step.WORKING),
    ]


def finish(minute, job, result="accepted"):
    return [
        ev.Progress(at(minute), job, ev.Step.DONE),
        ev.RunEnded(at(minute), job, ev.Ending.FINISHED),
        ev.JobJudged(at(minute), job, result, "exit-code"),
    ]


def morning(*, until=120, rival_jobs=2):
    """`guest` borrows from `owner` and is preempted; `owner` starts late once; a GPU moves for `guest`."""
    crowded = Refusal(Reason.UNSAFE_LOAN, "tenants.rival.reservations", "rival-0 gone", "3 of 21 GPUs free")
    excluded = (Exclusion(Layer.HARDWARE, "too few GPUs", ("rival-host",)),)
    later = rival_jobs
    events = [ev.Opened(START, ev.VERSION, ev.Provenance.SIMULATED, "contract")]
    events.append(ev.HostsScreened(START, later, excluded))
    for number in range(rival_jobs):
        events += submit(0, f"rival-{number}", "rival", "rival-rate", 1, data="rival-data")
        events += start(0, f"rival-{number}", number, "rival-rate", "rival-host", 1)
        events += finish(20 + number, f"rival-{number}")
    events += [
        *submit(2, "sweep", "guest", "burst", screening=later),
        ev.JobWaiting(at(2), "sweep", crowded),
        *start(3, "sweep", later, "burst", "h1"),
        ev.Progress(at(20), "sweep", ev.Step.CHECKPOINTING),
        ev.Progress(at(21), "sweep", ev.Step.CHECKPOINTED),
        *submit(30, "train", "owner", "reserved", screening=later),
        ev.NoticeGiven(at(30), "sweep", at(32), ev.Cause.RECLAIM, "train"),
        ev.StopOrdered(at(32), "sweep", ev.Cause.RECLAIM),
        ev.RunEnded(at(32), "sweep", ev.Ending.PREEMPTED),
        *start(37, "train", later + 1, "reserved", "h1", reservation="owner-1"),
        *start(40, "sweep", later + 2, "burst", "h2"),
        *finish(55, "sweep"),
        *submit(56, "render", "guest", "burst", 1, model="L40S"),
        ev.EffectIntended(at(56), 1, "detach", "f1", "g0", "rival-host", "render", 1, at(58)),
        ev.EffectUnknown(at(58), 1, "no reply from rival-host"),
        ev.EffectSettled(at(61), 1, "applied", "rival-host no longer shows it"),
        ev.EffectIntended(at(61), 2, "attach", "f1", "g0", "h2", "render", 1, at(63)),
        ev.EffectSettled(at(62), 2, "applied", "both views"),
        ev.GpusReassigned(at(62), "render", (1, 2)),
        *start(62, "render", later + 3, "burst", "h2", 1, model="L40S"),
        ev.HostChanged(at(70), "rival-host", up=False),
        ev.PrerequisiteChanged(at(71), "rival-attestation", ev.Standing.FAILED),
        *finish(80, "render", "rejected"),
        *finish(100, "train"),
        *submit(110, "late", "guest", "burst"),
    ]
    events = sorted((event for event in events if event.at <= at(until)), key=lambda event: event.at)
    waiting = [ev.JobWaiting(at(until), "late", crowded)] if until >= 110 else []
    return [*events, *waiting, ev.Closed(at(until))]


def write(path, events=None, *, pool=POOL, contract=CONTRACT, key=None):
    accountant = Accountant(pool, contract)
    with PacketWriter(path, pool, contract, key=key) as writer:
        for event in morning() if events is None else events:
            writer.record(event)
            accountant.record(event)
        writer.finish(accountant.statement())
    return writer.path
