"""What a drill will do, how long it may take, the most that it can cost, and what it cannot test."""

import math
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from tenure.audit.remarks import jobs_named
from tenure.drill.mapping import Mapping, SlurmMapping, TenureMapping
from tenure.drill.targets.protocol import Order
from tenure.formats.spelling import listed, quoted
from tenure.model.contract import Contract, Reservation
from tenure.model.errors import InputError, Problem
from tenure.model.job import Job
from tenure.model.money import cost, minor_digits, to_decimal
from tenure.model.scenario import Cancel, HostDown, Scenario, Submission
from tenure.model.statement import Statement
from tenure.model.time import MINUTE, SECOND, Duration, Instant, format_duration
from tenure.rehearsal.rehearse import rehearse

MOST_JOBS: Final = 5000
STOPPING: Final = 10 * SECOND
"""Kept in hand, at the whole drill's rate, for seeing that it must stop and for its jobs to go."""


class Plan(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    scenario: Scenario
    """One trial, as it will be run: scaled, and without what cannot be done."""
    mapping: Mapping
    repeat: int
    scale: str
    deadline: Duration
    """For all trials together. Likewise the budget, at list prices and before credits."""
    budget: Decimal | None
    emulated: bool
    untested: tuple[str, ...]
    refused: tuple[str, ...] = ()
    """The jobs that the contract itself refuses."""

    def orders(self, trial: int) -> list[tuple[Duration, Order]]:
        """Each with when it is submitted, from the trial's start."""
        scenario, orders = self.scenario, []
        for number, each in enumerate(scenario.jobs, trial * len(scenario.jobs)):
            job = replace(each.job, name=in_trial(each.job.name, trial))
            terms = scenario.contract.classes[job.service_class]
            orders.append(
                (each.at - scenario.start, Order(f"drill-{self.id}-{number}", job, each.application, terms))
            )
        return sorted(orders, key=lambda each: each[0])

    def all_orders(self) -> list[Order]:
        return [order for trial in range(self.repeat) for _, order in self.orders(trial)]

    def full_rate(self) -> Fraction:
        """The most that a millisecond can cost. A window is paid for, and yet a job may run outside it."""
        scenario, contract = self.scenario, self.scenario.contract
        sure = [each for each in contract.reservations if always_open(each, scenario)]
        windows = (each for each in contract.reservations if each not in sure)
        return spending(contract, sure, (each.job for each in scenario.jobs)) + spending(
            contract, windows, ()
        )

    def most(self) -> Decimal:
        contract, most = self.scenario.contract, self.full_rate() * (self.deadline + STOPPING)
        digits = minor_digits(contract.currency)
        rounded = to_decimal(Fraction(math.ceil(most * 10**digits), 10**digits), digits)
        return rounded if self.budget is None else min(rounded, self.budget)


def in_trial(name: str, trial: int) -> str:
    return f"{name}#{trial + 1}" if trial else name


def always_open(reservation: Reservation, scenario: Scenario) -> bool:
    return reservation.opens <= scenario.start and reservation.closes is None


def spending(contract: Contract, reservations: Iterable[Reservation], running: Iterable[Job]) -> Fraction:
    """What a millisecond costs at list prices. A job beyond its reservations pays the most it may."""

    def price(name: str | None) -> Decimal:
        return (contract.classes[name].billing.price if name else None) or Decimal(0)

    rate, room = Fraction(), Counter[tuple[str, str]]()
    for each in reservations:
        rate += cost(each.blocks * each.gpus, price(each.service_class))
        room[each.tenant, each.service_class] += each.blocks * each.gpus
    sizes = defaultdict[tuple[str, str], list[int]](list)
    for job in running:
        sizes[job.tenant, job.service_class].append(job.gpus)
    for (tenant, name), own in sizes.items():
        if sum(own) > room[tenant, name]:
            # Which of them the reservations hold depends on who came first. At worst, only the smallest.
            held = min(own) if min(own) <= room[tenant, name] else 0
            overflow = contract.classes[name].sharing.overflow
            rate += cost(sum(own) - held, max(price(name), price(overflow)))
    return rate


def make_plan(
    scenario: Scenario,
    mapping: Mapping,
    *,
    title: str = "",
    repeat: int = 1,
    scale: Fraction = Fraction(1),
    deadline: Duration | None = None,
    budget: Decimal | None = None,
    emulated: bool = False,
) -> Plan:
    scenario, untested = _drillable(scenario, mapping)
    _check_size(scenario, repeat)
    short = scaled(scenario, scale)
    rehearsal = rehearse(short)
    if scale != 1:
        untested += _lost_to_scaling(scenario, rehearse(scenario), short, rehearsal)
    if deadline is None:
        deadline = repeat * -(-(3 * length_of(rehearsal) + 5 * MINUTE) // MINUTE) * MINUTE
    return Plan(
        id=secrets.token_hex(5),
        title=title,
        scenario=short,
        mapping=mapping,
        repeat=repeat,
        scale=str(scale),
        deadline=deadline,
        budget=budget,
        emulated=emulated,
        untested=tuple(untested),
        refused=tuple(job.spec.name for job in rehearsal.jobs if job.state == "refused"),
    )


def length_of(rehearsal: Statement) -> Duration:
    """Until its last job is over. Its period may go on to the end of a window."""
    ends = (run.end or rehearsal.end for job in rehearsal.jobs for run in job.runs)
    return max(rehearsal.start, *ends, *(job.submitted for job in rehearsal.jobs)) - rehearsal.start


def _check_size(scenario: Scenario, repeat: int) -> None:
    if not scenario.jobs:
        raise InputError(Problem("the scenario has no job to drill", "Add some, or give --standard."))
    if len(scenario.jobs) * repeat > MOST_JOBS:
        cause = (
            f"that is {len(scenario.jobs) * repeat:,} real jobs, and a drill submits {MOST_JOBS:,} at most"
        )
        raise InputError(Problem(cause, "Drill a smaller scenario, or give --standard."))
    names = Counter(in_trial(each.job.name, trial) for trial in range(repeat) for each in scenario.jobs)
    if (twice := names.most_common(1)[0])[1] > 1:
        raise InputError(Problem(f"a later trial would have a job named {twice[0]} too", "Rename it."))


def _drillable(scenario: Scenario, mapping: Mapping) -> tuple[Scenario, list[str]]:
    faults = tuple(each for each in scenario.faults if isinstance(each, HostDown) and mapping.host_down)
    # Its name goes into the user's command, which may hand it to a shell, as ssh does.
    if odd := [each.host for each in faults if not re.fullmatch(r"\w[\w.-]*", each.host, re.ASCII)]:
        remedy = "Name it with letters, digits, dots, dashes and underscores, and no dash first."
        raise InputError(Problem(f"host {quoted(odd[0])} cannot be named in a command", remedy))
    actions = tuple(each for each in scenario.actions if isinstance(each, Cancel))
    left_out = (each for each in (*scenario.faults, *scenario.actions) if each not in (*faults, *actions))
    kinds = dict.fromkeys(str(each.__struct_config__.tag) for each in left_out)
    said = []
    if kinds.pop("host_down", False) is None:
        said.append("No host is failed: that needs host_down and host_up in the mapping.")
    if kinds:
        said.append(f"Left out, since a drill cannot cause them: {listed(kinds)}.")
    if scenario.pool.maintenance:
        said.append("Maintenance is left out: the target keeps its own calendar.")
    for field, what in _untold(mapping).items():
        if asks := [each.job.name for each in scenario.jobs if getattr(each.job, field)]:
            said.append(f"The {what} of {jobs_named(asks)} is not passed on. Ask for it in the mapping.")
    jobs = tuple(each for each in scenario.jobs if scenario.end is None or each.at < scenario.end)
    pool = replace(scenario.pool, maintenance=())
    return replace(scenario, pool=pool, jobs=jobs, faults=faults, actions=actions), said


def _untold(mapping: Mapping) -> dict[str, str]:
    """What a job may ask for, and only a site's own names can say to its scheduler."""
    if isinstance(mapping, TenureMapping):
        return {}
    untold = {"model": "GPU model"}
    if isinstance(mapping, SlurmMapping):
        untold |= {"slice": "MIG profile", "require": "choice of hosts"}
    elif mapping.scheduler == "tenure":
        return untold
    return untold | {"data": "data class", "priority": "priority"}


def scaled(scenario: Scenario, scale: Fraction) -> Scenario:
    """Jobs, windows and faults shrink. The promises do not, since the real scheduler's settings cannot."""

    def span(length: Duration) -> Duration:
        return length and max(1, round(length * scale))

    def moment(at: Instant) -> Instant:
        return scenario.start + round((at - scenario.start) * scale)

    def submission(each: Submission) -> Submission:
        was, saving = each.application, each.application.checkpoint
        saving = replace(
            saving,
            every=saving.every and span(saving.every),
            takes=span(saving.takes),
            restore=span(saving.restore),
        )
        application = replace(was, runtime=span(was.runtime), startup=span(was.startup), checkpoint=saving)
        return Submission(
            moment(each.at), replace(each.job, limit=each.job.limit and span(each.job.limit)), application
        )

    def window(each: Reservation) -> Reservation:
        return replace(each, opens=moment(each.opens), closes=each.closes and moment(each.closes))

    return replace(
        scenario,
        end=scenario.end and moment(scenario.end),
        contract=with_reservations(scenario.contract, map(window, scenario.contract.reservations)),
        jobs=tuple(map(submission, scenario.jobs)),
        faults=tuple(
            replace(each, at=moment(each.at), until=each.until and moment(each.until))
            for each in scenario.faults
        ),
        actions=tuple(replace(each, at=moment(each.at)) for each in scenario.actions),
    )


def with_reservations(contract: Contract, reservations: Iterable[Reservation]) -> Contract:
    held = [each for each in reservations if each.closes is None or each.opens < each.closes]
    tenants = {
        name: replace(tenant, reservations=tuple(each for each in held if each.tenant == name))
        for name, tenant in contract.tenants.items()
    }
    return replace(contract, tenants=tenants)


def _lost_to_scaling(whole: Scenario, before: Statement, short: Scenario, after: Statement) -> Iterator[str]:
    for name, terms in whole.contract.classes.items():
        if terms.within is not None and _presses_start(whole, name) and not _presses_start(short, name):
            yield (
                f"The start promise of class {name}: the jobs in its way now end by themselves within its "
                f"{format_duration(terms.within)}, so it can be kept without preempting."
            )
        if terms.notice is not None and _preempts(before, name) and not _preempts(after, name):
            yield (
                f"The notice of class {name}: its jobs now end by themselves before "
                f"{format_duration(max(terms.notice, terms.min_run))} of notice or least run is over."
            )
        elif terms.notice and _saves_in_time(short, name) and not _saves_in_time(whole, name):
            yield f"Whether the notice of class {name} is enough: at full length, saving takes longer."
    yield "Bills, waits and lost work are those of the shortened jobs, and do not scale back up."


def _presses_start(scenario: Scenario, name: str) -> bool:
    """Whether some job's deadline comes while an earlier job of another class would still be running."""
    within, busy_until = scenario.contract.classes[name].within or 0, Instant(0)
    for each in sorted(scenario.jobs, key=lambda each: each.at):
        if each.job.service_class != name:
            busy_until = max(busy_until, each.at + each.application.startup + each.application.runtime)
        elif each.at + within < busy_until:
            return True
    return False


def _preempts(statement: Statement, name: str) -> bool:
    return any(
        run.service_class == name and run.preemption_verdict for job in statement.jobs for run in job.runs
    )


def _saves_in_time(scenario: Scenario, name: str) -> bool:
    notice = scenario.contract.classes[name].notice or 0
    saving = (each.application.checkpoint for each in scenario.jobs if each.job.service_class == name)
    return all(each.takes <= notice for each in saving if each.on_notice)
