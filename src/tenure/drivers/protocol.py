"""What the service asks of whatever runs its jobs. One thread makes every call but `logs` and `probe`."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from tenure.engine.messages import Observation
from tenure.model.contract import ServiceClass
from tenure.model.events import GrantIssued, NoticeGiven, Provenance, Standing, StopOrdered
from tenure.model.job import Job
from tenure.model.pool import Pool
from tenure.model.time import Duration, Instant


class Workload(Struct, frozen=True, omit_defaults=True):
    """The pods that are one job."""

    namespace: str
    kind: Literal["pod", "job", "group"]
    name: str
    uid: str = ""
    """Of the Pod or the Job. A group has only its name."""


class Launch(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a job is run. The allocator never sees this."""

    command: tuple[str, ...]
    env: dict[str, str] = {}
    directory: str | None = None
    """Where it runs. By default in a folder of its own, which lasts from run to run."""
    notice_signal: str | None = None
    """Sent with a notice, such as `TERM`. By default only the notice's file is written."""
    workload: Workload | None = None
    """In a cluster, instead of all that."""


class Order(Struct, frozen=True):
    grant: GrantIssued
    job: Job
    launch: Launch
    terms: ServiceClass
    """Those that it runs under. They say what becomes of it when its lease lapses."""
    done: bool = False
    """What the ledger has of its run: whether it reported all its work done, and what it was told."""
    notice: NoticeGiven | None = None
    stop: StopOrdered | None = None
    isolated: bool = False
    """Its data class requires that it be denied all egress."""


class Seen(NamedTuple):
    at: Instant
    observation: Observation


class Log(NamedTuple):
    data: bytes
    size: int
    """Of the whole log, so far."""


class UnreachableError(Exception):
    """The driver cannot tell how its runs stand, so nobody can lead for now."""


class Driver(Protocol):
    provenance: Provenance
    identity: str
    """Names the place where runs are found. A leader that looks elsewhere would take them for gone."""

    def objections(self, pool: Pool) -> list[str]:
        """Why it cannot run work on this pool."""

    def beyond_reach(self, pool: Pool) -> set[str]:
        """Hosts that it can run nothing on. They are in the pool only to give up a fabric's GPUs."""

    def follow(self, pool: Pool) -> None:
        """Watches this pool from now on. The next `poll` reports how all of its GPUs stand."""

    def open(self, wake: Callable[[], None]) -> None:
        """Begins a leader's term, knowing of no run. `wake` may be called from any thread, for a `poll`."""

    def close(self) -> None:
        """Ends the term. Runs go on, and their leases are no longer renewed."""

    def recover(self, order: Order, reports: int, notice: Instant | None = None) -> None:
        """Follows a run that an earlier leader saw placed and whose first `reports` reports it recorded.

        The next `poll` tells the rest, each at its own time. A run that left no trace ended by a fault.
        `notice` is the `stop_at` of one whose delivery is not on record.
        """

    def place(self, order: Order) -> None:
        """Starts a run, without waiting for it. A grant starts one at most, whoever asks and how often."""

    def fence(self, order: Order) -> Instant | None:
        """Makes sure that a grant starts nothing from now on.

        If it has already, returns when. That run is then followed as by `recover`, and not told as placed.
        """

    def remove(self, job: str, grant: int) -> None:
        """Fences a void grant, and kills whatever it started. Its GPUs take no run until that is gone."""

    def warn(self, job: str, stop_at: Instant, at_least: Duration) -> None:
        """Gives notice, of `at_least` from its delivery. It is told as `Warned`, and again if repeated."""

    def stop(self, job: str) -> None: ...

    def reclass(self, job: str, terms: ServiceClass) -> None:
        """The same process goes on under other terms."""

    def judge(self, job: Job, launch: Launch, check: Sequence[str]) -> None:
        """Runs an acceptance check on a job's work, without waiting for it. The verdict comes as `Judged`."""

    def renew(self) -> None:
        """Renews every run's lease."""

    def poll(self) -> list[Seen]:
        """All that is new, in order for each job. It never waits."""

    def logs(self, grant: int, worker: int, offset: int, limit: int) -> Log | None:
        """Part of a worker's output. None if there is no such log."""

    def probe(self, command: Sequence[str], timeout: Duration) -> Standing:
        """Runs a prerequisite's probe, and waits for it. No answer is `unverifiable`."""
