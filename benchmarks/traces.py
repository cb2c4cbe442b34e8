"""Public traces under each policy: `python benchmarks/traces.py FOLDER`.

FOLDER holds `helios-venus-2020-09` and `philly-2017` (see docs/performance.md). Every figure comes from the
command line, as a user would get it, and is simulated.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TENURE = Path(sys.executable).with_name("tenure")
CASES = {
    "Venus": ("helios", "helios-venus-2020-09", [], ["static", "quota", "contract"]),
    "Venus, no checkpoints": ("helios", "helios-venus-2020-09", ["--no-checkpoint"], ["quota", "contract"]),
    "Venus, racks of 8": (
        "helios",
        "helios-venus-2020-09",
        ["--rack-size", "8"],
        ["static", "quota", "contract"],
    ),
    "Philly, shrunk until it queues": (
        "philly",
        "philly-2017",
        ["--scale", "0.25"],
        ["static", "quota", "contract"],
    ),
}


def rehearse(folder, policy, *flags):
    """The scorecard, with the whole command's processor time and peak memory."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [TENURE, "rehearse", folder, "--policy", policy, "--json", *flags], stdout=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"tenure rehearse failed with status {process.returncode}")
        # Parsed elsewhere, because a child's peak memory starts from its parent's.
        output.seek(0)
        read = "import json, sys; json.dump(json.load(sys.stdin)['scorecard'], sys.stdout)"
        score = json.loads(subprocess.check_output([sys.executable, "-c", read], stdin=output))
    return score, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def show(name, score, seconds, mebibytes):
    late = score["start_promises"]["made"] - score["start_promises"]["kept"]
    print(
        f"  {name:<12} completion {score['mean_completion_s']:>9,.1f} s  "
        f"wait {score['mean_wait_s']:>9,.1f} s  "
        f"p99 wait {score['p99_wait_s']:>9,.0f} s  late {late:>4}  preemptions {score['preemptions']:>6,}  "
        f"lost {score['gpu_seconds']['lost'] / 3600:>7,.0f} GPU-h  {seconds:5.1f} CPU s  {mebibytes} MiB",
        flush=True,
    )


def main(traces):
    for title, (kind, source, options, policies) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [TENURE, "import", kind, Path(traces, source), "--out", folder, *options]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(title)
            for policy in policies:
                show(policy, *rehearse(folder, policy))
            if not options:
                show("static, SJF", *rehearse(folder, "static", "--order", "sjf"))
                subprocess.run(
                    [TENURE, "rehearse", folder, "--out", folder], check=True, stdout=subprocess.DEVNULL
                )
                for script in ("verify.py", "report.py"):
                    subprocess.run([sys.executable, Path(__file__).with_name(script), folder], check=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1])
    else:
        print("Skipping the traces. To run them: make bench TRACES=FOLDER")
