"""`tenure import`: scenarios from other systems' records."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tenure.cli._shared import json_option, print_json, progress_bar
from tenure.cli._slurm import history_options, sources

if TYPE_CHECKING:
    from tenure.formats.importers.imported import Imported

Command = TypeVar("Command", bound=Callable[..., Any])


@click.group("import")
def command() -> None:
    """Make a scenario from a trace, a table of jobs or another scheduler's objects.

    Each writes scenario.yaml, pool.yaml, contract.yaml and any jobs.csv, and lists every value that it had to
    assume.
    """


class _Parsed(click.ParamType[Any]):
    """An option that is spelt as it would be in a file."""

    def __init__(self, name: str) -> None:
        self.name = name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from tenure.formats import times, values
        from tenure.formats.spelling import SpellingError

        parsers: dict[str, Callable[[str], Any]] = {
            "date": times.parse_timestamp,
            "zone": times.parse_zone,
            "factor": values.parse_factor,
        }
        try:
            return parsers[self.name](value)
        except SpellingError as error:
            self.fail(f"{error.cause}. {error.remedy or ''}", param, ctx)


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(function: Command) -> Command:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


output_options = _together(
    click.option(
        "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write."
    ),
    click.option("--force", is_flag=True, help="Replace files that are already there."),
    json_option,
)
_host_gpus_option = click.option(
    "--host-gpus",
    type=click.IntRange(1, 1024),
    default=8,
    metavar="N",
    help="GPUs in a host, where the source does not say. Default: 8.",
)
_checkpoint_option = click.option(
    "--checkpoint/--no-checkpoint", default=True, help="Whether jobs save their work when warned."
)
_history_options = _together(
    click.option(
        "--scale", type=_Parsed("factor"), default="1", help="Multiply every tenant's hosts, such as by 0.25."
    ),
    _checkpoint_option,
    click.option(
        "--rack-size",
        type=click.IntRange(1),
        metavar="N",
        help="Put N hosts in a rack, and promise reserved jobs one rack.",
    ),
    click.option("--from", "since", type=_Parsed("date"), help="Leave out jobs submitted before this (UTC)."),
    click.option("--until", type=_Parsed("date"), help="Leave out jobs submitted at or after this (UTC)."),
    click.option(
        "--zone",
        type=_Parsed("zone"),
        default="UTC",
        help="The time zone of times that name none. Default: UTC.",
    ),
)
_folder_argument = click.argument("folder", type=click.Path(path_type=Path))


def deliver(imported: "Imported", out: Path, force: bool, as_json: bool) -> None:
    """Writes an import's files and says what is in them."""
    import shlex
    import shutil

    from tenure.formats.output import write_files

    files, scenario = imported.files(), imported.scenario
    write_files(out, files, overwrite=force)
    path = out / "scenario.yaml"
    counts = {
        "jobs": len(scenario.jobs),
        "tenants": len(scenario.contract.tenants),
        "hosts": len(scenario.pool.hosts),
        "gpus": scenario.pool.gpus,
    }
    if as_json:
        written = {"scenario": str(path), "files": [str(out / name) for name in files]}
        notes = {
            "assumptions": imported.assumptions,
            "warnings": imported.warnings,
            "unstated": imported.unstated,
        }
        print_json(written | counts | imported.figures | notes)
        return
    click.echo(imported.notes(min(110, shutil.get_terminal_size().columns)))
    click.echo(f"\nWrote {', '.join(files)} in {out}.")
    click.echo("Jobs: {jobs:,}. Tenants: {tenants:,}. Hosts: {hosts:,}. GPUs: {gpus:,}.".format_map(counts))
    if imported.unstated:
        click.echo(f"Next: fill in what {out / 'contract.yaml'} leaves unstated, then run")
        click.echo(f"  tenure check {shlex.quote(str(path))}")
    else:
        policies = " --policy all" if scenario.contract.reservations else ""
        click.echo(f"Next: tenure rehearse {shlex.quote(str(path))}{policies}")


@command.command()
@_folder_argument
@output_options
@_history_options
def helios(folder: Path, out: Path, force: bool, as_json: bool, zone: Any, **options: Any) -> None:
    """One cluster of SenseTime's Helios trace.

    FOLDER holds cluster_log.csv (or jobs.csv), and cluster_gpu_number.csv (or vc_nodes.csv). Each virtual
    cluster becomes a tenant with a reservation and burst overflow.

    \b
    Examples:
      tenure import helios data/Venus --out venus --from 2020-09-01 --until 2020-09-27
      tenure import helios data/Venus --out racks --rack-size 8
    """
    from tenure.formats.importers.constructed import Options
    from tenure.formats.importers.traces import import_helios

    deliver(import_helios(folder, Options(**options), zone, progress_bar), out, force, as_json)


@command.command()
@_folder_argument
@output_options
@_history_options
def philly(folder: Path, out: Path, force: bool, as_json: bool, zone: Any, **options: Any) -> None:
    """Microsoft's Philly trace.

    FOLDER holds philly.csv (timestamp, duration, num_gpus, cluster) and philly_vc.csv (vc, node num). It
    hardly queues at full size.

    \b
    Example:
      tenure import philly data/philly --out philly --scale 0.4
    """
    from tenure.formats.importers.constructed import Options
    from tenure.formats.importers.traces import import_philly

    deliver(import_philly(folder, Options(**options), zone, progress_bar), out, force, as_json)


def _mapping(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        key, equals, column = (part.strip() for part in pair.partition("="))
        if not equals or key in mapping:
            raise click.BadParameter(f"{pair!r}: give each key once, as KEY=COLUMN.")
        mapping[key] = column
    return mapping


@command.command("csv")
@click.argument("file", type=click.Path(path_type=Path))
@output_options
@click.option(
    "--map",
    "columns",
    multiple=True,
    callback=_mapping,
    metavar="KEY=COLUMN",
    help="The column that holds a key.",
)
@click.option(
    "--unit", type=click.Choice(["ms", "s", "m", "h"]), help="The unit of times that are bare numbers."
)
@click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read 03/04/2026.")
@click.option(
    "--sizes", type=click.Path(path_type=Path), help="A table of what each tenant holds: tenant, hosts."
)
@_host_gpus_option
@_history_options
def table(
    file: Path,
    out: Path,
    force: bool,
    as_json: bool,
    columns: dict[str, str],
    unit: str | None,
    dates: Any,
    sizes: Path | None,
    zone: Any,
    **options: Any,
) -> None:
    """Any table of past jobs.

    It needs at (when submitted), gpus, and runtime or else started and ended. It may have name, tenant,
    workers, result, priority and limit. Usual headings are recognised; --map names the others. gpus is the
    job's total, unless there is a workers column.

    \b
    Example:
      tenure import csv history.csv --out study --map tenant=Lab --map "at=Queued on" --unit s
    """
    from tenure.formats.importers.constructed import Options
    from tenure.formats.importers.history import Dialect
    from tenure.formats.importers.traces import import_table
    from tenure.formats.times import UNITS

    dialect = Dialect(columns=columns, unit=UNITS[unit] if unit else None, zone=zone, date_order=dates)
    deliver(import_table(file, dialect, Options(**options), sizes, progress_bar), out, force, as_json)


@command.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@output_options
@click.option(
    "--resource",
    "resources",
    multiple=True,
    metavar="NAME",
    help="A resource that counts GPUs, besides */gpu and MIG's.",
)
@_host_gpus_option
def kueue(paths: tuple[Path, ...], out: Path, force: bool, as_json: bool, **options: Any) -> None:
    """Kueue's queues, as a draft contract.

    PATHS are manifests, kubectl's output (YAML or JSON), or folders of them. Each ClusterQueue becomes a
    tenant. Kueue states no start promise, notice or price, so those are left `unstated` for you to fill in.

    \b
    Example:
      kubectl get clusterqueues,cohorts,resourceflavors,topologies,workloadpriorityclasses \\
        -o json > kueue.json
      kubectl get nodes -o json > nodes.json
      tenure import kueue kueue.json nodes.json --out draft
    """
    from tenure.formats.importers.kueue import import_kueue

    deliver(import_kueue(paths, **options), out, force, as_json)


@command.command()
@history_options
@output_options
@_checkpoint_option
@click.option(
    "--reserve", is_flag=True, help="Sell each account its mean demand, and lend what it leaves idle."
)
def slurm(out: Path, force: bool, as_json: bool, checkpoint: bool, reserve: bool, **options: Any) -> None:
    """Slurm's history, to rehearse under another contract.

    SACCT_FILE is as for `tenure audit slurm`. Terms that no --contract states are assumed, and listed.

    \b
    Examples:
      scontrol show node > nodes.txt
      tenure import slurm january.psv --cluster nodes.txt --out as-it-was
      tenure import slurm january.psv --cluster nodes.txt --reserve --out offer
    """
    from tenure.audit.replay import import_slurm

    deliver(import_slurm(sources(**options), checkpoint=checkpoint, reserve=reserve), out, force, as_json)
