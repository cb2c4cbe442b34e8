"""A Slurm cluster, through the commands that any of its users can run."""

import os
import shutil
import subprocess
from collections.abc import Callable
from typing import Final

from tenure.model.errors import InputError, Problem
from tenure.survey.estate import Estate
from tenure.survey.readers.files import read_output
from tenure.survey.records import Outcome

# Each command, and what is missed if it fails.
COMMANDS: Final = {
    "scontrol show config": "Slurm's configuration",
    "scontrol --all --details show node": "Slurm's nodes",
    "scontrol --all show partition": None,
    "scontrol show reservation": None,
    "scontrol show topology": None,
    "sacctmgr --parsable2 show qos": "Slurm's QOSs",
    "sacctmgr --parsable2 show assoc": "Slurm's associations",
    (
        "sacct --allusers --allocations --duplicates --parsable2 --starttime "
        "now-7days --format JobID,State,AllocTRES"
    ): None,
}
_TIMEOUT_SECONDS: Final = 120


def require_slurm() -> None:
    if not shutil.which("scontrol"):
        raise InputError(
            Problem("scontrol is not on PATH", "Run this on a login node, or give it saved output.")
        )


def read_slurm(estate: Estate, step: Callable[[], None]) -> None:
    for command, what in COMMANDS.items():
        source = estate.begin("slurm", command)
        _run(estate, command)
        if what and source.outcome is not Outcome.READ:
            estate.blocked[what] = source.id
        step()


def _run(estate: Estate, command: str) -> None:
    # A user's own settings would change the output.
    own = ("SCONTROL_", "SACCT_", "SLURM_TIME_FORMAT")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(own)}
    try:
        done = subprocess.run(
            command.split(),
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        estate.mark(Outcome.FAILED, "it is not installed" if isinstance(error, OSError) else "it timed out")
        return
    printed, complaint = (each.decode(errors="replace").strip() for each in (done.stdout, done.stderr))
    if done.returncode:
        said = " ".join((complaint or printed).split())[:300]
        denied = "denied" in said.lower()
        estate.mark(
            Outcome.DENIED if denied else Outcome.FAILED, f"it exited with status {done.returncode}", said
        )
    elif not printed or printed.startswith("No "):
        estate.source.holds = "none"
    else:
        read_output(estate, printed)
