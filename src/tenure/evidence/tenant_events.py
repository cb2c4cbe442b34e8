"""One tenant's events. Only what is listed here passes, so a new kind of event is withheld until it is."""

from collections.abc import Iterable, Iterator
from typing import Final

from msgspec.structs import replace

from tenure.model import events as ev
from tenure.model.contract import Tenant
from tenure.model.refusal import WITHHELD, Reason, Refusal

# These compare a job with its tenant's own terms. The others describe what else is in the pool.
_OWN_REASONS: Final = frozenset(
    {
        Reason.CLASS_NOT_ALLOWED,
        Reason.NOT_COVERED,
        Reason.TENANT_CAP,
        Reason.WINDOW_NOT_OPEN,
        Reason.RESERVATION_FULL,
    }
)


def tenant_events(events: Iterable[ev.Event], tenant: Tenant) -> Iterator[ev.Event]:
    """Each event's fate depends only on earlier ones, so a longer history gives a longer one here too."""
    view = _View(tenant)
    for event in events:
        yield from view.of(event)


class _View:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant.name
        self._reservations = {each.name for each in tenant.reservations}
        self._jobs: set[str] = set()
        # Gaps in the pool's own numbering would count what the others did.
        self._grants: dict[int, int] = {}

    def of(self, event: ev.Event) -> Iterator[ev.Event]:
        if isinstance(event, ev.Opened | ev.Closed):
            yield event
        elif isinstance(event, ev.JobSubmitted):
            if event.spec.tenant == self._tenant:
                self._jobs.add(event.spec.name)
                yield event
        elif getattr(event, "job", None) in self._jobs:
            yield from self._of_own_job(event)

    def _of_own_job(self, event: ev.Event) -> Iterator[ev.Event]:
        match event:
            case ev.JobReleased() | ev.HostsReady() | ev.RunStarted() | ev.Progress() | ev.StopOrdered():
                yield event
            case ev.RunEnded() | ev.JobJudged() | ev.JobDropped() | ev.LeaseLapsed():
                yield event
            case ev.JobAdmitted():
                # A screening names and counts the rest of the pool.
                yield replace(event, screening=None)
            case ev.JobRefused():
                yield replace(event, refusal=_own_part(event.refusal), screening=None)
            case ev.JobWaiting():
                # An estimate tells of the limits of the others' runs, and of who else waits.
                yield replace(event, refusal=_own_part(event.refusal), estimate=None)
            case ev.GrantIssued():
                yield replace(event, grant=self._grant(event.grant))
            case ev.GrantVoided():
                yield replace(event, grant=self._grant(event.grant), reason=WITHHELD)
            case ev.GpusReassigned():
                # A detach names the host that a GPU came from, and shows that it was idle there.
                yield replace(event, effects=())
            case ev.NoticeGiven():
                own = event.claimant in self._jobs or event.claimant in self._reservations
                yield event if own else replace(event, claimant=None)

    def _grant(self, number: int) -> int:
        return self._grants.setdefault(number, len(self._grants) + 1)


def _own_part(refusal: Refusal) -> Refusal:
    return (
        refusal if refusal.reason in _OWN_REASONS else Refusal(refusal.reason, WITHHELD, WITHHELD, WITHHELD)
    )
