"""The lending credit in a tenant's packet: stated there, and not supported."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from tenure.accounting import Accountant
from tenure.model.statement import Statement


class Loan(Struct, frozen=True):
    """All of a lending credit that a tenant's packet has to state, because it depends on what others did."""

    reservation: str
    gpu_ms: Annotated[str, Meta(pattern=r"^[0-9]{1,30}\Z")]


def with_loans(accountant: Accountant, loans: Iterable[Loan]) -> Statement:
    return accountant.statement(lent={loan.reservation: int(loan.gpu_ms) for loan in loans})
