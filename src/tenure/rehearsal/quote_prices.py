"""What a job would cost, at best and at worst."""

from decimal import Decimal
from typing import NamedTuple

from tenure.model.contract import Reservation, ServiceClass
from tenure.model.device import share
from tenure.model.job import Job
from tenure.model.money import cost, round_total
from tenure.model.time import Duration, Instant

_Cost = tuple[Decimal | None, Decimal | None, str]
"""At best, at worst, and why."""


class Pricing(NamedTuple):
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
