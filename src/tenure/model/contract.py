"""What is promised, to whom, and at what price. In a draft, None stands for `unstated`."""

from decimal import Decimal
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from tenure.model.time import DAY, MINUTE, Duration, Instant


class Start(Struct, frozen=True, kw_only=True):
    within: Duration | None
    """None is `best-effort`."""
    late_credit: Decimal | None = None
    """Per GPU-hour late; None is the class's price."""


class Topology(Struct, frozen=True, kw_only=True):
    within: str = "any"
    """`host`, a level of the pool, or `any`."""
    network: str | None = None


class Preemption(Struct, frozen=True, kw_only=True):
    notice: Duration | None
    """None is `never`."""
    min_run: Duration = 0
    checkpoint: Literal["tenant", "operator"] = "tenant"


class Billing(Struct, frozen=True, kw_only=True):
    price: Decimal | None
    """Per GPU-hour; None is unstated."""
    restart: Literal["billed", "credited"] = "billed"
    basis: Literal["held", "accepted"] = "held"


class Sharing(Struct, frozen=True, kw_only=True):
    lend: bool = True
    borrow: bool = False
    overflow: str | None = None
    lend_credit: Decimal = Decimal(0)


class Disposition(StrEnum):
    """What becomes of running work when its lease cannot be renewed."""

    FINISH = "finish"
    NOTICE = "notice"
    STOP = "stop"


class Acceptance(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who says that a result is any good."""

    rule: Literal["exit-code", "check", "approver"] = "exit-code"
    command: tuple[str, ...] = ()
    approver: str | None = None


class ServiceClass(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Four promises, and how the class shares."""

    name: str
    start: Start | None
    topology: Topology | None
    preemption: Preemption | None
    billing: Billing
    sharing: Sharing = Sharing()
    priority: int = 0
    lease: Duration = MINUTE
    disposition: Disposition = Disposition.FINISH
    acceptance: Acceptance = Acceptance()

    @property
    def within(self) -> Duration | None:
        """The start promise; None where none is made."""
        return self.start.within if self.start else None

    @property
    def notice(self) -> Duration | None:
        """The notice owed; None where no preemption was agreed."""
        return self.preemption.notice if self.preemption else None

    @property
    def min_run(self) -> Duration:
        return self.preemption.min_run if self.preemption else 0

    @property
    def unstated(self) -> tuple[str, ...]:
        clauses = {
            "start": self.start,
            "topology": self.topology,
            "preemption": self.preemption,
            "billing.price": self.billing.price,
        }
        return tuple(clause for clause, terms in clauses.items() if terms is None)


class DataClass(Struct, frozen=True, kw_only=True, omit_defaults=True):
    require: dict[str, str] = {}
    """Labels that a host must have."""
    networks: tuple[str, ...] | None = None
    """The networks that a host may be on; None allows any. Likewise the fabrics that may reach it."""
    fabrics: tuple[str, ...] | None = None
    isolated: bool = False
    """Its jobs run only where something denies them all egress."""


class Reservation(Struct, frozen=True, kw_only=True, omit_defaults=True, rename={"service_class": "class"}):
    """`blocks` blocks of `gpus` GPUs on one host each, from `opens` up to but not including `closes`."""

    name: str
    """Unique in the contract."""
    tenant: str
    service_class: str
    blocks: int
    gpus: int
    opens: Instant
    closes: Instant | None = None
    model: str | None = None
    slice: str | None = None
    """A MIG profile. `gpus` then counts slices of that profile."""
    data: str | None = None
    require: dict[str, str] = {}


class Tenant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    classes: tuple[str, ...] | None = None
    """None allows all."""
    max_gpus: int | None = None
    """No run starts outside a reservation if the tenant would then hold more, counting all its runs."""
    max_borrowed: int | None = None
    """The most GPUs that its runs outside reservations may hold."""
    max_lent: int | None = None
    """The most of its idle reserved GPUs that may be on loan."""
    weight: int = 1
    """Its share among borrowers, against the weights of the others."""
    reservations: tuple[Reservation, ...] = ()


class Contract(Struct, frozen=True, kw_only=True):
    currency: str = "USD"
    half_life: Duration = DAY
    """How fast fair share forgets past use."""
    classes: dict[str, ServiceClass]
    data: dict[str, DataClass] = {}
    tenants: dict[str, Tenant]

    def isolates(self, data: str | None) -> bool:
        return data in self.data and self.data[data].isolated

    @property
    def reservations(self) -> tuple[Reservation, ...]:
        return tuple(each for tenant in self.tenants.values() for each in tenant.reservations)
