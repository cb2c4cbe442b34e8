"""Each job's events in plain words, for `tenure why` and for the report alike."""

from collections.abc import Callable
from typing import Final

from msgspec import Struct

from tenure.model import events as ev
from tenure.model.job import Job
from tenure.model.statement import StageName
from tenure.model.time import Instant
from tenure.report.marks import Tone
from tenure.report.unknowns import describe
from tenure.report.words import count, duration, moment, some

_CAUSES: Final = {
    ev.Cause.RECLAIM: "a reservation's owner needs the GPUs",
    ev.Cause.PRIORITY: "a class of higher priority needs the GPUs",
    ev.Cause.WINDOW_OPENS: "a reservation's window opens",
    ev.Cause.MAINTENANCE: "maintenance begins",
    ev.Cause.WINDOW_CLOSES: "its reservation's window closes",
    ev.Cause.LIMIT: "it reached its limit",
    ev.Cause.CANCELLED: "it was cancelled",
    ev.Cause.HARDWARE: "hardware failed",
    ev.Cause.LEASE: "its lease ran out",
    ev.Cause.UNRECORDED: "the history does not say why",
}

_STEPS: Final = {
    ev.Step.WORKING: "The application began to work.",
    ev.Step.CHECKPOINTING: "It began a checkpoint.",
    ev.Step.CHECKPOINTED: "The checkpoint was whole.",
    ev.Step.DONE: "The application said it was done.",
}

_ENDINGS: Final = {
    ev.Ending.FINISHED: "The run finished and was seen gone.",
    ev.Ending.PREEMPTED: "Preempted and seen gone. The job waits again.",
    ev.Ending.FAULT: "The run ended in a fault. The job waits again.",
    ev.Ending.PROMOTED: "Promoted in place: its reservation has room for it.",
    ev.Ending.DEMOTED: "Demoted in place: its window closed, and it goes on as overflow.",
    ev.Ending.EXPIRED: "The job expired and was seen gone.",
    ev.Ending.CANCELLED: "The job was cancelled and was seen gone.",
}


class Line(Struct, frozen=True, gc=False):
    event: int
    at: Instant
    text: str
    stage: StageName | None = None
    """The stage that this event completes. `text` is then its evidence."""
    tone: Tone | None = None
    other: str | None = None
    """Another job that it names."""


def size(job: Job) -> str:
    unit = f"{job.slice} slice" if job.slice else "GPU"
    if len(job.workers) == 1:
        return count(job.gpus, unit)
    if len(set(job.workers)) == 1:
        return f"{len(job.workers):,} workers of {count(job.workers[0], unit)}"
    return f"{count(job.gpus, unit)} in {len(job.workers):,} workers"


def estimate(at: Instant) -> str:
    return f"Estimated start {moment(at)}: an estimate, not a promise."


class Stories:
    """Give it every event in order. It keeps the lines of the jobs that are `wanted` when submitted."""

    def __init__(self, wanted: Callable[[str], bool]) -> None:
        self.lines: dict[str, list[Line]] = {}
        self._wanted = wanted
        self._effects: dict[int, ev.EffectIntended] = {}
        self._excluded: dict[int | None, int] = {}
        self._running: dict[str, dict[str, int]] = {}

    def add(self, number: int, event: ev.Event) -> None:
        job: str | None = getattr(event, "job", None)
        if job is None:
            self._add_unnamed(number, event)
            return
        if (lines := self.lines.get(job)) is not None:
            lines.append(self._stage(number, event) or self._incident(number, event))
        if isinstance(event, ev.NoticeGiven) and event.claimant and event.claimant in self.lines:
            text = f"{job} was warned to make room for it."
            self.lines[event.claimant].append(Line(number, event.at, text, other=job))

    def _stage(self, number: int, event: ev.Event) -> Line | None:
        stage: StageName
        tone = None
        match event:
            case ev.JobAdmitted():
                excluded = self._excluded.get(event.screening)
                rest = f"; {count(excluded, 'host is', 'hosts are')} excluded" if excluded else ""
                stage, text = "admit", f"Some host passes the hardware, network and scope rules{rest}."
            case ev.GrantIssued():
                gpus = some([gpu for names in event.gpus.values() for gpu in names], 8)
                terms = f"leader epoch {event.epoch}, good for {duration(event.expires - event.at)}"
                stage, text = "dispatch", f"Grant {event.grant} names {gpus} ({terms})."
            case ev.GpusReassigned():
                moves = [describe(self._effects[each]) for each in event.effects if each in self._effects]
                # One tenant's packet withholds the effects.
                stage, text = "reassign", f"Seen applied: {some(moves) or 'each move that it needed'}."
            case ev.HostsReady():
                stage, text = "ready", "Each host shows the granted GPUs healthy and idle."
            case ev.RunStarted():
                self._running[event.job] = event.hosts
                hosts = some([f"{host} ({held})" for host, held in event.hosts.items()])
                under = f"under {event.reservation}" if event.reservation else "outside any reservation"
                stage, text = "place", f"Running on {hosts}, as {event.service_class}, {under}."
            case ev.JobJudged():
                by = "its exit code (self-reported)" if event.by == "exit-code" else event.by
                stage, text = "accept", f"{event.result.capitalize()}, by {by}."
                tone = Tone.GOOD if event.result == "accepted" else Tone.BAD
            case _:
                return None
        return Line(number, event.at, text, stage, tone)

    def _incident(self, number: int, event: ev.Event) -> Line:
        tone = other = None
        match event:
            case ev.Progress():
                text = _STEPS[event.step]
            case ev.RunEnded():
                self._running.pop(event.job, None)
                text = _ENDINGS[event.ended]
                if code := event.exit_code:
                    text += f" Its exit code was {code}." if code > 0 else f" Signal {-code} ended it."
            case ev.JobWaiting():
                text = f"Waiting: {event.refusal.text}"
                text += "" if event.estimate is None else f" {estimate(event.estimate)}"
            case ev.NoticeGiven():
                other = event.claimant
                whom = f" for {other}" if other else ""
                text = f"Given {duration(event.stop_at - event.at)} of notice{whom}: {_CAUSES[event.cause]}."
            case ev.NoticeDelivered():
                text = f"The notice reached it, with {duration(event.stop_at - event.at)} to go."
            case ev.StopOrdered():
                text = f"Stopped by force: {_CAUSES[event.cause]}."
            case ev.JobRefused():
                text, tone = f"Refused: {event.refusal.text}", Tone.BAD
            case ev.JobLinedUp():
                text = "No longer held, and joined the line."
            case ev.JobDropped():
                text = f"Left the line: {event.state}."
            case ev.GrantVoided():
                text = f"Grant {event.grant} was voided, unbilled: {event.reason}."
            case ev.LeaseLapsed():
                text = f"Its lease ran out without {event.prerequisite}. Disposition: {event.disposition}."
            case ev.EffectIntended():
                self._effects[event.effect] = event
                text = f"Recorded, then sent once to fabric {event.fabric}: {describe(event)}."
            case _:
                text = f"Recorded: {event.__struct_config__.tag}."
        return Line(number, event.at, text, None, tone, other)

    def _add_unnamed(self, number: int, event: ev.Event) -> None:
        """Events that have no `job` field, and may still belong in a story."""
        match event:
            case ev.JobSubmitted() if self._wanted(event.spec.name):
                held = ", and held" if event.held else ""
                text = f"Submitted{held}: {size(event.spec)}, class {event.spec.service_class}."
                self.lines[event.spec.name] = [Line(number, event.at, text)]
            case ev.HostsScreened():
                self._excluded[event.screening] = sum(len(each.hosts) for each in event.excluded)
            case ev.HostChanged(up=False):
                for job in (job for job, hosts in self._running.items() if event.host in hosts):
                    self.lines[job].append(Line(number, event.at, f"Host {event.host} went down."))
            case ev.EffectReplied() | ev.EffectUnknown() | ev.EffectSeen() | ev.EffectSettled():
                if effect := self._effects.get(event.effect):
                    tone = Tone.UNKNOWN if isinstance(event, ev.EffectUnknown) else None
                    self.lines[effect.job].append(Line(number, event.at, _news(event, effect), None, tone))


def _news(
    event: ev.EffectReplied | ev.EffectUnknown | ev.EffectSeen | ev.EffectSettled, effect: ev.EffectIntended
) -> str:
    what = f"The {effect.kind} of {effect.gpu}"
    match event:
        case ev.EffectReplied():
            return f'The fabric replied "{event.reply}", which is only a claim.'
        case ev.EffectUnknown():
            return f"{what} became unknown: {event.cause}."
        case ev.EffectSeen():
            return f"Looked again. Inventory: {event.inventory}. Host: {event.host}."
        case ev.EffectSettled():
            return f"{what} was {event.outcome.replace('_', ' ')}: {event.evidence}."


def site_news(event: ev.Event) -> str | None:
    """What happened to the pool itself; None for any other event."""
    match event:
        case ev.HostChanged():
            return f"Host {event.host} {'came back' if event.up else 'went down'}."
        case ev.GpusChanged():
            return f"{'Healthy again' if event.healthy else 'Failed'}: {some(event.gpus)}."
        case ev.HostExcluded(by=str()):
            return f"{event.by} cordoned host {event.host}: {event.reason}."
        case ev.HostExcluded():
            return f"Host {event.host} takes no work until an operator clears it: {event.reason}."
        case ev.HostCleared():
            return f"{event.by} cleared host {event.host}."
        case ev.PrerequisiteChanged():
            return f"Prerequisite {event.name}: {event.standing}."
        case ev.LeaderStarted() if event.epoch > 1:
            return f"The allocator started again, as leader epoch {event.epoch}."
        case ev.VersionsSeen():
            versions = ", ".join(f"{part} {version}" for part, version in event.versions.items())
            return f"Fabric {event.fabric} reported {versions or 'no versions'}."
        case ev.GpuQuarantined():
            return f"{event.gpu} was quarantined: {event.reason}."
        case ev.GpuLocated():
            return f"Both views show {event.gpu} in {event.host or 'no host'}."
        case ev.ResolutionRecorded():
            return f"{event.by} resolved {event.gpu}, approved by {event.approver}. Fence: {event.fence}."
        case ev.ActionRefused():
            return f"Refused to {event.action} {event.subject}: {event.reason}."
    return None
