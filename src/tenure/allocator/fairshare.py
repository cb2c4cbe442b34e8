"""What each tenant holds, and has lately had, outside its reservations.

Past use halves at each half-life. Instead of shrinking all that is past, each period counts double the one
before, so a tenant's score only grows and no other tenant's has to be touched. Fair share orders the waiting
and never evicts, so it cannot loop.
"""

from dataclasses import dataclass
from typing import Final

from tenure.allocator.records import CARD
from tenure.model.contract import Contract, Tenant
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import Instant

_STEPS: Final = 256
"""Scores are read this many times in a half-life. A start is charged one step ahead, so starts take turns."""

_RESCALE_AFTER: Final = 24
"""Half-lives. It keeps the numbers small."""


@dataclass(slots=True)
class Account:
    """Amounts are in `CARD` units."""

    tenant: Tenant
    held: int = 0
    borrowed: int = 0
    used: int = 0
    read_at: int = 0

    def cap_against(self, size: int, *, alone: bool = False) -> Refusal | None:
        """The cap, if any, that a run outside a reservation would pass, beside the others or alone."""
        for key, cap, has in (
            ("max_gpus", self.tenant.max_gpus, self.held),
            ("max_borrowed", self.tenant.max_borrowed, self.borrowed),
        ):
            if cap is not None and size + (0 if alone else has) > cap * CARD:
                clause = f"tenants.{self.tenant.name}.{key}"
                return Refusal(
                    Reason.TENANT_CAP, clause, f"{_cards(size)} GPUs", f"{_cards(has)} of {cap} in use"
                )
        return None


def _cards(size: int) -> str:
    return f"{size / CARD:.2f}".rstrip("0").rstrip(".")


class FairShare:
    def __init__(self, contract: Contract, now: Instant) -> None:
        self.accounts = {name: Account(tenant) for name, tenant in contract.tenants.items()}
        self._step = max(1, contract.half_life // _STEPS)
        self._origin = now
        self._rate, self._clock = 1, 0

    def advance(self, now: Instant) -> bool:
        """True if scores were rescaled, so that any that were kept must be read again."""
        periods, steps = divmod((now - self._origin) // self._step, _STEPS)
        if periods <= _RESCALE_AFTER:
            self._rate = 1 << periods
            self._clock = _STEPS * (self._rate - 1) + steps * self._rate
            return False
        # After this many periods nothing older can count.
        counted = min(periods, 2 * _RESCALE_AFTER)
        self._clock = _STEPS * ((1 << counted) - 1)
        for account in self.accounts.values():
            self._settle(account)
            account.used, account.read_at = account.used >> counted, 0
        self._origin += periods * _STEPS * self._step
        self._rate, self._clock = 1, steps
        return True

    def score(self, tenant: str) -> int:
        account = self.accounts[tenant]
        self._settle(account)
        return (account.used << 16) // account.tenant.weight

    def count(self, tenant: str, size: int, *, reserved: bool) -> None:
        """Notes that a hold began or, if the size is negative, ended."""
        account = self.accounts[tenant]
        account.held += size
        if not reserved:
            self._settle(account)
            account.borrowed += size
            account.used += max(0, size) * self._rate

    def _settle(self, account: Account) -> None:
        account.used += account.borrowed * (self._clock - account.read_at)
        account.read_at = self._clock
