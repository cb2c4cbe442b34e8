"""Pooled GPUs. Who may use one and where it is plugged are separate records, shown side by side."""

from dataclasses import dataclass, field

from msgspec import Struct

from tenure.model import events as ev
from tenure.model.pool import Pool
from tenure.model.time import Instant


class GpuState(Struct, frozen=True):
    """How a GPU stands from one event on."""

    event: int
    at: Instant
    allocation: str
    attachment: str
    job: str | None
    """The job that it is granted to or held by."""
    known: bool


@dataclass(slots=True)
class Gpu:
    name: str
    model: str
    fabric: str
    host: str | None
    """Where it was last seen to be."""
    job: str | None = None
    running: bool = False
    healthy: bool = True
    moving: str | None = None
    unknown: set[int] = field(default_factory=set)
    """Its effects that are unknown."""
    drift: ev.GpuQuarantined | None = None
    history: list[GpuState] = field(default_factory=list)

    @property
    def quarantined(self) -> bool:
        return bool(self.unknown or self.drift)

    def record(self, number: int, at: Instant) -> None:
        state = GpuState(number, at, self._allocation(), self._attachment(), self.job, not self.quarantined)
        last = self.history[-1] if self.history else None
        if not last or (last.allocation, last.attachment) != (state.allocation, state.attachment):
            self.history.append(state)

    def _allocation(self) -> str:
        if self.job and self.running:
            return f"held by {self.job}"
        if self.quarantined:
            return "quarantined"
        if self.job:
            return f"granted to {self.job}"
        return "free" if self.healthy else "failed"

    def _attachment(self) -> str:
        if self.quarantined:
            return "unknown"
        return self.moving or (f"in {self.host}" if self.host else "in no host")


class Fabrics:
    """Follows every pooled GPU through a stream of events."""

    def __init__(self, pool: Pool) -> None:
        self.gpus = {
            gpu.name: Gpu(gpu.name, gpu.model, fabric.name, gpu.attached)
            for fabric in pool.fabrics
            for gpu in fabric.gpus
        }
        self._effects: dict[int, ev.EffectIntended] = {}
        self._granted: dict[str, list[Gpu]] = {}

    def add(self, number: int, event: ev.Event) -> None:
        if self.gpus:
            for gpu in self._allocate(event) or self._attach(event):
                gpu.record(number, event.at)

    def _allocate(self, event: ev.Event) -> list[Gpu]:
        changed: list[Gpu] = []
        match event:
            case ev.Opened():
                changed = list(self.gpus.values())
            case ev.GrantIssued():
                names = (name for names in event.gpus.values() for name in names)
                changed = self._granted[event.job] = [self.gpus[name] for name in names if name in self.gpus]
                for gpu in changed:
                    gpu.job, gpu.running = event.job, False
            case ev.RunStarted():
                changed = self._granted.get(event.job, [])
                for gpu in changed:
                    gpu.running = True
            case ev.RunEnded() if event.ended in (ev.Ending.PROMOTED, ev.Ending.DEMOTED):
                pass
            case ev.RunEnded() | ev.GrantVoided() | ev.JobDropped():
                changed = [gpu for gpu in self._granted.pop(event.job, []) if gpu.job == event.job]
                for gpu in changed:
                    gpu.job = None
            case ev.GpusChanged():
                changed = [self.gpus[name] for name in event.gpus if name in self.gpus]
                for gpu in changed:
                    gpu.healthy = event.healthy
        return changed

    def _attach(self, event: ev.Event) -> list[Gpu]:
        match event:
            case ev.EffectIntended():
                self._effects[event.effect] = event
                gpu = self.gpus[event.gpu]
                gpu.moving = f"{'attaching to' if event.kind == 'attach' else 'detaching from'} {event.host}"
            case ev.EffectUnknown():
                gpu = self.gpus[self._effects[event.effect].gpu]
                gpu.unknown.add(event.effect)
            case ev.EffectSettled():
                effect = self._effects.pop(event.effect)
                gpu = self.gpus[effect.gpu]
                gpu.moving = None
                gpu.unknown.discard(event.effect)
                if event.outcome == "applied":
                    gpu.host = effect.host if effect.kind == "attach" else None
            case ev.GpuQuarantined():
                gpu = self.gpus[event.gpu]
                gpu.drift = event
            case ev.GpuLocated():
                gpu = self.gpus[event.gpu]
                gpu.host, gpu.drift = event.host, None
            case _:
                return []
        return [gpu]
