"""Whether a new reservation can be offered, and at what price."""

from decimal import Decimal

from msgspec.structs import replace

from tenure.engine.check import Trial, check
from tenure.model.answers import Quote
from tenure.model.contract import Reservation, Tenant
from tenure.model.device import device_of, share
from tenure.model.money import cost, round_total
from tenure.model.refusal import Reason, Refusal
from tenure.model.scenario import Scenario
from tenure.model.time import Instant, format_duration
from tenure.terms.eligibility import needs_of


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
