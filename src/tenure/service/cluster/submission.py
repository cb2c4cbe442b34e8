"""Whether a workload's gated pods can be submitted, and as what job."""

import re
import secrets
from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tenure.drivers.kubernetes import hosts, matching, names
from tenure.drivers.kubernetes.claims import UngovernableError
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.translation import Translator, plain_job
from tenure.drivers.protocol import Workload
from tenure.model.job import Job
from tenure.service.calls import RejectedError
from tenure.service.cluster.following import Following
from tenure.service.names import qualified
from tenure.service.requests import check_admissible
from tenure.terms.selectors import Condition, spell

if TYPE_CHECKING:
    from tenure.service.leader import Leader


def job_name(tenant: str, workload: Workload, suffix: str) -> str:
    """A workload can be many jobs in turn, and a name is used once. It is no longer than a label may be."""
    stem = re.sub(r"[^a-z0-9]+$", "", f"{workload.namespace}.{workload.name}"[: 62 - len(suffix)])
    return qualified(tenant, f"{stem}-{suffix}")


class Submissions:
    def __init__(self, leader: "Leader", cluster: Cluster, following: Following) -> None:
        self._leader, self._cluster, self._view, self._following = leader, cluster, cluster.view, following
        self._translator: tuple[tuple[int, int], Translator] | None = None

    def job_for(self, workload: Workload, tenant: str, pods: list[Pod], avoiding: Collection[str]) -> Job:
        """Raises `UngovernableError`."""
        state = self._leader.state
        if tenant not in state.site.contract.tenants:
            raise UngovernableError(
                f"its namespace names the tenant {tenant}, which the contract does not have"
            )
        job = plain_job(self._view, job_name(tenant, workload, secrets.token_hex(4)), tenant, pods)
        if not job.service_class:
            raise UngovernableError(f"neither it nor its namespace has the label {names.CLASS}")
        if not all(job.workers):
            raise UngovernableError(f"every pod with {names.GROUP} must ask for a GPU")
        try:
            check_admissible(self._leader.records, job)
        except RejectedError as error:
            raise UngovernableError("; ".join(error.causes).rstrip(".?")) from None
        for pod in pods if state.site.contract.isolates(job.data) else ():
            if cause := matching.why_not_isolated(self._view, pod):
                raise UngovernableError(f"{job.data} data must be denied all egress, and {cause}")
        job = self.placed_as_asked(job, pods)
        # No reservation would cover a job that shuns some host, and with none left it could only be refused.
        if (
            avoiding
            and (tenant, job.service_class) not in state.dues.lines
            and state.site.hosts.keys() - avoiding
        ):
            elsewhere = spell([[Condition(hosts.NAME, "NotIn", tuple(sorted(avoiding)))]])
            job = replace(job, select=(*job.select, elsewhere))
        return job

    def placed_as_asked(self, job: Job, pods: list[Pod]) -> Job:
        state = self._leader.state
        if not self._translator or self._translator[0] != (state.revision, self._following.generation):
            translator = Translator(self._view, self._cluster.conventions, state.site)
            self._translator = (state.revision, self._following.generation), translator
        return self._translator[1].placed_as_asked(job, pods)
