"""Quotes on the live state, and the booking of a reservation."""

from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from tenure.client import wire
from tenure.engine import messages as m
from tenure.engine.engine import Engine
from tenure.engine.state import State
from tenure.evidence.tenant_events import own_part
from tenure.model import events as e
from tenure.model.answers import Quote
from tenure.model.contract import Reservation
from tenure.model.job import Job
from tenure.model.refusal import Reason, Refusal
from tenure.model.scenario import Scenario
from tenure.model.time import FOREVER, MINUTE, Duration, Instant, format_instant, or_forever
from tenure.rehearsal.quote_job import quote_submitted
from tenure.rehearsal.quote_reservation import quote_reservation
from tenure.report.answers_json import quote_document
from tenure.service import stored
from tenure.service.amendments import Trial
from tenure.service.calls import Caller, RejectedError
from tenure.service.forecast import first_start, settle
from tenure.service.leader import Leader
from tenure.service.names import short
from tenure.service.requests import check_names, invalid
from tenure.terms.notice import earliest_stop

MOST_RESERVATIONS: Final = 1000
"""That one tenant may have booked ahead."""
_MOST_WINDOWS: Final = 12
_TIME_TO_BOOK: Final = MINUTE


def for_job(state: State, job: Job, runtime: Duration | None) -> Quote:
    """`state` is a copy."""
    check_names(state.site.contract, job)
    engine = Engine(state, state.now, on_a_copy=True)
    settle(engine, [])
    seen = settle(engine, [m.Submitted(job)])
    own = [each for each in seen if stored.job_of(each) == job.name]
    return quote_submitted(engine, job, own, runtime, lambda: first_start(engine, job.name))


def for_reservation(trial: Trial, asked: Reservation) -> Quote:
    """It must fit beside the other reservations, and also around the runs that stand."""
    state = trial.state
    contract = state.site.contract
    check_names(contract, asked)
    if contract.classes[asked.service_class].within is None:
        raise invalid("class", f"{asked.service_class} promises no start, so it cannot be reserved")
    if short(asked.name, asked.tenant) in _own_names(state, asked.tenant):
        raise RejectedError("conflict", "name_taken", "the tenant already has a reservation of that name")
    scenario = Scenario(start=state.now, pool=state.site.pool, contract=contract)

    def fits(window: Reservation) -> bool:
        return not trial.of(e.TermsApplied(state.now, "", reservations=(window,)))[0]

    quote = quote_reservation(scenario, asked)
    if quote.offered and fits(asked):
        return quote
    if quote.offered:
        needed = f"{asked.blocks} x {asked.gpus} GPUs from the window's opening"
        found = "work under way, or hosts out of service, in the way"
        refusal = Refusal(Reason.CAPACITY, f"tenants.{asked.tenant}.reservations", needed, found)
        quote = replace(
            quote, offered=False, refusal=refusal, promised=None, best=None, worst=None, cost_basis=""
        )
    elif not quote.earliest:
        return quote
    first = quote.earliest[0] if quote.earliest else asked.opens + 1
    openings = sorted({at for at in _openings(state) if first <= at < FOREVER})
    for opens in openings[:: max(1, len(openings) // _MOST_WINDOWS)] + openings[-1:]:
        window = replace(asked, opens=opens, closes=asked.closes and opens + asked.closes - asked.opens)
        if fits(window):
            return replace(quote, earliest=(window.opens, window.closes))
    return replace(quote, earliest=None)


def _own_names(state: State, tenant: str) -> set[str]:
    return {short(each.name, tenant) for each in state.site.contract.tenants[tenant].reservations}


def _openings(state: State) -> Iterator[Instant]:
    """Room appears when a window closes, or once a run can have been cleared."""
    pool = state.site.pool
    yield from (or_forever(each.closes) for each in state.site.contract.reservations)
    yield from (or_forever(each.closes) for each in pool.maintenance)
    for job in state.jobs.values():
        if job.grant:
            began = max(job.placed, job.grant.at)
            gone = min(
                began + or_forever(job.spec.limit), earliest_stop(job.terms, began, state.now + _TIME_TO_BOOK)
            )
            yield gone + pool.handover + pool.margin


def book(leader: Leader, who: Caller, asked: Reservation) -> None:
    own = leader.state.site.contract.tenants[leader.records.account(asked.tenant).name].reservations
    if sum(or_forever(each.closes) > leader.state.now for each in own) >= MOST_RESERVATIONS:
        cause = f"the tenant has reached the limit of {MOST_RESERVATIONS:,} reservations that have not closed"
        raise RejectedError("conflict", "too_many_reservations", cause)
    leader.settle_grants()
    quote = redacted(for_reservation(Trial(leader.engine), asked), who)
    if quote.refusal:
        then = (
            f" The earliest window that fits opens at {format_instant(quote.earliest[0])}."
            if quote.earliest
            else ""
        )
        raise RejectedError("conflict", "not_offered", f"it is not offered: {quote.refusal.text}{then}")
    leader.amend(e.TermsApplied(leader.state.now, who.name, reservations=(asked,)))


def redacted(quote: Quote, who: Caller) -> Quote:
    return quote if who.sees_all or not quote.refusal else replace(quote, refusal=own_part(quote.refusal))


def as_answer(quote: Quote, who: Caller, tenant: str, provenance: e.Provenance) -> wire.Quote:
    document = quote_document(redacted(replace(quote, reservation=short(quote.reservation, tenant)), who))
    return wire.Quote.model_validate_json(stored.encode(document | {"provenance": provenance}))
