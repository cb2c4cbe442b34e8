"""Unknown effects, qualification, and what agents and the server say."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictInt

from tenure.client.wire.common import (
    Answer,
    Request,
    Sentence,
    Word,
)


class SentCall(Answer):
    at: datetime
    call: Literal["open", "attach", "detach", "commit", "cancel"]
    host: str
    probe: bool = Field(description="It was made only to prove that no edit is open.")
    sender: str = Field(description="The label of the key that sent it.")
    reply: Literal["done", "refused", "lost"] | None = Field(description="Null if none was recorded.")
    detail: str


class Quarantine(Answer):
    """A quarantined GPU, and the unknown effect behind it if there is one."""

    gpu: str
    fabric: str
    cause: str
    effect: int | None
    kind: Literal["attach", "detach"] | None
    host: str | None
    sent: datetime | None
    inventory_shows: str | None
    host_shows: str | None
    proposed_by: str | None = Field(description="Whose resolution awaits a second operator.")
    fence: str | None
    calls: list[SentCall] = Field(default=[], description="The effect's own, and the last probe's.")
    edit: Literal["closed", "unclear"] = Field(
        default="closed",
        description="`unclear` if one may be open. Tenure never cancels that: close it by hand.",
    )
    resolved: bool = Field(default=False, description="It is approved, and both views have yet to agree.")


class Resolution(Request):
    gpu: Word
    fence: Sentence | None = Field(
        default=None, description="Evidence that the call can no longer land. The second operator gives none."
    )
    approves: Sentence | None = Field(
        default=None, description="From the second: the fence that they read. If it has changed, 409."
    )


class QualificationRequest(Request):
    gpu: Word
    hosts: Annotated[list[Word], Field(min_length=2, max_length=2)] = Field(
        description="It goes from the first to the second, and back. Both must be cordoned and idle."
    )
    uuid: Word | None = Field(default=None, description="Needed where nothing else tells which card it is.")
    valid_for: Word = "180d"


class Qualification(Answer):
    """The last one that was begun on a fabric."""

    fabric: str
    gpu: str
    hosts: list[str]
    by: str
    began: datetime
    state: Literal["running", "qualified", "failed"]
    failure: str | None
    effects: int = Field(description="How many have been seen applied.")
    record: str | None = Field(description="The fabric as it now stands in the pool's file: YAML.")


class GpuReport(Request):
    uuid: Word
    serial: Word | None = None
    trouble: Sentence | None = Field(default=None, description="Why it is not healthy.")
    lost: StrictBool = Field(default=False, description="The trouble is certain: nothing can run on it.")
    busy: StrictBool = Field(description="A process holds it, or that could not be ruled out.")
    ready: StrictBool = Field(description="Healthy, set up after its attach, and cleared of the last tenant.")
    pod: Annotated[str, Field(max_length=317, pattern=r"^[a-z0-9-]+/[a-z0-9.-]+$")] | None = Field(
        default=None,
        description="NAMESPACE/NAME of the pod that the kubelet gave it to, which makes it busy.",
    )
    utilisation: Annotated[StrictInt, Field(ge=0, le=100)] | None = Field(
        default=None, description="Percent of the last moment in which a kernel ran."
    )
    model: Word | None = Field(default=None, description="As its driver names it.")


class HostReport(Request):
    after: Word | None = Field(
        default=None, description="The `serial` of the orders that were carried out before this was read."
    )
    emulated: StrictBool = False
    gpus: Annotated[list[GpuReport], Field(max_length=256)] | None = Field(
        description="Every GPU that the host sees. Null if it could not look."
    )
    released: list[Word] = Field(default=[], max_length=256)
    unreleased: dict[Word, Sentence] = Field(default={}, max_length=256, description="Why not, by UUID.")
    versions: dict[Word, Word] = Field(default={}, max_length=16)
    enforced: list[Word] = Field(default=[], max_length=256, description="Leases that it ended by force.")


class Lease(Answer):
    id: str
    gpus: list[str]
    lasts_ms: int = Field(description="From these orders.")
    notice_ms: int = Field(description="Then from the warning to the stop; 0 for none.")


class HostOrders(Answer):
    """How the host is to stand. They name GPUs, and never a command."""

    epoch: int = Field(description="Orders of an earlier epoch than one already seen are ignored.")
    serial: str
    release: list[str] = Field(
        description="Any other GPU that it has released is taken back, if it is there."
    )
    leases: list[Lease] = Field(description="Those of the runs that must end if no more orders come.")
