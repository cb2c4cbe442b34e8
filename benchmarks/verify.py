"""What verifying a packet costs: `python benchmarks/verify.py PACKET`.

For Venus: `tenure import helios FOLDER --out venus && tenure rehearse venus --out venus/out`.
The command is timed as a user runs it. Then the peak memory of a verification is read as it goes.
"""

import resource
import subprocess
import sys
import time
from itertools import count

RUNS = 3
MARKS = (10, 25, 50, 75, 100)


def peak_mb(who):
    return resource.getrusage(who).ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def time_the_command(path):
    seconds = []
    for _ in range(RUNS):
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "tenure", "verify", path], check=True, stdout=subprocess.DEVNULL
        )
        seconds.append(time.perf_counter() - began)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"tenure verify: {', '.join(f'{each:.1f}' for each in seconds)} s elapsed")
    print(f"  {(used.ru_utime + used.ru_stime) / RUNS:.1f} s of processor time a run")
    print(f"  {peak_mb(resource.RUSAGE_CHILDREN):.0f} MB at the peak")


def watch_memory(path):
    from tenure.evidence import Packet
    from tenure.evidence.verify import verify

    with Packet(path) as packet:
        events, seen = packet.manifest.events, count(1)
        marks = {events * percent // 100 for percent in MARKS}

        def note(_):
            if (number := next(seen)) in marks:
                print(f"  {peak_mb(resource.RUSAGE_SELF):.1f} MB after {number:,} events")

        print(f"{packet.path.stat().st_size / 1e6:.1f} MB packet; peak memory so far:")
        verified = verify(packet, keys=(), on_event=note)
    print(f"{verified.statement.scorecard.jobs:,} jobs, {verified.lines:,} invoice lines")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    time_the_command(sys.argv[1])
    watch_memory(sys.argv[1])
