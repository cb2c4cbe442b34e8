"""One scenario drilled on real Slurm, on Kubernetes' own preemption and on Tenure, then compared.

    python benchmarks/drills.py [TRIALS] [--docs]

The GPUs are emulated. The three run at the same time, each on its own servers; Slurm's need root. With --docs
it rewrites the table in docs/drill.md.
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

from tenure.evidence.packet import Packet
from tenure.model.statement import Kind
from tenure.report import scorecard, words
from tenure.report.drill import seconds

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.drill import beds

ROOT = Path(__file__).parent.parent
OUT = ROOT / "out" / "drills"
NAMES = {"slurm": "Slurm", "kubernetes": "Kubernetes", "tenure": "Tenure"}
# With a GraceTime a victim outstays its notice by 5 s or more, and the owner waits longer.
SLURM_NOTICE = {"grace": 0, "kill_wait": 5}


def drill(trials):
    OUT.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folders = {name: Path(stack.enter_context(tempfile.TemporaryDirectory())) for name in NAMES}
        mappings = {
            "slurm": beds.slurm_mapping(stack.enter_context(beds.slurm(**SLURM_NOTICE)), beds.ONE_LEAF),
            "kubernetes": beds.kubernetes_mapping(
                stack.enter_context(beds.kubernetes(folders["kubernetes"]))
            ),
            "tenure": stack.enter_context(beds.tenure(folders["tenure"])),
        }
        print(f"Drilling, {trials} trials of about a minute each. Logs are in {OUT}.", file=sys.stderr)
        drills = {}
        for name, mapping in mappings.items():
            # An earlier run's servers are gone, and its jobs with them.
            (OUT / name / "journal.jsonl").unlink(missing_ok=True)
            scenario = beds.EXAMPLES / "collision.yaml"
            command = beds.drill_command(scenario, name, mapping, OUT / name, "--repeat", trials)
            drills[name] = beds.start(command, OUT / f"{name}.log")
        for name, process in drills.items():
            if process.wait() > 1 or not (OUT / name / "evidence.zip").exists():
                sys.exit((OUT / f"{name}.log").read_text())


def column(name, trials):
    with Packet(OUT / name) as packet:
        statement = packet.statement()
    if statement.partial:
        sys.exit(f"The drill of {name} is partial: {statement.partial}")
    score, owners = statement.scorecard, [job for job in statement.jobs if job.spec.tenant == "owner"]
    waits = [job.runs[0].start - job.submitted for job in owners]
    cells = {label: cell.text for label, cell in scorecard.promise_rows(score).items()}
    return cells | {
        "The owner's wait, mean": seconds(sum(waits) // len(waits)),
        "The owner's wait, longest": seconds(max(waits)),
        "Mean completion, all jobs": seconds(score.mean_completion),
        "GPU-seconds lost, a trial": words.number(Fraction(score.gpu_ms[Kind.LOST], 1000 * trials)),
        "Results accepted": f"{score.accepted} of {score.jobs}",
        "Cost per accepted result, USD": scorecard.cost_per_accepted(score),
    }


def table(trials):
    columns = [column(name, trials) for name in NAMES]
    rows = [
        ["", *NAMES.values()],
        ["---"] * 4,
        *([label, *(each[label] for each in columns)] for label in columns[0]),
    ]
    lines = [f"| {' | '.join(row)} |".replace("|  |", "| |") for row in rows]
    load = os.getloadavg()[1]
    return "\n".join(
        [*lines, "", f"{trials} trials each, on {os.cpu_count()} cores at a load average of {load:.1f}."]
    )


def main():
    trials = int(next((each for each in sys.argv[1:] if each.isdigit()), 3))
    drill(trials)
    compare = [*beds.TENURE, "compare", *(OUT / name for name in NAMES), "--out", OUT / "comparison.html"]
    subprocess.run(compare, check=True)
    print(f"\n{(text := table(trials))}")
    if "--docs" in sys.argv:
        page = ROOT / "docs" / "drill.md"
        page.write_text(
            re.sub(r"(?s)(<!-- make drills -->).*(<!-- end -->)", rf"\1\n{text}\n\2", page.read_text())
        )


if __name__ == "__main__":
    main()
