"""One observed run: its pods, and the record of how they started and why they left."""

from collections import Counter
from collections.abc import Sequence

from tenure.drivers.kubernetes import endings
from tenure.drivers.kubernetes.claims import UngovernableError
from tenure.drivers.kubernetes.translation import gpus_of
from tenure.drivers.kubernetes.view import View
from tenure.engine import messages as m
from tenure.engine.records import JobState
from tenure.engine.state import State
from tenure.model import events as e
from tenure.model.device import device_of
from tenure.model.time import FOREVER, SECOND, Instant
from tenure.service.observer.books import Books
from tenure.service.observer.kueue import Queued
from tenure.service.observer.lives import UNCERTAINTY, Life, bound_at, instant
from tenure.service.observer.partings import Parting, parting
from tenure.service.observer.specs import readable


def _gpus(view: View, job: JobState, life: Life) -> int:
    try:
        return gpus_of(view, readable(life.pod))[1] or min(job.spec.workers)
    except UngovernableError:  # Its claim's template has gone since.
        return min(job.spec.workers)


def start_of(view: View, state: State, job: JobState, lives: Sequence[Life], asked: Instant) -> e.RunStarted:
    """`asked` is when it really began to wait, which may be before the ledger knew of it."""
    spec, hosts, began = job.spec, Counter[str](), None
    for each in lives:
        hosts[each.pod.host] += _gpus(view, job, each)
    if not job.run and asked < job.submitted - UNCERTAINTY:
        bound = max(bound_at(each.pod) for each in lives)
        # A start that is late even by the part of its wait that was seen is late.
        if bound < job.submitted or state.now <= state.deadline(spec.name):
            began = bound if bound < job.submitted else state.now
    several = len(hosts) > 1 and (spec.millicpus or spec.memory_bytes)
    return e.RunStarted(
        state.now,
        spec.name,
        spec.service_class,
        None,
        device_of(state.site.hosts[min(hosts)].model or "", spec.slice),
        dict(hosts),
        dict(Counter(each.pod.host for each in lives)) if several else None,
        began,
    )


class Run:
    def __init__(self, job: JobState, lives: list[Life], *, lost: bool = False) -> None:
        self.job, self.lives = job, lives
        self.lost = lost
        """Some of its pods went while nobody watched."""

    @classmethod
    def found_again(cls, view: View, job: JobState, lives: Sequence[Life]) -> "Run":
        """The ledger names no pods, so its own are the newest that were bound on its hosts by its start."""
        missing, own = Counter(job.run.hosts if job.run else {}), []
        for life in sorted(lives, key=lambda each: -bound_at(each.pod)):
            pod = life.pod
            ended = (endings.ended_at(pod) or FOREVER) if pod.ended else FOREVER
            alone = life.workload and life.workload.kind == "pod"
            in_time = bound_at(pod) - UNCERTAINTY <= job.placed < ended + UNCERTAINTY
            if missing[pod.host] > 0 and (alone or in_time):
                missing[pod.host] -= _gpus(view, job, life)
                own.append(life)
        return cls(job, own, lost=bool(+missing))

    def evicted_at(self, queued: Queued | None) -> Instant | None:
        """Kueue leaves the mark of an earlier eviction until it next admits the workload."""
        eviction = queued.eviction if queued else None
        at = instant(eviction.last_transition_time) if eviction else 0
        return at if at > self.job.placed - SECOND else None

    def look(self, books: Books, state: State, queued: Queued | None, *, complete: bool) -> bool:
        """Records how it stands at the ledger's present. Returns whether it is over.

        `complete` says that its Job is, and that no other pods are known to have done that.
        """
        job, now, evicted_at = self.job, state.now, self.evicted_at(queued)
        leaving = [each for each in self.lives if each.leaves <= now and not each.succeeded]
        first = min(leaving, key=lambda each: each.leaves, default=None)
        cut_off = [each for each in self.lives if each.left > now and each.pod.host in state.down]
        if not (first or cut_off or self.lost):
            if done := all(each.left <= now for each in self.lives):
                books.hear([m.Exited(job.spec.name, "accepted")])
            return done
        if not first and self.lost and evicted_at and now < evicted_at:
            return False
        why = parting(first, queued if evicted_at else None) if first or self.lost else Parting("fault")
        if why.how == "preempted" and first and not (job.notice or job.stop):
            self._warn(books, now, first, why.cause)
        # No kubelet answers for a pod on a host that is down.
        if any(each.left > now and each not in cut_off for each in leaving):
            return False
        self._end(books, now, why, first, complete=complete)
        return True

    def _warn(self, books: Books, now: Instant, life: Life, cause: e.Cause) -> None:
        """Its notice is the grace that its deletion gave it. Where that was not seen, nothing is said."""
        name = self.job.spec.name
        if life.grace:
            books.record(e.NoticeGiven(now, name, now + life.grace, cause))
            books.record(e.NoticeDelivered(now, name, now + life.grace))
        elif life.grace == 0:
            books.record(e.StopOrdered(now, name, cause))

    def _end(self, books: Books, now: Instant, why: Parting, first: Life | None, *, complete: bool) -> None:
        job, name = self.job, self.job.spec.name
        if job.notice or job.stop or why.how == "preempted":
            killed = first and endings.exit_code(first.pod) == endings.KILLED
            if killed and job.notice and now == job.notice.stop_at:
                books.record(e.StopOrdered(now, name, job.notice.cause))
            books.record(e.RunEnded(now, name, e.Ending.PREEMPTED, held=True))
        elif why.how == "fault":
            books.hear([m.Exited(name, killed_by="hardware", held=True)])
        elif why.how == "failed":
            books.hear([m.Exited(name, "failed", code=endings.exit_code(first.pod) if first else None)])
        elif why.how == "cancelled":
            # Being scaled down is how a service finishes.
            books.hear([m.Exited(name, killed_by=None if job.spec.kind == "service" else "tenant")])
        elif complete:
            books.hear([m.Exited(name, "accepted")])
        else:
            # The one ending that blames nobody, and lets no wait be counted from a time that is unknown.
            books.record(e.StopOrdered(now, name, e.Cause.UNRECORDED))
            books.record(e.RunEnded(now, name, e.Ending.CANCELLED))
