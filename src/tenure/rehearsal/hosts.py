"""The simulated hosts: which processes live on them, and which of their GPUs work."""

from collections import Counter
from collections.abc import Callable

from tenure.engine.messages import Exited, GpusSeen, HostSeen, Placed
from tenure.model.events import GrantIssued
from tenure.model.scenario import Application, SlowExit
from tenure.model.time import Duration, or_forever
from tenure.rehearsal.agenda import Agenda
from tenure.rehearsal.process import Process


class Hosts:
    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda
        self.applications: dict[str, Application] = {}
        self.saved: dict[str, Duration] = {}
        self.processes: dict[str, Process] = {}
        """Every process that lives, a lingering one too."""
        self.lingering: dict[str, Exited] = {}
        self.slow_exits: list[SlowExit] = []
        self.down: Counter[str] = Counter()
        self.failed: set[str] = set()
        self.epoch = 0
        """The newest leader that the hosts have heard from."""
        self.reachable: Callable[[GrantIssued], bool] = lambda _: True

    def place(self, grant: GrantIssued) -> None:
        if grant.epoch < self.epoch or grant.job in self.processes or not self._usable(grant):
            return
        self.agenda.news.append(Placed(grant))
        saved = self.saved.pop(grant.job, 0)
        process = Process(self.agenda, grant, self.applications[grant.job], saved, self._leave)
        self.processes[grant.job] = process
        process.start()

    def _usable(self, grant: GrantIssued) -> bool:
        if self.down and any(host in self.down for host in grant.gpus):
            return False
        return not (self.failed and self._uses(grant, self.failed)) and self.reachable(grant)

    @staticmethod
    def _uses(grant: GrantIssued, gpus: set[str]) -> bool:
        return any(not gpus.isdisjoint(names) for names in grant.gpus.values())

    def remove(self, job: str, grant: int) -> None:
        """Whatever a void grant started is gone without a trace."""
        if (process := self.processes.get(job)) and process.grant.grant == grant:
            process.freeze()
            self.saved[job] = process.saved
            self.lingering.pop(job, None)
            del self.processes[job]

    def _leave(self, process: Process, exited: Exited) -> None:
        now, job = self.agenda.now, process.grant.job
        slow = [f for f in self.slow_exits if f.job == job and f.at <= now < or_forever(f.until)]
        if not slow or exited.killed_by == "hardware":
            self._gone(process, exited)
            return
        self.lingering[job] = exited
        if slow[0].by is not None:
            self.agenda.at(now + slow[0].by, self._gone, process, exited)

    def _gone(self, process: Process, exited: Exited) -> None:
        if self.processes.get(exited.job) is process:
            del self.processes[exited.job]
            self.lingering.pop(exited.job, None)
            if process.saved and not exited.result:
                self.saved[exited.job] = process.saved
            self.agenda.news.append(exited)

    def kill(self, struck: Callable[[GrantIssued], bool]) -> None:
        for job, process in [each for each in self.processes.items() if struck(each[1].grant)]:
            if job in self.lingering:
                self._gone(process, self.lingering[job])
            else:
                process.stop("hardware")

    def kill_users_of(self, gpus: set[str]) -> None:
        self.kill(lambda grant: self._uses(grant, gpus))

    def set_down(self, host: str, change: int) -> None:
        """Outages may overlap; a host is up again when the last has ended."""
        self.down[host] += change
        self.down = +self.down
        self.agenda.news.append(HostSeen(host, host not in self.down))
        if change > 0:
            self.kill(lambda grant: host in grant.gpus)

    def set_failed(self, gpus: tuple[str, ...], *, failed: bool) -> None:
        self.agenda.news.append(GpusSeen(gpus, not failed))
        if failed:
            self.failed.update(gpus)
            self.kill_users_of(set(gpus))
        else:
            self.failed.difference_update(gpus)

    def busy(self) -> set[str]:
        return {
            gpu for each in self.processes.values() for names in each.grant.gpus.values() for gpu in names
        }
