"""The live service: `python benchmarks/serve.py [throughput] [latency] [restart] [POSTGRESQL_URL]`.

Each measure starts a real `tenure serve` on an emulated pool, and calls it over loopback from this process.
With a URL, each gets a database of its own on that server, which is dropped afterwards.
"""

import asyncio
import json
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import httpx

TERMS = """
pool: {hosts: [{name: "h[1-%d]", gpus: 8, model: H100}]}
contract:
  classes:
    burst: {start: best-effort, topology: any, preemption: {notice: 2m}, billing: {price: 1.20}}
  tenants: {t0: {}, t1: {}, t2: {}, t3: {}}
"""


def serve_without_processes():
    """Each run is placed and ends at once. Starting a real process costs far more than all the rest."""
    from tenure.cli import _serving, main
    from tenure.drivers.protocol import Seen
    from tenure.engine.messages import Exited, Placed

    class Instant(_serving.LocalDriver):
        def open(self, wake):
            super().open(wake)
            self.news = []

        def place(self, order):
            self.news += [Seen(0, Placed(order.grant)), Seen(0, Exited(order.job.name, "accepted"))]

        def poll(self):
            news, self.news = self.news, []
            return news

    _serving.LocalDriver = Instant
    main()


class Server:
    def __init__(self, folder, database, hosts, processes):
        (folder / "terms.yaml").write_text(TERMS % hosts)
        program = ["-m", "tenure"] if processes else [__file__]
        self.command = [sys.executable, *program, "serve", folder / "terms.yaml", "--emulate", "--json"]
        self.command += ["--state", folder, "--listen", "127.0.0.1:0", "--rate", "0"]
        self.command += ["--database", database] if database else []
        self.token = None

    def start(self):
        """Returns the seconds until it leads."""
        began = time.perf_counter()
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        said = json.loads(self.process.stdout.readline())
        self.url, self.token = said["url"], self.token or said["token"]
        with httpx.Client(verify=False) as http:  # Loading certificates, for plain HTTP, would be timed too.
            while not http.get(f"{self.url}/readyz").is_success:
                time.sleep(0.02)
        return time.perf_counter() - began

    def kill(self):
        with self.process:
            self.process.kill()

    def call(self, method, path):
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.request(method, self.url + path, headers=headers, timeout=60).json()

    def peak(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return f"peak {int(status.split('VmHWM:')[1].split()[0]) // 1024} MiB"

    async def connect(self):
        """A function that submits a job. httpx would take more of the machine than the server does."""
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(self.url).port)

        async def submit(number, command):
            body = json.dumps({"class": "burst", "gpus": 1, "command": command})
            head = f"POST /v1/tenants/t{number % 4}/jobs HTTP/1.1\r\nHost: bench\r\n"
            head += f"Authorization: Bearer {self.token}\r\nIdempotency-Key: {secrets.token_hex(8)}\r\n"
            head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write((head + body).encode())
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            assert answer.startswith(b"http/1.1 201"), answer
            return json.loads(await reader.readexactly(int(answer.split(b"content-length:")[1].split()[0])))

        return submit


@contextmanager
def serving(url, *, hosts, processes):
    with ExitStack() as stack:
        folder, database = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if url:
            import psycopg

            name, admin = (
                f"bench_{secrets.token_hex(4)}",
                stack.enter_context(psycopg.connect(url, autocommit=True)),
            )
            admin.execute(f"CREATE DATABASE {name}")
            stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            database = urlsplit(url)._replace(path=f"/{name}").geturl()
        server = Server(folder, database, hosts, processes)
        server.start()
        stack.callback(server.kill)
        yield server


async def flood(server, jobs, command, clients=32):
    numbers = count()

    async def client():
        submit = await server.connect()
        while (number := next(numbers)) < jobs:
            await submit(number, command)

    began = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return jobs / (time.perf_counter() - began)


async def paced(server, rate, seconds):
    """Each is timed from when it was due, so a stall counts against all that it holds up."""
    idle = asyncio.Queue()
    for _ in range(64):
        idle.put_nowait(await server.connect())
    began = time.perf_counter()

    async def one(number):
        due = began + number / rate
        submit = await idle.get()
        job = await submit(number, ["true"])
        idle.put_nowait(submit)
        assert job["refusal"] is None, "it had to wait, so its answer is no sign of its dispatch"
        return time.perf_counter() - due

    tasks = []
    for number in range(rate * seconds):
        await asyncio.sleep(began + number / rate - time.perf_counter())
        tasks.append(asyncio.create_task(one(number)))
    return sorted(await asyncio.gather(*tasks))


def throughput(url):
    with serving(url, hosts=4, processes=True) as server:
        rate = asyncio.run(flood(server, 10_000, ["sleep", "20"]))
        print(f"10,000 submissions by 32 clients, left waiting: {rate:.0f} a second; {server.peak()}")
    with serving(url, hosts=125, processes=False) as server:
        rate = asyncio.run(flood(server, 10_000, ["true"]))
        print(f"The same, each run and billed, with no process: {rate:.0f} a second; {server.peak()}")


def latency(url):
    """A job's answer is sent once its grant is committed."""
    for rate, processes in ((100, False), (25, True), (100, True)):
        with serving(url, hosts=500, processes=processes) as server:
            times = asyncio.run(paced(server, rate, 10 if processes else 60))
            median, p99, most = (times[(len(times) - 1) * n // 100] * 1000 for n in (50, 99, 100))
            print(
                f"To dispatch, {rate} a second, {'real processes' if processes else 'no process'}: "
                f"median {median:.1f} ms, 99% within {p99:.1f} ms, longest {most:.0f} ms; {server.peak()}"
            )
            while any(server.call("GET", "/v1/status")["jobs"].values()):
                time.sleep(0.5)


def restart(url):
    with serving(url, hosts=125, processes=False) as server:
        while (events := server.call("GET", "/v1/status")["events"]) < 1_020_000:
            asyncio.run(flood(server, min(10_000, (1_021_000 - events) // 7), ["true"]))
        server.kill()
        print(f"Restart after kill -9 on {events:,} events: {server.start():.1f} s; {server.peak()}")
        server.kill()
        server.command[2:2] = ["--as-after-an-upgrade"]
        print(f"The same with no snapshot, as after an upgrade: {server.start():.1f} s; {server.peak()}")


if __name__ == "__main__":
    if "--as-after-an-upgrade" in sys.argv:
        from tenure.service import snapshots

        sys.argv.remove("--as-after-an-upgrade")
        snapshots._code = lambda: b"a later release"
    if "serve" in sys.argv:
        serve_without_processes()
    measures = [each for each in (throughput, latency, restart) if each.__name__ in sys.argv]
    for measure in measures or (throughput, latency, restart):
        measure(next((each for each in sys.argv if "://" in each), None))
