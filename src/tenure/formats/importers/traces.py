"""Public traces of real clusters, and a site's own table of jobs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from typing import Any, Final

from msgspec import structs

from tenure.formats.document import Node
from tenure.formats.hostlist import MAX_HOSTS
from tenure.formats.importers.constructed import Options, construct, selected
from tenure.formats.importers.history import Dialect, History, Progress, no_progress, read_history
from tenure.formats.importers.imported import Assumption, Imported
from tenure.formats.keys.common import MAX_HOST_GPUS
from tenure.formats.reading import Reading, UnreadableError
from tenure.formats.spelling import listed, quoted
from tenure.formats.table import Table, read_table
from tenure.formats.times import parse_timestamp
from tenure.formats.values import parse_name, parse_whole
from tenure.model.errors import InputError, Problem
from tenure.model.time import SECOND, Instant, format_instant

_HELIOS: Final = (
    "the Helios trace (CC BY 4.0): Hu, Sun, Yan, Wen and Zhang, "
    '"Characterization and Prediction of Deep Learning Workloads in Large-Scale GPU Datacenters", SC 2021.'
)
_PHILLY: Final = (
    "the Philly trace (CC BY 4.0): Microsoft; Jeon et al., "
    '"Analysis of Large-Scale Multi-Tenant GPU Clusters for DNN Training Workloads", USENIX ATC 2019.'
)
_TENANT_HEADINGS: Final = ("tenant", "vc")
_HOST_HEADINGS: Final = ("hosts", "nodes", "node_num")


def import_helios(
    folder: Path, options: Options, zone: tzinfo = UTC, progress: Progress = no_progress
) -> Imported:
    """Sizes come from `vc_nodes.csv`, or else from the quotas on the day of the first job."""
    log = _find(folder, "jobs.csv", "cluster_log.csv")
    quotas = _find(folder, "vc_nodes.csv", "cluster_gpu_number.csv")
    columns = {
        "name": "job_id",
        "tenant": "vc",
        "at": "submit_time",
        "gpus": "gpu_num",
        "runtime": "duration",
    }
    history = selected(read_history(log, Dialect(columns=columns, unit=SECOND, zone=zone), progress), options)
    if quotas.name.startswith("vc_nodes"):
        return _with_sizes(_HELIOS, history, quotas, options)
    day, gpus = _quotas_on(quotas, min(job.at for job in history.jobs))
    note = f"the quotas of {format_instant(day)[:10]} in {quotas.name}, in whole hosts, never changing"
    history.assumptions.append(Assumption("sizes", note))
    sizes = {name: -(-count // options.host_gpus) for name, count in gpus.items()}
    return construct(_HELIOS, history, sizes, options)


def import_philly(
    folder: Path, options: Options, zone: tzinfo = UTC, progress: Progress = no_progress
) -> Imported:
    log, sizes = _find(folder, "philly.csv"), _find(folder, "philly_vc.csv")
    columns = {"tenant": "cluster", "at": "timestamp", "gpus": "num_gpus", "runtime": "duration"}
    history = selected(read_history(log, Dialect(columns=columns, unit=SECOND, zone=zone), progress), options)
    return _with_sizes(_PHILLY, history, sizes, options)


def import_table(
    path: Path,
    dialect: Dialect,
    options: Options,
    sizes: Path | None = None,
    progress: Progress = no_progress,
) -> Imported:
    history = selected(read_history(path, dialect, progress), options)
    source = f"{quoted(path.name)}."
    return (
        _with_sizes(source, history, sizes, options) if sizes else construct(source, history, None, options)
    )


def _find(folder: Path, *names: str) -> Path:
    if not folder.is_dir():
        raise InputError(Problem("is not a folder", f"Name the folder that holds {names[0]}.", str(folder)))
    for name in names:
        for path in (folder / name, folder / f"{name}.gz"):
            if path.is_file():
                return path
    raise InputError(Problem(f"holds no {' or '.join(names)}", "It may also be gzipped.", str(folder)))


def _with_sizes(source: str, history: History, path: Path, options: Options) -> Imported:
    table = read_table(path, (*_TENANT_HEADINGS, *_HOST_HEADINGS))
    tenant, hosts = _column(table, _TENANT_HEADINGS), _column(table, _HOST_HEADINGS)
    reading, sizes, host_gpus = Reading(), {}, set[int]()
    for line, cells in table.rows():
        cell = partial(_cell, table, reading, line, cells)
        with suppress(UnreadableError):
            name = cell(tenant, parse_name)
            reading.define("tenant", name, Node(None, "", table.file, line))
            sizes[name] = cell(hosts, partial(parse_whole, most=MAX_HOSTS))
            if "gpus_per_node" in table.columns:
                host_gpus.add(
                    cell(
                        table.columns.index("gpus_per_node"),
                        partial(parse_whole, least=1, most=MAX_HOST_GPUS),
                    )
                )
    reading.add(*table.problems)
    reading.finish()
    if len(host_gpus) > 1:
        raise InputError(Problem("gpus_per_node differs between rows", "Hosts must be alike.", table.file))
    history.assumptions.append(Assumption("sizes", f"as in {quoted(path.name)}, fixed for the whole time"))
    options = structs.replace(options, host_gpus=min(host_gpus, default=options.host_gpus))
    return construct(source, history, sizes, options)


def _quotas_on(path: Path, moment: Instant) -> tuple[Instant, dict[str, int]]:
    """The last day's GPU quotas that begin by the moment, or else the first day's."""
    table, reading = read_table(path, ("date", "total")), Reading()
    date = _column(table, ("date",))
    clusters = [index for index, name in enumerate(table.columns) if name not in ("date", "total", "")]
    days = {}
    for line, cells in table.rows():
        cell = partial(_cell, table, reading, line, cells)
        with suppress(UnreadableError):
            days[cell(date, parse_timestamp)] = {
                table.headings[each]: cell(each, parse_whole) for each in clusters
            }
    reading.add(*table.problems)
    reading.finish()
    if not days:
        raise InputError(Problem("holds no quotas", file=table.file))
    day = max((each for each in days if each <= moment), default=min(days))
    return day, days[day]


def _column(table: Table, headings: Sequence[str]) -> int:
    for heading in headings:
        if heading in table.columns:
            return table.columns.index(heading)
    cause = f"there is no column named {' or '.join(headings)}"
    raise InputError(Problem(cause, f"It has {listed(table.headings)}.", table.file, table.header_line))


def _cell(
    table: Table, reading: Reading, line: int, cells: list[str], index: int, parse: Callable[[str], Any]
) -> Any:
    return reading.parse(parse, cells[index], Node(None, table.headings[index], table.file, line))
