"""Whether new terms keep the promises that have already been made.

First what the terms themselves say, then `check`, and last a trial on a copy of the live state, since only
the allocator can tell whether everything still fits around the runs that stand.
"""

from collections.abc import Iterator

from tenure.engine.check import check
from tenure.engine.engine import Engine
from tenure.engine.risks import reservations_at_risk, risks
from tenure.engine.stages import Stage
from tenure.engine.state import State
from tenure.model import events as e
from tenure.model.answers import Finding
from tenure.model.contract import Contract
from tenure.model.pool import Pool
from tenure.model.time import format_instant, or_forever
from tenure.service.snapshots import twin
from tenure.service.sold import conflicts
from tenure.terms.amendment import amended


def examine(
    engine: Engine | None, state: State, event: e.TermsApplied, *, qualifies: bool = False
) -> tuple[list[Finding], list[Finding]]:
    """Errors, and warnings. There is no engine while a ledger is being opened."""
    pool, contract = amended(state.site.pool, state.site.contract, event)
    errors = list(conflicts(state, pool, contract))
    if event.pool and not qualifies and any(each.qualifying for each in state.fabrics.values()):
        errors.append(
            Finding("busy", "fabrics", "A qualification is under way. Try again when it has ended.")
        )
    if errors:
        return errors, []
    checked = check(pool, contract, state.now, failures=False)
    warnings = list(checked.warnings)
    if not pool.margin and any(each.within is not None for each in contract.classes.values()):
        message = (
            "Real notices, exits and starts take time, so a start planned for its deadline will be late."
        )
        warnings.append(Finding("margin", "pool.margin", f"{message} Give the pool a margin, such as 2s."))
    if checked.errors or not engine:
        return list(checked.errors), warnings
    errors, more = Trial(engine).of(event)
    return errors, [*warnings, *more, *_beyond_the_trial(state, pool, contract)]


def _beyond_the_trial(state: State, pool: Pool, contract: Contract) -> Iterator[Finding]:
    for new in pool.prerequisites:
        if new not in state.site.pool.prerequisites:
            until = "its probe passes" if new.probe else "it is attested"
            yield Finding(
                "closes", f"prerequisites.{new.name}", f"Nothing in its scope starts until {until}."
            )
    kept = [each for fabric in pool.fabrics for each in fabric.configurations]
    for fabric in state.site.pool.fabrics:
        for each in (each for each in fabric.configurations if each.tested and each.qualified):
            if not any(
                other.qualified and (other.model, {*other.hosts}) == (each.model, {*each.hosts})
                for other in kept
            ):
                message = f"This drops the qualification of {each.model} on {', '.join(each.hosts)}."
                yield Finding("unqualified", f"fabrics.{fabric.name}", message)
    closes = {each.name: or_forever(each.closes) for each in contract.reservations}
    for job in state.jobs.values():
        warned = job.notice if job.notice and job.notice.cause is e.Cause.WINDOW_CLOSES else None
        if warned and job.run and closes.get(job.run.reservation or "", 0) > warned.stop_at:
            message = f"{warned.job} has had its closing notice, which is never withdrawn, and will expire."
            yield Finding("affects", "jobs", message)


class Trial:
    """A copy of how things stand, on which amendments can be tried in any thread."""

    def __init__(self, engine: Engine) -> None:
        self.state, allocator = twin(engine.state), engine.allocator
        self._at_risk = risks(engine.state, allocator)
        self._uncleared = {each.opens for each in allocator.rounds.windows.blocked() if not each.blocks}
        self._stranded = {name for name, ticket in allocator.tickets.items() if allocator.objection(ticket)}

    def of(self, event: e.TermsApplied) -> tuple[list[Finding], list[Finding]]:
        state = twin(self.state)
        state.apply(event)
        engine = Engine(state, state.now, on_a_copy=True)
        waiting = [
            t for name, t in engine.allocator.tickets.items() if state.jobs[name].stage < Stage.RUNNING
        ]
        errors = [
            Finding(
                "stranded",
                refusal.clause,
                f"{ticket.job.name} could never start. Cancel it first. ({refusal})",
            )
            for ticket in waiting
            if ticket.job.name not in self._stranded and (refusal := engine.allocator.objection(ticket))
        ]
        # A due job takes a block even where there was no room for it, so look before the step as well.
        before = list(reservations_at_risk(state, engine.allocator))
        events = engine.step(state.now)[0]
        for risk in dict.fromkeys([*before, *risks(state, engine.allocator)]):
            if risk.is_beyond(self._at_risk):
                subject = f"Job {risk.job}" if risk.job else f"Reservation {risk.reservation}"
                errors.append(Finding("at_risk", f"tenants.{risk.tenant}", f"{subject}: {risk.cause}."))
        for each in engine.allocator.rounds.windows.blocked():
            if not each.blocks and each.opens not in self._uncleared:
                message = f"Runs that may not be stopped are in the way at {format_instant(each.opens)}."
                errors.append(Finding("at_risk", "pool.maintenance", message))
        warnings = [
            Finding(
                "affects",
                "jobs",
                f"{each.job} will {'expire' if type(each) is e.JobDropped else 'be given notice'}.",
            )
            for each in events
            if isinstance(each, e.JobDropped | e.NoticeGiven)
        ]
        return errors, warnings
