"""Pods as a job of the contract. Another scheduler places them, so nothing is refused that can be billed."""

import json
import secrets
from collections.abc import Sequence
from hashlib import sha256

from msgspec.structs import replace

from tenure.drivers.kubernetes import hosts, names
from tenure.drivers.kubernetes.claims import UngovernableError
from tenure.drivers.kubernetes.cluster import Cluster
from tenure.drivers.kubernetes.objects import Affinity, Pod, PodClaim
from tenure.drivers.kubernetes.translation import plain_job
from tenure.drivers.protocol import Workload
from tenure.model.job import Job
from tenure.service.calls import RejectedError
from tenure.service.cluster.submission import Submissions, job_name
from tenure.service.journal import Journal
from tenure.service.requests import check_admissible


def _name(tenant: str, workload: Workload, *, by_uid: bool) -> str:
    """A single pod's first job is named by its UID, so the ledger can be asked whether it is on record."""
    own = sha256(workload.uid.encode()).hexdigest() if by_uid else secrets.token_hex(6)
    return job_name(tenant, workload, own[:12])


def readable(pod: Pod) -> Pod:
    """Without what only a governing server heeds, and with its claims as that one's webhook leaves them."""
    spec, claims = pod.spec, pod.spec.resource_claims
    templates = {f"/{each.name}": name for each in claims if (name := each.resource_claim_template_name)}
    return Pod(
        replace(pod.metadata, annotations={names.CLAIMS: json.dumps(templates)}),
        replace(
            spec,
            resource_claims=tuple(PodClaim(x.name, x.resource_claim_name or f"/{x.name}") for x in claims),
            affinity=Affinity(spec.affinity.node_affinity),
            topology_spread_constraints=(),
        ),
    )


class Specs:
    def __init__(self, cluster: Cluster, journal: Journal, submissions: Submissions) -> None:
        self._cluster, self._view, self._submissions = cluster, cluster.view, submissions
        self._ledger, self._records = journal.ledger, journal.records

    def has_been_a_job(self, pod: Workload) -> bool:
        return (
            self._ledger.job(_name(self._view.tenant_of(pod.namespace) or "", pod, by_uid=True)) is not None
        )

    def job(self, workload: Workload, tenant: str, pods: Sequence[Pod]) -> Job:
        """Raises `UngovernableError`, with a reason that names no pod, if it cannot be billed."""
        records, pods = self._records, list(map(readable, pods))
        contract = records.state.site.contract
        if tenant not in contract.tenants:
            raise UngovernableError(f"the contract has no tenant {tenant}")
        first = workload.kind == "pod" and not self.has_been_a_job(workload)
        try:
            job = plain_job(self._view, _name(tenant, workload, by_uid=first), tenant, pods)
        except UngovernableError:
            if any(each.resource_claim_name[:1] != "/" for pod in pods for each in pod.spec.resource_claims):
                raise UngovernableError("it names a ResourceClaim, which other pods may share") from None
            raise
        if not all(job.workers):
            raise UngovernableError("some pod of it claims no GPU")
        if not job.service_class:
            job = replace(job, service_class=self._only_class(tenant))
        try:
            check_admissible(records, job)
        except RejectedError as error:
            raise UngovernableError("; ".join(error.causes).rstrip(".?")) from None
        return self._placed_as_asked(job, pods)

    def _only_class(self, tenant: str) -> str:
        contract = self._records.state.site.contract
        allowed = contract.tenants[tenant].classes
        if len(classes := list(contract.classes if allowed is None else allowed)) != 1:
            raise UngovernableError(f"neither it nor its namespace has the label {names.CLASS}")
        return classes[0]

    def _placed_as_asked(self, job: Job, pods: list[Pod]) -> Job:
        view, conventions = self._view, self._cluster.conventions
        # A job has one set of needs. Where its pods differ, no host could be held to all of theirs.
        if any(_wishes(each) != _wishes(pods[0]) for each in pods):
            pods = [replace(x, spec=replace(x.spec, node_selector={}, affinity=Affinity())) for x in pods]
        job = self._submissions.placed_as_asked(job, pods)
        # A taint that came after a pod was bound says nothing against its placement.
        nodes = filter(None, (view.nodes.get(each.spec.node_name) for each in pods))
        found = {str(taint) for node in nodes for taint in hosts.lasting_taints(node, conventions)}
        return replace(job, tolerates=tuple(sorted({*job.tolerates, *found})))


def _wishes(pod: Pod) -> object:
    return pod.spec.node_selector, pod.spec.affinity
