"""The console's views: `python benchmarks/views.py [GPUS [JOBS]]`, by default 10,000 and 50,000.

The real service and server run in this process, on an emulated pool whose runs start no process. For each
route it prints the first answer's time and size, and the longest that the leader went without a turn.
"""

import asyncio
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import httpx

from tenure.client import wire
from tenure.drivers.gpus import EmulatedGpus
from tenure.drivers.local import LocalDriver
from tenure.drivers.protocol import Seen
from tenure.engine.messages import Placed
from tenure.evidence.keys import signing_key
from tenure.formats.terms import load_terms
from tenure.ledger import Ledger
from tenure.model.time import wall_clock
from tenure.server.options import Options
from tenure.server.run import Server, listen
from tenure.server.tokens import Tokens
from tenure.service.calls import Caller
from tenure.service.service import Service

TERMS = """
pool:
  hosts: [{name: "h[1-%d]", gpus: 8, model: H100}]
  prerequisites: [{name: sealed, hosts: [h1]}]
contract:
  classes:
    reserved: {start: {within: 5m}, topology: any, preemption: never, billing: {price: 3}}
    burst:
      start: best-effort
      topology: any
      preemption: {notice: 2m}
      billing: {price: 1.20}
      sharing: {borrow: true}
  tenants: {t0: {reservations: [{class: reserved, gpus: 8, blocks: %d}]}, t1: {}, t2: {}, t3: {}}
"""
ROUTES = ("status", "overview", "map", "closures", "queue?estimates=false", "calendar", "usage", "timeline")


class NoProcesses(LocalDriver):
    def open(self, wake):
        super().open(wake)
        self.news = []

    def place(self, order):
        self.news.append(Seen(0, Placed(order.grant)))

    def poll(self):
        """The leader calls it once a turn."""
        self.turns.append(time.perf_counter())
        news, self.news = self.news, []
        return news


async def submit(service, jobs):
    for first in range(0, jobs, 200):
        batch = []
        for n in range(first, min(jobs, first + 200)):
            kind = "reserved" if n % 20 == 0 else "burst"
            asked = wire.Submission(service_class=kind, gpus=1, limit=f"{60 + n % 600}m", command=["true"])
            batch.append(service.submit(Caller("bench"), f"t{n % 4}", asked))
        await asyncio.gather(*batch)


@contextmanager
def serving(gpus, jobs):
    with tempfile.TemporaryDirectory() as name, closing(Ledger.open(Path(name) / "ledger.db")) as ledger:
        folder, start = Path(name), wall_clock()
        (folder / "terms.yaml").write_text(TERMS % (gpus // 8, gpus // 40))
        driver, terms = NoProcesses(folder / "runs", EmulatedGpus()), load_terms(folder / "terms.yaml", start)
        driver.turns = []
        service = Service(ledger, driver, signing_key(folder / "key.pem"), terms=terms, start=start)
        service.start()
        service.wait_for_a_role(60)
        asyncio.run(submit(service, jobs))
        token = Tokens(ledger).issue(wire.TokenRequest(principal="bench", role="operator"), "bench").secret
        server = Server(service, Options())
        with listen("127.0.0.1", 0) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/"
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            headers = {"Authorization": f"Bearer {token}"}
            try:
                with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=600) as http:
                    yield http, driver.turns
            finally:
                server.should_exit = True
                thread.join()
                service.stop()


def measure(http, turns, route):
    del turns[:-1]
    began = time.perf_counter()
    while (reply := http.get(route).raise_for_status()).json().get("estimating"):
        time.sleep(0.2)
    took = time.perf_counter() - began
    time.sleep(0.2)
    print(f"{route:24}{took * 1000:8.0f} ms{len(reply.content) / 1000:8.0f} kB   {gap(turns)}")


def poll(http, turns, consoles=4, seconds=20):
    """Each asks for all that an overview shows, once a second."""

    def console(_):
        rounds, until = [], time.perf_counter() + seconds
        while (began := time.perf_counter()) < until:
            for route in ("overview", "map?holders=false", "closures", "queue?estimates=false", "usage"):
                http.get(route).raise_for_status()
            rounds.append(time.perf_counter() - began)
            time.sleep(max(0, 1 - rounds[-1]))
        return max(rounds)

    del turns[:-1]
    with ThreadPoolExecutor(consoles) as threads:
        slowest = max(threads.map(console, range(consoles)))
    print(f"{consoles} consoles for {seconds} s: slowest round {slowest * 1000:.0f} ms, {gap(turns)}")


def gap(turns):
    return f"longest gap {max(later - earlier for earlier, later in pairwise(turns)) * 1000:.0f} ms"


def main(gpus=10_000, jobs=50_000):
    with serving(gpus, jobs) as (http, turns):
        print(f"Emulated: {gpus:,} GPUs; {http.get('status').json()['jobs']}. An idle leader's gap is 50 ms.")
        time.sleep(3)
        for route in (*ROUTES, "map?holders=false", "queue"):
            measure(http, turns, route)
        poll(http, turns)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
