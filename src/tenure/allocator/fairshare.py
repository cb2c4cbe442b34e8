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
from tenure.model.time import FOREVER, Instant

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
    """What the allocator has granted or claimed for it: in all, and outside reservations."""
    running: int = 0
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


def _step_of(contract: Contract) -> int:
    return max(1, contract.half_life // _STEPS)


class FairShare:
    """Past use follows runs alone, so it is part of the fold over events and outlives a restart."""

    def __init__(self, contract: Contract) -> None:
        self.accounts = {name: Account(tenant) for name, tenant in contract.tenants.items()}
        self.rescalings = 0
        """When this changes, any score that was kept must be read again."""
        self._step = _step_of(contract)
        self._origin: Instant | None = None
        self._next_step: Instant = -FOREVER
        self._rate, self._clock = 1, 0

    def amend(self, contract: Contract, now: Instant) -> None:
        for name, tenant in contract.tenants.items():
            self.accounts.setdefault(name, Account(tenant)).tenant = tenant
        if (step := _step_of(contract)) != self._step:
            for account in self.accounts.values():
                self._settle(account)
                account.used, account.read_at = account.used // self._rate, 0
            self._step, self._origin, self._next_step, self._rate, self._clock = step, None, -FOREVER, 1, 0
            self.advance(now)

    def forget_holds(self) -> None:
        """A new allocator counts them afresh."""
        for account in self.accounts.values():
            account.held = account.borrowed = 0

    def advance(self, now: Instant) -> None:
        if now < self._next_step:
            return
        if self._origin is None:
            self._origin = now
        self._next_step = now + self._step - (now - self._origin) % self._step
        periods, steps = divmod((now - self._origin) // self._step, _STEPS)
        if periods <= _RESCALE_AFTER:
            self._rate = 1 << periods
            self._clock = _STEPS * (self._rate - 1) + steps * self._rate
            return
        # After this many periods nothing older can count.
        counted = min(periods, 2 * _RESCALE_AFTER)
        self._clock = _STEPS * ((1 << counted) - 1)
        for account in self.accounts.values():
            self._settle(account)
            account.used, account.read_at = account.used >> counted, 0
        self._origin += periods * _STEPS * self._step
        self._rate, self._clock = 1, steps
        self.rescalings += 1

    def score(self, tenant: str) -> int:
        account = self.accounts[tenant]
        self._settle(account)
        about_to_run = max(0, account.borrowed - account.running)
        return (account.used + about_to_run * self._rate << 16) // account.tenant.weight

    def ran(self, tenant: str, size: int) -> None:
        """Notes that a run outside a reservation began or, if the size is negative, ended."""
        account = self.accounts[tenant]
        self._settle(account)
        account.running += size
        account.used += max(0, size) * self._rate

    def _settle(self, account: Account) -> None:
        account.used += account.running * (self._clock - account.read_at)
        account.read_at = self._clock
