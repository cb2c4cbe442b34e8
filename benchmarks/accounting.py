"""What accounting costs a job: `python benchmarks/accounting.py [JOBS]`.

Each job is eight events. Half run under reservations, so that who is due must be worked out. Events are made
in batches, outside the timing, and only the accountant's own processor time is counted.
"""

import resource
import sys
import time
from decimal import Decimal
from itertools import islice

from tenure.accounting import Accountant
from tenure.model import contract as c
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.pool import Host, Pool
from tenure.model.time import MINUTE

HOSTS, TENANTS = 128, 16
POOL = Pool(hosts=tuple(Host(name=f"h{n}", gpus=8, model="H100") for n in range(HOSTS)))
CONTRACT = c.Contract(
    classes={
        name: c.ServiceClass(
            name=name,
            start=c.Start(within=within),
            topology=c.Topology(),
            preemption=c.Preemption(notice=notice),
            billing=c.Billing(price=Decimal(price)),
        )
        for name, within, notice, price in (
            ("reserved", MINUTE, None, "2.00"),
            ("burst", None, MINUTE, "1.20"),
        )
    },
    tenants={
        name: c.Tenant(
            name=name,
            reservations=(
                c.Reservation(name=name, tenant=name, service_class="reserved", blocks=4, gpus=8, opens=0),
            ),
        )
        for name in (f"t{n}" for n in range(TENANTS))
    },
)


def stream(jobs):
    yield e.Opened(0, e.VERSION, e.Provenance.SIMULATED, "benchmark")
    for n in range(jobs + HOSTS):
        at, name, host, tenant = n * MINUTE, f"j{n}", f"h{n % HOSTS}", f"t{n % TENANTS}"
        if n >= HOSTS:
            yield e.RunEnded(at, f"j{n - HOSTS}", e.Ending.FINISHED)
            yield e.JobJudged(at, f"j{n - HOSTS}", "accepted", "exit-code")
        if n < jobs:
            terms, under = ("reserved", tenant) if n % HOSTS < HOSTS // 2 else ("burst", None)
            yield e.JobSubmitted(at + 1, Job(name=name, tenant=tenant, service_class=terms, workers=(8,)))
            yield e.JobAdmitted(at + 1, name)
            yield e.GrantIssued(at + 1, name, n, 1, at + MINUTE, terms, under, "H100", {host: ()})
            yield e.HostsReady(at + 1, name)
            yield e.RunStarted(at + 1, name, terms, under, "H100", {host: 8})
            yield e.Progress(at + 1, name, e.Step.WORKING)
    yield e.Closed((jobs + HOSTS) * MINUTE)


def measure(jobs, keep):
    accountant, events, spent = Accountant(POOL, CONTRACT, keep=keep), stream(jobs), 0.0
    while batch := list(islice(events, 2000)):
        began = time.process_time()
        for event in batch:
            accountant.record(event)
        spent += time.process_time() - began
    began = time.process_time()
    accepted = accountant.statement().scorecard.accepted
    spent += time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    mode = "jobs kept" if keep else "streaming"
    print(f"{mode}: {accepted:,} jobs, {spent / jobs * 1e6:.1f} µs a job, peak memory {peak:.0f} MB")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200_000
    measure(count, keep=False)
    measure(count, keep=True)
