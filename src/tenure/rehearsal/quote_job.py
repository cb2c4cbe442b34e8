"""What a job would get, before anybody commits to it."""

from collections.abc import Callable

from msgspec.structs import replace

from tenure.allocator.records import Ticket
from tenure.engine.authority import NO_LEADER
from tenure.engine.engine import Engine
from tenure.model import events as e
from tenure.model.answers import Interruption, Quote
from tenure.model.contract import Contract, Reservation, ServiceClass
from tenure.model.job import Job
from tenure.model.scenario import Application, Scenario, Submission
from tenure.model.time import FOREVER, Duration, Instant
from tenure.rehearsal.quote_prices import Pricing
from tenure.rehearsal.world import World
from tenure.terms.eligibility import Site, needs_of
from tenure.terms.notice import may_borrow


def quote_job(scenario: Scenario, job: Job, at: Instant, runtime: Duration | None = None) -> Quote:
    """Rehearses the scenario up to `at`, submits the job, and looks ahead by limits alone."""
    seen = list[e.Event]()

    def note(events: list[e.Event]) -> None:
        seen.extend(each for each in events if getattr(each, "job", None) == job.name)

    faults = tuple(each for each in scenario.faults if each.at <= at)
    jobs = (*scenario.jobs, Submission(at, job, Application(runtime=FOREVER)))
    world = World(replace(scenario, jobs=jobs, faults=faults), note)
    world.run(at)
    if not world.engine:
        return replace(_not_offered(scenario.contract, job), refusal=NO_LEADER)
    return quote_submitted(world.engine, job, seen, runtime, lambda: world.forecast([job.name]).get(job.name))


def _not_offered(contract: Contract, job: Job) -> Quote:
    return Quote(offered=False, service_class=job.service_class, currency=contract.currency)


def quote_submitted(
    engine: Engine,
    job: Job,
    seen: list[e.Event],
    runtime: Duration | None,
    forecast: Callable[[], e.RunStarted | None],
) -> Quote:
    """Of a job that has just been submitted to an engine which is then thrown away. `seen` are its events."""
    site, now = engine.state.site, engine.state.now
    contract, quote = site.contract, _not_offered(site.contract, job)
    if refused := next((each for each in seen if isinstance(each, e.JobRefused)), None):
        return replace(quote, refusal=refused.refusal)
    ticket = engine.allocator.tickets[job.name]
    run = next((each for each in seen if isinstance(each, e.RunStarted)), None)
    waits_for = None if run else engine.runs.why(ticket, thorough=True)
    promised, owed = _promise(ticket, run)
    first = run or forecast()
    if first:
        own, running_as = (
            next((r for r in contract.reservations if r.name == first.reservation), None),
            first.service_class,
        )
    else:
        own, running_as = owed, job.service_class if owed else (ticket.outside or ticket.want).terms.name
    needs = needs_of(job, contract, running_as)
    device = first.model if first else next(iter(ticket.want.hosts), None)
    work = min(filter(None, (runtime, job.limit)), default=None)
    pricing = Pricing(contract.currency, job, device, ticket.outside.terms if ticket.outside else None)
    begins = first.at if first else promised
    best, worst, basis = pricing.under(own, begins, work) if own else pricing.outside(work, job.limit)
    return replace(
        quote,
        offered=True,
        refusal=waits_for,
        service_class=running_as,
        reservation=own.name if own else None,
        promised=promised,
        estimate=first.at if first else None,
        within=ticket.want.terms.within if ticket.entry else None,
        closes=own.closes if own else None,
        levels=needs.levels,
        networks=needs.networks,
        interruption=None if own else _interruption(site, now, contract.classes[running_as]),
        best=best,
        worst=worst,
        cost_basis=basis,
    )


def _promise(ticket: Ticket, run: e.RunStarted | None) -> tuple[Instant | None, Reservation | None]:
    """The time by which a job is promised a start, and the reservation that it waits for."""
    entry = ticket.entry
    if run:
        is_promised = ticket.want.terms.within is not None and run.service_class == ticket.job.service_class
        return run.at if is_promised else None, None
    if not entry:
        return ticket.deadline, None
    if entry.due:
        return None if entry.due.lapses else entry.due.deadline, entry.due.blocks.reservation
    return None, entry.covered_by[0].reservation


def _interruption(site: Site, now: Instant, terms: ServiceClass) -> Interruption | None:
    contract = site.contract
    if not terms.preemption or terms.notice is None:
        return None
    by = [f"class {each.name}" for each in contract.classes.values() if each.priority > terms.priority]
    lenders = (contract.classes[each.service_class] for each in contract.reservations)
    if any(may_borrow(terms, lender, site.pool.handover) for lender in lenders):
        by.append("a reservation's owner")
    if any(each.opens > now for each in contract.reservations) or site.pool.maintenance:
        by.append("a window that opens")
    by_result = terms.billing.basis == "accepted"
    return Interruption(
        notice=terms.notice,
        min_run=terms.min_run,
        by=tuple(by),
        lost_work="credited" if by_result or terms.preemption.checkpoint == "operator" else "billed",
        restart="credited" if by_result else terms.billing.restart,
    )
