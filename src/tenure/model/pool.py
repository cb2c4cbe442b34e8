"""The hardware: hosts, the fabrics that pool GPUs among them, and what a site requires of both."""

from decimal import Decimal
from enum import StrEnum

from msgspec import Struct

from tenure.model.device import device_of
from tenure.model.time import MINUTE, SECOND, Duration, Instant


class Host(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    gpus: int
    """GPUs fixed in the host. Pooled ones belong to a `Fabric`."""
    model: str | None = None
    """The model of the fixed GPUs; None only where there are none."""
    topology: dict[str, str] = {}
    """Level to name, widest first."""
    network: str | None = None
    labels: dict[str, str] = {}
    taints: tuple[str, ...] = ()
    """It takes only jobs that tolerate each of these, and no reservation."""
    cost: Decimal | None = None
    """The operator's own, per GPU-hour."""
    millicpus: int | None = None
    """None where not stated: CPUs then limit nothing on this host. Likewise memory."""
    memory_bytes: int | None = None
    mig: tuple[tuple[str, ...], ...] = ()
    """The slices of each card that is cut, by profile. These cards count in `gpus`, and are the last ones."""

    def devices(self) -> dict[str, tuple[str, ...]]:
        """The names of the fixed devices, by kind: `HOST/INDEX` for a card, `HOST/INDEX.N` for a slice."""
        if not self.model:
            return {}
        whole = self.gpus - len(self.mig)
        named = {self.model: [f"{self.name}/{card}" for card in range(whole)]}
        for card, profiles in enumerate(self.mig, whole):
            for index, profile in enumerate(profiles):
                named.setdefault(device_of(self.model, profile), []).append(f"{self.name}/{card}.{index}")
        return {device: tuple(names) for device, names in named.items() if names}

    def domain(self, level: str) -> str | None:
        """The whole path down to a level, such as `z1/r1`; None if the host has no such level."""
        if level == "host":
            return self.name
        if level == "any":
            return ""
        path = []
        for key, name in self.topology.items():
            path.append(name)
            if key == level:
                return "/".join(path)
        return None


class Maintenance(Struct, frozen=True, kw_only=True):
    hosts: tuple[str, ...]
    opens: Instant
    closes: Instant | None = None


class Evidence(StrEnum):
    """How far a configuration is known to work. Only `QUALIFIED` admits a move."""

    PLANNED = "planned"
    LISTED = "listed"
    DEMONSTRATED = "demonstrated"
    QUALIFIED = "qualified"


class Configuration(Struct, frozen=True, kw_only=True, omit_defaults=True):
    hosts: tuple[str, ...]
    model: str
    evidence: Evidence
    until: Instant | None = None
    versions: dict[str, str] = {}
    """The versions that it was qualified with, by component. It lapses when the fabric reports another."""
    tested: Instant | None = None
    """When `qualify` made this record. A live service moves nothing without one."""
    emulated: bool = False
    """It was made against an emulator, and qualifies nothing else."""
    shows_staged: bool = True
    """Whether the inventory may show changes that are not committed."""

    @property
    def qualified(self) -> bool:
        return self.evidence is Evidence.QUALIFIED


class PooledGpu(Struct, frozen=True, kw_only=True):
    name: str
    """Unique in the pool."""
    model: str
    attached: str | None = None
    """The host that it is plugged into at first; None if it is free on the fabric."""
    uuid: str | None = None
    """What hosts know it by. A live service does not use it until that is known."""
    device: str | None = None
    """What the fabric calls it, if not by its name."""


class Timing(Struct, frozen=True, kw_only=True):
    """How long each step of a move takes, per GPU. Effects on one fabric run one at a time."""

    detach: Duration = 30 * SECOND
    attach: Duration = 30 * SECOND
    ready: Duration = MINUTE


class Fabric(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    driver: str = "liqid"
    slots: dict[str, int]
    """The hosts that it reaches, and how many GPUs each can take. A host is on one fabric at most."""
    gpus: tuple[PooledGpu, ...]
    timing: Timing = Timing()
    configurations: tuple[Configuration, ...] = ()
    machines: dict[str, str] = {}
    """What the fabric calls a host, if not by its name."""

    def machine(self, host: str) -> str:
        return self.machines.get(host, host)


class Prerequisite(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A site's own condition, over some hosts, a fabric or a data class; over everything if it names none."""

    name: str
    hosts: tuple[str, ...] = ()
    fabric: str | None = None
    data: str | None = None
    probe: tuple[str, ...] = ()
    """A command that says how it stands. Without one, somebody must attest to it."""
    every: Duration = 30 * SECOND
    """How often it is probed."""
    valid_for: Duration = 5 * MINUTE
    """How long an answer counts."""


class Pool(Struct, frozen=True, kw_only=True, omit_defaults=True):
    hosts: tuple[Host, ...]
    handover: Duration = 0
    """From a run seen gone until its GPUs can start the next."""
    margin: Duration = 0
    """Kept in hand from every start promise, since real notices, exits and starts take time."""
    maintenance: tuple[Maintenance, ...] = ()
    fabrics: tuple[Fabric, ...] = ()
    prerequisites: tuple[Prerequisite, ...] = ()

    @property
    def gpus(self) -> int:
        return sum(host.gpus for host in self.hosts) + sum(len(fabric.gpus) for fabric in self.fabrics)
