"""How long a large Slurm history takes to audit: `python benchmarks/audit.py [JOBS]`.

The history is made up: 1,000 nodes and 50 accounts, with every tenth job preempted once.
"""

import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tenure.audit.slurm import Sources, audit_slurm

HEADER = "JobID|JobIDRaw|Account|QOS|State|Submit|Eligible|Start|End|Suspended|NodeList|ReqTRES|AllocTRES"
TRES = "billing=8,cpu=64,gres/gpu:h100=8,gres/gpu=8,mem=500G,node=1"


def rows(jobs):
    for job in range(1, jobs + 1):
        at = 1_767_225_600 + job * 10
        for state in ("COMPLETED",) if job % 10 else ("PREEMPTED", "COMPLETED"):
            times = f"{at}|{at}|{at + 30}|{at + 4000}|00:00:00"
            yield f"{job}|{job}|lab{job % 50}|burst|{state}|{times}|n{job % 1000:04}|{TRES}|{TRES}"
            at += 4000


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with TemporaryDirectory() as folder:
        history = Path(folder, "sacct.psv")
        history.write_text("\n".join([HEADER, *rows(count), ""]))
        began = time.process_time()
        audited = audit_slurm(Sources(sacct=history)).statement.scorecard.jobs
        spent = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{audited:,} jobs audited in {spent:.1f} CPU seconds, peak memory {peak:.0f} MB")
