"""All that can be asked of the service. Whoever calls has already been authenticated and allowed.

The leader's thread is asked for what only it knows. Reading the ledger, parsing, forecasting and signing are
done on other threads, so that they hold up no decision.
"""

from asyncio import to_thread, wait, wrap_future
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel

from tenure.client import wire
from tenure.drivers.fabric import FabricDriver
from tenure.drivers.protocol import Driver
from tenure.evidence.keys import public_pem
from tenure.formats.terms import parse_terms
from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE, LedgerUnavailableError
from tenure.model.contract import Contract
from tenure.model.errors import InputError
from tenure.model.pool import Pool
from tenure.model.statement import Invoice, Statement
from tenure.model.time import Instant, to_instant, wall_clock
from tenure.service import bills, evidence, jobs, opening, quotes, requests, site, terms, why
from tenure.service.amendments import Trial
from tenure.service.asks import Ask
from tenure.service.calls import Caller, RejectedError, UnavailableError
from tenure.service.fabrics import qualification
from tenure.service.fabrics.fabrics import hear, orders
from tenure.service.leader import Leader
from tenure.service.loop import Loop
from tenure.service.names import fresh, qualified
from tenure.service.periods import Cadence
from tenure.service.rails.launches import launch_of
from tenure.service.snapshots import Snapshots, twin

_ORDERS_EVERY_S = 2

T = TypeVar("T")
A = TypeVar("A", bound=BaseModel)


class Service:
    def __init__(
        self,
        ledger: Ledger,
        driver: Driver,
        key: Ed25519PrivateKey,
        *,
        fabrics: Mapping[str, FabricDriver] | None = None,
        address: str = "",
        terms: tuple[Pool, Contract] | None = None,
        start: Instant | None = None,
        cadence: Cadence = "month",
    ) -> None:
        """A new ledger opens at `start` with `terms`. Raises `InputError` if it is not ours to lead."""
        self.ledger, self._driver, self.public_key = ledger, driver, public_pem(key.public_key())
        self.provenance = driver.provenance
        self.opening = opening.Opening(ledger, driver, fabrics or {}, key, terms, start or wall_clock())
        self._evidence = evidence.Evidence(ledger, key)
        self._loop = Loop(
            ledger,
            driver,
            fabrics or {},
            Snapshots(key),
            self.opening.begin,
            address=address,
            cadence=cadence,
        )
        self.commit_seconds: Callable[[float], None] = lambda _: None
        self._loop.commit_seconds = lambda seconds: self.commit_seconds(seconds)

    def start(self) -> None:
        self._loop.thread.start()

    def wait_for_a_role(self, seconds: float) -> None:
        """Until it leads, or has found that it cannot."""
        self._loop.has_a_role.wait(seconds)

    def objections(self) -> list[str]:
        """What of the pool in force this server cannot run. A standby does not say."""
        leader = self._loop.leader
        return (
            opening.unrunnable(leader.state.site.pool, self._driver, leader.fabrics.drivers) if leader else []
        )

    def stop(self) -> None:
        self._loop.stop()

    @property
    def leads(self) -> bool:
        return self._loop.leader is not None

    @property
    def alive(self) -> bool:
        return self._loop.thread.is_alive()

    async def read(self, work: Callable[[Leader], T]) -> T:
        answer: T = await wrap_future(self._loop.ask(Ask(work)))
        return answer

    async def change(
        self, who: Caller, kind: type[A], work: Callable[[Leader], A], new_job: str | None = None
    ) -> A:
        answer: A = await wrap_future(self._loop.ask(Ask(work, who, kind, new_job)))
        return answer

    async def aside(self, work: Callable[[], T]) -> T:
        self._loop.leading()
        try:
            return await to_thread(work)
        except LedgerUnavailableError:
            raise UnavailableError("the ledger cannot be read") from None

    def size(self, tenant: str | None) -> int:
        leader = self._loop.leading()
        return leader.journal.sizes.get(WHOLE if tenant is None else leader.records.account(tenant).name, 0)

    # Jobs.

    async def submit(self, who: Caller, tenant: str, asked: wire.Submission) -> wire.JobSummary:
        job = requests.job_of(tenant, qualified(tenant, asked.name or fresh("job")), asked)
        launch = launch_of(asked)
        self.size(tenant)
        return await self.change(
            who, wire.JobSummary, lambda leader: jobs.submit(leader, job, launch), job.name
        )

    async def jobs(
        self, tenant: str | None, states: Collection[str], after: str | None, limit: int
    ) -> wire.Page[wire.JobSummary]:
        self.size(tenant)
        return await self.aside(lambda: jobs.page(self.ledger, tenant, states, after, limit))

    def _job_name(self, tenant: str, name: str) -> str:
        self.size(tenant)
        if not name.isprintable():
            raise jobs.no_such_job()
        return qualified(tenant, name)

    async def job(self, tenant: str, name: str) -> wire.Job:
        name = self._job_name(tenant, name)
        job = await self.read(lambda leader: jobs.as_it_stands(leader, name))
        return job or await self.aside(lambda: jobs.as_it_ended(self.ledger, name))

    async def why(self, who: Caller, tenant: str, name: str) -> wire.Why:
        name = self._job_name(tenant, name)
        seen = await self.read(lambda leader: why.glimpse(leader, name))
        return await self.aside(lambda: why.explain(self.ledger, who, name, seen))

    async def cancel(self, who: Caller, tenant: str, name: str) -> wire.JobSummary:
        name = self._job_name(tenant, name)
        return await self.change(who, wire.JobSummary, lambda leader: jobs.cancel(leader, name))

    async def accept(self, who: Caller, tenant: str, name: str, asked: wire.Acceptance) -> wire.JobSummary:
        name = self._job_name(tenant, name)
        return await self.change(who, wire.JobSummary, lambda leader: jobs.accept(leader, who, name, asked))

    async def logs(
        self, tenant: str, name: str, run: int | None, worker: int, offset: int, limit: int
    ) -> wire.Log:
        name = self._job_name(tenant, name)
        return await self.aside(
            lambda: jobs.logs(self.ledger, self._driver, name, run, worker, offset, limit)
        )

    async def progress(self, pod_uid: str, lines: bytes) -> Instant | None:
        """Takes a pod's reports. Returns when it must be gone, if it has had notice."""
        return await self.read(lambda leader: jobs.progress(leader, pod_uid, lines))

    # Quotes and reservations.

    async def _heed(self, asked: wire.Needs) -> None:
        if asked.require:
            await self.read(lambda leader: leader.heed_labels(asked.require))

    async def quote_job(self, who: Caller, tenant: str, asked: wire.JobQuoteRequest) -> wire.Quote:
        job = requests.job_of(tenant, qualified(tenant, fresh("quoted")), asked)
        runtime = requests.length("runtime", asked.runtime)
        self.size(tenant)
        await self._heed(asked)
        state = await self.read(lambda leader: twin(leader.engine.state))
        quote = await self.aside(lambda: quotes.for_job(state, job, runtime))
        return quotes.as_answer(quote, who, tenant, self.provenance)

    async def quote_reservation(self, who: Caller, tenant: str, asked: wire.ReservationRequest) -> wire.Quote:
        self.size(tenant)
        await self._heed(asked)
        trial = await self.read(lambda leader: Trial(leader.engine))
        name = qualified(tenant, asked.name or fresh("reservation"))
        wanted = requests.reservation_of(tenant, name, asked, trial.state.now)
        quote = await self.aside(lambda: quotes.for_reservation(trial, wanted))
        return quotes.as_answer(quote, who, tenant, self.provenance)

    async def reserve(self, who: Caller, tenant: str, asked: wire.ReservationRequest) -> wire.Reservation:
        def book(leader: Leader) -> wire.Reservation:
            name = qualified(tenant, asked.name or fresh("reservation"))
            wanted = requests.reservation_of(tenant, name, asked, leader.state.now)
            quotes.book(leader, who, wanted)
            return terms.reservation_of(wanted)

        await self._heed(asked)
        return await self.change(who, wire.Reservation, book)

    async def reservations(self, tenant: str | None) -> list[wire.Reservation]:
        *_, contract = await self.read(lambda leader: terms.in_force(leader.records, tenant))
        return [terms.reservation_of(each) for each in contract.reservations if each.opens != each.closes]

    # Invoices.

    async def invoices(self, tenant: str) -> list[wire.InvoiceSummary]:
        return await self.read(lambda leader: bills.summaries(leader.records, tenant))

    async def invoice(self, tenant: str, period: int | None, *, summed: bool = False) -> wire.Invoice:
        part = await self.read(lambda leader: bills.draft(leader.records, tenant, period))
        return await self.aside(
            lambda: bills.as_answer(part, bills.complete(self.ledger, part), summed=summed)
        )

    async def statement(self, tenant: str, period: int | None) -> tuple[Statement, Invoice]:
        def read(leader: Leader) -> tuple[bills.Draft, Statement]:
            part = bills.draft(leader.records, tenant, period)
            return part, leader.records.account(tenant).accountant.statement()

        part, so_far = await self.read(read)
        invoice = await self.aside(lambda: bills.complete(self.ledger, part))
        return bills.as_statement(so_far, part, invoice), invoice

    async def close_period(self, who: Caller) -> wire.Period:
        return await self.change(
            who,
            wire.Period,
            lambda leader: bills.period(leader.records, leader.close_period(who.name).period),
        )

    async def correct(
        self, who: Caller, tenant: str, period: int, asked: wire.Correction
    ) -> wire.InvoiceSummary:
        return await self.change(
            who, wire.InvoiceSummary, lambda leader: bills.correct(leader, who.name, tenant, period, asked)
        )

    # Terms.

    async def tenants(self) -> list[str]:
        return list(self._loop.leading().state.site.contract.tenants)

    async def terms(self, tenant: str | None) -> wire.Terms:
        in_force = await self.read(lambda leader: terms.in_force(leader.records, tenant))
        return await self.aside(lambda: terms.as_text(*in_force))

    async def apply(self, who: Caller, asked: wire.Amendment) -> wire.Plan:
        now = await self.terms(None)
        texts = (
            now.pool or "" if asked.pool is None else asked.pool,
            now.contract if asked.contract is None else asked.contract,
        )
        try:
            pool, contract = await self.aside(lambda: parse_terms(*texts, to_instant(now.start)))
        except InputError as error:
            raise RejectedError("invalid", "invalid_terms", *map(str, error.problems)) from None
        return await self.change(
            who, wire.Plan, lambda leader: terms.apply(leader, who.name, asked, pool, contract)
        )

    # The pool.

    async def status(self) -> wire.Status:
        return await self.read(site.status)

    async def hosts(self) -> list[wire.Host]:
        return list((await self.read(site.hosts)).values())

    async def cordon(self, who: Caller, host: str, asked: wire.Cordon) -> wire.Host:
        return await self.change(
            who, wire.Host, lambda leader: site.cordon(leader, who.name, host, asked.reason)
        )

    async def uncordon(self, who: Caller, host: str) -> wire.Host:
        return await self.change(who, wire.Host, lambda leader: site.cordon(leader, who.name, host, None))

    async def prerequisites(self) -> list[wire.Prerequisite]:
        return await self.read(site.prerequisites)

    async def attest(self, who: Caller, name: str, asked: wire.Attestation) -> wire.Prerequisite:
        return await self.change(
            who, wire.Prerequisite, lambda leader: site.attest(leader, who.name, name, asked)
        )

    async def doubts(self) -> list[wire.Quarantine]:
        return await self.read(site.doubts)

    async def resolve(self, who: Caller, asked: wire.Resolution) -> wire.Quarantine:
        return await self.change(who, wire.Quarantine, lambda leader: site.resolve(leader, who.name, asked))

    async def qualify(self, who: Caller, asked: wire.QualificationRequest) -> wire.Qualification:
        valid_for = requests.length("valid_for", asked.valid_for) or 0
        return await self.change(
            who, wire.Qualification, lambda leader: qualification.begin(leader, who.name, asked, valid_for)
        )

    async def qualifications(self) -> list[wire.Qualification]:
        return await self.read(qualification.latest)

    async def report(self, host: str, report: wire.HostReport) -> wire.HostOrders:
        """Waits a little for new orders, so that a host hears of them at once."""
        if new_orders := hear(self._loop.leading(), host, report):
            await wait([wrap_future(new_orders)], timeout=_ORDERS_EVERY_S)
        return await self.read(lambda leader: orders(leader, host))

    # Evidence.

    async def events(self, tenant: str | None, start: int, limit: int) -> list[wire.Event]:
        stop = min(self.size(tenant), start + limit)

        def read() -> list[wire.Event]:
            bodies = enumerate(self.ledger.events(tenant or WHOLE, start, stop), start)
            return [wire.Event(number=number, event=msgspec.json.decode(body)) for number, body in bodies]

        return await self.aside(read) if start < stop else []

    async def head(self, tenant: str | None) -> str:
        part = await self.read(lambda leader: evidence.extent(leader, tenant))
        return await self.aside(lambda: self._evidence.head(part))

    async def export(self, tenant: str | None, path: Path) -> None:
        part = await self.read(lambda leader: evidence.extent(leader, tenant))
        await self.aside(lambda: self._evidence.export(part, path))
