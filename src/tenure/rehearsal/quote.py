"""What a job or a new reservation would get, before anybody commits to it."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from tenure.allocator.records import Ticket
from tenure.engine.authority import NO_LEADER
from tenure.engine.check import Trial, check
from tenure.engine.engine import Engine
from tenure.model import events as e
from tenure.model.answers import Interruption, Quote
from tenure.model.contract import Contract, Reservation, ServiceClass, Tenant
from tenure.model.device import device_of, share
from tenure.model.job import Job
from tenure.model.money import cost, round_total
from tenure.model.refusal import Reason, Refusal
from tenure.model.scenario import Application, Scenario, Submission
from tenure.model.time import FOREVER, Duration, Instant, format_duration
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
    pricing = _Pricing(contract.currency, job, device, ticket.outside.terms if ticket.outside else None)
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


_Cost = tuple[Decimal | None, Decimal | None, str]
"""At best, at worst, and why."""


class _Pricing(NamedTuple):
    currency: str
    job: Job
    device: str | None
    terms: ServiceClass | None
    """Those that it would run under outside a reservation."""

    def under(self, own: Reservation, begins: Instant | None, work: Duration | None) -> _Cost:
        nothing = round_total(0, self.currency)
        if not self.terms or (own.closes is None and begins is not None):
            return nothing, nothing, "its reservation has paid for it"
        if begins is None or own.closes is None:
            return (
                nothing,
                self.outside(work, self.job.limit)[1],
                "nothing under its reservation, unless it overflows",
            )
        left = own.closes - begins
        if self.job.limit is not None and self.job.limit <= left:
            return (
                nothing,
                nothing,
                "its reservation has paid for it, and its limit ends it inside the window",
            )
        limit = self.job.limit and self.job.limit - left
        best = nothing if not work or work <= left else self.outside(work - left, limit)[0]
        _, worst, why = self.outside(limit, limit)
        return best, worst, f"nothing until its window closes; then, as {self.terms.name}: {why}"

    def outside(self, work: Duration | None, limit: Duration | None) -> _Cost:
        terms = self.terms
        if not terms or (price := terms.billing.price) is None:
            return None, None, "no price is stated"
        if work is None:
            return None, None, f"{price} a GPU-hour, for as long as it runs; a limit would bound that"

        def held_for(time: Duration) -> Decimal:
            return round_total(cost(self.job.gpus * share(self.device) * time, price), self.currency)

        best, most = held_for(work), held_for(limit) if limit else None
        if terms.billing.basis == "accepted" and self.job.kind == "batch":
            return best, most or best, "only useful work on an accepted result is billed"
        if terms.notice is None:
            return (
                best,
                most,
                "one run, at worst to its limit" if limit else "without a limit, a run has no bound",
            )
        if (
            terms.preemption
            and terms.preemption.checkpoint == "operator"
            and terms.billing.restart == "credited"
        ):
            return best, most or best, "lost work, checkpoints and restarts are credited"
        return (
            best,
            None,
            f"nothing bounds how often it is preempted, and each run can cost up to {most or best}",
        )


def quote_reservation(scenario: Scenario, asked: Reservation) -> Quote:
    """A reservation is offered only if it and all earlier ones can be laid out."""
    contract, terms = scenario.contract, scenario.contract.classes[asked.service_class]
    needs = needs_of(asked, contract)
    quote = Quote(
        offered=False,
        service_class=terms.name,
        reservation=asked.name,
        within=terms.within,
        closes=asked.closes,
        levels=needs.levels,
        networks=needs.networks,
        currency=contract.currency,
    )
    allowed, clause = contract.tenants[asked.tenant].classes, f"tenants.{asked.tenant}"
    if allowed is not None and terms.name not in allowed:
        return replace(
            quote,
            refusal=Refusal(Reason.CLASS_NOT_ALLOWED, f"{clause}.classes", terms.name, ", ".join(allowed)),
        )
    if terms.within is not None and scenario.pool.handover > terms.within:
        needed, found = f"a start within {format_duration(terms.within)}", "a longer handover"
        return replace(quote, refusal=Refusal(Reason.PROMISE_IMPOSSIBLE, "pool.handover", needed, found))
    device = _lay_out_with(scenario, asked)
    if not device:
        needed = f"{asked.blocks} x {asked.gpus} GPUs for the whole window"
        reason, found, window = Reason.CAPACITY, "no layout beside the others", None
        alone = replace(contract, tenants={asked.tenant: Tenant(name=asked.tenant)})
        if not _lay_out_with(
            replace(scenario, contract=alone, pool=replace(scenario.pool, maintenance=())), asked
        ):
            model = f" {asked.model}" if asked.model else ""
            reason, found = (
                Reason.NEVER_FITS,
                f"too few{model} hosts that meet its needs, even in an empty pool",
            )
        elif errors := check(scenario.pool, contract, scenario.start, failures=False).errors:
            found = f"a contract that already cannot be kept: {errors[0].message.rstrip('.')}"
        else:
            window = _earliest_window(scenario, asked)
        return replace(
            quote, refusal=Refusal(reason, f"{clause}.reservations", needed, found), earliest=window
        )
    price = terms.billing.price or Decimal(0)
    if asked.closes is None:
        return replace(
            quote,
            offered=True,
            promised=asked.opens,
            cost_basis=f"{price} a GPU-hour, used or not, with no end",
        )
    gpu_ms = (
        asked.blocks
        * asked.gpus
        * share(device_of(device.partition("/")[0], asked.slice))
        * (asked.closes - asked.opens)
    )
    credit = terms.sharing.lend_credit if terms.sharing.lend else Decimal(0)
    return replace(
        quote,
        offered=True,
        promised=asked.opens,
        best=round_total(cost(gpu_ms, price) - cost(gpu_ms, credit), contract.currency),
        worst=round_total(cost(gpu_ms, price), contract.currency),
        cost_basis="the whole window, used or not"
        + ("; at best, less the credit for lending all of it" if credit else ""),
    )


def _lay_out_with(scenario: Scenario, asked: Reservation) -> str | None:
    """The kind of device that the reservation would get; None if it, or any other, would be short."""
    contract, tenant = scenario.contract, scenario.contract.tenants[asked.tenant]
    tenants = {**contract.tenants, tenant.name: replace(tenant, reservations=(*tenant.reservations, asked))}
    trial = Trial(scenario.pool, replace(contract, tenants=tenants), scenario.start)
    booking = trial.lay_out()
    return (
        None
        if trial.short(booking)
        else next(each.device for each in booking.pledges if each.name == asked.name)
    )


def _earliest_window(scenario: Scenario, asked: Reservation) -> tuple[Instant, Instant | None] | None:
    """Room appears only when something closes."""
    closes = {each.closes for each in scenario.contract.reservations} | {
        each.closes for each in scenario.pool.maintenance
    }
    for opens in sorted(at for at in closes if at is not None and at > asked.opens):
        window = opens, None if asked.closes is None else opens + asked.closes - asked.opens
        if _lay_out_with(scenario, replace(asked, opens=window[0], closes=window[1])):
            return window
    return None
