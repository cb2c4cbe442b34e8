"""Undoing a drill: its faults, and only the jobs that its journal names. That they have gone is checked."""

import time
from typing import Final

from msgspec import Struct

from tenure.drill import journal as j
from tenure.drill.conduct import fault_command
from tenure.drill.targets.protocol import Target, TargetError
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
    removed, left = _remove_jobs(journal.course, target, patience)
    for host in journal.course.down:
        try:
            fault_command(journal.course.plan.mapping.host_up, host)
            journal.write(j.Faulted(wall_clock(), host, up=True))
        except TargetError as error:
            left.append(f"host {host} may still be down: {error}")
    if not left:
        journal.write(j.Cleaned(wall_clock()))
    return Cleanup(removed, left)


def _remove_jobs(course: j.Course, target: Target, patience: float) -> tuple[list[str], list[str]]:
    """Until nothing is found for a while: a controller may yet make a pod, or a job requeue itself."""
    orders = [each.order for each in course.trails.values()]
    in_doubt = any(each.answered is None for each in course.trails.values())
    quiet = _LANDING_SECONDS if in_doubt else _LOOK_SECONDS
    found: dict[str, None] = {}
    began, empty_since = time.monotonic(), None
    while orders:
        asked = time.monotonic()
        try:
            left = target.remove(orders)
            found |= dict.fromkeys(left)
        except TargetError as error:
            left = [f"the target cannot be asked: {error}"]
        if left and asked - began > patience:
            return [each for each in found if each not in left], left
        empty_since = None if left else empty_since or asked
        if empty_since and asked - empty_since >= quiet:
            break
        time.sleep(_LOOK_SECONDS)
    return list(found), []
