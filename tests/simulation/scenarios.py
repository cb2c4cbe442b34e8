"""Random pools, contracts and jobs, small and busy. Times fall on a coarse grid, so that many coincide."""

from decimal import Decimal
from random import Random

from msgspec.structs import replace

from tenure.engine.check import check
from tenure.model import contract as c
from tenure.model import pool as p
from tenure.model import scenario as s
from tenure.model.job import Job
from tenure.model.time import HOUR, MINUTE, SECOND

START = 1_767_225_600_000
LAYOUTS = [("1g.10gb",) * 7, ("3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb")]


def sound_scenario(seed, *, fabric=False, most_jobs=70):
    """One whose contract passes `check`: reservations are offered at random, and kept if it still does."""
    random = Random(seed)
    pool = _pool(random, fabric)
    contract = _contract(random, pool)
    for index in range(random.randint(1, 9)):
        asked = _reservation(random, pool, contract, index)
        tenant = contract.tenants[asked.tenant]
        tenant = replace(tenant, reservations=(*tenant.reservations, asked))
        larger = replace(contract, tenants={**contract.tenants, tenant.name: tenant})
        if check(pool, larger, START, failures=False).passed:
            contract = larger
    jobs = tuple(_submission(random, pool, contract, index) for index in range(random.randint(15, most_jobs)))
    return s.Scenario(start=START, pool=pool, contract=contract, jobs=jobs)


def oversold_scenario(seed, *, fabric=False):
    random, scenario = Random(-seed), sound_scenario(seed, fabric=fabric)
    tenants = dict(scenario.contract.tenants)
    for index in range(20, 24):
        asked = _reservation(random, scenario.pool, scenario.contract, index)
        tenant = tenants[asked.tenant]
        tenants[tenant.name] = replace(tenant, reservations=(*tenant.reservations, asked))
    return replace(scenario, contract=replace(scenario.contract, tenants=tenants))


def _minutes(random, *choices):
    return int(random.choice(choices) * MINUTE)


def _pool(random, fabric):
    mixed, with_cpus, with_mig = random.random() < 0.3, random.random() < 0.3, random.random() < 0.15
    hosts = []
    for index in range(random.randint(2, 4 if fabric else 7)):
        model = random.choice(["H100", "L40S"]) if mixed else "H100"
        gpus = random.choice([0, 0, 0, 2] if fabric else [4, 8, 8, 8])
        hosts.append(
            p.Host(
                name=f"h{index}",
                gpus=gpus,
                model=model if gpus else None,
                topology={"rack": f"r{index // random.choice([2, 2, 3])}"},
                labels={"region": random.choice(["eu", "eu", "us"])},
                cost=Decimal(random.choice([1, 1, 2])),
                millicpus=random.choice([32_000, 64_000]) if with_cpus else None,
                mig=(random.choice(LAYOUTS),) if with_mig and model == "H100" and gpus else (),
            )
        )
    maintenance = ()
    if random.random() < 0.25:
        opens = START + _minutes(random, 30, 60, 100)
        maintenance = (p.Maintenance(hosts=(random.choice(hosts).name,), opens=opens, closes=opens + HOUR),)
    return p.Pool(
        hosts=tuple(hosts),
        handover=_minutes(random, 0, 0, 0, 0.5, 1),
        maintenance=maintenance,
        fabrics=(_fabric(random, hosts, mixed),) if fabric else (),
        prerequisites=(p.Prerequisite(name="attested", hosts=("h1",)),) if fabric else (),
    )


def _fabric(random, hosts, mixed):
    slots = {host.name: random.choice([2, 4]) for host in hosts[: random.randint(2, len(hosts))]}
    seats = [name for name, count in slots.items() for _ in range(count)] + [None, None]
    random.shuffle(seats)
    models = ["H100", "L40S"] if mixed else ["H100"]
    gpus = [p.PooledGpu(name=f"g{n}", model=random.choice(models), attached=at) for n, at in enumerate(seats)]
    qualified = tuple(name for name in slots if random.random() < 0.9)
    return p.Fabric(
        name="f1",
        slots=slots,
        gpus=tuple(gpus[: random.randint(2, 6)]),
        timing=p.Timing(
            detach=random.choice([10, 30]) * SECOND, attach=30 * SECOND, ready=_minutes(random, 0, 1)
        ),
        configurations=tuple(
            p.Configuration(
                hosts=qualified, model=model, evidence=p.Evidence.QUALIFIED, versions={"firmware": "1"}
            )
            for model in models
        ),
    )


def _class(random, name, *, within=None, notice=None, **sharing):
    return c.ServiceClass(
        name=name,
        start=c.Start(within=within),
        topology=c.Topology(within=random.choice(["any", "any", "any", "rack", "rack", "host"])),
        preemption=c.Preemption(
            notice=notice,
            min_run=_minutes(random, 0, 0, 0, 4, 20),
            checkpoint=random.choice(["tenant", "operator"]),
        ),
        billing=c.Billing(price=Decimal("1.30"), basis=random.choice(["held", "held", "accepted"])),
        sharing=c.Sharing(**sharing),
        priority=random.choice([0, 0, 1, 2]),
        disposition=random.choice(list(c.Disposition)),
    )


def _contract(random, pool):
    def reserved(name):
        within = _minutes(random, 0, 2, 5, 5, 10, 30) if random.random() < 0.95 else None
        overflow = random.choice(["burst", "burst", "slow", "fixed", None])
        return _class(random, name, within=within, lend=random.random() < 0.85, overflow=overflow)

    promised = _minutes(random, 0, 3, 10, 40)
    classes = [
        reserved("gold"),
        reserved("silver"),
        _class(random, "burst", notice=_minutes(random, 0, 1, 2), borrow=True),
        _class(random, "slow", notice=_minutes(random, 3, 10), borrow=random.random() < 0.7),
        _class(random, "fixed", borrow=random.random() < 0.3),
        _class(
            random,
            "urgent",
            within=promised,
            notice=random.choice([None, MINUTE]),
            borrow=random.random() < 0.5,
        ),
    ]

    def cap():
        return random.choice([None] * 7 + [max(1, pool.gpus // 3)])

    tenants = [
        c.Tenant(name=name, max_gpus=cap(), max_borrowed=cap(), max_lent=cap(), weight=random.randint(1, 3))
        for name in "abcd"
    ]
    return c.Contract(
        half_life=_minutes(random, 2, 60, 1440),
        classes={each.name: each for each in classes},
        data={"restricted": c.DataClass(require={"region": "eu"})},
        tenants={each.name: each for each in tenants},
    )


def _needs(random, pool):
    profiles = sorted({profile for host in pool.hosts for card in host.mig for profile in card})
    return {
        "model": random.choice([None] * 6 + ["H100"]),
        "slice": random.choice(profiles) if profiles and random.random() < 0.3 else None,
        "data": random.choice([None] * 8 + ["restricted"]),
    }


def _reservation(random, pool, contract, index):
    opens = START + _minutes(random, 0, 0, 0, 0, 20, 60, 120)
    return c.Reservation(
        name=f"r{index}",
        tenant=random.choice("abc"),
        service_class=random.choice(["gold", "gold", "silver"]),
        blocks=random.choice([1, 1, 2, 3]),
        gpus=random.choice([1, 1, 2] if pool.fabrics else [2, 4, 4, 8, 8]),
        opens=opens,
        closes=opens + _minutes(random, 5, 40, 60, 120, 300) if random.random() < 0.7 else None,
        **_needs(random, pool),
    )


def _submission(random, pool, contract, index):
    sizes = [1, 1, 1, 2] if pool.fabrics else [1, 1, 2, 3, 4, 4, 8]
    tenant, needs = random.choice("abcd"), _needs(random, pool)
    service_class = random.choice(["burst", "burst", "slow", "fixed", "urgent"])
    if contract.reservations and random.random() < 0.55:
        own = random.choice(contract.reservations)
        tenant, service_class = own.tenant, own.service_class
        if random.random() < 0.9:
            sizes, needs = (
                [each for each in sizes if each <= own.gpus],
                {"slice": own.slice, "data": own.data},
            )
    runtime = _minutes(random, 0, 1, 3, 10, 20, 20, 45, 90)
    job = Job(
        name=f"j{index}",
        tenant=tenant,
        service_class=service_class,
        workers=tuple(random.choice(sizes) for _ in range(random.choice([1, 1, 1, 2, 2, 3]))),
        kind="service" if random.random() < 0.1 else "batch",
        millicpus=random.choice([0, 0, 4000, 12_000]),
        priority=random.choice([0, 0, 0, 1]),
        limit=random.choice([None, None, _minutes(random, 1, 4, 20, 60)]),
        **needs,
    )
    checkpoint = s.Checkpointing(
        every=random.choice([None, 10 * MINUTE]),
        takes=_minutes(random, 0, 0.5, 3),
        restore=_minutes(random, 0, 1),
        on_notice=random.random() < 0.6,
    )
    application = s.Application(runtime=runtime, startup=_minutes(random, 0, 0, 1), checkpoint=checkpoint)
    return s.Submission(START + random.randrange(180) * MINUTE, job, application)


def with_faults(scenario, seed):
    """Every kind of fault, each of which ends. Then an operator clears any host that was excluded."""
    random, hosts = Random(f"faults {seed}"), [host.name for host in scenario.pool.hosts]
    fabric = scenario.pool.fabrics[0] if scenario.pool.fabrics else None

    def during(longest=40):
        at = START + random.randrange(200 * 2) * 30 * SECOND
        return {"at": at, "until": at + random.randint(1, longest * 2) * 30 * SECOND}

    def effect():
        return {"effect": random.choice(["attach", "detach"]), **during(120)}

    def late():
        return random.choice([None, 5 * SECOND, 4 * MINUTE, 30 * MINUTE])

    makers = [
        lambda: s.HostDown(host=random.choice(hosts), **during()),
        lambda: s.GpuDown(host=random.choice(hosts), gpus=random.randint(1, 2), **during()),
        lambda: s.SlowExit(
            job=random.choice(scenario.jobs).job.name, by=random.choice([10, 600]) * SECOND, at=START
        ),
        lambda: s.AllocatorCrash(**during(15)),
        lambda: s.LedgerDown(**during(5)),
    ]
    if fabric:
        makers += [
            lambda: s.ReplyLost(applied=True, delay=late(), **effect()),
            lambda: s.ReplyLost(applied=random.random() < 0.5, delay=late(), **effect()),
            lambda: s.ReplyFalse(host_sees=random.choice(["nothing", "another"]), **effect()),
            lambda: s.CallRefused(**effect()),
            lambda: s.ForeignEdit(fabric="f1", **during()),
            lambda: s.GpuMoved(gpu=random.choice(fabric.gpus).name, to=None, **during()),
            lambda: s.VersionChanged(fabric="f1", component="firmware", version="9", **during()),
            lambda: s.PrerequisiteLost(name="attested", **during()),
            lambda: s.ObserverBlind(fabric="f1", **during(10)),
            lambda: s.HostNotReady(host=random.choice(list(fabric.slots)), **during()),
        ]
    faults = tuple(random.choice(makers)() for _ in range(random.randint(1, 7)))
    actions = [s.Cancel(at=during()["at"], job=random.choice(scenario.jobs).job.name)]
    if fabric:
        actions += [s.ClearHost(at=START + 7 * HOUR, host=host, by="one") for host in hosts]
        for gpu in fabric.gpus if random.random() < 0.6 else ():
            at = START + random.choice([2, 6]) * HOUR
            actions.append(s.Resolve(at=at, gpu=gpu.name, by="one", approver="two", fence="restarted"))
    return replace(scenario, faults=faults, actions=tuple(actions))
