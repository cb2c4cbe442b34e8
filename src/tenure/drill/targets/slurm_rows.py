"""Rows of squeue and sacct, as the scheduler's word on a job."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from typing import Final

from msgspec.structs import replace

from tenure.audit.hardware import spread
from tenure.audit.history import INTERRUPTED
from tenure.drill.targets.protocol import Order, Seen, SeenRun, TargetError
from tenure.formats.slurm.allocation import State, parse_nodes, parse_state, parse_time
from tenure.formats.spelling import SpellingError, quoted
from tenure.model.time import FOREVER, Duration, Instant, wall_clock

_FIELDS: Final = "Name JobID State RestartCnt SubmitTime StartTime EndTime PreemptTime NodeList"
QUEUE_FORMAT: Final = ",".join(f"{field}:|" for field in _FIELDS.split())
_COUNT: Final = re.compile("[0-9]{1,10}")


def queue_rows(output: str, keys: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """A wrapper's greeting is passed over. A row of ours never is, since its job would seem to be gone."""
    for line in output.splitlines():
        key, *row = (cell.strip() for cell in line.split("|"))
        if key not in keys:
            continue
        if len(row) < 8 or not (_COUNT.fullmatch(row[0]) and _COUNT.fullmatch(row[2])):
            raise TargetError(f"squeue gave a row that cannot be read: {quoted(line)}")
        yield key, row[:8]


def moment(text: str) -> Instant | None:
    with suppress(SpellingError):
        return parse_time(text, UTC)
    return None


def nodes_of(text: str) -> tuple[str, ...]:
    with suppress(SpellingError):
        return parse_nodes(text)
    return ()


def _state(text: str) -> State:
    """One that is not known is never taken for an end."""
    try:
        return parse_state(text)
    except SpellingError:
        return State.PENDING


def holds_on(state: str) -> bool:
    return _state(state) in (State.PENDING, State.RUNNING, State.REQUEUED, State.RESIZING)


def _hosts(nodes: str, order: Order) -> dict[str, int]:
    """Slurm lists only the nodes. Where workers share them unevenly, the probes' own word settles it."""
    return spread(order.job.gpus, dict.fromkeys(nodes_of(nodes), FOREVER))


def ends(runs: Sequence[SeenRun]) -> int:
    return sum(run.end is not None for run in runs)


def ended(run: SeenRun, state: State, at: Instant) -> SeenRun:
    return run if run.end is not None else replace(run, state=state, end=max(at, run.start))


def follow(before: Seen | None, row: list[str], order: Order) -> Seen:
    """squeue shows only the present run. A requeue resets Submit, which dates the end of the one before."""
    _, text, restarts, *times, nodes = row
    submit, start, end, warned = map(moment, times)
    state, number, submit = _state(text), int(restarts), submit or wall_clock()
    runs = {run.number: run for run in before.runs} if before else {}
    if text == "COMPLETING":
        # Its last run still holds its nodes, and Submit is not yet reset.
        return Seen(submitted=before.submitted if before else submit, runs=tuple(runs.values()))
    runs = {n: ended(run, State.PREEMPTED, submit) if n < number else run for n, run in runs.items()}
    over, hosts = not holds_on(text), _hosts(nodes, order)
    if start and hosts and state is not State.PENDING:
        run = runs.get(number) or SeenRun(number=number, start=start, hosts=hosts)
        if warned and text == "RUNNING" and run.warned is None:
            run = replace(run, warned=warned, stop_at=end)
        runs[number] = ended(run, state, end or submit) if over else run
    waited = over and (number not in runs or state in INTERRUPTED)
    return Seen(
        submitted=before.submitted if before else submit,
        runs=tuple(runs.values()),
        over=over,
        left=(end or submit) if waited else None,
        expired=state is State.TIMEOUT,
    )


def booked(number: int, start: Instant, row: list[str], seen: Seen, order: Order) -> SeenRun:
    state = _state(row[1])
    watched = next((run for run in seen.runs if run.start == start), None)
    run = watched or SeenRun(number=number, start=start, hosts=_hosts(row[4], order))
    going = state in (State.RUNNING, State.PENDING)
    return replace(run, state=State.RUNNING if going else state, end=None if going else moment(row[3]))


def until_killed(seen: Seen, kill_wait: Duration) -> Seen:
    """With each notice lasting until SIGKILL. Where there was no grace time, it began at the run's end."""

    def lengthened(run: SeenRun) -> SeenRun:
        if run.stop_at is not None:
            return replace(run, stop_at=run.stop_at + kill_wait)
        if kill_wait and run.state is State.PREEMPTED and run.end is not None:
            return replace(run, warned=run.end, stop_at=run.end + kill_wait)
        return run

    return replace(seen, runs=tuple(map(lengthened, seen.runs)))
