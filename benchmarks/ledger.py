"""The ledger alone: `python benchmarks/ledger.py [URL of an empty PostgreSQL database]`."""

import os
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

from tenure.ledger import Lease, Ledger
from tenure.ledger.backup import back_up, restore
from tenure.ledger.rows import WHOLE, Batch, EventRow, JobChange, JobRow, ReplyRow

EVENTS = 1_000_000
EVENTS_A_JOB = 4  # Each is stored twice: in the whole stream, and in its tenant's.
_numbers = count()


def submissions(size: int) -> Batch:
    batch = Batch(1)
    for _ in range(size):
        job = next(_numbers)
        name, body = f"a/{os.urandom(6).hex()}", os.urandom(100).hex().encode()
        numbers = range(job * EVENTS_A_JOB, (job + 1) * EVENTS_A_JOB)
        batch.events += [EventRow(stream, each, name, body) for stream in (WHOLE, "a") for each in numbers]
        batch.jobs.append(JobRow(name, "a", job, body, "waiting", body, None))
        batch.replies.append(ReplyRow(name, "f" * 64, job, body))
    return batch


def submit(lease: Lease, size: int, commits: int) -> None:
    """Each batch also ends the jobs of the one before."""
    seconds, cpu, names = [], 0.0, []
    for _ in range(commits):
        batch = submissions(size)
        batch.changes = [JobChange(name, "done", b"s" * 200, b"r" * 600) for name in names]
        names = [job.name for job in batch.jobs]
        began, used = perf_counter(), process_time()
        lease.known(names, names)
        lease.commit(batch)
        seconds.append(perf_counter() - began)
        cpu += process_time() - used
    print(
        f"batches of {size:3}: {size * commits / sum(seconds):6,.0f} submissions a second, "
        f"median {median(seconds) * 1000:.1f} ms a batch, {cpu / size / commits * 1e6:.0f} µs of our CPU each"
    )


def timed(label: str, call: Callable[[], object]) -> None:
    began, used = perf_counter(), process_time()
    call()
    print(f"{label}: {perf_counter() - began:.4f} s, {process_time() - used:.4f} s of our CPU")


def main(folder: Path, url: str | None = None) -> None:
    location = url or folder / "ledger.db"
    ledger = Ledger.open(location)
    lease = ledger.try_to_lead("benchmark")
    if lease is None or lease.epoch != 1:
        sys.exit("This ledger has been used. Name an empty database.")
    submit(lease, 100, EVENTS // EVENTS_A_JOB // 100)
    print(f"With {ledger.sizes()[WHOLE]:,} events:")
    timed("read them", lambda: sum(map(len, ledger.events(WHOLE))))
    for size in (1, 10, 100):
        submit(lease, size, 200)
    newest = ledger.jobs(None, [], None, 1)[0].name
    timed("sizes", ledger.sizes)
    timed("a page of jobs in rare states", lambda: ledger.jobs("a", ["waiting", "running"], None, 100))
    timed("a page of old jobs", lambda: ledger.jobs(None, [], (5000, ""), 100))
    timed("one job's events", lambda: ledger.job_events(WHOLE, newest))
    timed("forget 10,000 replies", lambda: lease.forget_replies(10_000))
    timed("back up", lambda: back_up(location, folder / "backup"))
    timed("restore into SQLite", lambda: restore(folder / "restored.db", folder / "backup"))
    ledger.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
