"""A `tenure serve` that runs jobs itself, through its API."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Final

from msgspec.structs import replace
from pydantic import ValidationError

from tenure.client import Client, ClientError, wire
from tenure.client.client import UNDER_WAY
from tenure.drill import records
from tenure.drill.mapping import TenureMapping, TenureNames
from tenure.drill.targets.protocol import Order, RefusedError, Seen, SeenRun, TargetError, one_of_each
from tenure.formats.slurm.allocation import State
from tenure.formats.values import format_bytes, format_cpus
from tenure.model.errors import InputError, Problem
from tenure.model.time import Duration, Instant, format_duration, to_instant

_STATES: Final = {
    "finished": State.COMPLETED,
    "preempted": State.PREEMPTED,
    "fault": State.NODE_FAIL,
    "expired": State.TIMEOUT,
    "cancelled": State.CANCELLED,
}
_GOES_ON: Final = ("promoted", "demoted")
_NONE: Final = TenureNames()


@contextmanager
def _answered() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise TargetError(str(error)) from None


class Tenure:
    scheduler = "tenure"
    resolution = 1

    def __init__(self, mapping: TenureMapping, orders: Sequence[Order]) -> None:
        self._mapping, self._orders = mapping, orders
        self._clients = {name: self._connect(name) for name in {each.job.tenant: 0 for each in orders}}
        self._any = self._clients[orders[0].job.tenant]
        self._seen: dict[str, Seen] = {}
        self._stops: dict[tuple[str, datetime], Instant | None] = {}
        self._read: set[tuple[str, int]] = set()
        """Runs whose logs have been read to their end."""

    def _connect(self, tenant: str) -> Client:
        mapping, names = self._mapping, self._mapping.tenants.get(tenant, _NONE)
        token = names.token_file or mapping.token_file
        return Client(
            mapping.url, token_file=token, ca=mapping.ca, tenant=names.tenant or tenant, patience=10
        )

    def place(self) -> str:
        """Replicas differ in address, and share their key."""
        with _answered():
            return f"the Tenure server whose key ends in {self._any.public_key().split()[3][-13:]}"

    def check(self) -> None:
        for order in one_of_each(self._orders):
            try:
                request = self._submission(order).model_dump(include=set(wire.JobRequest.model_fields))
                self._client(order).quote_job(wire.JobQuoteRequest.model_validate(request))
            except (ClientError, ValidationError) as error:
                cause = f"Tenure takes no job of tenant {order.job.tenant} in class {order.job.service_class}"
                remedy = "Give its tenant, class and token in the --mapping file."
                raise InputError(Problem(f"{cause}: {error}", remedy)) from None

    def hosts(self) -> Collection[str] | None:
        try:
            return {host.name for host in self._any.hosts()}
        except ClientError:
            return None

    def emulated(self) -> bool:
        with _answered():
            return self._any.whoami().provenance == "emulated"

    def _client(self, order: Order) -> Client:
        return self._clients[order.job.tenant]

    def _submission(self, order: Order) -> wire.Submission:
        job = order.job
        return wire.Submission(
            name=order.key,
            service_class=self._mapping.classes.get(job.service_class, _NONE).service_class
            or job.service_class,
            gpus=list(job.workers),
            kind=job.kind,
            model=job.model,
            slice=job.slice,
            data=job.data,
            require=job.require or {},
            cpus=format_cpus(job.millicpus) if job.millicpus else None,
            memory=format_bytes(job.memory_bytes) if job.memory_bytes else None,
            priority=job.priority,
            limit=format_duration(job.limit) if job.limit else None,
            command=records.command(self._mapping.python, order.key, order.application, checkpoint="saved"),
            notice_signal="USR1",
        )

    def submit(self, order: Order, time_left: Duration) -> None:
        try:
            job = self._client(order).submit(self._submission(order), key=order.key)
        except ValidationError as error:
            raise RefusedError(error.errors()[0]["msg"]) from None
        except ClientError as error:
            said_no = error.status is not None and error.status < 500 and not error.outcome_unknown
            raise (RefusedError if said_no else TargetError)(str(error)) from None
        if job.state == "refused" and job.refusal:
            raise RefusedError(f"{job.refusal.reason}: needs {job.refusal.needed}; found {job.refusal.found}")

    def _job(self, order: Order) -> wire.Job | None:
        try:
            return self._client(order).job(order.key)
        except ClientError as error:
            if error.code == "no_such_job":
                return None
            raise TargetError(str(error)) from None

    def look(self, orders: Sequence[Order]) -> dict[str, Seen]:
        jobs = ((order, self._job(order)) for order in orders)
        seen = {order.key: _seen(job, partial(self._stop_at, order)) for order, job in jobs if job}
        self._seen |= seen
        return seen

    def _stop_at(self, order: Order, run: wire.Run) -> Instant | None:
        """Of its notice as it was delivered, which only the events give."""
        if run.notice is None:
            return None
        key = order.key, run.start
        if key not in self._stops:
            placed = next(each.event for each in run.stages if each.stage == "place")
            with _answered():
                events = (each.event for each in self._client(order).events(placed))
                own = (each for each in events if str(each.get("job")).endswith(order.key))
                last = next((each for each in own if each["type"] in ("notice_delivered", "run_ended")), {})
            if not last:
                return None
            self._stops[key] = last.get("stop_at")
        return self._stops[key]

    def gather(self, order: Order) -> list[records.Record]:
        found: list[records.Record] = []
        runs = self._seen[order.key].runs if order.key in self._seen else ()
        for run in runs:
            if (order.key, run.number) in self._read:
                continue
            for worker in range(len(order.job.workers)):
                with _answered():
                    parts = self._client(order).logs(order.key, run=run.number + 1, worker=worker)
                    text = "".join(part.text for part in parts)
                found += (replace(each, run=run.number) for each in records.parse_records(text))
        # Only now: had a later log failed, the earlier ones would have been lost.
        self._read.update((order.key, run.number) for run in runs if run.end is not None)
        return found

    def account(self, orders: Sequence[Order]) -> dict[str, Seen]:
        """`look` reads the ledger itself."""
        return {}

    def cancel(self, orders: Sequence[Order]) -> None:
        self.remove(orders)

    def remove(self, orders: Sequence[Order]) -> list[str]:
        going = [order for order in orders if (job := self._job(order)) and job.state in UNDER_WAY]
        for order in going:
            try:
                self._client(order).cancel(order.key)
            except ClientError as error:
                if error.status != 409:  # It has ended meanwhile.
                    raise TargetError(str(error)) from None
        return [f"job {order.key}" for order in going]

    def close(self) -> None:
        for client in self._clients.values():
            client.close()


def _at(moment: datetime | None) -> Instant | None:
    return to_instant(moment) if moment else None


def _seen(job: wire.Job, stop_at: Callable[[wire.Run], Instant | None]) -> Seen:
    """A promotion or a demotion begins a run and no process, so here it is none."""
    runs: list[SeenRun] = []
    goes_on = False
    for each in job.runs:
        run = (
            runs.pop()
            if goes_on
            else SeenRun(number=len(runs), start=to_instant(each.start), hosts=each.hosts)
        )
        goes_on = each.ended in _GOES_ON
        state = _STATES.get(each.ended or "", State.RUNNING)
        if state is State.COMPLETED and job.state == "failed":
            state = State.FAILED
        end = None if goes_on else _at(each.end)
        runs.append(replace(run, state=state, end=end, warned=_at(each.notice), stop_at=stop_at(each)))
    over = job.state not in UNDER_WAY
    waited = over and (not runs or runs[-1].state in (State.PREEMPTED, State.NODE_FAIL))
    submitted = to_instant(job.submitted)
    left = (_at(job.ended) or submitted) if waited else None
    return Seen(submitted=submitted, runs=tuple(runs), over=over, left=left, expired=job.state == "expired")
