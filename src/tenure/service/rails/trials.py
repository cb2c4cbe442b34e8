"""What a deed would do, from a trial on a twin of the state."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Final

from msgspec.structs import replace

from tenure.engine import messages as m
from tenure.engine.engine import Engine
from tenure.engine.risks import risks
from tenure.engine.stages import Stage
from tenure.engine.state import State
from tenure.evidence.tenant_events import own_part
from tenure.model import events as e
from tenure.model.contract import Reservation
from tenure.model.job import Job
from tenure.model.rails import Cancel, Deed, Move, Prediction, Reserve, Shift, Submit, Victim
from tenure.model.refusal import Refusal
from tenure.model.time import Instant
from tenure.service import quotes
from tenure.service.amendments import Trial
from tenure.service.calls import RejectedError
from tenure.service.forecast import first_start, settle
from tenure.service.rails.checks import most_cost
from tenure.service.requests import check_names, invalid
from tenure.service.snapshots import twin

_MOST_STEPS: Final = 2000


def prepare(engine: Engine, deed: Deed, *, ahead: bool = True) -> Callable[[], Prediction]:
    """On the leader's thread. The trial may then run in any. Without `ahead`, it stays in the present."""
    match deed:
        case Submit():
            state = twin(engine.state)
            return lambda: _of_job(state, deed.spec)
        case Reserve():
            trial = Trial(engine)
            return lambda: _of_reservation(trial, as_of(deed.spec, trial.state.now), ahead=ahead)
        case Cancel():
            prediction = _of_cancel(engine.state, deed.spec.name)
            return lambda: prediction
        case Move():
            _check_move(engine, deed)
            state = twin(engine.state)
            return lambda: _of_move(state, deed)


def _not_offered(why: Refusal | str) -> RejectedError:
    said = why if isinstance(why, str) else own_part(why).text
    return RejectedError("conflict", "not_offered", f"it is not offered: {said}")


class _Watched(Engine):
    """An engine on a twin, which keeps all the events of its steps."""

    def __init__(self, state: State) -> None:
        super().__init__(state, state.now, on_a_copy=True)
        self.seen: list[e.Event] = []
        self._sizes = {name: job.spec.gpus for name, job in state.jobs.items()}
        settle(self, [])

    def step(
        self, now: Instant, observations: Iterable[m.Observation] = ()
    ) -> tuple[list[e.Event], list[m.Command]]:
        events, commands = super().step(now, observations)
        self.seen += events
        return events, commands

    def run_until(self, at: Instant) -> None:
        for _ in range(_MOST_STEPS):
            if (wake := max(self.state.now, self.next_wake())) > at:
                return
            self.state.advance(wake)
            self.allocator.advance(wake)
            settle(self, [])

    def victims(self, claimant: str) -> tuple[Victim, ...]:
        notices = (each for each in self.seen if type(each) is e.NoticeGiven and each.claimant == claimant)
        return tuple(Victim(each.job, self._sizes[each.job]) for each in notices)

    def shifts(self, job: str) -> tuple[Shift, ...]:
        effects = [each for each in self.seen if type(each) is e.EffectIntended and each.job == job]
        sources = {each.gpu: each.host for each in effects if each.kind == "detach"}
        return tuple(Shift(x.gpu, sources.get(x.gpu), x.host) for x in effects if x.kind == "attach")


def _of_job(state: State, job: Job) -> Prediction:
    check_names(state.site.contract, job)
    if job.name in state.jobs:
        raise RejectedError("conflict", "name_taken", "the tenant already has a job of that name")
    if (most := most_cost(state, job)) is None:
        raise _not_offered("no price is stated, so nothing bounds its cost")
    engine, run = _Watched(state), None
    for event in settle(engine, [m.Submitted(job)]):
        if type(event) is e.JobRefused and event.job == job.name:
            raise _not_offered(event.refusal)
        if type(event) is e.RunStarted and event.job == job.name:
            run = event
    run = run or first_start(engine, job.name)
    victims = engine.victims(job.name)
    return Prediction(
        preempts=victims,
        most_preemptions=len(victims),
        moves=engine.shifts(job.name),
        gpus=job.gpus,
        most_cost=max(most, most_cost(state, job, run.model if run else None) or most),
        start=run.at if run else None,
    )


def as_of(asked: Reservation, now: Instant) -> Reservation:
    """A window cannot open in the past."""
    if asked.closes is not None and asked.closes <= now:
        raise _not_offered("its window has passed")
    return replace(asked, opens=max(now, asked.opens))


def _of_reservation(trial: Trial, asked: Reservation, *, ahead: bool) -> Prediction:
    quote, state = quotes.for_reservation(trial, asked), twin(trial.state)
    terms, now, gpus = state.site.contract.classes[asked.service_class], state.now, asked.blocks * asked.gpus
    if quote.refusal:
        raise _not_offered(quote.refusal)
    if terms.billing.price is None:
        raise _not_offered("no price is stated, so nothing bounds its cost")
    state.apply(e.TermsApplied(now, "", reservations=(asked,)))
    engine = _Watched(state)
    if ahead or asked.opens == now:
        engine.run_until(asked.opens + (terms.within or 0))
    victims = engine.victims(asked.name)
    return Prediction(
        preempts=victims,
        # Until it opens, each of its GPUs may go to one more job that must then be cleared.
        most_preemptions=max(len(victims), gpus if asked.opens > now else 0),
        gpus=gpus,
        most_cost=quote.worst or Decimal(0),
        start=asked.opens,
    )


def unfinished(state: State, name: str) -> Job:
    if name not in state.jobs or state.jobs[name].stage >= Stage.FINISHED:
        raise RejectedError("missing", "no_such_job", "no job of that name is waiting or running")
    return state.jobs[name].spec


def _of_cancel(state: State, name: str) -> Prediction:
    job = unfinished(state, name)
    return Prediction(preempts=(Victim(name, job.gpus),) if state.jobs[name].stage >= Stage.RUNNING else ())


def _check_move(engine: Engine, move: Move) -> None:
    if not (mover := next((x for x in engine.runs.movers.values() if move.gpu in x.known.attached), None)):
        raise invalid("move.gpu", "the pool has no such pooled GPU")
    if move.host not in mover.fabric.slots:
        raise invalid("move.host", f"fabric {mover.fabric.name} reaches no such host")
    if mover.known.attached[move.gpu] == move.host:
        raise _not_offered(f"{move.gpu} is already attached to {move.host}")
    if objection := mover.why_not_shift(move.gpu, move.host):
        raise _not_offered(objection)


def _of_move(state: State, move: Move) -> Prediction:
    """Neither half way nor at its end may it put a promise at risk, or cost anybody a notice."""
    source = state.fabric_of[move.gpu].attached[move.gpu]
    before = _Watched(twin(state))
    at_risk, warned = risks(before.state, before.allocator), _warned(before)
    for host in (None, move.host):
        moved = twin(state)
        moved.apply(e.GpuLocated(state.now, move.gpu, host))
        after = _Watched(moved)
        if _warned(after) - warned or any(each.is_beyond(at_risk) for each in risks(moved, after.allocator)):
            raise _not_offered(f"a promise needs {move.gpu} where it is")
    return Prediction(moves=(Shift(move.gpu, source, move.host),))


def _warned(engine: _Watched) -> set[str]:
    return {each.job for each in engine.seen if type(each) is e.NoticeGiven}
