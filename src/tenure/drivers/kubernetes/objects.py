"""As much of Kubernetes' objects as Tenure reads. The rest is skipped while decoding, and costs no memory."""

from datetime import datetime
from typing import Any, Final

from msgspec import Struct

from tenure.drivers.kubernetes import names


class _Part(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Owner(_Part, frozen=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(_Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()

    @property
    def controller(self) -> Owner | None:
        return next((each for each in self.owner_references if each.controller), None)


class Object(_Part, frozen=True):
    metadata: Metadata


class Condition(_Part, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class _Status(_Part, frozen=True):
    conditions: tuple[Condition, ...] = ()

    def condition(self, kind: str, status: str = "True") -> Condition | None:
        return next((each for each in self.conditions if each.type == kind and each.status == status), None)


# Selecting.


class Requirement(_Part, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(_Part, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeTerm(_Part, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(_Part, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class PodTerm(_Part, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


REQUIRED: Final = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(_Part, frozen=True, rename={"required": REQUIRED}):
    required: NodeSelector | None = None


class PodAffinity(_Part, frozen=True, rename={"required": REQUIRED}):
    required: tuple[PodTerm, ...] = ()


class Affinity(_Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Spread(_Part, frozen=True):
    when_unsatisfiable: str


class Toleration(_Part, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class Taint(_Part, frozen=True):
    key: str
    effect: str
    value: str = ""
    time_added: str | None = None

    def __str__(self) -> str:
        return f"{self.key}{'=' * bool(self.value)}{self.value}:{self.effect}"


# Pods.


class Resources(_Part, frozen=True):
    requests: dict[str, str] = {}
    limits: dict[str, str] = {}


class Container(_Part, frozen=True):
    resources: Resources = Resources()
    restart_policy: str = ""


class Gate(_Part, frozen=True):
    name: str


class PodClaim(_Part, frozen=True):
    name: str
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(_Part, frozen=True):
    node_name: str = ""
    scheduling_gates: tuple[Gate, ...] = ()
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: dict[str, str] = {}
    resource_claims: tuple[PodClaim, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    topology_spread_constraints: tuple[Spread, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    host_network: bool = False
    restart_policy: str = "Always"
    termination_grace_period_seconds: int = 30
    priority_class_name: str = ""


class Terminated(_Part, frozen=True):
    exit_code: int
    finished_at: datetime | None = None


class ContainerState(_Part, frozen=True):
    terminated: Terminated | None = None


class ContainerStatus(_Part, frozen=True):
    state: ContainerState = ContainerState()


class PodStatus(_Status, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodClaim, ...] = ()


class PodTemplate(_Part, frozen=True):
    metadata: Metadata = Metadata()
    spec: PodSpec = PodSpec()


class Pod(Object, frozen=True):
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.metadata.namespace}/pods/{self.metadata.name}"

    @property
    def gated(self) -> bool:
        return any(each.name == names.GATE for each in self.spec.scheduling_gates)

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def waits(self) -> bool:
        """Ours is its last gate. Behind another, it would hold GPUs that it could not use."""
        return self.gated and not (self.spec.scheduling_gates[1:] or self.terminating or self.ended)

    @property
    def host(self) -> str:
        """Where it is bound, or where Tenure has pinned it."""
        required = self.spec.affinity.node_affinity.required
        if self.spec.node_name or not required or names.GRANT not in self.metadata.annotations:
            return self.spec.node_name
        pins = [each.values for term in required.node_selector_terms for each in term.match_fields[-1:]]
        return pins[0][0] if pins and pins[0] else ""

    @property
    def grant(self) -> tuple[str, str] | None:
        """The job and the grant that it was pinned for."""
        annotations = self.metadata.annotations
        return (
            (annotations.get(names.JOB, ""), annotations[names.GRANT]) if names.GRANT in annotations else None
        )

    @property
    def exits(self) -> list[Terminated]:
        statuses = self.status.container_statuses + self.status.init_container_statuses
        return [each.state.terminated for each in statuses if each.state.terminated]


# Nodes.


class NodeSpec(_Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeInfo(_Part, frozen=True):
    kubelet_version: str = ""


class NodeStatus(_Status, frozen=True):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}
    node_info: NodeInfo = NodeInfo()


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


# Jobs.


class PodPattern(_Part, frozen=True):
    type: str


class FailureRule(_Part, frozen=True):
    action: str
    on_pod_conditions: tuple[PodPattern, ...] = ()


class FailurePolicy(_Part, frozen=True):
    rules: tuple[FailureRule, ...] = ()


class JobSpec(_Part, frozen=True):
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    template: PodTemplate = PodTemplate()
    pod_failure_policy: FailurePolicy = FailurePolicy()


class JobStatus(_Status, frozen=True):
    succeeded: int = 0
    failed_indexes: str = ""


class BatchJob(Object, frozen=True):
    spec: JobSpec
    status: JobStatus = JobStatus()

    @property
    def succeeded(self) -> bool:
        return any(map(self.status.condition, ("Complete", "SuccessCriteriaMet")))

    @property
    def makes_pods(self) -> bool:
        ends = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
        halted = self.spec.suspend or self.metadata.deletion_timestamp or not self.spec.parallelism
        return not halted and not any(map(self.status.condition, ends))


# Network policies.


class PolicySpec(_Part, frozen=True):
    pod_selector: LabelSelector = LabelSelector()
    policy_types: tuple[str, ...] = ()
    egress: tuple[Any, ...] = ()


class NetworkPolicy(Object, frozen=True):
    spec: PolicySpec = PolicySpec()


# Dynamic resource allocation.


class Attribute(_Part, frozen=True):
    string: str = ""


class Device(_Part, frozen=True):
    name: str
    attributes: dict[str, Attribute] = {}

    def attribute(self, name: str) -> str:
        found = self.attributes.get(name) or self.attributes.get(f"{names.DRA_DRIVER}/{name}")
        return found.string if found else ""


class DevicePool(_Part, frozen=True):
    name: str
    generation: int = 0


class SliceSpec(_Part, frozen=True):
    driver: str
    pool: DevicePool
    node_name: str = ""
    devices: tuple[Device, ...] = ()


class ResourceSlice(Object, frozen=True):
    spec: SliceSpec


class AllocatedDevice(_Part, frozen=True):
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None


class AllocatedDevices(_Part, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()


class Allocation(_Part, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()


class ClaimStatus(_Part, frozen=True):
    allocation: Allocation = Allocation()


class ResourceClaim(Object, frozen=True):
    spec: dict[str, Any] = {}
    status: ClaimStatus = ClaimStatus()


class ClaimTemplate(Object, frozen=True):
    spec: dict[str, Any] = {}
    """Whole, since claims are made from it."""
