"""Why a live job fares as it does."""

from typing import NamedTuple

from msgspec import to_builtins

from tenure.client import wire
from tenure.engine.engine import Engine
from tenure.engine.state import State
from tenure.evidence.tenant_events import own_part
from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE
from tenure.model.events import JobRefused, JobWaiting, Provenance
from tenure.model.refusal import Refusal
from tenure.model.time import to_datetime
from tenure.report.story import Stories
from tenure.service import jobs, stored
from tenure.service.calls import Caller
from tenure.service.forecast import first_start
from tenure.service.leader import Leader
from tenure.service.names import tenant_of
from tenure.service.snapshots import twin


class Glimpse(NamedTuple):
    provenance: Provenance
    currency: str
    job: wire.Job | None
    waits_for: Refusal | None = None
    state: State | None = None
    """A copy, where the job waits."""


def glimpse(leader: Leader, name: str) -> Glimpse:
    state = leader.state
    seen = Glimpse(leader.records.provenance, state.site.contract.currency, jobs.as_it_stands(leader, name))
    if name not in state.jobs or not (waits_for := leader.waits_for(name, thorough=True)):
        return seen
    return seen._replace(waits_for=waits_for, state=twin(state))


def explain(ledger: Ledger, who: Caller, name: str, seen: Glimpse) -> wire.Why:
    job, stories = seen.job or jobs.as_it_ended(ledger, name), Stories(name.__eq__)
    for row in ledger.job_events(WHOLE if who.sees_all else tenant_of(name), name):
        stories.add(row.number, event := stored.decode_event(row.body))
        if job.refusal and isinstance(event, JobRefused | JobWaiting):
            job = job.model_copy(update={"refusal": wire.Refusal(**to_builtins(event.refusal))})
    start = seen.state and first_start(Engine(seen.state, seen.state.now, on_a_copy=True), name)
    waits_for = seen.waits_for and (seen.waits_for if who.sees_all else own_part(seen.waits_for))
    return wire.Why(
        provenance=seen.provenance.value,
        currency=seen.currency,
        job=job,
        waits_for=to_builtins(waits_for),
        estimate=to_datetime(start.at) if start else None,
        story=[
            wire.Told(event=each.event, at=to_datetime(each.at), text=each.text)
            for each in stories.lines[name]
        ],
    )
