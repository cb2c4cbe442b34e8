"""Promise 3: what a run is owed before it is stopped, and so which loans are safe."""

from typing import Final

from tenure.model.contract import Disposition, ServiceClass
from tenure.model.events import Cause, NoticeGiven
from tenure.model.time import FOREVER, MINUTE, Duration, Instant

CLOSING_NOTICE: Final = 10 * MINUTE
"""The warning that a run gets when its window closes and it cannot go on as overflow."""


def earliest_stop(terms: ServiceClass, started: Instant, warned: Instant) -> Instant:
    """When a run that is warned at a given time may be stopped."""
    if terms.notice is None:
        return FOREVER
    return max(warned + terms.notice, started + terms.min_run)


def lead_time(terms: ServiceClass, handover: Duration) -> Duration:
    """The longest that it can take to get GPUs back from a run of this class."""
    return min(FOREVER, earliest_stop(terms, 0, 0) + handover)


def may_borrow(borrower: ServiceClass, lender: ServiceClass, handover: Duration, move: Duration = 0) -> bool:
    """Whether any run of one class, whatever its limit, may use idle blocks of another."""
    lead = lead_time(borrower, handover)
    in_time = lead < FOREVER and (lender.within is None or lead + move <= lender.within)
    return borrower.sharing.borrow and lender.sharing.lend and in_time


def owed_from_delivery(terms: ServiceClass, notice: NoticeGiven) -> Duration:
    """How much of a notice a late delivery may not eat into. A window closes when it does, regardless."""
    return 0 if notice.cause is Cause.WINDOW_CLOSES else min(notice.stop_at - notice.at, lease_notice(terms))


def lease_notice(terms: ServiceClass) -> Duration:
    """The warning under the `notice` disposition. A class that is never preempted names none."""
    return CLOSING_NOTICE if terms.notice is None else terms.notice


def notice_on_lapse(terms: ServiceClass) -> Duration:
    """The warning that a host gives before it ends a run whose lease nobody renewed."""
    return lease_notice(terms) if terms.disposition is Disposition.NOTICE else 0
