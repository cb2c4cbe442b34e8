"""The tables of sinfo, squeue, sacct, sacctmgr and sreport, parsable or in columns."""

import re
from collections.abc import Sequence
from typing import Final

from tenure.formats.hostlist import expand
from tenure.survey.estate import Estate, Listing
from tenure.survey.readers import slurm_policy
from tenure.survey.readers.slurm_nodes import gpus_in_gres, gpus_in_tres, note_held, parse_gres, sight_nodes
from tenure.survey.readers.slurm_records import HOLDING, PARTITIONS, longest_run
from tenure.survey.records import Outcome

Row = dict[str, str]

_HISTORY: Final = Listing(
    id="preemption.terms.slurm",
    text=(
        "Slurm's job history shows these preemptions. Without `--duplicates`, "
        "sacct hides a requeued job's earlier runs."
    ),
    columns=("Source", "Runs", "With GPUs on record", "Preempted"),
    partial=True,
)
_WHOLE_GRES: Final = re.compile(r"\(null\)|(?:\w+(?::[\w.+-]+)*:\d+[KMG]?(?:\([^()]*\))?(?:,(?=.)|$))+")
_RULE: Final = re.compile(r"[- ]+")


def _rows(text: str) -> tuple[list[str], list[Row], bool]:
    """The header in lower case, the rows, and whether the last is cut short."""
    lines = [line for line in text.splitlines() if line.strip()]
    if _RULE.fullmatch(lines[0]):  # sreport's title
        lines = lines[next((at for at, line in enumerate(lines) if at and _RULE.fullmatch(line)), 0) + 1 :]
    if not lines:
        return [], [], False
    if delimiter := re.search(r"[^\w\s]{0,3}\|[^\w\s]{0,3}|(?<=\w)[,;\t](?=\w)", lines[0]):
        cells = [line.split(delimiter[0]) for line in lines]
    elif len(lines) > 1 and _RULE.fullmatch(lines[1]):
        spans = [found.span() for found in re.finditer("-+", lines.pop(1))]
        cells = [[line[start:end] for start, end in spans] for line in lines]
    else:
        cells = [line.split() for line in lines]
    header = [cell.strip().lower() for cell in cells[0]]
    return header, [_row(header, each) for each in cells[1:]], len(cells[-1]) < len(header)


def _row(header: list[str], cells: list[str]) -> Row:
    """Slurm does not escape the delimiter in a job's name, so any extra cells belong to that."""
    at = next((header.index(each) for each in ("jobname", "name") if each in header), len(header))
    if (extra := len(cells) - len(header)) > 0:
        cells = cells[: at + 1] + cells[at + 1 + extra :]
    return {key: cell.strip() for key, cell in zip(header, cells, strict=False)}


def read_table(estate: Estate, text: str) -> str | None:
    header, rows, cut = _rows(text)
    columns = set(header)
    if cut:
        rows.pop()
    if (
        columns & {"jobid", "jobidraw"}
        and columns & {"st", "nodelist(reason)", "reason", "tres_per_node"}
        and "exitcode" not in columns
    ):
        held = _queue(estate, rows)
    elif columns & {"jobid", "jobidraw"} and "state" in columns:
        named = [row for row in rows if "." not in (row.get("jobid") or row.get("jobidraw", ""))]
        tres = [row.get("alloctres", "+") for row in named]
        legible = not any(each.endswith("+") for each in tres)
        note_history(
            estate,
            [row.get("state", "") for row in named],
            sum(bool(gpus_in_tres(each)) for each in tres) if legible else None,
        )
        held = "sacct"
    elif columns & {"nodelist", "hostnames"} and columns & {"gres", "partition"}:
        held = _nodes(estate, columns, rows)
    elif {"name", "priority"} <= columns and columns & {
        "gracetime",
        "preempt",
        "grptres",
        "usagefactor",
        "maxtrespu",
    }:
        for row in rows:
            slurm_policy.read_qos(estate, row)
        held = "sacctmgr show qos"
    elif {"account", "user"} <= columns and columns & {"share", "grptres", "qos", "rawshares"}:
        for row in rows:
            slurm_policy.read_association(estate, row)
        held = "sshare" if "rawshares" in columns else "sacctmgr show assoc"
    elif not (held := _records_of_use(estate, columns, rows)):
        return None
    if cut:
        estate.mark(Outcome.PARTIAL, "its last row is cut off")
    return held


def _records_of_use(estate: Estate, columns: set[str], rows: list[Row]) -> str:
    if columns == {"type", "name", "id"}:
        if any(row.get("name", "").startswith("gpu") for row in rows):
            estate.add(
                "usage.held.slurm-tres", "Slurm's accounting database has a counter for GPUs.", partial=True
            )
        return "sacctmgr show tres"
    if {"nodename", "timestart", "reason"} <= columns:
        text = "Slurm's accounting keeps a record of each time a node went down or was drained."
        estate.add("allocation.failure.slurm", text, partial=True)
        return "sacctmgr show event"
    if {"cluster", "used"} <= columns:
        if any("gpu" in row.get("tres name", "") for row in rows):
            estate.add("usage.held.sreport", "`sreport` gives the GPU time that each account has held.")
        return "sreport"
    return ""


def _nodes(estate: Estate, columns: set[str], rows: list[Row]) -> str:
    """A node is listed once for each partition that it is in."""
    seen: set[str] = set()
    for row in rows:
        if "partition" in row:
            name = estate.mask("partition", row["partition"].removesuffix("*"))
            estate.row(PARTITIONS, [name, None, longest_run(row.get("timelimit"))])
        if "gres" not in columns:
            continue
        if not _WHOLE_GRES.fullmatch(gres := row.get("gres", "")):
            estate.mark(Outcome.PARTIAL, "a GRES value is cut short; widen the column, as in `-O Gres:80`")
            gres = "".join(re.findall(r"gpu:[^,(]*\d(?=[,(]),?", gres)[:1])
        for host in expand(row.get("nodelist") or row.get("hostnames", "")):
            if host not in seen:
                seen.add(host)
                sight_nodes(estate, host, parse_gres(gres), {})
                if "gres_used" in row:
                    note_held(estate, gpus_in_gres(row["gres_used"]), by_node=True)
    return "sinfo"


def _queue(estate: Estate, rows: list[Row]) -> str:
    for row in rows:
        running = (row.get("state") or row.get("st")) in HOLDING
        if "tres_alloc" in row:
            note_held(estate, running * (gpus_in_tres(row["tres_alloc"]) or 0), by_node=False)
        elif "tres_per_node" in row:
            hosts = row.get("nodelist") or row.get("nodelist(reason)", "")
            nodes = int(row.get("nodes") or len(expand(hosts))) if running else 0
            note_held(estate, nodes * gpus_in_gres(row["tres_per_node"]), by_node=False)
    return "squeue"


def note_history(estate: Estate, states: Sequence[str], with_gpus: int | None) -> None:
    preempted = sum(state.startswith("PREEMPTED") for state in states)
    estate.row(_HISTORY, [estate.source.id, len(states), with_gpus, preempted])


def read_log(estate: Estate, text: str) -> str | None:
    if not re.search(r"^\[\d{4}-[\d-]+T[\d:.]+\] (_slurm_rpc|sched|slurmctld)", text, re.MULTILINE):
        return None
    estate.mark(Outcome.SKIPPED, "a survey takes nothing from a log")
    return "Slurm's controller log"
