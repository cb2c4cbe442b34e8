"""The last hours, as the report's timeline draws them. A tenant's is made from its own stream alone."""

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from msgspec.structs import replace

from tenure.accounting.accountant import account
from tenure.client.wire.overview import Timeline
from tenure.engine.stages import Stage
from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE
from tenure.model import events as e
from tenure.model.pool import Pool
from tenure.model.statement import JobRecord
from tenure.model.time import Duration, Instant, or_forever
from tenure.report.payload import Packer
from tenure.report.reading import Reading
from tenure.service.leader import Leader
from tenure.service.names import tenant_of
from tenure.service.overview import recent
from tenure.service.overview.holdings import Stamp, stamp
from tenure.service.overview.sharing import Meter
from tenure.terms.amendment import NO_CONTRACT, NO_POOL

MOST_JOBS: Final = 1000
_MOST_LINES: Final = 20

_ENDS: Final = (e.RunEnded, e.JobDropped, e.JobJudged)
_Trouble = e.EffectIntended | e.GpuQuarantined | e.GpusChanged


class _Sight(NamedTuple):
    stamp: Stamp
    opened: Instant
    now: Instant
    size: int
    pool: Pool
    running: list[str]
    others: list[str]
    """Jobs that are not over, newest first."""
    down: set[str]
    attached: dict[str, str | None]
    standing: list[_Trouble]
    """What has left pooled GPUs moving, quarantined or failed, however long ago."""


async def make(meter: Meter, ledger: Ledger, tenant: str | None, window: Duration) -> Timeline:
    sight = await meter.read(lambda leader: _look(leader, tenant))
    since = max(sight.opened, sight.now - window)
    tail = await meter.aside(recent.tail, ledger, tenant or WHOLE, sight.size, since)
    ended = [each.job for each in reversed(tail.events) if isinstance(each, _ENDS)]
    names = list(dict.fromkeys([*sight.running, *ended, *sight.others]))
    live = await meter.read_each(_as_it_stands, names[:MOST_JOBS])
    jobs = await meter.aside(_with_those_over, ledger, names[:MOST_JOBS], live, tail)
    data = await meter.aside(_pack, sight, tail, jobs, tenant)
    complete = tail.start == since and len(names) <= MOST_JOBS
    return Timeline(**sight.stamp, jobs=len(jobs), complete=complete, data=data)


def _look(leader: Leader, tenant: str | None) -> _Sight:
    state, own = leader.state, tenant and leader.records.account(tenant)
    running, others = list[str](), list[str]()
    for name, job in reversed(state.jobs.items()):
        kind = running if job.stage is Stage.RUNNING else others
        if len(kind) <= MOST_JOBS and (tenant is None or job.spec.tenant == tenant):
            kind.append(name)
    head = stamp(leader), state.opened or 0, state.now
    if own:
        return _Sight(*head, own.size, own.accountant.pool, running, others, set(), {}, [])
    attached = {gpu: host for fabric in state.fabrics.values() for gpu, host in fabric.attached.items()}
    hardware = set(state.down), attached, list(_standing(leader))
    return _Sight(*head, leader.records.size, state.site.pool, running, others, *hardware)


def _standing(leader: Leader) -> Iterator[_Trouble]:
    state = leader.state
    yield from (e.GpusChanged(0, (gpu,), False) for gpu in state.failed & state.fabric_of.keys())
    for fabric in state.fabrics.values():
        yield from (e.GpuQuarantined(0, gpu, cause) for gpu, cause in fabric.quarantined.items())
        if fabric.effect:
            yield fabric.effect.intent


def _as_it_stands(leader: Leader, name: str) -> JobRecord | None:
    accountant = leader.records.account(tenant_of(name)).accountant
    accountant.advance(leader.state.now)
    return accountant.job(name) if accountant.peek(name) else None


def _with_those_over(
    ledger: Ledger, names: list[str], live: list[JobRecord], tail: recent.Tail
) -> list[JobRecord]:
    known = {job.spec.name: job for job in live}
    specs = {each.spec.name: each.spec for each in tail.events if isinstance(each, e.JobSubmitted)}
    jobs = (known.get(name) or recent.as_it_ended(ledger, name, specs.get(name)) for name in names)
    return sorted(filter(None, jobs), key=lambda job: job.submitted)


class _Window(Packer):
    def _time(self, at: Instant | None) -> int:
        return min(max(0, super()._time(at)), super()._time(None))


def _pack(sight: _Sight, tail: recent.Tail, jobs: list[JobRecord], tenant: str | None) -> dict[str, Any]:
    pool = sight.pool
    if tenant:
        used = {host for job in jobs for run in job.runs for host in run.hosts}
        pool = Pool(hosts=tuple(host for host in pool.hosts if host.name in used))
    blank = account(NO_POOL, NO_CONTRACT, [e.Opened(tail.start, e.VERSION, e.Provenance.SIMULATED, "")])
    statement = replace(blank, end=sight.now, jobs=tuple(jobs))
    data: dict[str, Any] = _Window(statement, jobs, _read(pool, sight, tail, jobs)).pack(pool)
    # What lay outside the window has been cut to nothing.
    runs = [
        (*run[:9], [each for each in run[9] if each[1] < each[2]], *run[10:])
        for run in data["runs"]
        if run[2]
    ]
    return data | {
        "bounds": [],
        "gpus": sum(rows for *_, rows in data["lanes"]) if tenant else pool.gpus,
        "runs": runs,
        "waits": [each for each in data["waits"] if each[0] < each[1]],
        "closures": [each for each in data["closures"] if each[1] < each[2]],
    }


def _read(pool: Pool, sight: _Sight, tail: recent.Tail, jobs: Sequence[JobRecord]) -> Reading:
    names = {job.spec.name for job in jobs}
    reading = Reading(pool, names.__contains__)
    stories, gpus, effects = reading.stories.lines, reading.fabrics.gpus, set[int]()
    attached, before = _at_the_start(sight, tail, jobs)
    for name, gpu in gpus.items():
        gpu.host = attached[name]
    stories |= {name: [] for name in names}
    for number, event in [*((0, each) for each in before), *enumerate(tail.events, tail.first)]:
        # A GPU may have left the pool since, and an effect may have begun before the window.
        if (gpu_name := getattr(event, "gpu", None)) and gpu_name not in gpus:
            continue
        if isinstance(event, e.EffectIntended):
            effects.add(event.effect)
        elif isinstance(event, e.EffectUnknown | e.EffectSettled) and event.effect not in effects:
            continue
        if number or isinstance(event, e.HostChanged):
            reading.add(number, event)
        else:
            reading.fabrics.add(number, event)
    for lines in stories.values():
        del lines[:-_MOST_LINES]
    return reading


def _at_the_start(
    sight: _Sight, tail: recent.Tail, jobs: Sequence[JobRecord]
) -> tuple[dict[str, str | None], list[e.Event]]:
    """Where pooled GPUs were, and events that stand for all before. It is worked back from the present."""
    at, attached, down, troubled = tail.start, dict(sight.attached), set(sight.down), set[str]()
    for event in reversed(tail.events):
        if isinstance(event, e.HostChanged):
            (down.add if event.up else down.discard)(event.host)
        elif isinstance(event, e.EffectIntended):
            attached[event.gpu] = event.host if event.kind == "detach" else None
        if isinstance(event, _Trouble):
            troubled.update(_gpus_of(event))
    before: list[e.Event] = [e.Opened(at, e.VERSION, e.Provenance.SIMULATED, "")]
    before += [e.HostChanged(at, host, False) for host in sorted(down)]
    before += [replace(each, at=at) for each in sight.standing if troubled.isdisjoint(_gpus_of(each))]
    for job in jobs if attached else ():
        name = job.spec.name
        for run in (run for run in job.runs if run.start < at <= or_forever(run.end)):
            terms = run.service_class, run.reservation, run.model or ""
            before += [e.GrantIssued(at, name, 0, 0, at, *terms, run.granted or {})]
            before += [e.RunStarted(at, name, *terms, run.hosts)]
    return attached, before


def _gpus_of(event: _Trouble) -> tuple[str, ...]:
    return event.gpus if isinstance(event, e.GpusChanged) else (event.gpu,)
