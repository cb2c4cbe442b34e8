"""What a job or a new reservation would get, before anybody commits to it."""

from decimal import Decimal

from msgspec.structs import replace

from tenure.engine.check import Trial
from tenure.model import events as e
from tenure.model.answers import Interruption, Quote
from tenure.model.contract import Contract, Reservation, ServiceClass
from tenure.model.device import device_of, share
from tenure.model.job import Job
from tenure.model.money import cost, round_total
from tenure.model.refusal import Reason, Refusal
from tenure.model.scenario import Application, Scenario, Submission
from tenure.model.time import FOREVER, Duration, Instant, format_duration
from tenure.rehearsal.world import World
from tenure.terms.eligibility import needs_of
from tenure.terms.notice import may_borrow


def quote_job(scenario: Scenario, job: Job, at: Instant, runtime: Duration | None = None) -> Quote:
    """Rehearses the scenario up to `at`, submits the job, and looks ahead by limits alone."""
    contract, seen = scenario.contract, list[e.Event]()

    def note(events: list[e.Event]) -> None:
        seen.extend(each for each in events if getattr(each, "job", None) == job.name)

    submission = Submission(at, job, Application(runtime=FOREVER))
    world = World(replace(scenario, jobs=(*scenario.jobs, submission)), note)
    world.run(at)
    quote = Quote(offered=False, service_class=job.service_class, currency=contract.currency)
    if not world.engine:
        return replace(
            quote, refusal=Refusal(Reason.PREREQUISITE, "prerequisites.leader", "an allocator", "none")
        )
    if refused := next((each for each in seen if isinstance(each, e.JobRefused)), None):
        return replace(quote, refusal=refused.refusal)
    ticket, waits_for = world.engine.allocator.tickets[job.name], world.engine.waiting().get(job.name)
    run = next((each for each in seen if isinstance(each, e.RunStarted)), None)
    due = ticket.entry.due if ticket.entry else None
    promised = due.deadline if due and not due.lapses and due.deadline < FOREVER else ticket.deadline
    owed = due.blocks if due else ticket.entry.covered_by[0] if ticket.entry else None
    first = run or world.forecast([job.name]).get(job.name)
    reservation = first.reservation if first else owed.reservation.name if owed else None
    running_as = (
        first.service_class
        if first
        else job.service_class
        if owed
        else (ticket.outside or ticket.want).terms.name
    )
    terms, needs = contract.classes[running_as], needs_of(job, contract, running_as)
    own = next((each for each in contract.reservations if each.name == reservation), None)
    could_overflow = ticket.outside.terms if ticket.outside and (own is None or not (due or run)) else None
    device = first.model if first else next(iter(ticket.want.hosts), None)
    best, worst, basis = _job_cost(contract, job, device, runtime, own is not None, could_overflow)
    return replace(
        quote,
        offered=True,
        refusal=waits_for,
        service_class=running_as,
        reservation=reservation,
        promised=at if run else promised,
        estimate=first.at if first else None,
        within=contract.classes[job.service_class].within if ticket.entry else None,
        closes=own.closes if own else None,
        levels=needs.levels,
        networks=needs.networks,
        interruption=None if own else _interruption(scenario, terms),
        best=best,
        worst=worst,
        cost_basis=basis,
    )


def _interruption(scenario: Scenario, terms: ServiceClass) -> Interruption | None:
    contract = scenario.contract
    if not terms.preemption or terms.notice is None:
        return None
    by = [f"class {each.name}" for each in contract.classes.values() if each.priority > terms.priority]
    lenders = (contract.classes[each.service_class] for each in contract.reservations)
    if any(may_borrow(terms, lender, scenario.pool.handover) for lender in lenders):
        by.append("a reservation's owner")
    if any(each.opens > scenario.start for each in contract.reservations) or scenario.pool.maintenance:
        by.append("a window that opens")
    by_result = terms.billing.basis == "accepted"
    return Interruption(
        notice=terms.notice,
        min_run=terms.min_run,
        by=tuple(by),
        lost_work="credited" if by_result or terms.preemption.checkpoint == "operator" else "billed",
        restart="credited" if by_result else terms.billing.restart,
    )


def _job_cost(
    contract: Contract,
    job: Job,
    device: str | None,
    runtime: Duration | None,
    reserved: bool,
    outside: ServiceClass | None,
) -> tuple[Decimal | None, Decimal | None, str]:
    nothing = round_total(0, contract.currency)
    if not outside:
        return nothing, nothing, "its reservation has paid for it, until the window closes"
    price, work = outside.billing.price or Decimal(0), runtime or job.limit

    def held_for(time: Duration | None) -> Decimal | None:
        return (
            None
            if time is None
            else round_total(cost(job.gpus * share(device) * time, price), contract.currency)
        )

    by_result = outside.billing.basis == "accepted" and job.kind == "batch"
    best = nothing if reserved else held_for(work)
    if work is None:
        return best, None, f"{price} a GPU-hour; give a runtime or a limit for a total"
    if by_result:
        return best, held_for(job.limit or work), "only useful work on an accepted result is billed"
    if outside.notice is None:
        return (
            best,
            held_for(job.limit),
            "one run, at worst to its limit" if job.limit else "without a limit, a run has no bound",
        )
    operators = outside.preemption and outside.preemption.checkpoint == "operator"
    if operators and outside.billing.restart == "credited":
        return best, held_for(job.limit or work), "lost work, checkpoints and restarts are credited"
    each = held_for(job.limit or work)
    return best, None, f"nothing bounds how often it is preempted, and each run can cost up to {each}"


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
        refusal = Refusal(
            Reason.CAPACITY,
            f"{clause}.reservations",
            f"{asked.blocks} x {asked.gpus} GPUs for the whole window",
            "no layout beside the others",
        )
        return replace(quote, refusal=refusal, earliest=_earliest_window(scenario, asked))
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
