"""A job, from its submission to its result."""

from typing import Literal

from tenure.model.events.stream import Cause, Ending, Record, Step
from tenure.model.job import Job
from tenure.model.refusal import Exclusion, Refusal
from tenure.model.time import Duration, Instant


class JobSubmitted(Record, frozen=True, tag="job_submitted"):
    spec: Job
    held: bool = False
    """Its owner or a dependency holds it: it joins the line only on `JobLinedUp`."""


class JobLinedUp(Record, frozen=True, tag="job_lined_up"):
    job: str


class HostsScreened(Record, frozen=True, tag="hosts_screened"):
    """The hosts that some needs rule out. Recorded once; every job with those needs refers to it."""

    screening: int
    excluded: tuple[Exclusion, ...]


class JobAdmitted(Record, frozen=True, tag="job_admitted"):
    """Stage `admit`."""

    job: str
    screening: int | None = None
    """None where no host was excluded."""


class JobRefused(Record, frozen=True, tag="job_refused"):
    job: str
    refusal: Refusal
    screening: int | None = None


class JobWaiting(Record, frozen=True, tag="job_waiting"):
    """What holds a job up: recorded when it first waits, at its deadline, and at the close."""

    job: str
    refusal: Refusal
    estimate: Instant | None = None
    """When it would start if every run lasted to its limit and nothing else arrived. Never a promise."""


class GrantIssued(Record, frozen=True, tag="grant_issued", rename={"service_class": "class"}):
    """Stage `dispatch`: single-use authority to start on these GPUs, whose last holders were seen gone."""

    job: str
    grant: int
    epoch: int
    expires: Instant
    service_class: str
    reservation: str | None
    model: str
    gpus: dict[str, tuple[str, ...]]
    """By host. A fixed GPU is named `HOST/INDEX`, a pooled one as in its fabric."""
    workers: dict[str, int] | None = None
    """As in `RunStarted`."""


class GrantVoided(Record, frozen=True, tag="grant_voided"):
    """The job did not start, is not billed, and waits on."""

    job: str
    grant: int
    reason: str


class GpusReassigned(Record, frozen=True, tag="gpus_reassigned"):
    """Stage `reassign`: every effect that the grant needed is seen applied."""

    job: str
    effects: tuple[int, ...]


class HostsReady(Record, frozen=True, tag="hosts_ready"):
    """Stage `ready`: each host shows the granted GPUs healthy and idle."""

    job: str


class RunStarted(Record, frozen=True, tag="run_started", rename={"service_class": "class"}):
    """Stage `place`. After a run that ended as promoted or demoted, the same process simply goes on."""

    job: str
    service_class: str
    reservation: str | None
    model: str | None
    """The kind of device (see `model.device`); None where an audited history does not say."""
    hosts: dict[str, int]
    """GPUs held, by host."""
    workers: dict[str, int] | None = None
    """Workers by host; given only for a job on several hosts that asks for CPUs or memory."""
    began: Instant | None = None
    """In an audit, when its process started, if no wait for this run is on record. It may be before `at`."""


class GpusIdentified(Record, frozen=True, tag="gpus_identified"):
    """The cards that a run really has, where its grant could name only hosts and counts."""

    job: str
    uuids: dict[str, tuple[str, ...]]
    """By host."""


class Progress(Record, frozen=True, tag="progress"):
    job: str
    step: Step


class NoticeGiven(Record, frozen=True, tag="notice_given"):
    job: str
    stop_at: Instant
    cause: Cause
    claimant: str | None = None
    """The job or reservation that needs the GPUs."""


class NoticeDelivered(Record, frozen=True, tag="notice_delivered"):
    job: str
    stop_at: Instant
    """Later than was given, by as much as the delivery would otherwise take from the notice owed."""


class StopOrdered(Record, frozen=True, tag="stop_ordered"):
    """The run is stopped by force. A warned run that ends without this left of its own accord.

    Of a real run that is preempted with neither this nor a notice, the record cannot say if it was warned.
    """

    job: str
    cause: Cause


class RunEnded(Record, frozen=True, tag="run_ended"):
    """The run is seen gone. After `preempted` or `fault` its job waits again."""

    job: str
    ended: Ending
    suspended: Duration = 0
    """How long another scheduler kept the run paused on its GPUs, at times that it did not record."""
    exit_code: int | None = None
    """Where a live run failed by itself. Negative for a signal."""
    held: bool = False
    """It cannot run again yet, as while its pods are made again. It is back in line on `JobLinedUp`."""


class JobJudged(Record, frozen=True, tag="job_judged"):
    """Stage `accept`. A service has no result and is never judged."""

    job: str
    result: Literal["accepted", "rejected", "failed"]
    by: str
    """`exit-code` (self-reported), `check`, or the approver's name."""


class JobDropped(Record, frozen=True, tag="job_dropped"):
    """A waiting job leaves the line for good."""

    job: str
    state: Literal["expired", "cancelled"]
