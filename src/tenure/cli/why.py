from pathlib import Path

import click

from tenure.cli._shared import json_option, print_json, progress_bar
from tenure.model.errors import InputError, Problem


@click.command("why")
@click.argument("job")
@click.argument("source", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@json_option
def command(job: str, source: Path, as_json: bool) -> None:
    """Tell one job's story: why it waited, moved or was refused.

    DIR is the --out folder of `rehearse` or `audit`, or an evidence.zip. The default is this folder.

    \b
    Examples:
      tenure why train out
      tenure why serve out/evidence.zip --json
    """
    from tenure.evidence.packet import Packet
    from tenure.formats.spelling import quoted, suggestion
    from tenure.report.why import print_why, why, why_document

    with Packet(source) as packet:
        with progress_bar("Reading", packet.manifest.events) as advance:
            statement = packet.statement(advance)
        jobs = {each.spec.name: each for each in statement.jobs}
        if job not in jobs:
            raise InputError(Problem(f"has no job {quoted(job)}", suggestion(job, jobs), str(packet.path)))
        answer = why(packet.pool, statement, jobs[job], packet.events())
    if as_json:
        print_json(why_document(answer))
    else:
        print_why(answer)
