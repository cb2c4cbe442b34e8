"""Views of the whole pool, or of one tenant's part: the map, the queue, the calendar, usage and the timeline.

Outside a timeline, a job or a reservation goes by its name within its tenant. A MIG slice counts as its
share of a GPU, except on the map, which has a letter for each device.
"""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, Literal

from pydantic import Field

from tenure.client.wire.common import Answer, Page, Provenance, Refusal, Standing
from tenure.client.wire.pool import Status
from tenure.client.wire.quotes import Reservation, Window

Source = Literal["nvml", "agent", "dcgm"]


class View(Answer):
    provenance: Provenance
    at: datetime = Field(description="When things stood so. Callers share a view for a moment.")


class Overview(Status):
    """The status, with only the first 100 of `at_risk`."""

    at: datetime
    at_risk_count: int


class GpuState(StrEnum):
    """Where several are true of a GPU, it is in the first.

    It is held under a reservation, or borrowed outside any. A cluster has taken it if it is unhealthy there,
    or a pod that Tenure does not govern has it. It is reserved if it is idle in an open reservation.
    """

    QUARANTINED = "q"
    MOVING = "m"
    UNHEALTHY = "u"
    NOTICE = "n"
    HELD = "h"
    BORROWED = "b"
    CLOSED = "c"
    TAKEN = "t"
    RESERVED = "r"
    FREE = "f"


class Holder(Answer):
    tenant: str
    job: str | None = Field(description="Null for a reservation's idle GPUs.")
    service_class: str = Field(validation_alias="class", serialization_alias="class")
    reservation: str | None
    running: bool = Field(description="False while it only has a grant.")
    stop_at: datetime | None = Field(description="When its notice ends.")


class MapHost(Answer):
    name: str
    domain: str = Field(description="Its place in the topology, widest first.", examples=["z1/r1"])
    model: str | None
    fabric: str | None
    closed: str | None = Field(description="Why it takes no new work.")
    gpus: str = Field(description="A letter of `GpuState` for each fixed device. Pooled ones are apart.")
    holders: list[int | None] = Field(description="For each letter, a place in the map's `holders`, if any.")
    names: list[str] | None = Field(description="For each letter. Null if they are `HOST/0` and onwards.")


class PooledGpu(Answer):
    name: str
    model: str
    state: GpuState
    holder: int | None
    allocated: str | None = Field(description="The host that it is granted on.")
    attached: str | None = Field(description="The host that it was last seen in. Null if in none.")
    known: bool = Field(description="False while it is quarantined: `attached` may then be wrong.")
    effect: str | None = Field(description="What is under way.", examples=["attach gpu-a to h2"])


class MapFabric(Answer):
    name: str
    slots: dict[str, int]
    gpus: list[PooledGpu]


class PoolMap(View):
    """Reservations and other pods have a number of GPUs on a host, so which ones show that is arbitrary."""

    levels: list[str] = Field(description="Of the topology, widest first.")
    counts: dict[str, int] = Field(description="All the pool's devices, by their state's name in lower case.")
    hosts: list[MapHost] = Field(description="By domain.")
    fabrics: list[MapFabric]
    holders: list[Holder]


class Waiting(Answer):
    name: str
    tenant: str
    service_class: str = Field(validation_alias="class", serialization_alias="class")
    workers: list[int]
    model: str | None
    slice: str | None
    submitted: datetime
    deadline: datetime | None = Field(description="When it was promised to start by.")
    again: bool = Field(description="It has run before.")
    waits_for: Refusal | None = Field(description="What holds it up right now. Null once it is starting.")
    estimate: datetime | None = Field(description="If every run lasts to its limit. Never a promise.")


class Queue(Page[Waiting], View):
    total: int
    estimated: datetime | None = Field(
        description="When the estimates were made. None are while the pool has over 10,000 jobs: ask `why`."
    )
    estimating: bool = Field(description="Newer ones are being made: ask again.")


class ReservationUse(Reservation):
    size: float = Field(description="Its GPUs, in all.")
    in_use: float | None = Field(description="Now. Null unless it is open, as is `idle`.")
    idle: float | None = Field(description="All that its owner does not use, lent or not.")
    lent: float | None = Field(description="Of the idle ones. A tenant is not told.")
    lent_gpu_hours: float | None = Field(description="In the open period. Null if lending earns it nothing.")
    earned: Decimal | None = Field(description="The credit for those.")


class Maintenance(Window):
    hosts: list[str]


class Calendar(View):
    currency: str
    gpus: int | None = Field(description="In the pool. A tenant is not told, nor of maintenance.")
    reservations: list[ReservationUse] = Field(description="By start.")
    left_out: int = Field(description="How many more lie in the span. Ask for a shorter one.")
    maintenance: list[Maintenance] | None


class OfferedClass(Answer):
    name: str
    price: Decimal | None = Field(description="Per GPU-hour.")
    may_ask: bool = Field(description="False if its jobs can only overflow into it.")
    reserved: bool = Field(description="The tenant has a reservation of this class.")
    clauses: dict[str, str] = Field(description="In words, as on the term sheet.")


class Offer(View):
    """What a tenant may ask for. It is told only of the data classes and devices that it has had."""

    currency: str
    classes: list[OfferedClass]
    labels: dict[str, str] = Field(description="Of each clause.")
    data: list[str]
    models: list[str]
    slices: list[str]


class LapsingLease(Answer):
    tenant: str
    job: str
    lapses: datetime
    lapsed: bool
    disposition: Literal["finish", "notice", "stop"]


class Closure(Answer):
    """A prerequisite and its scope. While it holds, it has closed nothing and the counts are 0."""

    name: str
    kind: Literal["probe", "attestation", "built_in"]
    standing: Standing
    since: datetime | None = Field(description="When it ceased to hold.")
    attested_by: str | None
    until: datetime | None = Field(description="When its attestation runs out.")
    closes: Literal["everything", "hosts", "fabric", "moves", "data"]
    hosts: list[str]
    fabric: str | None
    data: str | None
    gpus: int = Field(description="How many it has closed. A data class closes none to other work.")
    held_up: int = Field(description="Waiting jobs that could use something that it has closed.")
    jobs: list[str] = Field(description="The first 20 of them, as `TENANT/NAME`.")
    running: int = Field(description="Runs whose lease is running out since it was lost.")
    leases: list[LapsingLease] = Field(description="The first 20 of those to lapse.")


class Reported(Answer):
    at: datetime
    step: str


class JobProgress(View):
    """Of the job's last run, as the job itself reports it."""

    steps: list[Reported] = Field(description="The last 20, oldest first.")
    done: float | None = Field(description="In units of the job's choosing. Null if it has not said.")
    total: float | None
    saved: datetime | None = Field(description="Its last checkpoint, in any run.")
    stop_at: datetime | None = Field(description="When its notice ends.")


class Timeline(View):
    jobs: int = Field(description="How many are drawn: at most 1,000, and those that run come first.")
    complete: bool = Field(description="False if jobs were left out, or the window had to be shortened.")
    data: dict[str, Any] = Field(description="For the report's scripts. Its form may change in any release.")


class Use(Answer):
    """GPUs that runs hold now. `busy` is to be compared with `measured`, and not with `held`."""

    tenant: str | None = Field(description="Null in a sum over tenants. Likewise `model`.")
    model: str | None
    held: float
    borrowed: float = Field(description="Those of them that are outside any reservation.")
    measured: float = Field(description="Those of them whose utilisation is known.")
    busy: float | None = Field(description="The sum of those utilisations, in GPUs. Null if none is known.")
    sources: list[Source]


class Share(Answer):
    tenant: str
    weight: int
    entitled: float | None = Field(description="Its weight, over that of all who borrow or wait to.")
    share: float | None = Field(description="Of recent GPU time outside reservations. Null if there is none.")
    borrowed: float = Field(description="GPUs, now.")
    waiting: int = Field(description="Jobs that may run outside a reservation.")


class Usage(View):
    currency: str
    total: Use
    tenants: list[Use]
    models: list[Use]
    rows: list[Use] = Field(description="By tenant and model.")
    unmeasured: str | None = Field(description="Why `busy` is not known, or not for all.")
    reservations: list[ReservationUse] = Field(
        description="Those that are open, or have earned in this period."
    )
    earned: Decimal = Field(description="By lending, in the open period.")
    half_life_s: float = Field(description="How fast fair share forgets.")
    fairness: list[Share] | None = Field(description="A tenant is not told.")
