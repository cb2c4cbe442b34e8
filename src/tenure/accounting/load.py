"""How hard the pool was pressed."""

from dataclasses import dataclass
from fractions import Fraction

from tenure.model.money import GpuTime
from tenure.model.statement import Contention
from tenure.model.time import Duration


@dataclass(slots=True)
class Load:
    pool_gpus: int
    held: int | Fraction = 0
    waiting: int | Fraction = 0
    peak: int | Fraction = 0
    queued: Duration = 0
    oversubscribed: Duration = 0
    capacity: int = 0
    """GPU time that the pool has had."""

    def pass_time(self, duration: Duration) -> None:
        self.capacity += self.pool_gpus * duration
        demand = self.held + self.waiting
        if demand > self.peak:
            self.peak = demand
        if self.waiting:
            self.queued += duration
            if demand > self.pool_gpus:
                self.oversubscribed += duration

    def contention(self, held_gpu_ms: GpuTime) -> Contention:
        return Contention(
            pool_gpus=self.pool_gpus,
            peak_demand=self.peak,
            queued=self.queued,
            oversubscribed=self.oversubscribed,
            utilisation=Fraction(held_gpu_ms, self.capacity) if self.capacity else None,
        )
