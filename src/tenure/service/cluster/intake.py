"""Gated pods become jobs, and a job whose pods have gone leaves the line."""

import re
import secrets
import time
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Final

from tenure.drivers.kubernetes import matching, names, writes
from tenure.drivers.kubernetes.claims import UngovernableError, claims_for
from tenure.drivers.kubernetes.driver import KubernetesDriver
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.translation import Translator, gpus_of, plain_job
from tenure.drivers.kubernetes.workloads import batch_job, size_of
from tenure.drivers.protocol import Launch, Workload
from tenure.engine import messages as m
from tenure.engine.stages import Stage
from tenure.evidence.tenant_events import own_part
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.scenario import Cancel
from tenure.service.calls import RejectedError
from tenure.service.cluster.following import Following
from tenure.service.cluster.voice import Voice, reason_in_words
from tenure.service.names import qualified
from tenure.service.requests import check_admissible
from tenure.terms.selectors import keys_in

if TYPE_CHECKING:
    from tenure.service.leader import Leader

PODS_RETURN_WITHIN_S = {"job": 600.0, "group": 120.0, "pod": 0.0}
"""How long a job keeps its place with pods missing. The Job controller backs off for up to six minutes."""
AGAIN_S = 2.0
"""Before pods that could not be submitted are looked at again. After a refusal it doubles, up to an hour."""

_LONGEST_PAUSE_S: Final = 3600.0
_MOST_AT_ONCE: Final = 200
_MOST_PLACING: Final = 400
"""More grants than this on their way would only wait for the API server, and run out."""


class Intake:
    def __init__(
        self, leader: "Leader", driver: KubernetesDriver, following: Following, voice: Voice
    ) -> None:
        self._leader, self._driver, self._following, self._voice = leader, driver, following, voice
        self._cluster, self._view, self._gated = driver.cluster, driver.cluster.view, driver.cluster.gated
        going = [name for name, job in leader.state.jobs.items() if job.stage < Stage.FINISHED]
        leader.journal.fetch_launches(going)
        self.workloads = {name: own for name in going if (own := leader.journal.launch(name).workload)}
        self.jobs = {workload: name for name, workload in self.workloads.items()}
        self._gated.changed |= dict.fromkeys(self.jobs)
        self._later: dict[Workload, float] = {}
        """When to look again. Likewise since when pods have been missing, and how often they were refused."""
        self._missing: dict[Workload, float] = {}
        self._refusals: dict[Workload, int] = {}
        self._withdrawn: set[str] = set()
        self._ending: list[Workload] = []
        self._retiring: dict[Workload, set[str]] = {}
        """Those whose job was cancelled or ran out of time, with the pods that waited then."""
        self._errands, self._swept_at = driver.cluster.errands(), 0.0
        self._translator: tuple[tuple[int, int], Translator] | None = None

    # What the engine did.

    def heard(self, event: e.Event) -> None:
        name = getattr(event, "job", "")
        if not (workload := self.workloads.get(name)):
            return
        if isinstance(event, e.JobRefused):
            self._refused(workload, event)
        job = self._leader.state.jobs.get(name)
        if not job or job.stage is Stage.FINISHED:
            # Several events of one step are heard together, and only the last says how it ended.
            if isinstance(event, e.JobRefused | e.JobDropped) or (
                isinstance(event, e.RunEnded) and _is_last(event)
            ):
                self._over(name, workload, event)
        elif isinstance(event, e.RunEnded | e.GrantVoided):
            self._gated.changed[workload] = None

    def _refused(self, workload: Workload, event: e.JobRefused) -> None:
        count = self._refusals[workload] = self._refusals.get(workload, 0) + 1
        self._later[workload] = time.monotonic() + min(_LONGEST_PAUSE_S, 15 * AGAIN_S * 2 ** min(count, 20))
        said = f"Refused as {event.job}, since {reason_in_words(own_part(event.refusal))}."
        self._voice.say(
            workload, "Refused", f"{said} It stays gated, and is tried again now and then.", warning=True
        )

    def _over(self, name: str, workload: Workload, event: e.Event) -> None:
        del self.workloads[name], self.jobs[workload]
        told_to = isinstance(event, e.JobDropped) or (
            isinstance(event, e.RunEnded) and event.ended != "finished"
        )
        if told_to and name not in self._withdrawn and name not in self._driver.abandoned:
            self._retiring[workload] = {each.uid for each in self._gated.of(workload)}
            self._ending.append(workload)
            how = event.state if isinstance(event, e.JobDropped) else getattr(event, "ended", "")
            self._voice.say(workload, "Ended", f"Tenure's job {name} is over: {how}.", warning=True)
        elif workload not in self._later:
            self._gated.changed[workload] = None
        self._withdrawn.discard(name)
        self._driver.forget(name)

    def committed(self) -> None:
        """Nothing is done about a job's end until that is in the ledger."""
        self._gated.changed |= dict.fromkeys(self._ending)
        self._ending.clear()

    # What the cluster did.

    def turn(self) -> None:
        for order, error in self._driver.called_off:
            self._call_off(order.grant, error.reason, not_as_submitted=error.not_as_submitted)
        self._driver.called_off.clear()
        changed, now = self._gated.changed, time.monotonic()
        if now >= self._swept_at + AGAIN_S / 4:
            self._swept_at = now
            changed |= {each: None for each, at in self._later.items() if at <= now}
        room = _MOST_PLACING - sum(bool(each.seats) for each in self._driver.placing.values())
        ready = []
        for workload in list(islice(changed, max(0, min(room, _MOST_AT_ONCE)))):
            del changed[workload]
            if job := self._look_at(workload):
                ready.append((workload, job))
        if ready:
            self._submit(ready)

    def retry_now(self) -> None:
        """The terms have changed."""
        self._later = dict.fromkeys(self._later, 0.0)

    def _call_off(self, grant: e.GrantIssued, reason: str, *, not_as_submitted: bool) -> None:
        job, leader = self._leader.state.jobs.get(grant.job), self._leader
        if not job or job.grant != grant or job.stage is not Stage.READY:
            return
        workload = self.workloads[grant.job]
        self._voice.say(workload, "CalledOff", f"Its start was called off: {reason}.", warning=True)
        if not_as_submitted or workload.kind == "pod":
            self._later[workload] = time.monotonic() + AGAIN_S
            leader.engine.allocator.revoke(grant.job, reason)
            self._withdraw(grant.job)
        else:
            leader.engine.allocator.revoke(grant.job, reason)
            leader.step([])

    def _withdraw(self, name: str) -> None:
        self._withdrawn.add(name)
        self._leader.step([Cancel(at=self._leader.state.now, job=name)])

    def _look_at(self, workload: Workload) -> Job | None:
        """Returns its job, if it is to be submitted now."""
        pods, now = self._gated.of(workload), time.monotonic()
        if workload in self.jobs:
            self._review(self.jobs[workload], workload, pods)
        elif workload in self._retiring:
            self._retire(workload, pods)
        elif not pods:
            self._forget(workload)
        elif self._later.get(workload, 0) <= now:
            self._later[workload] = now + AGAIN_S
            try:
                return self._job_for(workload, pods)
            except UngovernableError as error:
                self._voice.say(workload, "NotSubmitted", f"It stays gated: {error}.", warning=True)
        return None

    def _forget(self, workload: Workload) -> None:
        for each in (self._later, self._missing, self._refusals):
            each.pop(workload, None)
        self._voice.forget(workload)

    def _review(self, name: str, workload: Workload, pods: list[Pod]) -> None:
        job, placing, now = self._leader.state.jobs[name], self._driver.placing.get(name), time.monotonic()
        self._later.pop(workload, None)
        size = size_of(self._view, workload, pods[0]) if pods else None
        if job.stage >= Stage.RUNNING or name in self._driver.runs or (placing and placing.seats):
            self._missing.pop(workload, None)
        elif size not in (None, len(job.spec.workers)) or self._is_halted(workload):
            self._withdraw(name)
        elif len(pods) >= len(job.spec.workers):
            self._missing.pop(workload, None)
        elif now >= (until := self._missing.setdefault(workload, now) + PODS_RETURN_WITHIN_S[workload.kind]):
            del self._missing[workload]
            self._withdraw(name)
        else:
            self._later[workload] = until

    def _is_halted(self, workload: Workload) -> bool:
        job = batch_job(self._view, workload)
        return workload.kind == "job" and not (job and job.makes_pods)

    def _retire(self, workload: Workload, pods: list[Pod]) -> None:
        """Or its controller would make the pods again, and they would be a new job."""
        self._later[workload] = time.monotonic() + AGAIN_S / 4
        if workload in self._ending:
            return
        job, waited = (
            batch_job(self._view, workload),
            [each for each in pods if each.uid in self._retiring[workload]],
        )
        if (
            job
            and job.makes_pods
            and not self._errands.ensure(workload, partial(writes.suspend, self._cluster.api, job))
        ):
            return
        for pod in () if job else waited:
            self._errands.ensure(workload, partial(self._cluster.remove, pod, "Cancelled"))
        if not waited:
            del self._retiring[workload]
            self._errands.forget(workload)

    def _job_for(self, workload: Workload, pods: list[Pod]) -> Job | None:
        view, site = self._view, self._leader.state.site
        if not view.namespaces.get(workload.namespace) or self._is_halted(workload):
            return None
        if not (tenant := view.tenant_of(workload.namespace)) or not any(
            gpus_of(view, each)[1] for each in pods
        ):
            for pod in pods:
                self._let_through(pod)
            return None
        if tenant not in site.contract.tenants:
            raise UngovernableError(
                f"its namespace names the tenant {tenant}, which the contract does not have"
            )
        if not (size := size_of(view, workload, pods[0])):
            raise UngovernableError(f"a pod with {names.GROUP} needs {names.GROUP_SIZE}, a whole number")
        if len(pods) < size:
            self._voice.gathering(workload, len(pods), size)
            return None
        return self._translate(workload, tenant, pods[:size])

    def _translate(self, workload: Workload, tenant: str, pods: list[Pod]) -> Job:
        view, state = self._view, self._leader.state
        stem = re.sub(r"[^a-z0-9]+$", "", f"{workload.namespace}.{workload.name}"[:54])
        job = plain_job(view, qualified(tenant, f"{stem}-{secrets.token_hex(4)}"), tenant, pods)
        if not job.service_class:
            raise UngovernableError(f"neither it nor its namespace has the label {names.CLASS}")
        if not all(job.workers):
            raise UngovernableError(f"every pod with {names.GROUP} must ask for a GPU")
        try:
            check_admissible(self._leader.records, job)
        except RejectedError as error:
            raise UngovernableError("; ".join(error.causes).rstrip(".?")) from None
        for pod in pods if state.site.contract.isolates(job.data) else ():
            if cause := matching.why_not_isolated(view, pod):
                raise UngovernableError(f"{job.data} data must be denied all egress, and {cause}")
        if not self._translator or self._translator[0] != (state.revision, self._following.generation):
            translator = Translator(view, self._cluster.conventions, state.site)
            self._translator = (state.revision, self._following.generation), translator
        return self._translator[1].placed_as_asked(job, pods)

    def _let_through(self, pod: Pod) -> None:
        """It needs no GPU after all, or its namespace is no longer governed."""
        claims, api = claims_for(self._view, pod, None), self._cluster.api

        def ungate() -> None:
            for claim in claims:
                writes.make_claim(api, pod.metadata.namespace, claim)
            writes.ungate(api, pod)

        self._cluster.errands().ensure(pod.uid, ungate)

    def _submit(self, ready: list[tuple[Workload, Job]]) -> None:
        leader = self._leader
        self._following.heed(key for _, job in ready for key in (*(job.require or ()), *keys_in(job.select)))
        for workload, job in ready:
            self.workloads[job.name], self.jobs[workload] = workload, job.name
            self._later.pop(workload, None)
        leader.step([m.Submitted(job) for _, job in ready])
        for workload, job in ready:
            leader.journal.add_job(job.name, Launch(command=(), workload=workload))


def _is_last(event: e.RunEnded) -> bool:
    return event.ended in (e.Ending.FINISHED, e.Ending.EXPIRED, e.Ending.CANCELLED)
