"""Tells each workload's story in the order in which it happened, live or after an outage alike."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.claims import UngovernableError
from tenure.drivers.kubernetes.endings import ended_at
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.workloads import batch_job, rank
from tenure.drivers.protocol import Launch, Workload
from tenure.engine.stages import Stage
from tenure.model import events as e
from tenure.model.time import FOREVER, SECOND, Instant
from tenure.service.cluster.following import Following
from tenure.service.cluster.intake import PODS_RETURN_WITHIN_S
from tenure.service.journal import Journal
from tenure.service.observer.books import Books
from tenure.service.observer.driver import ObservingDriver
from tenure.service.observer.gangs import Gangs
from tenure.service.observer.lives import UNCERTAINTY, Life, created_at, dated
from tenure.service.observer.runs import Run, start_of
from tenure.service.observer.specs import Specs
from tenure.terms.selectors import keys_in

_log = logging.getLogger(__name__)


class Recorder:
    def __init__(
        self, journal: Journal, books: Books, driver: ObservingDriver, following: Following, specs: Specs
    ) -> None:
        self._journal, self._books, self._driver, self._following = journal, books, driver, following
        self._view, self._state = driver.cluster.view, journal.records.state
        self._gangs = Gangs(self._view, driver.kueue, self._state)
        self._specs = specs
        self._jobs: dict[Workload, str] = {}
        """Those that wait or run."""
        self._runs: dict[Workload, Run] = {}
        self._left_out: dict[Workload, str] = {}
        self._returns_by: dict[Workload, Instant] = {}
        """Groups that were interrupted, and whose controller may yet make their pods again."""
        self._arrivals: dict[Workload, Instant] = {}
        self._revision = self._state.revision
        self._gangs.sort_out()
        self._resume()

    def _resume(self) -> None:
        state, gangs = self._state, self._gangs
        going = [name for name, job in state.jobs.items() if job.stage < Stage.FINISHED]
        self._journal.fetch_launches(going)
        self._jobs = {own: name for name in going if (own := self._journal.launch(name).workload)}
        gangs.changed |= dict.fromkeys(self._jobs)
        found = defaultdict[Workload | None, list[Life]](list)
        for life in list(gangs.lives.by_uid.values()):
            found[life.workload].append(life)
            if life.workload and life.workload.kind == "pod" and life.leaves < FOREVER:
                (gangs.spend if self._is_on_record(life, life.workload) else gangs.revive)(life)
        for workload, name in self._jobs.items():
            if state.jobs[name].stage is Stage.RUNNING:
                self._begin(workload, Run.found_again(self._view, state.jobs[name], found[workload]))
            elif state.jobs[name].run and workload.kind == "group":
                self._await_return(workload)

    def _is_on_record(self, life: Life, workload: Workload) -> bool:
        """Of a single pod that has left. Near the ledger's last instant, its times cannot tell."""
        if workload in self._jobs:
            return False
        ended, state = (ended_at(life.pod) or 0) if life.pod.ended else FOREVER, self._state
        if ended + UNCERTAINTY <= state.now or ended + SECOND <= (state.opened or 0):
            return True
        return self._specs.has_been_a_job(workload)

    def stir(self, hosts: Iterable[str]) -> None:
        """These have gone down, come up or joined the pool."""
        lives = (
            self._gangs.lives.by_uid.get(uid) for host in hosts for uid in self._view.on_host.get(host, ())
        )
        self._gangs.changed |= {each.workload: None for each in lives if each and each.workload}

    def catch_up(self, now: Instant) -> None:
        state, gangs = self._state, self._gangs
        gangs.sort_out()
        if self._revision != state.revision:
            self._revision = state.revision
            gangs.changed |= dict.fromkeys(self._left_out)
        gangs.changed |= {each: None for each, at in self._returns_by.items() if at <= state.now}
        changed, gangs.changed = gangs.changed, {}
        moments = defaultdict[Instant, list[Workload]](list)
        for workload in changed:
            for at in {
                state.now,
                *(min(now, at) for at in self._times(workload) if state.now < at < FOREVER),
            }:
                moments[at].append(workload)
        for at in sorted(moments):
            self._books.reach(at)
            # Ends come first, to make room in reservations. A run may also begin and end in one instant.
            for step in (self._look_at_run, self._join, self._start, self._look_at_run, self._tidy):
                for workload in moments[at]:
                    step(workload)
        self._arrivals.clear()
        self._books.reach(now)

    def _times(self, workload: Workload) -> Iterator[Instant]:
        lives, source = self._gangs.of(workload), self._gangs.in_a_queue(workload)
        for each in lives:
            yield from (each.appeared, each.bound, each.leaves, each.left)
        if source and workload not in self._jobs:
            unseen = lives and created_at(source) + SECOND > self._state.now
            if unseen or (not lives and self._gangs.awaits_admission(workload)):
                self._arrivals[workload] = dated(created_at(source), self._state)
                yield self._arrivals[workload]
        if (run := self._runs.get(workload)) and run.lost:
            yield run.evicted_at(self._gangs.queued(workload)) or 0

    def _present(self, workload: Workload) -> list[Life]:
        now = self._state.now
        lives = (each for each in self._gangs.of(workload) if each.appeared <= now <= each.leaves)
        # One that leaves in this instant may also have come and run in it.
        lives = (each for each in lives if now < each.leaves or self._is_usable(each.pod.host))
        return sorted(lives, key=lambda each: (each.bound, rank(each.pod)))

    def _join(self, workload: Workload) -> None:
        """After an interruption, it is back in line once it has its pods, or stands in Kueue's queue."""
        if workload not in self._jobs:
            self._submit(workload)
        elif self._state.jobs[name := self._jobs[workload]].held:
            present = self._present(workload)
            whole = present and len(present) >= (self._gangs.size(workload, present[0].pod) or FOREVER)
            if whole or self._gangs.awaits_admission(workload):
                self._books.record(e.JobLinedUp(self._state.now, name))

    def _submit(self, workload: Workload) -> None:
        if not (tenant := self._view.tenant_of(workload.namespace)):
            return
        try:
            if not (pods := self._pods_to_submit(workload)):
                return
            job = self._specs.job(workload, tenant, pods)
        except UngovernableError as error:
            if self._left_out.get(workload) != (reason := str(error)):
                where = f"{workload.namespace}/{workload.name}"
                _log.warning("a workload is left out", extra={"workload": where, "cause": reason})
            self._left_out[workload] = reason
            return
        self._left_out.pop(workload, None)
        self._following.heed((*(job.require or ()), *keys_in(job.select)))
        self._books.record(e.JobSubmitted(self._state.now, job))
        self._journal.add_job(job.name, Launch(command=(), workload=workload))
        self._jobs[workload] = job.name

    def _pods_to_submit(self, workload: Workload) -> list[Pod]:
        if self._arrivals.get(workload, FOREVER) <= self._state.now:
            del self._arrivals[workload]
            return self._gangs.asked_for(workload)
        if not (pods := [each.pod for each in self._present(workload)]):
            return []
        if not (size := self._gangs.size(workload, pods[0])):
            raise UngovernableError(f"its group's size is not given, as by {names.GROUP_SIZE}")
        return pods[:size] if len(pods) >= size else []

    def _start(self, workload: Workload) -> None:
        state = self._state
        if workload not in self._jobs or workload in self._runs:
            return
        job, present = state.jobs[self._jobs[workload]], self._present(workload)
        bound = [each for each in present if each.bound <= state.now and self._is_usable(each.pod.host)]
        if not bound or len(bound) < (size := self._gangs.size(workload, bound[0].pod) or FOREVER):
            return
        if size > len(job.spec.workers):  # It has been scaled up, and is another job.
            self._drop(workload)
            self._submit(workload)
            self._gangs.changed[workload] = None
            return
        asked = max(created_at(each.pod) for each in bound[:size])
        if (source := self._gangs.in_a_queue(workload)) and job.submitted <= (
            state.opened or 0
        ) + UNCERTAINTY:
            asked = created_at(source)
        self._books.record(start_of(self._view, state, job, bound[:size], asked))
        self._begin(workload, Run(job, bound[:size]))

    def _is_usable(self, host: str) -> bool:
        return host in self._state.site.hosts and host not in self._state.down

    def _begin(self, workload: Workload, run: Run) -> None:
        self._runs[workload] = run
        self._returns_by.pop(workload, None)
        for life in run.lives:
            self._driver.recorded.add(life.pod.uid)
            self._driver.vacated.add(life.pod.host)
            if life.spent:
                self._gangs.revive(life)

    def _look_at_run(self, workload: Workload) -> None:
        if not (run := self._runs.get(workload)):
            return
        gangs, state, batch = self._gangs, self._state, batch_job(self._view, workload)
        queued = gangs.queued(workload) or next((self._driver.kueue.of(x.pod) for x in run.lives), None)
        complete = batch and batch.status.condition("Complete") and len(gangs.of(workload)) <= len(run.lives)
        if not run.look(self._books, state, queued, complete=bool(complete)):
            return
        del self._runs[workload]
        self._driver.vacated.update(run.job.run.hosts if run.job.run else ())
        for life in run.lives:
            self._driver.recorded.discard(life.pod.uid)
            if life.leaves <= state.now:
                gangs.spend(life)
        gangs.changed[workload] = None  # It may stand in Kueue's queue again.
        if run.job.stage is not Stage.WAITING:
            del self._jobs[workload]
        elif workload.kind == "group":
            self._await_return(workload)

    def _await_return(self, workload: Workload) -> None:
        self._returns_by[workload] = self._state.now + int(PODS_RETURN_WITHIN_S["group"] * SECOND)

    def _tidy(self, workload: Workload) -> None:
        gangs, now = self._gangs, self._state.now
        for life in gangs.of(workload):
            if life.leaves <= now and life.pod.uid not in self._driver.recorded:
                gangs.spend(life)
        if self._returns_by.get(workload, FOREVER) <= now:
            del self._returns_by[workload]
        if gangs.of(workload) or gangs.may_make_pods(workload) or workload in self._returns_by:
            return
        self._left_out.pop(workload, None)
        if workload in self._jobs and workload not in self._runs:
            self._drop(workload)

    def _drop(self, workload: Workload) -> None:
        self._books.record(e.JobDropped(self._state.now, self._jobs.pop(workload), "cancelled"))

    def left_out(self) -> Iterator[tuple[str, Pod]]:
        """Each pod that is part of no job, or that holds GPUs outside a run, and why."""
        for life in self._gangs.lives.by_uid.values():
            if life.leaves < FOREVER or life.pod.uid in self._driver.recorded or not life.workload:
                continue
            if reason := self._left_out.get(life.workload):
                yield reason, life.pod
            elif life.pod.host and not self._is_usable(life.pod.host):
                yield "its node is down, or not in the pool", life.pod
            elif life.pod.host:
                yield "it holds GPUs while the rest of its gang does not", life.pod
