"""The driver's folder, and the plan for each process that is started from it.

identity            names this folder
gpus.json           which device each of the pool's GPUs is
grants/N            a run's records, or a link that says the grant is void
errands/            checks and probes, while they run
jobs/TENANT/NAME/   `work`, the job's own folder, and `run-N`, with a run's progress and notice
"""

import hashlib
import secrets
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final
from urllib.parse import quote

import msgspec

from tenure.drivers.local.isolation import Isolation
from tenure.drivers.local.marks import Marks
from tenure.drivers.local.supervisor.exchange import NOTICE, PROGRESS
from tenure.drivers.local.supervisor.plan import Plan
from tenure.drivers.protocol import Launch, Order
from tenure.formats.text import MIB
from tenure.model.contract import Disposition, ServiceClass
from tenure.model.errors import InputError, Problem
from tenure.model.job import Job
from tenure.model.time import FOREVER, SECOND, Duration
from tenure.terms.notice import notice_on_lapse

LOG_BYTES = 64 * MIB
GRACE = 2 * SECOND

_PATH: Final = "/usr/local/bin:/usr/bin:/bin"
_LONGEST_NAME: Final = 200


class Site:
    def __init__(self, folder: Path, run_as: str | None, hide: Sequence[Path]) -> None:
        if sys.platform != "linux":
            raise InputError(Problem("jobs can be run only on Linux", "Use a Linux machine or container."))
        self.folder = folder = folder.resolve()
        self.grants, self.errands = folder / "grants", folder / "errands"
        try:
            for each in (self.grants, self.errands):
                each.mkdir(0o700, parents=True, exist_ok=True)
            self.identity = _identity(folder / "identity")
            self.isolation = Isolation(folder, self.identity, run_as, hide)
        except OSError as error:
            raise InputError(Problem(f"cannot keep runs in {folder}: {error}")) from error
        self.marks = Marks(self.identity, folder)

    def run_folder(self, grant: int) -> Path:
        return self.grants / str(grant)

    def work_folder(self, job: Job) -> Path:
        name = job.name.removeprefix(f"{job.tenant}/")
        return self.isolation.jobs / _file_name(job.tenant) / _file_name(name) / "work"

    def exchange_folder(self, job: Job, grant: int) -> Path:
        return self.work_folder(job).with_name(f"run-{grant}")

    def errand(self, command: Sequence[str], timeout: Duration) -> Plan:
        """For a command of the operator's, with no GPU."""
        user = self.isolation.user_name
        return Plan(
            folder=str(self.errands / secrets.token_hex(8)),
            grant=b"",
            expires=FOREVER,
            mark=self.marks.of(0),
            detach=False,
            command=list(command),
            directory="/",
            env={"PATH": _PATH, "LANG": "C.UTF-8", "USER": user, "LOGNAME": user},
            workers=[{"CUDA_VISIBLE_DEVICES": ""}],
            walls=self.isolation.walls,
            work=None,
            exchange=None,
            signal=0,
            lease=None,
            limit=timeout,
            grace=0,
            log_bytes=LOG_BYTES,
        )

    def check(self, job: Job, launch: Launch, command: Sequence[str], timeout: Duration) -> Plan:
        """It gets none of the job's variables, nor its HOME: through those a tenant could steer its judge."""
        plan, work = self.errand(command, timeout), str(self.work_folder(job))
        plan["work"], plan["directory"] = work, launch.directory or work
        plan["env"] |= {"TENURE_JOB": job.name, "TENURE_WORKDIR": work}
        return plan

    def run(self, order: Order, devices: Mapping[str, str]) -> Plan:
        grant, job, launch = order.grant, order.job, order.launch
        work, exchange = self.work_folder(job), self.exchange_folder(job, grant.grant)
        plan = self.check(job, launch, launch.command, 0)
        ours = {name: value for name, value in plan["env"].items() if name.startswith("TENURE_")}
        ours |= {"TENURE_WORKERS": str(len(job.workers)), "TENURE_NOTICE": str(exchange / NOTICE)}
        plan["env"] |= {"HOME": str(work), "PYTHONUNBUFFERED": "1"} | launch.env | ours
        gpus = (devices[name] for names in grant.gpus.values() for name in names)
        plan["workers"] = [
            {
                "TENURE_WORKER": str(worker),
                "CUDA_VISIBLE_DEVICES": ",".join(islice(gpus, count)),
                # Every worker may run the same script. Only the first is heard.
                "TENURE_PROGRESS": "/dev/null" if worker else str(exchange / PROGRESS),
            }
            for worker, count in enumerate(job.workers)
        ]
        plan["folder"], plan["exchange"] = str(self.run_folder(grant.grant)), str(exchange)
        plan["grant"], plan["expires"] = msgspec.json.encode(grant), grant.expires
        plan["mark"], plan["detach"] = self.marks.of(grant.grant), True
        plan["signal"] = int(signal.Signals[f"SIG{launch.notice_signal}"]) if launch.notice_signal else 0
        plan["lease"], plan["limit"], plan["grace"] = lease_of(order.terms), job.limit, GRACE
        return plan


def lease_of(terms: ServiceClass) -> tuple[Duration, Duration] | None:
    if terms.disposition is Disposition.FINISH:
        return None
    return terms.lease, notice_on_lapse(terms)


def _file_name(name: str) -> str:
    plain = quote(name, safe="")
    if plain.startswith("."):
        plain = f"%2E{plain[1:]}"
    if len(plain) > _LONGEST_NAME:
        plain = f"{plain[:_LONGEST_NAME]}+{hashlib.sha256(name.encode()).hexdigest()[:32]}"
    return plain


def _identity(path: Path) -> str:
    """Kept as a link's target, which is made whole and only once, even if two replicas start together."""
    if not path.is_symlink():
        with suppress(FileExistsError):
            path.symlink_to(secrets.token_hex(16))
    return str(path.readlink())
