"""A contract in plain words: the table that a tenant signs."""

from decimal import Decimal
from typing import Final

from msgspec import Struct

from tenure.model.contract import Billing, Contract, DataClass, Disposition, Reservation, ServiceClass, Tenant
from tenure.model.device import device_of
from tenure.model.time import Duration, format_instant
from tenure.report.words import UNSTATED, count, duration, moment, rate, some
from tenure.terms.notice import CLOSING_NOTICE, may_borrow

CLAUSES: Final = {
    "reservation_window": "Reservation window",
    "start": "Start",
    "topology": "Topology",
    "borrowing": "Borrowing",
    "lending": "Lending",
    "notice": "Notice",
    "checkpoint_duty": "Checkpoint duty",
    "price": "Price",
    "restart_billing": "Restart billing",
    "acceptance": "Acceptance",
    "lease_disposition": "Lease disposition",
    "priority": "Priority",
}
"""The table's rows: each one's key in JSON, and its label."""

_DISPOSITIONS: Final = {
    Disposition.FINISH: "the run goes on",
    Disposition.NOTICE: "the run is warned, then stopped",
    Disposition.STOP: "the run is stopped",
}


class ReservationTerms(Struct, frozen=True, rename={"service_class": "class", "opens": "from"}):
    name: str
    service_class: str
    holds: str
    opens: str
    until: str | None
    window: str


class TenantTerms(Struct, frozen=True):
    name: str
    classes: tuple[str, ...]
    max_gpus: int | None
    max_borrowed: int | None
    max_lent: int | None
    weight: int
    reservations: list[ReservationTerms]


class TermSheet(Struct, frozen=True):
    currency: str
    classes: dict[str, dict[str, str]]
    """For each class, the words for each of `CLAUSES`."""
    tenants: list[TenantTerms]
    data: dict[str, str]
    unstated: list[str]
    """The clauses that a draft has yet to fill in, as `CLASS.CLAUSE`."""
    notes: list[str]


def term_sheet(contract: Contract, handover: Duration | None, tenant: str | None = None) -> TermSheet:
    """`handover` is the pool's; None where only the contract is known. One tenant's sheet names no other."""
    tenants = [contract.tenants[tenant]] if tenant else list(contract.tenants.values())
    reservations = [each for holder in tenants for each in holder.reservations]
    classes = _classes_of(contract.tenants[tenant], contract) if tenant else list(contract.classes.values())
    return TermSheet(
        currency=contract.currency,
        classes={each.name: _clauses(each, contract, reservations, handover or 0) for each in classes},
        tenants=[_tenant(each, contract) for each in tenants],
        data={name: _data_rules(rules) for name, rules in contract.data.items()},
        unstated=[f"{each.name}.{clause}" for each in classes for clause in each.unstated],
        notes=_notes(contract, classes, reservations, handover),
    )


def _classes_of(tenant: Tenant, contract: Contract) -> list[ServiceClass]:
    """Those that it may ask for, and those that its jobs may overflow into."""
    names = set(contract.classes if tenant.classes is None else tenant.classes)
    overflows = {contract.classes[name].sharing.overflow for name in names}
    return [each for each in contract.classes.values() if each.name in names or each.name in overflows]


def _clauses(
    terms: ServiceClass, contract: Contract, reservations: list[Reservation], handover: Duration
) -> dict[str, str]:
    own = [each for each in reservations if each.service_class == terms.name]
    lease = f"if its {duration(terms.lease)} lease cannot be renewed, {_DISPOSITIONS[terms.disposition]}"
    return {
        "reservation_window": _windows(own),
        "start": _start(terms, contract.currency, reserved=bool(own)),
        "topology": _topology(terms),
        "borrowing": _borrowing(terms, contract, handover),
        "lending": _lending(terms, contract.currency) if own else "nothing reserved to lend",
        "notice": _notice(terms, reserved=bool(own)),
        "checkpoint_duty": _checkpoint_duty(terms),
        "price": _price(terms, contract.currency, reserved=bool(own)),
        "restart_billing": _restart(terms),
        "acceptance": _acceptance(terms),
        "lease_disposition": f"{terms.disposition}: {lease}",
        "priority": str(terms.priority),
    }


def _window(reservation: Reservation) -> str:
    if reservation.closes is None:
        return f"from {moment(reservation.opens)}, with no end"
    return f"{moment(reservation.opens)} to {moment(reservation.closes)}"


def _windows(reservations: list[Reservation]) -> str:
    windows = list(dict.fromkeys(map(_window, reservations)))
    if len(windows) > 2:
        return f"{len(windows):,} windows, listed under Reservations"
    return "; ".join(windows) or "none"


def _rate(amount: Decimal, currency: str) -> str:
    return f"{rate(amount, currency)} {currency} per GPU-hour"


def _start(terms: ServiceClass, currency: str, *, reserved: bool) -> str:
    if not terms.start:
        return UNSTATED
    if terms.within is None:
        return "best effort: no start is promised"
    credit = terms.billing.price if terms.start.late_credit is None else terms.start.late_credit
    since = "of falling due" if reserved else "of submission, or refused at once"
    owed = "the price (unstated)" if credit is None else _rate(credit, currency) if credit else "no credit"
    return f"within {duration(terms.within)} {since}; lateness earns {owed}"


def _topology(terms: ServiceClass) -> str:
    if not terms.topology:
        return UNSTATED
    where = "any hosts" if terms.topology.within == "any" else f"all GPUs in one {terms.topology.within}"
    return f"{where}, on {terms.topology.network}" if terms.topology.network else where


def _borrowing(terms: ServiceClass, contract: Contract, handover: Duration) -> str:
    overflow = terms.sharing.overflow
    beyond = f"; jobs beyond a reservation run as {overflow}" if overflow else ""
    if not terms.sharing.borrow:
        return f"does not borrow{beyond}"
    reserved = dict.fromkeys(each.service_class for each in contract.reservations)
    lenders = [contract.classes[name] for name in reserved if contract.classes[name].sharing.lend]
    if not lenders:
        return f"may borrow, but no reservation lends{beyond}"
    if not terms.preemption or not all(each.start for each in lenders):
        return f"may borrow; from whom depends on clauses that are unstated{beyond}"
    freely = [each.name for each in lenders if may_borrow(terms, each, handover)]
    limited = [each.name for each in lenders if each.name not in freely]
    sources = [f"from {some(freely)}"] if freely else []
    if limited:
        sources.append(f"from {some(limited)} only where the job's limit ends it in time")
    return f"may borrow idle GPUs {', and '.join(sources)}{beyond}"


def _lending(terms: ServiceClass, currency: str) -> str:
    if not terms.sharing.lend:
        return "idle GPUs are not lent"
    credit = terms.sharing.lend_credit
    return f"idle GPUs may be lent, for {'a credit of ' + _rate(credit, currency) if credit else 'no credit'}"


def _notice(terms: ServiceClass, *, reserved: bool) -> str:
    if not terms.preemption:
        return UNSTATED
    if terms.notice is None:
        return "never preempted"
    notice = f"{duration(terms.notice)} before a preemption" if terms.notice else "preempted without notice"
    floor = f"; never in a run's first {duration(terms.min_run)}" if terms.min_run else ""
    return notice + floor + ("; never under a reservation" if reserved else "")


def _checkpoint_duty(terms: ServiceClass) -> str:
    if not terms.preemption:
        return UNSTATED
    credited = terms.preemption.checkpoint == "operator" or terms.billing.basis == "accepted"
    return (
        f"{terms.preemption.checkpoint}: checkpoints and lost work are {'credited' if credited else 'billed'}"
    )


def _price(terms: ServiceClass, currency: str, *, reserved: bool) -> str:
    if terms.billing.price is None:
        return UNSTATED
    basis = "held" if terms.billing.basis == "held" else "of useful work in accepted jobs"
    whole = "; a reservation is charged for its whole window, used or not" if reserved else ""
    return f"{_rate(terms.billing.price, currency)} {basis}{whole}"


def _restart(terms: ServiceClass) -> str:
    if terms.billing == Billing(price=None):
        return UNSTATED
    return "credited" if terms.billing.basis == "accepted" else terms.billing.restart


def _acceptance(terms: ServiceClass) -> str:
    match terms.acceptance.rule:
        case "check":
            return f"by the check: {' '.join(terms.acceptance.command)}"
        case "approver":
            return f"by {terms.acceptance.approver}"
        case "exit-code":
            return "by exit code (self-reported)"


def _labels(labels: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items())


def _data_rules(rules: DataClass) -> str:
    said = [f"hosts with {_labels(rules.require)}"] if rules.require else []
    for noun, allowed in (("network", rules.networks), ("fabric", rules.fabrics)):
        if allowed is not None:
            said.append(f"no {noun} but {', '.join(allowed)}" if allowed else f"no {noun}")
    return "; ".join(said) or "any host"


def _reservation(own: Reservation) -> ReservationTerms:
    device = device_of(own.model or "any one model", own.slice)
    needs = [device, f"{own.data} data" if own.data else "", _labels(own.require)]
    size = f"{count(own.blocks, 'block')} of {count(own.gpus, 'slice' if own.slice else 'GPU')}"
    return ReservationTerms(
        name=own.name,
        service_class=own.service_class,
        holds=", ".join([size, *filter(None, needs)]),
        opens=format_instant(own.opens),
        until=None if own.closes is None else format_instant(own.closes),
        window=_window(own),
    )


def _tenant(tenant: Tenant, contract: Contract) -> TenantTerms:
    return TenantTerms(
        name=tenant.name,
        classes=tuple(contract.classes) if tenant.classes is None else tenant.classes,
        max_gpus=tenant.max_gpus,
        max_borrowed=tenant.max_borrowed,
        max_lent=tenant.max_lent,
        weight=tenant.weight,
        reservations=[_reservation(each) for each in tenant.reservations],
    )


def _notes(
    contract: Contract, classes: list[ServiceClass], held: list[Reservation], handover: Duration | None
) -> list[str]:
    notes = []
    if held:
        notes.append(
            "A block is that many GPUs on one host. A job falls due when it could have started had the "
            "tenant owned its blocks. While one job is due and within its deadline no other falls due, so a "
            "job that arrives during a reclaim may fall due up to one start.within later. A tenant with no "
            "reservation in the class has its jobs fall due on submission."
        )
    if any(each.closes is not None for each in held):
        notes.append(
            "When a window closes, its runs go on as overflow where that is safe. Otherwise they are warned "
            f"{duration(CLOSING_NOTICE)} before and stopped at the close."
        )
    notes.append(
        "Whatever the class, lost work and the next restart are credited where the operator is at fault: a "
        "hardware failure, a lapsed lease, a short notice, or preempting what may not be. An invalid "
        "placement is credited whole."
    )
    if any(each.sharing.borrow for each in classes):
        pool = "in the pool" if handover is None else f"of {duration(handover)}"
        notes.append(
            f"A loan is made only if the borrower can be stopped, or reaches its limit, soon enough for the "
            f"lender's start promise, counting the handover {pool} and any fabric move. Borrowers share by "
            f"weight; past use halves every {duration(contract.half_life)}."
        )
    return notes
