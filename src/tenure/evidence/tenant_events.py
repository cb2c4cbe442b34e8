"""One tenant's events. Only what is listed here passes, so a new kind of event is withheld until it is."""

from collections.abc import Iterable, Iterator
from typing import Final

from msgspec.structs import replace

from tenure.evidence.disclosure import Disclosure
from tenure.model import events as ev
from tenure.model.contract import Tenant
from tenure.model.refusal import WITHHELD, Reason, Refusal
from tenure.terms.amendment import NO_CONTRACT, NO_POOL, amended
from tenure.terms.eligibility import Site

# These compare a job with its tenant's own terms or an empty pool. The others tell what else is in it.
_OWN_REASONS: Final = frozenset(
    {
        Reason.CLASS_NOT_ALLOWED,
        Reason.NOT_COVERED,
        Reason.NO_ELIGIBLE_HOST,
        Reason.NEVER_FITS,
        Reason.HELD,
        Reason.TENANT_CAP,
        Reason.WINDOW_NOT_OPEN,
        Reason.RESERVATION_FULL,
    }
)


def tenant_events(events: Iterable[ev.Event], tenant: Tenant) -> Iterator[ev.Event]:
    """Each event's fate depends only on earlier ones, so a longer history gives a longer one here too."""
    view, site = View(tenant.name, {each.name for each in tenant.reservations}), Site(NO_POOL, NO_CONTRACT)
    for event in events:
        old = site
        if isinstance(event, ev.TermsApplied):
            site = Site(*amended(site.pool, site.contract, event))
        yield from view.of(event, old, site)


class View:
    def __init__(self, tenant: str, reservations: Iterable[str] = ()) -> None:
        self._tenant = tenant
        self._reservations = set(reservations)
        self._disclosure: Disclosure | None = None
        self._jobs: dict[str, int] = {}
        """Its jobs that are not over, each with the number of its last grant."""
        # Gaps in the pool's own numbering would count what the others did.
        self._grants = 0

    def of(self, event: ev.Event, old: Site, site: Site) -> Iterator[ev.Event]:
        """`old` and `site` are a live stream's terms before and after the event."""
        if getattr(event, "job", None) in self._jobs:
            if type(event) is ev.RunStarted:
                yield from self._disclosed(event, site)
            yield from self._of_own_job(event)
            return
        match event:
            case ev.JobSubmitted() if event.spec.tenant == self._tenant:
                self._jobs[event.spec.name] = 0
                yield from self._disclosed(event, site)
                yield event
            case ev.Opened():
                self._disclosure = Disclosure(self._tenant) if event.live else None
                yield event
            case ev.Closed():
                yield event
            case ev.InvoiceCorrected() if event.tenant == self._tenant:
                yield event
            case ev.PeriodClosed():
                yield replace(
                    event, bills={name: bill for name, bill in event.bills.items() if name == self._tenant}
                )
            case ev.TermsApplied() if self._disclosure:
                self._reservations |= {r.name for r in site.contract.reservations if r.tenant == self._tenant}
                if told := self._disclosure.amended(old, site, event):
                    yield told

    def _disclosed(self, event: ev.JobSubmitted | ev.RunStarted, site: Site) -> Iterator[ev.Event]:
        if self._disclosure and (told := self._disclosure.before(site, event)):
            yield told

    def forget(self, job: str) -> None:
        """The job is over. This only saves memory."""
        self._jobs.pop(job, None)

    def _of_own_job(self, event: ev.Event) -> Iterator[ev.Event]:
        match event:
            case ev.JobLinedUp() | ev.HostsReady() | ev.RunStarted() | ev.Progress() | ev.StopOrdered():
                yield event
            case ev.NoticeDelivered() | ev.RunEnded() | ev.JobJudged() | ev.JobDropped() | ev.LeaseLapsed():
                yield event
            case ev.GpusIdentified():
                yield event
            case ev.JobAdmitted():
                # A screening names and counts the rest of the pool.
                yield replace(event, screening=None)
            case ev.JobRefused():
                yield replace(event, refusal=own_part(event.refusal), screening=None)
            case ev.JobWaiting():
                # An estimate tells of the limits of the others' runs, and of who else waits.
                yield replace(event, refusal=own_part(event.refusal), estimate=None)
            case ev.GrantIssued():
                self._jobs[event.job] = self._grants = self._grants + 1
                yield replace(event, grant=self._grants)
            case ev.GrantVoided():
                yield replace(event, grant=self._jobs[event.job], reason=WITHHELD)
            case ev.GpusReassigned():
                # A detach names the host that a GPU came from, and shows that it was idle there.
                yield replace(event, effects=())
            case ev.NoticeGiven():
                own = event.claimant in self._jobs or event.claimant in self._reservations
                yield event if own else replace(event, claimant=None)


def own_part(refusal: Refusal) -> Refusal:
    return (
        refusal if refusal.reason in _OWN_REASONS else Refusal(refusal.reason, WITHHELD, WITHHELD, WITHHELD)
    )
