"""Real `tenure serve` processes, tenants that keep them busy, and what the jobs themselves say happened."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from itertools import count, pairwise
from random import Random

import httpx

from tenure import Client, ClientError, wire
from tenure.evidence import Packet
from tenure.evidence.verify import verify
from tests.servers.process import free_ports, wait_for
from tests.service.harness import LOOP, TERMS


class Estate:
    """Replicas of one server. Every job notes each of its own starts in a file."""

    def __init__(self, folder, database=None, *, terms=TERMS, state=None, replicas=1):
        self.folder, self.ports, self.processes, self.token = folder, free_ports(replicas), {}, None
        self.acknowledged = []
        (folder / "starts").mkdir()
        (folder / "terms.yaml").write_text(terms)
        self.command = [sys.executable, "-m", "tenure", "serve", folder / "terms.yaml", "--emulate", "--json"]
        self.command += ["--state", state or folder / "state", "--rate", "0"]
        self.command += ["--database", database] if database else []
        self.command += ["--run-as", "root"] if os.geteuid() == 0 else []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replica in list(self.processes):
            self.kill(replica)

    def start(self, replica=0, *, wait=True):
        with (self.folder / f"server-{replica}.log").open("ab") as log:
            command = [*self.command, "--listen", f"127.0.0.1:{self.ports[replica]}"]
            process = self.processes[replica] = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        if wait:
            self.token = json.loads(process.stdout.readline())["token"] or self.token

    def kill(self, replica=0):
        with self.processes.pop(replica) as process:
            process.kill()

    @contextmanager
    def paused(self, replica):
        self.processes[replica].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.processes[replica].send_signal(signal.SIGCONT)

    def leads(self, replica=0):
        try:
            return httpx.get(f"http://127.0.0.1:{self.ports[replica]}/readyz", timeout=1).is_success
        except httpx.TransportError:
            return False

    def client(self, tenant=None, **options):
        urls = ",".join(f"http://127.0.0.1:{port}" for port in self.ports)
        return Client(urls, self.token, tenant=tenant, **{"patience": 120, "timeout": 3} | options)

    def submit(self, client, tenant, name, service_class, gpus, units):
        script = f"echo started >> {self.folder}/starts/{tenant}-{name}\n{LOOP}"
        command = ["sh", "-c", script, "loop.sh", str(units), "0.1"]
        client.submit(wire.Submission(name=name, service_class=service_class, gpus=gpus, command=command))
        self.acknowledged.append(f"{tenant}/{name}")

    @contextmanager
    def busy(self):
        """An owner that keeps coming back, a borrower that fills the pool, and periods that close."""
        done, failures = threading.Event(), []

        def keep_on(tenant, pause, act):
            try:
                with self.client(tenant) as client:
                    client.whoami()
                    ready.wait()
                    for number in count():
                        if done.wait(Random(number).uniform(0, 2 * pause)):
                            return
                        act(client, number)
            except Exception as error:
                failures.append(error)

        habits = [
            ("a", 0.6, lambda client, n: self.submit(client, "a", f"j{n}", "reserved", 8, 2)),
            ("b", 0.06, lambda client, n: self.submit(client, "b", f"j{n}", "burst", 1 + n % 2, 1 + n % 8)),
            (None, 2, lambda client, _: client.close_period()),
        ]
        ready = threading.Barrier(len(habits) + 1, timeout=60)
        threads = [threading.Thread(target=keep_on, args=habit) for habit in habits]
        for thread in threads:
            thread.start()
        try:
            ready.wait()
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join()
        assert failures == []

    def wait_for_submissions(self, more):
        enough = len(self.acknowledged) + more
        assert wait_for(lambda: len(self.acknowledged) >= enough)

    def starts(self, job):
        with suppress(FileNotFoundError):
            return (self.folder / "starts" / job.replace("/", "-")).read_text().count("\n")
        return 0

    def audit(self):
        """No acknowledged job is lost, none started twice, and no second is billed twice."""
        with self.client() as client:
            assert wait_for(lambda: not any(client.status().jobs.values()), 120)
            client.export(self.folder / "evidence.zip")
        with Packet(self.folder / "evidence.zip") as packet:
            verify(packet, keys=())
            statement = packet.statement()
        assert sorted(job.spec.name for job in statement.jobs) == sorted(self.acknowledged)
        assert {job.state for job in statement.jobs} == {"accepted"}
        held, billed = defaultdict(list), Counter()
        for job in statement.jobs:
            endings = Counter(run.ended for run in job.runs)
            assert endings["finished"] == 1
            assert not endings["fault"], job.spec.name
            assert self.starts(job.spec.name) == 1 + endings["preempted"], job.spec.name
            for run in job.runs:
                billed[job.spec.name] += job.spec.gpus * (run.end - run.start)
                for gpu in (gpu for names in run.granted.values() for gpu in names):
                    held[gpu].append((run.start, run.end))
        assert all(
            before[1] <= after[0] for runs in held.values() for before, after in pairwise(sorted(runs))
        )
        assert self._invoiced() == +billed
        return statement

    def _invoiced(self):
        """GPU time by job, over the invoices of all periods."""
        invoiced = Counter()
        for tenant in ("a", "b"):
            with self.client(tenant) as client:
                for each in client.invoices():
                    for line in client.invoice(each.period.number).lines:
                        if line.category in ("usage", "covered"):
                            invoiced[f"{tenant}/{line.job}"] += int(line.gpu_ms)
        return +invoiced


def refused(call):
    try:
        call()
    except ClientError as error:
        return error.status == 503
    return False
