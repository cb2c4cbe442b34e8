"""Hardware faults drawn from a seed."""

from dataclasses import dataclass
from random import Random

from tenure.model import scenario as s
from tenure.model.errors import InputError, Problem
from tenure.model.time import DAY, HOUR, MINUTE, SECOND, Duration, Instant, format_duration


@dataclass(frozen=True)
class FailureRate:
    """Hardware faults that strike at random, each host and each GPU independently of the rest."""

    host_every: Duration = 90 * DAY
    """The mean time between failures of one host. Likewise of one GPU."""
    gpu_every: Duration = 720 * DAY
    repair: Duration = 2 * HOUR

    def __post_init__(self) -> None:
        if min(self.host_every, self.gpu_every) < MINUTE or self.repair <= 0:
            raise InputError(Problem("failures must be a minute or more apart, and take some time to repair"))

    def __str__(self) -> str:
        host, gpu, repair = map(format_duration, (self.host_every, self.gpu_every, self.repair))
        return f"on average each host fails every {host} and each GPU every {gpu}, for {repair}"


def random_faults(scenario: s.Scenario, seed: int, rate: FailureRate, until: Instant) -> tuple[s.Fault, ...]:
    """The same seed strikes the same hosts at the same times, whatever the contract or the policy."""
    faults: list[s.Fault] = []
    for host in scenario.pool.hosts:
        for kind, every, units in ((s.HostDown, rate.host_every, 1), (s.GpuDown, rate.gpu_every, host.gpus)):
            random, at = Random(f"{seed}/{host.name}/{kind.__name__}"), scenario.start
            while (
                units and (at := at + (1 + int(random.expovariate(units) * every) // SECOND) * SECOND) < until
            ):
                faults.append(kind(at=at, until=at + rate.repair, host=host.name))
    return tuple(faults)
