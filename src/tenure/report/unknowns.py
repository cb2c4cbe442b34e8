"""What is unknown on a fabric, what that stops, and what would settle it."""

from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from tenure.model.events import EffectIntended
from tenure.model.statement import Effect
from tenure.model.time import Instant
from tenure.report.fabric import Gpu

_BY_OPERATOR: Final = (
    "An operator resolves it, with a second approver and evidence of a fence: the sender is dead or its key "
    "revoked, and the fabric has restarted or holds no pending call. Both views are then read again."
)


class Unknown(Struct, frozen=True, kw_only=True):
    since: Instant
    gpu: str
    fabric: str
    job: str | None
    what: str
    cause: str
    seen: str | None = None
    """What the two views last showed."""
    consequence: str
    settled_by: tuple[str, ...]
    """Each is enough alone."""


def describe(effect: Effect | EffectIntended) -> str:
    return f"{effect.kind} {effect.gpu} {'to' if effect.kind == 'attach' else 'from'} {effect.host}"


def unknowns(effects: Iterable[Effect], gpus: Iterable[Gpu] = ()) -> list[Unknown]:
    """The effects that are still unknown, then the GPUs that moved without any."""
    found = [_unknown_effect(effect) for effect in effects if effect.outcome == "unknown"]
    return found + [
        Unknown(
            since=gpu.drift.at,
            gpu=gpu.name,
            fabric=gpu.fabric,
            job=gpu.job,
            what=f"where {gpu.name} is",
            cause=gpu.drift.reason,
            consequence=f"Until it is located, {_quarantine(gpu.name)}.",
            settled_by=(_BY_OPERATOR,),
        )
        for gpu in gpus
        if gpu.drift
    ]


def _quarantine(gpu: str) -> str:
    return f"{gpu} is quarantined (not granted, moved, billed or counted as free)"


def _unknown_effect(effect: Effect) -> Unknown:
    shown = f"{effect.gpu} {'in' if effect.kind == 'attach' else 'gone from'} {effect.host}"
    seen = f"inventory: {effect.inventory_shows}; host: {effect.host_shows}"
    return Unknown(
        since=effect.sent[0] if effect.unknown_since is None else effect.unknown_since,
        gpu=effect.gpu,
        fabric=effect.fabric,
        job=effect.job,
        what=describe(effect),
        cause=effect.cause or "not recorded",
        seen=None if effect.inventory_shows is None else seen,
        consequence=(
            f"Until it is settled, {_quarantine(effect.gpu)}, and moves stop on the whole of fabric "
            f"{effect.fabric}. The call is not sent again, and time alone settles nothing."
        ),
        settled_by=(f"The fabric's inventory and a later host report both show {shown}.", _BY_OPERATOR),
    )
