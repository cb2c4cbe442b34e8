"""Gated pods become jobs, and a job whose pods have gone leaves the line."""

import time
from itertools import islice
from typing import TYPE_CHECKING, Final

from tenure.drivers.kubernetes import hosts, matching, names, writes
from tenure.drivers.kubernetes.claims import UngovernableError, claims_for
from tenure.drivers.kubernetes.driver import KubernetesDriver
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.placing import CalledOffError, Remedy
from tenure.drivers.kubernetes.translation import gpus_of
from tenure.drivers.kubernetes.workloads import batch_job, size_of
from tenure.drivers.protocol import Launch, Workload
from tenure.engine import messages as m
from tenure.engine.clerk import INTERRUPTIONS
from tenure.engine.records import JobState
from tenure.engine.stages import Stage
from tenure.evidence.tenant_events import own_part
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.scenario import Cancel
from tenure.service.cluster.following import Following
from tenure.service.cluster.retiring import Retiring
from tenure.service.cluster.setbacks import Setbacks
from tenure.service.cluster.submission import Submissions
from tenure.service.cluster.voice import Voice
from tenure.terms.selectors import keys_in

if TYPE_CHECKING:
    from tenure.service.leader import Leader

PODS_RETURN_WITHIN_S = {"job": 600.0, "group": 120.0, "pod": 0.0}
"""How long an interrupted job keeps its place. The Job controller backs off for up to six minutes."""

_AGAIN_S: Final = 2.0
_SWEEP_S: Final = 0.5
_MOST_AT_ONCE: Final = 200
_MOST_PLACING: Final = 300
"""More grants than this on their way would only wait for the API server, and run out."""


class Intake:
    def __init__(
        self, leader: "Leader", driver: KubernetesDriver, following: Following, voice: Voice
    ) -> None:
        self._leader, self._driver, self._following, self._voice = leader, driver, following, voice
        self._cluster, self._view, self._gated = driver.cluster, driver.cluster.view, driver.cluster.gated
        self._submissions = Submissions(leader, driver.cluster, following)
        self._setbacks, self.retiring = Setbacks(), Retiring(driver.cluster, leader.journal)
        going = [name for name, job in leader.state.jobs.items() if job.stage < Stage.FINISHED]
        leader.journal.fetch_launches(going)
        self.workloads = {name: own for name in going if (own := leader.journal.launch(name).workload)}
        self._jobs = {workload: name for name, workload in self.workloads.items()}
        self._gated.changed |= dict.fromkeys(self._jobs)
        self._later: dict[Workload, float] = {}
        """When to look at it again, even if nothing changes."""
        self._held_since: dict[str, float] = {}
        self._withdrawing: str | None = None
        self._swept_at = 0.0

    # What the engine did.

    def heard(self, event: e.Event) -> None:
        if isinstance(event, e.TermsApplied):
            self._gated.changed |= dict.fromkeys(self._setbacks.end_pauses())
        if not (workload := self.workloads.get(name := getattr(event, "job", ""))):
            return
        match event:
            case e.JobRefused():
                self._setbacks.add(workload)
                said = f"Refused as {name}, since {own_part(event.refusal).text}"
                self._voice.say(
                    workload, "Refused", f"{said} It stays gated, to be tried again.", warning=True
                )
                self._over(name, None)
            case e.JobDropped():
                self._over(name, event.state if name != self._withdrawing else None)
            case e.RunEnded(ended=e.Ending.EXPIRED | e.Ending.CANCELLED):
                self._over(name, event.ended)
            case e.RunEnded(ended=e.Ending.FINISHED):
                self._over(name, None)
            case e.RunEnded() if event.ended in INTERRUPTIONS:
                self._gated.changed[workload] = None
            case e.GrantVoided():
                self._gated.changed[workload] = None
            case e.RunStarted():
                self._setbacks.clear(workload)

    def _over(self, name: str, ended_by_tenure: str | None) -> None:
        workload, run = self.workloads.pop(name), self._driver.last_runs.get(name)
        del self._jobs[workload]
        if run and run.is_half_complete:
            self.retiring.add(workload)
        elif ended_by_tenure and not (run and run.exited and run.exited.for_good):
            self.retiring.add(workload)
            self._voice.say(
                workload, "Ended", f"Tenure's job {name} is over: {ended_by_tenure}.", warning=True
            )
        self._gated.changed[workload] = None
        self._held_since.pop(name, None)
        self._driver.forget(name)

    # What the cluster did.

    def turn(self) -> None:
        for order, error in self._driver.called_off:
            self._call_off(order.grant, error)
        self._driver.called_off.clear()
        changed, now = self._gated.changed, time.monotonic()
        if now >= self._swept_at + _SWEEP_S:
            self._swept_at = now
            changed |= {each: None for each, at in self._later.items() if at <= now}
        ready: list[tuple[Workload, Job]] = []
        for workload in list(islice(changed, _MOST_AT_ONCE)):
            if len(ready) + len(self._driver.placing) >= _MOST_PLACING:
                break
            del changed[workload]
            self._later.pop(workload, None)
            if job := self._look_at(workload):
                ready.append((workload, job))
        self.retiring.resume(workload for workload, _ in ready)
        if ready := [(workload, job) for workload, job in ready if workload not in self.retiring]:
            self._submit(ready)

    def _call_off(self, grant: e.GrantIssued, error: CalledOffError) -> None:
        job, leader = self._leader.state.jobs.get(grant.job), self._leader
        if not job or job.grant != grant or job.stage is not Stage.READY:
            return
        workload = self.workloads[grant.job]
        self._voice.say(workload, "CalledOff", f"Its start was called off: {error.reason}.", warning=True)
        leader.engine.allocator.revoke(grant.job, error.reason)
        if error.remedy is Remedy.BACK_OFF:
            self._setbacks.add(workload, error.host)
        elif error.remedy is Remedy.SUBMIT_AGAIN:
            self._setbacks.pause(workload, _AGAIN_S)
        if error.remedy is Remedy.PLAN_AGAIN and len(self._gated.of(workload)) >= len(job.spec.workers):
            leader.step([])
        else:
            self._withdraw(grant.job)

    def _withdraw(self, name: str) -> None:
        """Its pods, if it still has any, will be another job."""
        self._withdrawing = name
        self._leader.step([Cancel(at=self._leader.state.now, job=name)])

    def _look_at(self, workload: Workload) -> Job | None:
        """Returns its job, if it is to be submitted now."""
        pods, now, setback = self._gated.of(workload), time.monotonic(), self._setbacks.of(workload)
        if workload in self._jobs:
            self._review(self._leader.state.jobs[self._jobs[workload]], workload, pods)
        elif not pods:
            self._voice.forget(workload)
        elif workload not in self.retiring and not self._is_halted(workload):
            self._later[workload] = max(setback.until, now + _AGAIN_S)
            try:
                return self._job_for(workload, pods, setback.hosts) if now >= setback.until else None
            except UngovernableError as error:
                self._voice.say(workload, "NotSubmitted", f"It stays gated: {error}.", warning=True)
        return None

    def _review(self, job: JobState, workload: Workload, pods: list[Pod]) -> None:
        name, size, now = job.spec.name, len(job.spec.workers), time.monotonic()
        if job.stage >= Stage.READY:
            return  # The driver has it.
        resized = pods and size_of(self._view, workload, pods[0]) != size
        if resized or self._is_halted(workload):
            self._withdraw(name)
        elif len(pods) < size:
            self._later[workload] = (
                self._held_since.setdefault(name, now) + PODS_RETURN_WITHIN_S[workload.kind]
            )
            if not job.held or now >= self._later[workload]:
                self._withdraw(name)
        elif job.held:
            self._held_since.pop(name, None)
            self._leader.step([m.LinedUp(name)])
        elif any(map(matching.minds_other_pods, pods)):
            self._later[workload] = now + 5 * _AGAIN_S
            if not self._is_as_submitted(job.spec, pods[:size]):
                self._withdraw(name)

    def _is_as_submitted(self, job: Job, pods: list[Pod]) -> bool:
        """Where its pods may go, given the others that run, changes as those come and go."""
        try:
            now = self._submissions.placed_as_asked(job, pods).select
        except UngovernableError:
            return False
        return now == tuple(each for each in job.select if each in now or not each.startswith(hosts.NAME))

    def _is_halted(self, workload: Workload) -> bool:
        job = batch_job(self._view, workload)
        return workload.kind == "job" and not (job and job.makes_pods)

    def _job_for(self, workload: Workload, pods: list[Pod], avoiding: set[str]) -> Job | None:
        view, tenant = self._view, self._view.tenant_of(workload.namespace)
        if not view.namespaces.get(workload.namespace):
            return None
        if not tenant or not any(gpus_of(view, each)[1] for each in pods):
            self._let_through(workload, pods)
        elif not (size := size_of(view, workload, pods[0])):
            raise UngovernableError(f"a pod with {names.GROUP} needs {names.GROUP_SIZE}, a whole number")
        elif len(pods) < size:
            self._voice.gathering(workload, len(pods), size)
        else:
            return self._submissions.job_for(workload, tenant, pods[:size], avoiding)
        return None

    def _let_through(self, workload: Workload, pods: list[Pod]) -> None:
        """They need no GPU after all, or their namespace is no longer governed."""
        api, claims = self._cluster.api, [claims_for(self._view, each, None) for each in pods]

        def ungate() -> None:
            for pod, own in zip(pods, claims, strict=True):
                for claim in own:
                    writes.make_claim(api, workload.namespace, claim)
                writes.ungate(api, pod)

        self._setbacks.pause(workload, _AGAIN_S)
        self._cluster.once(ungate)

    def _submit(self, ready: list[tuple[Workload, Job]]) -> None:
        leader = self._leader
        self._following.heed(key for _, job in ready for key in (*(job.require or ()), *keys_in(job.select)))
        for workload, job in ready:
            self.workloads[job.name], self._jobs[workload] = workload, job.name
        leader.step([m.Submitted(job) for _, job in ready])
        for workload, job in ready:
            leader.journal.add_job(job.name, Launch(command=(), workload=workload))
