"""Beginning a qualification, and saying how it stands."""

from typing import TYPE_CHECKING

from tenure.client import wire
from tenure.engine.records import FabricState
from tenure.engine.risks import risks
from tenure.engine.state import State
from tenure.formats.writing import fabric_yaml
from tenure.model import events as e
from tenure.model.time import Duration, to_datetime
from tenure.service.fabrics.facts import Facts, fabric_named
from tenure.service.fabrics.fitness import check_host, check_open, identify, not_now
from tenure.service.fabrics.round_trip import RoundTrip
from tenure.service.requests import invalid

if TYPE_CHECKING:
    from tenure.service.leader import Leader


def begin(
    leader: "Leader", by: str, asked: wire.QualificationRequest, valid_for: Duration
) -> wire.Qualification:
    state, gpu = leader.state, asked.gpu
    fabric = next(
        (each for each in state.site.pool.fabrics if gpu in state.fabrics[each.name].attached), None
    )
    if not fabric:
        raise invalid("gpu", "the pool has no such pooled GPU")
    known = state.fabrics[fabric.name]
    first, second = asked.hosts[::-1] if known.attached[gpu] == asked.hosts[1] else asked.hosts
    if first == second or not {first, second} <= fabric.slots.keys():
        raise invalid("hosts", f"give two hosts that fabric {fabric.name} reaches")
    if known.qualifying or known.effect:
        raise not_now(f"fabric {fabric.name} has a move or a qualification under way")
    if known.attached[gpu] not in (None, first):
        raise not_now(f"{gpu} is attached to {known.attached[gpu]}, which must be one of the two hosts")
    for host in (first, second):
        check_host(leader, fabric, host, gpu)
    check_open(leader, fabric.name, gpu, (first, second))
    if (
        leader.engine.allocator.hardware.cards[gpu].holder
        or leader.engine.allocator.hardware.cards[gpu].claimant
    ):
        raise not_now(f"{gpu} is granted to a job")
    uuid = identify(leader, Facts.of(leader, fabric.name), gpu, asked.uuid)
    at_risk = risks(state, leader.engine.allocator)
    began = e.QualificationBegan(state.now, fabric.name, gpu, (first, second), uuid, by)
    leader.record(began)
    if endangered := [each for each in risks(state, leader.engine.allocator) if each.is_beyond(at_risk)]:
        failure = f"{endangered[0].job or endangered[0].reservation} needs that GPU"
        leader.record(e.QualificationEnded(state.now, fabric.name, failure))
    else:
        leader.fabrics.term.start(f"qualifying {gpu}", RoundTrip(leader.fabrics, began, valid_for).run)
    return _as_answer(state, known, began)


def latest(leader: "Leader") -> list[wire.Qualification]:
    state = leader.state
    return [
        _as_answer(state, each, each.qualification) for each in state.fabrics.values() if each.qualification
    ]


def _as_answer(state: State, known: FabricState, began: e.QualificationBegan) -> wire.Qualification:
    ended = known.qualified
    return wire.Qualification(
        fabric=began.fabric,
        gpu=began.gpu,
        hosts=list(began.hosts),
        by=began.by,
        began=to_datetime(began.at),
        state="running" if not ended else "failed" if ended.failure else "qualified",
        failure=ended.failure if ended else None,
        effects=known.trial_effects,
        record=fabric_yaml(fabric_named(state, began.fabric)) if ended and not ended.failure else None,
    )
