"""The lending credit in a tenant's packet: stated there, and not supported."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from tenure.accounting import Accountant
from tenure.model.contract import Contract
from tenure.model.statement import InvoiceLine, Statement


class Loan(Struct, frozen=True):
    """All of a lending credit that a tenant's packet has to state, because it depends on what others did."""

    reservation: str
    gpu_ms: Annotated[str, Meta(pattern=r"^[0-9]{1,30}\Z")]


def with_loans(accountant: Accountant, contract: Contract, loans: Iterable[Loan]) -> Statement:
    """A tenant's statement. A loan that its reservations could not have made earns no line."""
    alone = accountant.statement()
    lent = {loan.reservation: int(loan.gpu_ms) for loan in loans}
    return accountant.statement(stated=list(_credits(alone, contract, lent))) if lent else alone


def _credits(alone: Statement, contract: Contract, lent: dict[str, int]) -> Iterator[tuple[str, InvoiceLine]]:
    for invoice in alone.invoices:
        for line in invoice.lines:
            if line.kind == "reservation" and line.reservation in lent:
                sharing, gpu_ms = contract.classes[line.service_class].sharing, lent[line.reservation]
                if sharing.lend and sharing.lend_credit and gpu_ms <= round(line.gpu_ms):
                    yield invoice.tenant, _credit(line, gpu_ms, sharing.lend_credit)


def _credit(reserved: InvoiceLine, gpu_ms: int, rate: Decimal) -> InvoiceLine:
    """It spans all of the reservation's charge, since its true times would tell when others ran."""
    return replace(
        reserved,
        category="credit",
        kind="lent",
        gpu_ms=gpu_ms,
        rate=rate,
        clause=f"classes.{reserved.service_class}.sharing.lend_credit",
        reason="its share of the idle GPUs that others borrowed, as the operator states it",
        events=(),
    )
