"""How fast a scenario loads: 12,500 hosts listed one by one, 1,000 tenants, and a table of JOBS jobs.

python benchmarks/loading.py [JOBS]
"""

import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from tenure.formats.scenario import load_scenario

HOSTS, TENANTS = 12_500, 1_000
CLASS = "{start: best-effort, topology: any, preemption: never, billing: {price: 1}}"


def write(folder, jobs):
    pick = random.Random(1)
    hosts = (
        f"  - {{name: h{n}, gpus: 8, model: H100, topology: {{rack: r{n // 8}}}}}\n" for n in range(HOSTS)
    )
    tenants = (f"    t{n}: {{reservations: [{{class: a, blocks: 10, gpus: 8}}]}}\n" for n in range(TENANTS))
    terms = f"contract:\n  classes: {{a: {CLASS}, b: {CLASS}}}\n  tenants:\n{''.join(tenants)}"
    (folder / "listed.yaml").write_text(f"pool:\n  hosts:\n{''.join(hosts)}{terms}")
    (folder / "full.yaml").write_text("pool: pool.yaml\n" + terms + "jobs: jobs.csv\n")
    (folder / "pool.yaml").write_text(f'hosts: [{{name: "h[1-{HOSTS}]", gpus: 8}}]')
    with (folder / "jobs.csv").open("w") as table:
        table.write("name,tenant,class,at,workers,gpus,runtime\n")
        for n in range(jobs):
            size = f"{pick.choice((1, 1, 2, 4))},{pick.choice((1, 2, 4, 8))}"
            who = f"t{pick.randrange(TENANTS)},{pick.choice('ab')}"
            table.write(f"j{n},{who},{n}s,{size},{pick.randrange(1, 86_400)}s\n")


def measure(what, path):
    began = time.process_time()
    load_scenario(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{what}: {time.process_time() - began:.2f} CPU s, peak {peak} MiB")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), count)
        measure(f"load {HOSTS:,} hosts and {TENANTS:,} tenants", Path(name, "listed.yaml"))
        measure(f"load {count:,} jobs", Path(name, "full.yaml"))
