"""Every name that Tenure reads or writes in a cluster. Users' manifests hold them, so none may change."""

from typing import Final

GATE: Final = "tenure/admission"
PRIORITY_CLASS: Final = "tenure-governed"
"""It never preempts."""

# Labels that users set.
TENANT: Final = "tenure/tenant"
"""On a namespace, which thereby opts in."""
CLASS: Final = "tenure/class"
"""On a pod or its Job, or on its namespace as the default. Likewise the data class."""
DATA: Final = "tenure/data"
GROUP: Final = "tenure/group"
GROUP_SIZE: Final = "tenure/group-size"
NETWORK: Final = "tenure/network"
"""On a node."""

# Annotations that users set on a pod.
LIMIT: Final = "tenure/limit"
PRIORITY: Final = "tenure/priority"

# Annotations that only Tenure may set on a pod.
JOB: Final = "tenure/job"
GRANT: Final = "tenure/grant"
WORKER: Final = "tenure/worker"
FENCE: Final = "tenure/fence"
NOTICE: Final = "tenure/notice"
"""The text of the file that `tenure.progress` reads."""
RESERVED_ANNOTATIONS: Final = (JOB, GRANT, WORKER, FENCE, NOTICE)

CLAIMS: Final = "tenure/claims"
"""Set by the webhook: a JSON object, from each claim that Tenure is to make to the template for it."""

INTERRUPTED: Final = "tenure/Interrupted"
"""A pod's condition: however it ends, that is not its own failure."""
MOVING: Final = "tenure/moving"
"""A node's taint, while a GPU is to leave it."""

GPU: Final = "nvidia.com/gpu"
MIG_PREFIX: Final = "nvidia.com/mig-"
DRA_DRIVER: Final = "gpu.nvidia.com"
"""Also the name of its device class."""

API_AUDIENCE: Final = "tenure"
PROGRESS_AUDIENCE: Final = "tenure-progress"


def is_gpu_resource(name: str) -> bool:
    return name == GPU or name.startswith(MIG_PREFIX)
