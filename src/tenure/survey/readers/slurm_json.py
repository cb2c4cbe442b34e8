"""What Slurm's commands print with `--json`."""

from typing import Any

from tenure.formats.kubernetes import dig
from tenure.survey.estate import Estate
from tenure.survey.readers.slurm_nodes import gpus_in_gres, gpus_in_tres, note_held, parse_gres, sight_nodes
from tenure.survey.readers.slurm_records import HOLDING
from tenure.survey.readers.slurm_tables import note_history


def read(estate: Estate, reply: dict[str, Any]) -> str | None:
    if not (dig(reply, "meta", "Slurm") or dig(reply, "meta", "slurm")):
        return None
    if "nodes" in reply:
        for node in reply["nodes"]:
            fields = {"cpus": str(node.get("cpus")), "realmemory": str(node.get("real_memory"))}
            sight_nodes(estate, node["name"], parse_gres(node.get("gres") or ""), fields)
            note_held(estate, gpus_in_gres(node.get("gres_used") or ""), by_node=True)
        return "Slurm node list"
    if "sinfo" in reply:
        gres = {
            name: dig(group, "gres", "total") for group in reply["sinfo"] for name in group["nodes"]["nodes"]
        }
        for name, text in gres.items():
            sight_nodes(estate, name, parse_gres(text or ""), {})
        return "Slurm node list"
    if "jobs" not in reply:
        return None
    jobs = reply["jobs"]
    if any("job_state" in job for job in jobs):
        for job in jobs:
            running = _word(job["job_state"]) in HOLDING
            note_held(estate, running * (gpus_in_tres(job.get("tres_alloc_str") or "") or 0), by_node=False)
        return "Slurm job list"
    with_gpus = sum(
        any(each["name"] == "gpu" for each in dig(job, "tres", "allocated") or ()) for job in jobs
    )
    note_history(estate, [_word(dig(job, "state", "current")) for job in jobs], with_gpus)
    return "Slurm job history"


def _word(state: object) -> str:
    """Newer releases give a list of flags, with the state first."""
    return str(state[0] if isinstance(state, list) else state)
