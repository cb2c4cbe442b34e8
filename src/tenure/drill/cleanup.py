"""Undoing a drill: its faults, and only the jobs that its journal names. That they have gone is checked."""

import time
from collections import defaultdict
from typing import Final

from msgspec import Struct

from tenure.drill import journal as j
from tenure.drill.conduct import fault_command
from tenure.drill.targets.protocol import Order, Target, TargetError
from tenure.model.time import wall_clock

PATIENCE_SECONDS: Final = 180
_LOOK_SECONDS: Final = 0.5
_LANDING_SECONDS: Final = 5
"""How long a submission that got no answer is given to land."""


class Cleanup(Struct, frozen=True):
    removed: list[str]
    left: list[str]
    """Whatever is not known to be gone."""


def clean_up(journal: j.Journal, target: Target, patience: float = PATIENCE_SECONDS) -> Cleanup:
    """Jobs cost money, so they are told first. One on a failed host may not go until that is back."""
    told: list[str] = []
    try:
        told = _remove(journal.course, target)[0]
    finally:
        down = _bring_back(journal)
    removed, left = _see_them_gone(journal.course, target, patience, told)
    if not left and not down:
        journal.write(j.Cleaned(wall_clock()))
    return Cleanup(removed, left + down)


def _bring_back(journal: j.Journal) -> list[str]:
    left = []
    for host in journal.course.down:
        try:
            fault_command(journal.course.plan.mapping.host_up, host)
            journal.write(j.Faulted(wall_clock(), host, up=True))
        except TargetError as error:
            left.append(f"host {host} may still be down: {error}")
    return left


def _remove(course: j.Course, target: Target) -> tuple[list[str], list[str]]:
    """What is there, and what cannot be asked. One tenant's lapsed credentials must not shield the others."""
    by_tenant = defaultdict[str, list[Order]](list)
    for each in course.trails.values():
        by_tenant[each.order.job.tenant].append(each.order)
    found, unknown = [], []
    for tenant, orders in by_tenant.items():
        try:
            found += target.remove(orders)
        except TargetError as error:
            unknown.append(f"the jobs of {tenant}, since the target cannot be asked: {error}")
    return found, unknown


def _see_them_gone(
    course: j.Course, target: Target, patience: float, told: list[str]
) -> tuple[list[str], list[str]]:
    """Until nothing is found for a while: a controller may yet make a pod, or a job requeue itself."""
    in_doubt = any(each.answered is None for each in course.trails.values())
    quiet = _LANDING_SECONDS if in_doubt else _LOOK_SECONDS
    found = dict.fromkeys(told)
    began, empty_since = time.monotonic(), None
    while course.trails:
        asked = time.monotonic()
        there, unknown = _remove(course, target)
        found |= dict.fromkeys(there)
        if (left := there + unknown) and asked - began > patience:
            return [] if unknown else [each for each in found if each not in left], left
        empty_since = None if left else empty_since or asked
        if empty_since and asked - empty_since >= quiet:
            break
        time.sleep(_LOOK_SECONDS)
    return list(found), []
