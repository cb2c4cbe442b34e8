"""A leader for the local driver, with real processes."""

import itertools
import os
import threading
import time
from pathlib import Path

from tenure.drivers.gpus import EmulatedGpus
from tenure.drivers.local import LocalDriver
from tenure.drivers.local.marks import Marks
from tenure.drivers.local.supervisor.record import now
from tenure.drivers.protocol import Launch, Order
from tenure.engine.messages import Exited, Placed, Reported
from tenure.model.contract import Billing, ServiceClass
from tenure.model.events import GrantIssued
from tenure.model.job import Job
from tenure.model.pool import Host, Pool
from tenure.model.time import MINUTE

EXAMPLES = Path(__file__).parents[3] / "examples" / "jobs"
OWN_USER = "root" if os.geteuid() == 0 else None
POOL = Pool(hosts=(Host(name="h", gpus=8, model="H100"),))
SAY = """say() { echo "{\\"event\\": \\"$1\\"}" >>"$TENURE_PROGRESS"; }
await() { until [ -e "$1" ]; do sleep 0.01; done; }
"""


def terms(**changes):
    plain = {"name": "c", "start": None, "topology": None, "preemption": None, "billing": Billing(price=1)}
    return ServiceClass(**plain | changes)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def alive(pid):
    try:
        return b") Z" not in Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:
        return False


class Leader:
    def __init__(self, folder, gpus=None, pool=POOL, **options):
        self.folder, self.gpus, self.pool, self.options = folder, gpus or EmulatedGpus(), pool, options
        self.numbers, self.woken = itertools.count(1), threading.Event()
        self.begin()
        self.marks = Marks(self.driver.identity, folder)

    def begin(self, *recovered):
        self.driver, self.seen = LocalDriver(self.folder, self.gpus, **self.options), []
        self.driver.open(self.woken.set)
        self.driver.follow(self.pool)
        for order, reports in recovered:
            self.driver.recover(order, reports)

    def restart(self, *recovered):
        self.driver.close()
        self.begin(*recovered)

    def close(self):
        self.driver.close()
        for grant in {grant for _, grant in self.marks.living()}:
            self.marks.kill(grant)

    def order(
        self, command, name="a/j", *, workers=(1,), first=0, limit=None, under=None, lasts=MINUTE, **how
    ):
        """A command that is a string is a shell script, which has `say EVENT` and `await FILE`."""
        host = self.pool.hosts[0].name
        gpus = {host: tuple(f"{host}/{first + index}" for index in range(sum(workers)))}
        grant = GrantIssued(now(), name, next(self.numbers), 1, now() + lasts, "c", None, "H100", gpus)
        job = Job(name=name, tenant=name.partition("/")[0], service_class="c", workers=workers, limit=limit)
        command = ("sh", "-c", SAY + command) if isinstance(command, str) else tuple(command)
        return Order(grant, job, Launch(command=command, **how), under or terms())

    def start(self, *args, **kwargs):
        order = self.order(*args, **kwargs)
        self.driver.place(order)
        self.until(lambda: Placed(order.grant) in self.news())
        return order

    def ready(self, *args, **kwargs):
        """Starts a job, and waits for it to print something."""
        order = self.start(*args, **kwargs)
        self.until(lambda: self.log(order))
        return order

    def run(self, *args, **kwargs):
        """Its exit and its log."""
        order = self.start(*args, **kwargs)
        return self.end(order), self.log(order)

    def until(self, condition):
        def poll():
            self.seen += self.driver.poll()
            return condition()

        return until(poll)

    def news(self, kind=object):
        return [each.observation for each in self.seen if isinstance(each.observation, kind)]

    def of(self, order, kind):
        """What was told of a job since this grant was."""
        news, placed = self.news(), Placed(order.grant)
        since = news[news.index(placed) :] if placed in news else news
        return [each for each in since if isinstance(each, kind) and each.job == order.job.name]

    def end(self, order):
        return self.until(lambda: self.of(order, Exited))[0]

    def steps(self, order):
        return [each.step.value for each in self.of(order, Reported)]

    def log(self, order, worker=0):
        log = self.driver.logs(order.grant.grant, worker, 0, 1 << 30)
        return log.data.decode() if log else ""

    def work(self, order):
        return self.driver.work_folder(order.job)

    def processes(self, order):
        return [pid for pid, grant in self.marks.living() if grant == order.grant.grant]

    def supervisor(self, order):
        return next(
            p for p in self.processes(order) if b"supervise" in Path(f"/proc/{p}/cmdline").read_bytes()
        )

    def fork_server(self, order):
        return int(Path(f"/proc/{self.supervisor(order)}/stat").read_text().rpartition(")")[2].split()[1])
