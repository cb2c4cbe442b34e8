"""The `local` driver, as the service sees it."""

import logging
import os
import resource
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Final

from tenure.drivers.gauges import Work
from tenure.drivers.gpus import Gpus
from tenure.drivers.health import Health
from tenure.drivers.local import errands
from tenure.drivers.local.run import ABSENT
from tenure.drivers.local.site import Site, lease_of
from tenure.drivers.local.supervisor.exchange import PROGRESS
from tenure.drivers.local.supervisor.gang import LIMIT_ON_LOCKS, allow_many_files
from tenure.drivers.local.supervisor.record import log_name, now
from tenure.drivers.local.term import Term
from tenure.drivers.protocol import Launch, Log, Order, Seen
from tenure.engine.messages import Judged
from tenure.model.contract import ServiceClass
from tenure.model.events import GrantIssued, Standing
from tenure.model.job import Job
from tenure.model.pool import Pool
from tenure.model.time import Duration, Instant

_PROGRESS_BYTES: Final = 16 << 10

_log = logging.getLogger(__name__)


class LocalDriver:
    """Implements `Driver`. `hide` names files and folders that jobs are kept from, beside `folder` itself."""

    _term: Term
    _checks: errands.Checks

    def __init__(
        self, folder: Path, gpus: Gpus, *, run_as: str | None = None, hide: Sequence[Path] = ()
    ) -> None:
        self._site, self._gpus = Site(folder, run_as, hide), gpus
        self.identity, self.provenance = self._site.identity, gpus.provenance
        self._health = Health(gpus, self._site.folder / "gpus.json", self._site.marks.is_stranger)
        self._open = False

    def warnings(self) -> list[str]:
        """What is not isolated, or not governed, on this machine."""
        found = self._site.isolation.warnings() + self._gpus.warnings()
        if os.getpid() == 1:
            found.append("The server is process 1, so runs can leave zombies. Use `docker run --init`.")
        if resource.getrlimit(LIMIT_ON_LOCKS)[1] != resource.RLIM_INFINITY:
            found.append("Lift the limit on file locks (`ulimit -x`): jobs' processes are known by it.")
        return found

    def work_folder(self, job: Job) -> Path:
        return self._site.work_folder(job)

    def objections(self, pool: Pool) -> list[str]:
        return self._gpus.objections(pool, self._health.devices)

    def beyond_reach(self, pool: Pool) -> set[str]:
        return self._gpus.beyond_reach(pool)

    def follow(self, pool: Pool) -> None:
        self._health.follow(pool)

    def open(self, wake: Callable[[], None]) -> None:
        if self._open:
            self.close()
        allow_many_files()
        self._term = term = Term(self._site, self._health, wake)

        def tell(verdict: Judged) -> None:
            term.loop.later(0, lambda: term.news.append(Seen(now(), verdict)))

        self._checks = errands.Checks(tell, term.loop.later)
        self._health.open(wake)
        self._open = True

    def close(self) -> None:
        if self._open:
            self._open = False
            self._checks.close()
            self._term.close()
        self._health.close()

    def recover(self, order: Order, reports: int, notice: Instant | None = None) -> None:
        self._term.recover(order, reports, notice)

    def place(self, order: Order) -> None:
        self._term.place(order)

    def fence(self, order: Order) -> Instant | None:
        """Raises OSError if the disk will not take the fence."""
        return self._term.fence(order)

    def remove(self, job: str, grant: int) -> None:
        self._term.remove(job, grant)

    def warn(self, job: str, stop_at: Instant, at_least: Duration) -> None:
        if run := self._term.runs.get(job):
            run.notices.add(str(stop_at))
            self._term.tell(run, f"warn {stop_at} {at_least}")

    def stop(self, job: str) -> None:
        if run := self._term.runs.get(job):
            self._term.tell(run, "stop")

    def reclass(self, job: str, terms: ServiceClass) -> None:
        if run := self._term.runs.get(job):
            self._term.set_lease(run, lease_of(terms))

    def judge(self, job: Job, launch: Launch, check: Sequence[str]) -> None:
        self._checks.judge(job.name, partial(self._site.check, job, launch, check, errands.CHECK_TIMEOUT))

    def renew(self) -> None:
        self._term.renew()

    def poll(self) -> list[Seen]:
        term = self._term
        term.loop.turn()
        changes = self._health.poll()
        if changes and self._health.lost:
            for run in term.runs.values():
                if not self._health.lost.isdisjoint(run.gpus):
                    term.tell(run, "stop hardware")
        news, term.news = term.news, []
        # A GPU's loss comes before the exit that frees it, so that nothing is placed there in between.
        return [Seen(now(), change) for change in changes] + news

    def logs(self, grant: int, worker: int, offset: int, limit: int) -> Log | None:
        try:
            with (self._site.run_folder(grant) / log_name(worker)).open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                start = file.seek(min(max(offset, 0), size))
                return Log(file.read(max(0, min(limit, size - start))), size)
        except ABSENT:
            return None

    def work(self, job: Job, grant: GrantIssued) -> Work:
        try:
            # The job may have put a link or a pipe in its place.
            path = self._site.exchange_folder(job, grant.grant) / PROGRESS
            file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                # Many jobs give their total only as they start.
                ends = (0, max(0, os.fstat(file).st_size - _PROGRESS_BYTES))
                return Work().after(b"\n".join(os.pread(file, _PROGRESS_BYTES, at) for at in ends))
            finally:
                os.close(file)
        except OSError:
            return Work()

    def devices(self) -> Mapping[str, str]:
        return self._health.devices

    def utilisation(self) -> Mapping[str, int]:
        return self._health.utilisation()

    def probe(self, command: Sequence[str], timeout: Duration) -> Standing:
        try:
            code = errands.exit_code(self._site.errand(command, max(timeout, 1)))
        except errands.NoAnswerError as error:
            _log.warning("No answer from the probe %r: %s.", list(command), error)
            return Standing.UNVERIFIABLE
        return {0: Standing.HOLDS, 1: Standing.FAILED}.get(code, Standing.UNVERIFIABLE)
