"""`tenure audit`: another scheduler's history, scored and billed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tenure.cli._shared import json_option, print_json, progress_bar
from tenure.cli._slurm import FILE, history_options, sources

if TYPE_CHECKING:
    from tenure.audit.slurm import Audit


@click.group("audit")
def command() -> None:
    """Score and bill the history of a scheduler that you already run."""


@command.command()
@history_options
@click.option(
    "--progress", type=FILE, multiple=True, help="The jobs' own reports, as JSON lines. Repeatable."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write evidence.zip and report.html here, with a draft of the pool and contract if not given.",
)
@click.option("--emulated", is_flag=True, help="The cluster was a test bed: mark every figure as emulated.")
@json_option
def slurm(
    progress: tuple[Path, ...], out: Path | None, emulated: bool, as_json: bool, **options: Any
) -> None:
    """Slurm's history, from sacct --parsable2 or sacct --json.

    Accounts are tenants and each QOS is a class. With the history alone it reports GPU-hours, waits and
    preemptions by tenant. What the history cannot show is reported as not evidenced.

    \b
    Examples:
      SLURM_TIME_FORMAT=%s sacct -a -X --duplicates --noconvert --parsable2 \\
        -S 2026-01-01 -E 2026-02-01 -o ALL > january.psv
      tenure audit slurm january.psv --out january
      tenure audit slurm january.psv --from 2026-01-01 --until 2026-02-01 \\
        --contract january/contract.yaml --pool january/pool.yaml --progress progress.jsonl
    """
    from tenure.audit.slurm import audit_slurm
    from tenure.model.events import Provenance
    from tenure.report.audit import print_audit, print_warnings

    provenance = Provenance.EMULATED if emulated else Provenance.MEASURED
    audit = audit_slurm(sources(**options), progress, provenance=provenance, bar=progress_bar)
    written = _write(audit, out) if out else []
    if as_json:
        print_json(audit.document())
    else:
        print_audit(audit.statement, audit.remarks.notes)
        for path in written:
            click.echo(f"Wrote {path}")
        if audit.drafts() and not out:
            click.echo(
                f"With --out DIR: a report, an evidence packet and a draft {' and '.join(audit.drafts())}."
            )
    print_warnings(audit.remarks.warnings)


def _write(audit: "Audit", out: Path) -> list[Path]:
    """A draft that is already there may have been filled in, so it stays."""
    from tenure.formats.output import write_files
    from tenure.report.folder import write_folder

    remarks, drafts = audit.remarks, audit.drafts()
    page = {"title": audit.sources.sacct.name, "notes": [*remarks.warnings, *remarks.notes]}
    written = write_folder(out, audit.pool, audit.contract, audit.statement, audit.events, **page)
    for path in [out / name for name in drafts if (out / name).exists()]:
        del drafts[path.name]
        remarks.notes.append(f"{path} is left as it was. It is read only with --{path.stem}.")
    write_files(out, drafts)
    return [*written, *(out / name for name in drafts)]
