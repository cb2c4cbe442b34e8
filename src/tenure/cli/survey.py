"""`tenure survey`: write down how an estate manages its GPUs today."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tenure.cli._shared import json_option, print_json, progress_bar

if TYPE_CHECKING:
    from tenure.survey.summary import Summary

_PATH = click.Path(path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_folder_argument = click.argument("folder", metavar="DIR", type=_FOLDER)
_out_option = click.option("--out", type=_FOLDER, help="Write here, and not into DIR.")


def _today() -> date:
    return datetime.now(UTC).date()


def _open(folder: Path) -> "Summary":
    from tenure.survey.folder import open_folder

    return open_folder(folder, _today())


def _standing(summary: "Summary") -> dict[str, object]:
    return {"version": summary.version, "draft": not summary.done}


def _in_full(summary: "Summary") -> dict[str, object]:
    parts = {"findings": summary.findings, "conflicts": summary.conflicts, "sources": summary.sources}
    return {"gpus": summary.survey.gpus, **_standing(summary), **parts}


@click.group()
def command() -> None:
    """Write down how an estate manages its GPUs today.

    Part is read from the cluster, and part is asked of the people who run it.

    \b
    Examples:
      tenure survey collect --kubeconfig ~/.kube/config --out survey
      tenure survey questions survey      # then fill in survey/answers.yaml
      tenure survey status survey
      tenure survey report survey
    """


@command.command()
@click.argument("paths", metavar="[FILE|DIR]...", nargs=-1, type=_PATH)
@click.option("--kubeconfig", type=_PATH, help="Read the cluster that this file names.")
@click.option("--context", help="The kubeconfig's context. Default: its current one.")
@click.option("--slurm", is_flag=True, help="Run scontrol, sacctmgr and sacct here.")
@click.option("--prometheus", metavar="URL", help="Query it. A token goes in TENURE_PROMETHEUS_TOKEN.")
@click.option(
    "--provider", metavar="NAME|FILE", help="Start from public pages: ibm-cloud, a profile, or none."
)
@click.option("--title", help="What the document calls the estate.")
@click.option("--redact/--no-redact", default=None, help="Mask names and addresses.")
@click.option("--out", required=True, type=_FOLDER, help="The survey's folder.")
@json_option
def collect(paths: tuple[Path, ...], out: Path, as_json: bool, **options: Any) -> None:
    """Read dumps and running systems. It changes nothing in them, and never reads a Secret.

    Files are recognised by content: kubectl's JSON, YAML and `describe node`, nvidia-smi, DCGM scrapes, and
    Slurm's commands and configuration. Collecting again replaces what was read, and keeps the answers, the
    provider, the title and redaction.

    \b
    Examples:
      tenure survey collect dumps/ --out survey
      tenure survey collect --kubeconfig ~/.kube/config --redact --out survey
      tenure survey collect --provider ibm-cloud --out survey
    """
    from tenure.survey import folder, terminal
    from tenure.survey.collect import Plan
    from tenure.survey.readers.files import find_files

    if not (paths or any(options[key] for key in ("kubeconfig", "slurm", "prometheus", "provider"))):
        raise click.UsageError("Give files, --kubeconfig, --slurm, --prometheus or --provider.")
    if options["context"] and not options["kubeconfig"]:
        raise click.UsageError("--context needs --kubeconfig.")
    plan = Plan(files=find_files(paths, [out, *(out / name for name in folder.OWN_FILES)]), **options)
    # A step is a whole file or list, so even a few of them are long work.
    with progress_bar("Reading", plan.steps * 1000) as advance:
        summary = folder.collect_into(out, plan, _today(), lambda: advance(1000))
    if as_json:
        print_json(_in_full(summary))
    else:
        terminal.show_collected(summary, out)


@command.command()
@_folder_argument
@_out_option
@json_option
def questions(folder: Path, out: Path | None, as_json: bool) -> None:
    """Write an agenda of what is unanswered or in conflict.

    \b
    Example:
      tenure survey questions survey
    """
    from tenure.formats.output import write_file
    from tenure.survey import agenda, terminal
    from tenure.survey.folder import AGENDA

    summary, path = _open(folder), (out or folder) / AGENDA
    write_file(path, agenda.render(summary))
    if as_json:
        print_json({"agenda": str(path), "questions": summary.open, "conflicts": summary.unsettled})
    else:
        terminal.say(*(f"{key}: {wording}" for key, wording in agenda.asked(summary)), f"Wrote {path}.")


@command.command()
@_folder_argument
@json_option
def status(folder: Path, as_json: bool) -> None:
    """Check whether the survey is done. Exits 1 while it is a draft.

    Done means: a meeting was held, at least two of the team took part, two of them confirmed this version of
    the summary, every section is answered or marked as not known, and it was shared with the team.

    \b
    Example:
      tenure survey status survey
    """
    from tenure.survey import terminal

    summary = _open(folder)
    if as_json:
        left = {
            "open": [each.id for each in summary.open],
            "conflicts": [each.id for each in summary.unsettled],
        }
        print_json({**_standing(summary), "checks": summary.checks, **left, "warnings": summary.warnings})
    else:
        terminal.show_status(summary, _today())
    if not summary.done:
        raise click.exceptions.Exit(1)


@command.command()
@_folder_argument
@_out_option
@json_option
def report(folder: Path, out: Path | None, as_json: bool) -> None:
    """Write the document, as report.md and report.html.

    \b
    Example:
      tenure survey report survey
    """
    from tenure.formats.output import write_files
    from tenure.survey import terminal
    from tenure.survey.folder import reports

    summary = _open(folder)
    files = reports(summary)
    write_files(out or folder, files)
    paths = [str((out or folder) / name) for name in files]
    if as_json:
        print_json({"files": paths, **_in_full(summary)})
    else:
        state = "final" if summary.done else "draft"
        terminal.say(*summary.warnings, f"Wrote {' and '.join(paths)}: version {summary.version}, {state}.")


@command.command()
@click.argument("old", type=_FOLDER)
@click.argument("new", type=_FOLDER)
@json_option
def diff(old: Path, new: Path, as_json: bool) -> None:
    """Show what changed between two surveys.

    \b
    Example:
      tenure survey diff survey-march survey-june
    """
    from tenure.survey import terminal
    from tenure.survey.diff import changes

    before, after = _open(old), _open(new)
    found = changes(before, after)
    if as_json:
        print_json({"old": before.version, "new": after.version, "changes": found})
    else:
        terminal.show_changes(found)


@command.command()
@_folder_argument
@_out_option
@click.option("--force", is_flag=True, help="Replace files that are there.")
@json_option
def export(folder: Path, out: Path | None, force: bool, as_json: bool) -> None:
    """Write pool.yaml and a draft contract.yaml. Promises that nobody has made are `unstated`.

    \b
    Example:
      tenure survey export survey --out evaluation
    """
    from msgspec import structs

    from tenure.formats.output import write_files
    from tenure.survey import export as exporting
    from tenure.survey import terminal

    made = exporting.export(_open(folder))
    write_files(out or folder, made.files, overwrite=force)
    paths = [str((out or folder) / name) for name in made.files]
    if as_json:
        print_json(structs.asdict(made) | {"files": paths})
    else:
        terminal.say(
            *made.notes,
            f"Wrote {' and '.join(paths)}. Fill in each `unstated` before `tenure check` on that folder.",
        )


@command.command()
@json_option
def role(as_json: bool) -> None:
    """Print the read-only ClusterRole that `collect` needs.

    \b
    Example:
      tenure survey role | kubectl apply -f -
    """
    from tenure.survey.live import cluster

    if as_json:
        print_json(cluster.role())
    else:
        click.echo(cluster.role_yaml(), nl=False)
