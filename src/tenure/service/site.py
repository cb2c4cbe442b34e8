"""How the pool stands, and what an operator does about it."""

from collections import Counter
from collections.abc import Iterator
from typing import Final

from tenure.allocator.records import CARD, size_of
from tenure.client import wire
from tenure.client.wire.overview import Overview
from tenure.engine.edits import Call
from tenure.engine.effects import is_same_person
from tenure.engine.risks import Risk
from tenure.engine.stages import Stage
from tenure.engine.state import State
from tenure.model import events as e
from tenure.model.pool import Prerequisite
from tenure.model.scenario import ClearHost, Resolve
from tenure.model.time import to_datetime
from tenure.service.calls import RejectedError
from tenure.service.leader import BEYOND_REACH, Leader
from tenure.service.requests import invalid

_FIRST_RISKS: Final = 100


def status(leader: Leader) -> wire.Status:
    return _status(leader, leader.risks())


def overview(leader: Leader) -> Overview:
    at_risk = leader.risks()
    brief = _status(leader, at_risk[:_FIRST_RISKS])
    return Overview(**dict(brief), at=to_datetime(leader.state.now), at_risk_count=len(at_risk))


def _status(leader: Leader, at_risk: list[Risk]) -> wire.Status:
    state, records = leader.state, leader.records
    held, stages = dict.fromkeys(records.accounts, 0), Counter([job.stage for job in state.jobs.values()])
    broken = Counter(dict.fromkeys(("start", "topology", "preemption"), 0))
    for name, job in state.jobs.items():
        if job.run and job.stage is Stage.RUNNING:
            held[job.spec.tenant] += job.spec.gpus * size_of(job.run.model)
        if (story := records.whole.peek(name)) and story.broken:
            broken.update(each.promise for each in story.broken)
    jobs = dict.fromkeys(("waiting", "running", "finished"), 0)
    for stage, count in stages.items():
        jobs["waiting" if stage < Stage.RUNNING else "running" if stage < Stage.FINISHED else "finished"] += (
            count
        )
    for account in records.accounts.values():
        broken.update(account.broken)
    return wire.Status(
        provenance=records.provenance.value,
        epoch=state.epoch,
        revision=state.revision,
        events=records.size,
        period=len(records.closed) + 1,
        gpus=state.site.pool.gpus,
        gpus_held={tenant: size / CARD for tenant, size in held.items()},
        jobs=jobs,
        broken=broken,
        at_risk=[wire.Risk(**each._asdict()) for each in at_risk],
        unknown_effects=sum(bool(each.effect and each.effect.unknown) for each in state.fabrics.values()),
        prerequisites_lacking=list(state.lacking),
        lapsed=list(_lapsed(leader)),
        observing=leader.observing(),
    )


def _lapsed(leader: Leader) -> Iterator[str]:
    for fabric in leader.state.site.pool.fabrics:
        current, seen = (
            leader.authority.current(fabric),
            leader.state.fabrics[fabric.name].versions or {},
        )
        for each in (each for each in fabric.configurations if each.qualified and each not in current):
            changed = [
                f"{part} is now {seen[part]}" for part, v in each.versions.items() if seen.get(part, v) != v
            ]
            yield f"{each.model} on {', '.join(each.hosts)}: {'; '.join(changed) or 'it has expired'}"


def hosts(leader: Leader) -> dict[str, wire.Host]:
    state = leader.state
    held: dict[str, dict[str, str]] = {name: {} for name in state.site.hosts}
    for name, job in state.jobs.items():
        for host, gpus in leader.gpus_of(job).items():
            held[host] |= dict.fromkeys(gpus, name)
    return {
        name: wire.Host(
            name=name,
            gpus=host.gpus,
            model=host.model,
            up=name not in state.down,
            cordoned=state.excluded.get(name),
            held=held[name],
            unhealthy=sorted(gpu for gpu in state.failed if _host_of(state, gpu) == name),
        )
        for name, host in state.site.hosts.items()
    }


def _host_of(state: State, gpu: str) -> str | None:
    return state.fabric_of[gpu].attached[gpu] if gpu in state.fabric_of else gpu.rpartition("/")[0]


def cordon(leader: Leader, by: str, host: str, reason: str | None) -> wire.Host:
    """Without a reason, it lets the host take work again."""
    state = leader.state
    if host not in state.site.hosts:
        raise RejectedError("missing", "no_such_host", "the pool has no such host")
    if reason is not None:
        leader.record(e.HostExcluded(state.now, host, reason, by))
    elif host in leader.driver.beyond_reach(state.site.pool):
        raise RejectedError("conflict", "beyond_reach", BEYOND_REACH)
    elif any(
        each.qualifying and each.qualification and host in each.qualification.hosts
        for each in state.fabrics.values()
    ):
        raise RejectedError(
            "conflict", "busy", "it is being qualified, and must stay idle until that has ended"
        )
    elif host in state.excluded:
        leader.step([ClearHost(at=state.now, host=host, by=by)])
    return hosts(leader)[host]


def prerequisites(leader: Leader) -> list[wire.Prerequisite]:
    return [_prerequisite(leader, each) for each in leader.state.site.pool.prerequisites]


def _prerequisite(leader: Leader, own: Prerequisite) -> wire.Prerequisite:
    lacking, attested = leader.state.lacking.get(own.name), leader.state.attested.get(own.name)
    return wire.Prerequisite(
        name=own.name,
        kind="probe" if own.probe else "attestation",
        standing=lacking.standing.value if lacking else "holds",
        attested_by=attested.by if attested else None,
        until=to_datetime(attested.until) if attested else None,
    )


def attest(leader: Leader, by: str, name: str, asked: wire.Attestation) -> wire.Prerequisite:
    now = leader.state.now
    if not (own := next((each for each in leader.state.site.pool.prerequisites if each.name == name), None)):
        raise RejectedError("missing", "no_such_prerequisite", "the pool has no such prerequisite")
    if own.probe:
        raise RejectedError("conflict", "is_probed", "its probe says how it stands")
    standing = e.Standing(asked.standing)
    leader.record(e.PrerequisiteAttested(now, name, standing, now + own.valid_for, by, asked.evidence))
    return _prerequisite(leader, own)


def doubts(leader: Leader) -> list[wire.Quarantine]:
    found = []
    for name, fabric in leader.state.fabrics.items():
        for gpu, cause in fabric.quarantined.items():
            effect = fabric.effect if fabric.effect and fabric.effect.intent.gpu == gpu else None
            intent, seen, proposed = (
                effect and effect.intent,
                effect and effect.seen,
                fabric.proposed.get(gpu),
            )
            found.append(
                wire.Quarantine(
                    gpu=gpu,
                    fabric=name,
                    cause=cause,
                    effect=intent.effect if intent else None,
                    kind=intent.kind if intent else None,
                    host=intent.host if intent else None,
                    sent=to_datetime(intent.at) if intent else None,
                    inventory_shows=seen[0] if seen else None,
                    host_shows=seen[1] if seen else None,
                    proposed_by=proposed.by if proposed else None,
                    fence=proposed.fence if proposed else None,
                    calls=[_sent(each) for each in fabric.edits.calls] if effect else [],
                    edit="closed" if fabric.edits.edit == "closed" else "unclear",
                    resolved=gpu in fabric.resolving,
                )
            )
    return found


def _sent(call: Call) -> wire.SentCall:
    intent, answer = call
    return wire.SentCall(
        at=to_datetime(intent.at),
        call=intent.call.value,
        host=intent.host,
        probe=intent.effect is None,
        sender=intent.sender,
        reply=answer.reply if answer else None,
        detail=answer.detail if answer else "",
    )


def resolve(leader: Leader, by: str, asked: wire.Resolution) -> wire.Quarantine:
    """One operator proposes, with evidence of a fence. Another then approves, and gives none."""
    now, gpu = leader.state.now, asked.gpu
    if not (doubt := next((each for each in doubts(leader) if each.gpu == gpu), None)):
        raise RejectedError("missing", "not_quarantined", "no such GPU is quarantined")
    if asked.fence and asked.approves:
        raise invalid("approves", "one operator gives a fence, and another approves it")
    if asked.fence and asked.fence.strip():
        leader.record(e.ResolutionProposed(now, gpu, by, asked.fence))
        return doubt.model_copy(update={"proposed_by": by, "fence": asked.fence})
    if not doubt.proposed_by or not doubt.fence:
        raise invalid(
            "fence", "nobody has proposed a resolution, so give evidence that the call can no longer land"
        )
    if is_same_person(doubt.proposed_by, by):
        raise RejectedError("forbidden", "needs_a_second", "the approver must be a second person")
    if asked.approves not in (None, doubt.fence):
        raise RejectedError(
            "conflict", "fence_changed", "another fence has been proposed since: read it first"
        )
    leader.step([Resolve(at=now, gpu=gpu, by=doubt.proposed_by, approver=by, fence=doubt.fence)])
    return doubt.model_copy(update={"proposed_by": None, "resolved": True})
