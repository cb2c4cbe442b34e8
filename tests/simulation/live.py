"""The service's own leader, ledger and books, on a simulated clock and simulated hosts."""

from contextlib import suppress
from decimal import Decimal
from random import Random

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from tenure.client import wire
from tenure.drivers.protocol import Launch, Seen
from tenure.engine import messages as m
from tenure.model.events import GrantIssued, HostLimited, Provenance, TermsApplied
from tenure.model.time import FOREVER, HOUR, MINUTE
from tenure.rehearsal.agenda import Agenda
from tenure.rehearsal.hosts import Hosts
from tenure.service import bills, jobs, quotes, terms
from tenure.service.calls import Caller, RejectedError
from tenure.service.fabrics.fabrics import Fabrics
from tenure.service.journal import Journal
from tenure.service.leader import Leader
from tenure.service.opening import Opening
from tenure.service.prerequisites import Prerequisites
from tenure.service.records import Records
from tenure.service.snapshots import Snapshots
from tenure.service.sold import changed_under_jobs
from tenure.terms.eligibility import Site, needs_of

KEY = Ed25519PrivateKey.generate()


class SimulatedDriver:
    provenance, identity = Provenance.EMULATED, "simulated"

    def __init__(self, agenda):
        self.agenda, self.hosts = agenda, Hosts(agenda)
        self.follow = self.recover = self.reclass = lambda *_: None
        self.remove = self.hosts.remove

    def objections(self, pool):
        return []

    def beyond_reach(self, pool):
        return set()

    def place(self, order):
        granted = {gpu for names in order.grant.gpus.values() for gpu in names}
        assert granted.isdisjoint(self.hosts.busy()), "a GPU would have two holders"
        self.hosts.place(order.grant)

    def fence(self, order):
        if m.Placed(order.grant) not in self.agenda.news:
            return None
        self.agenda.news.remove(m.Placed(order.grant))
        return self.agenda.now

    def warn(self, job, stop_at, at_least):
        if job in self.hosts.processes:
            self.agenda.news.append(m.Warned(job))
            self.hosts.processes[job].warn()

    def stop(self, job):
        if job in self.hosts.processes:
            self.hosts.processes[job].stop()

    def poll(self):
        news, self.agenda.news = self.agenda.news, []
        return [Seen(self.agenda.now, each) for each in news]


class LiveWorld:
    """At random, terms are amended, reservations booked, periods closed and, if asked, leaders replaced."""

    def __init__(self, scenario, ledger, seed, monkeypatch, *, restarts, in_a_cluster=False):
        self.ledger, self.random, self.restarts = ledger, Random(f"live {seed}"), restarts
        self.agenda = Agenda(scenario.start)
        for module in ("leader", "takeover"):
            monkeypatch.setattr(f"tenure.service.{module}.wall_clock", lambda: self.agenda.now)
        self.driver, self.snapshots, self.amendments = SimulatedDriver(self.agenda), Snapshots(KEY), 0
        self.lease = ledger.try_to_lead("")
        self.opening = Opening(
            ledger, self.driver, {}, KEY, (scenario.pool, scenario.contract), scenario.start
        )
        self.lead(Records())
        self.asks = [(each.at, self.submit, each) for each in scenario.jobs]
        last = max(each.at for each in scenario.jobs) + HOUR
        deeds = [self.amend] * 4 + [self.reserve, self.close, self.close] + [self.restart] * restarts
        deeds += [self.limit, self.limit, self.follow_a_node] * 2 * in_a_cluster
        for _ in range(16):
            at = self.random.choice(
                [self.random.randrange(scenario.start, last), self.random.choice(self.asks)[0]]
            )
            self.asks.append((at, self.random.choice(deeds), None))
        self.asks.sort(key=lambda each: each[0])

    def lead(self, records):
        records.catch_up(self.ledger)
        self.opening.begin(journal := Journal(self.ledger, self.lease, records))
        self.leader = Leader(
            journal,
            self.driver,
            Prerequisites(self.driver, None),
            Fabrics({}, None, 0, None, emulated=True),
            "manual",
        )
        self.leader.guards += [self.check_limits, self.check_eligibility]
        self.leader.commit()

    def run(self):
        agenda = self.agenda
        while agenda.now < FOREVER:
            agenda.fire(agenda.now)
            self.leader.catch_up()
            while self.asks and self.asks[0][0] <= agenda.now:
                _, deed, argument = self.asks.pop(0)
                with suppress(RejectedError):
                    deed(argument)
            self.leader.commit()
            if not agenda.news:
                following = min(
                    agenda.next, self.leader.next_wake(), self.asks[0][0] if self.asks else FOREVER
                )
                if following == FOREVER:
                    break
                agenda.now = max(agenda.now, following)
        self.close(None)
        self.leader.commit()

    def check_limits(self, leader, events):
        for grant in (each for each in events if isinstance(each, GrantIssued)):
            for host in grant.gpus.keys() & leader.state.limits.keys():
                limit, fixed = leader.state.limits[host], leader.state.site.hosts[host].devices()[grant.model]
                grants = (job.grant for job in leader.state.jobs.values() if job.grant)
                held = sum(len(each.gpus.get(host, ())) for each in grants if each.model == grant.model)
                assert not limit.closed
                assert held + limit.taken.get(grant.model, 0) <= len(fixed)

    def check_eligibility(self, leader, events):
        site = leader.state.site
        for grant in (each for each in events if isinstance(each, GrantIssued)):
            needs = needs_of(leader.state.jobs[grant.job].spec, site.contract, grant.service_class)
            assert not any(site.objection(site.hosts[host], needs) for host in grant.gpus)

    def submit(self, submission):
        job = replace(submission.job, name=f"{submission.job.tenant}/{submission.job.name}")
        self.driver.hosts.applications[job.name] = submission.application
        jobs.submit(self.leader, job, Launch(command=("true",)))

    def close(self, _):
        period = self.leader.close_period("operator").period
        tenant = self.random.choice(list(self.leader.records.accounts))
        bills.correct(
            self.leader, "operator", tenant, period, wire.Correction(amount="-1.25", reason="goodwill")
        )

    def restart(self, _):
        self.leader.commit()
        snapshot = self.snapshots.of(self.leader.records)
        self.lead(self.snapshots.newest(self.ledger))
        self.lease.save_snapshot(snapshot)

    def limit(self, _):
        """For a while, a host is closed or has other pods on it."""
        random = self.random
        host = random.choice(self.leader.state.site.pool.hosts)
        taken = {kind: random.randint(1, len(names)) for kind, names in host.devices().items()}
        less = random.choice([{"closed": "cordoned"}, {"taken": taken}, {"millicpus": host.millicpus or 0}])
        self.agenda.news.append(m.LimitSeen(HostLimited(0, host.name, **less)))
        lifted = m.LimitSeen(HostLimited(0, host.name))
        self.asks.append(
            (self.agenda.now + random.choice([0, MINUTE, HOUR]), lambda x: self.agenda.news.append(x), lifted)
        )
        self.asks.sort(key=lambda each: each[0])

    def follow_a_node(self, _):
        """It changes or goes, whatever was sold. Only the jobs that are there can delay that."""
        self.leader.settle_grants()
        state, random = self.leader.state, self.random
        pool = state.site.pool
        host = random.choice(pool.hosts)
        halved = replace(host, gpus=max(1, host.gpus // 2), mig=(), model=host.model or "GPU")
        new = random.choice([halved, replace(host, taints=("kept",)), replace(host, labels={}, topology={})])
        hosts = [new if each is host else each for each in pool.hosts]
        if random.random() < 0.3 and hosts[1:] and not pool.maintenance:
            hosts.remove(new)
        pool = replace(pool, hosts=tuple(hosts))
        if not any(changed_under_jobs(state, Site(pool, state.site.contract))):
            self.leader.amend(TermsApplied(state.now, "kubernetes", pool))
            self.amendments += 1

    def reserve(self, _):
        sold = self.leader.state.site.contract.reservations
        if sold:
            opens = self.agenda.now + self.random.choice([0, MINUTE, HOUR])
            like = replace(self.random.choice(sold), blocks=1, opens=opens, closes=opens + HOUR)
            quotes.book(
                self.leader, Caller("tenant"), replace(like, name=f"{like.tenant}/r{self.random.random()}")
            )
            self.amendments += 1

    def amend(self, _):
        random, site = self.random, self.leader.state.site
        pool, contract, agreed = site.pool, site.contract, []
        one = random.choice(list(contract.classes.values()))
        match random.randrange(6):
            case 0:
                one = replace(one, billing=replace(one.billing, price=Decimal(random.randrange(1, 9))))
            case 1:
                notice = random.choice([None, 0, MINUTE, 20 * MINUTE])
                one = replace(one, preemption=replace(one.preemption, notice=notice))
            case 2:
                one = replace(one, start=replace(one.start, within=random.choice([None, 2 * MINUTE, HOUR])))
            case 3:
                pool = replace(
                    pool, hosts=(*pool.hosts, replace(random.choice(pool.hosts), name=f"n{random.random()}"))
                )
            case 4 if pool.hosts[1:] and not pool.maintenance:
                pool = replace(pool, hosts=tuple(random.sample(pool.hosts, len(pool.hosts) - 1)))
            case _ if contract.reservations:
                ended = random.choice(contract.reservations)
                tenant, agreed = contract.tenants[ended.tenant], [ended.name]
                tenant = replace(tenant, reservations=tuple(r for r in tenant.reservations if r is not ended))
                contract = replace(contract, tenants=contract.tenants | {tenant.name: tenant})
        contract = replace(contract, classes=contract.classes | {one.name: one})
        asked = wire.Amendment(pool="", contract="", agreed=agreed)
        self.amendments += terms.apply(self.leader, "operator", asked, pool, contract).applied
