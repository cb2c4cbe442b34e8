"""Made-up pools and workloads for the benchmarks. All of it is simulated."""

from decimal import Decimal
from random import Random

from tenure.model import contract as c
from tenure.model import scenario as s
from tenure.model.job import Job
from tenure.model.pool import Host, Pool
from tenure.model.time import HOUR, MINUTE, SECOND


def pool(hosts):
    return Pool(hosts=tuple(Host(name=f"h{n}", gpus=8, model="H100") for n in range(hosts)))


def _class(name, within=None, notice=None, priority=0, **sharing):
    return c.ServiceClass(
        name=name,
        start=c.Start(within=within),
        topology=c.Topology(),
        preemption=c.Preemption(notice=notice),
        billing=c.Billing(price=Decimal(2)),
        sharing=c.Sharing(**sharing),
        priority=priority,
    )


RESERVED = _class("reserved", within=5 * MINUTE, overflow="burst")
BURST = _class("burst", notice=2 * MINUTE, borrow=True)
FIXED = _class("fixed")
URGENT = _class("urgent", priority=1)


def contract(blocks_by_tenant, classes=(RESERVED, BURST)):
    def reservations(name, blocks):
        own = c.Reservation(name=name, tenant=name, service_class="reserved", blocks=blocks, gpus=8, opens=0)
        return (own,) if blocks else ()

    tenants = {
        name: c.Tenant(name=name, reservations=reservations(name, n)) for name, n in blocks_by_tenant.items()
    }
    return c.Contract(classes={each.name: each for each in classes}, tenants=tenants)


def job(name, tenant, service_class, workers):
    return Job(name=name, tenant=tenant, service_class=service_class, workers=workers)


SHAPES = {(1,): 52, (2,): 12, (4,): 10, (8,): 18, (8, 8): 5, (8, 8, 8, 8): 3}
"""Workers, and their share of the jobs in percent."""


def busy(hosts, tenants, jobs, load=0.92, seed=1):
    """Every host is reserved. Half the tenants ask for 1.6 times their share, and borrow from the rest.

    Jobs arrive at random, run for two hours on average, and save for 30 s when warned.
    """
    random, names = Random(seed), [f"t{n}" for n in range(tenants)]
    blocks = {name: hosts // tenants + (n < hosts % tenants) for n, name in enumerate(names)}
    mean_gpus = sum(sum(workers) * weight for workers, weight in SHAPES.items()) / 100
    gap = mean_gpus * 2 * HOUR / (load * hosts * 8)
    saves = s.Checkpointing(takes=30 * SECOND, restore=30 * SECOND, on_notice=True)
    owners = random.choices(
        names, [blocks[name] * (4 if n % 2 else 1) for n, name in enumerate(names)], k=jobs
    )
    shapes = random.choices(list(SHAPES), list(SHAPES.values()), k=jobs)
    at, submissions = 0.0, []
    for n, (tenant, workers) in enumerate(zip(owners, shapes, strict=True)):
        at += random.expovariate(1) * gap
        application = s.Application(runtime=SECOND + int(random.expovariate(1) * 2 * HOUR), checkpoint=saves)
        submissions.append(s.Submission(int(at), job(f"j{n}", tenant, "reserved", workers), application))
    return s.Scenario(start=0, pool=pool(hosts), contract=contract(blocks), jobs=tuple(submissions))
