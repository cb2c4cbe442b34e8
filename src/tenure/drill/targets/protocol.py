"""What a drill asks of a scheduler. Times that a target gives are by the scheduler's own clock."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from tenure.audit.remarks import jobs_named
from tenure.drill.records import Record
from tenure.formats.slurm.allocation import State
from tenure.model.contract import ServiceClass
from tenure.model.errors import InputError, Problem
from tenure.model.job import Job
from tenure.model.scenario import Application
from tenure.model.time import Duration, Instant


class Order(Struct, frozen=True):
    """One job to submit."""

    key: str
    """What the target knows it by. It holds the drill's id, so nobody else's job has it."""
    job: Job
    application: Application
    terms: ServiceClass


class SeenRun(Struct, frozen=True, kw_only=True, omit_defaults=True):
    number: int
    """As in the probe's records."""
    start: Instant
    hosts: dict[str, int]
    end: Instant | None = None
    state: State = State.RUNNING
    """In the words of an audit, which are Slurm's."""
    warned: Instant | None = None
    stop_at: Instant | None = None
    witness: int = 0
    """The worker that was interrupted first, whose records speak for the run."""
    cut_off: bool = False
    """The witness's last records may not have reached the drill."""


class Seen(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The scheduler's word on one job."""

    submitted: Instant
    runs: tuple[SeenRun, ...] = ()
    over: bool = False
    left: Instant | None = None
    """When it left the line for good, if it did so while waiting."""
    expired: bool = False


class TargetError(Exception):
    """No usable answer came. If it was a submission, the job may exist."""


class UnfitError(Exception):
    """The probe cannot run there, so to go on would only cost money."""


class RefusedError(Exception):
    """The scheduler answered, and will not take the job."""


class Target(Protocol):
    """It is made for the orders of one drill, and touches no other job."""

    scheduler: str
    """As a packet names it."""
    resolution: Duration
    """Of its times."""

    def place(self) -> str:
        """Which cluster this is, so that a clean-up cannot look in another."""

    def check(self) -> None:
        """Submits nothing. Raises `InputError` if some job could not be submitted as it is mapped."""

    def hosts(self) -> Collection[str] | None:
        """None if the drill may not know."""

    def emulated(self) -> bool:
        """Whether the scheduler itself says that its GPUs are not real."""

    def submit(self, order: Order, time_left: Duration) -> None: ...

    def look(self, orders: Sequence[Order]) -> dict[str, Seen]:
        """By key. A job that the scheduler does not know of is left out."""

    def gather(self, order: Order) -> list[Record]:
        """The probe's records. Some may have been returned before."""

    def account(self, orders: Sequence[Order]) -> dict[str, Seen]:
        """The scheduler's own books, where it keeps any that are better than what `look` gave."""

    def cancel(self, orders: Sequence[Order]) -> None: ...

    def remove(self, orders: Sequence[Order]) -> list[str]:
        """Sets about removing all that is left of these jobs, and names it. Ask until it names nothing."""

    def close(self) -> None: ...


def one_of_each(orders: Iterable[Order]) -> list[Order]:
    """For each tenant and class, a job of one GPU: enough to try the mapping."""
    sample = {(each.job.tenant, each.job.service_class): each for each in orders}
    return [replace(each, job=replace(each.job, workers=(1,))) for each in sample.values()]


def refuse_unequal(orders: Iterable[Order], target: str) -> None:
    if unequal := [each.job.name for each in orders if len(set(each.job.workers)) > 1]:
        cause = f"a drill on {target} cannot run workers of unequal sizes, as in {jobs_named(unequal)}"
        raise InputError(Problem(cause, "Give every worker of a job the same number of GPUs."))
