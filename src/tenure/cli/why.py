from pathlib import Path

import click

from tenure.cli._server import Server, answer, server_options, tenant_option
from tenure.cli._shared import print_json, progress_bar
from tenure.model.errors import InputError, Problem


@click.command("why")
@click.argument("job")
@click.argument("source", metavar="[PACKET]", type=click.Path(path_type=Path), required=False)
@tenant_option
@server_options
def command(server: Server, job: str, source: Path | None, tenant: str | None, as_json: bool) -> None:
    """Tell one job's story: why it waited, moved or was refused.

    PACKET is an evidence.zip, or its folder. With none it asks the server, if one is given or set in the
    environment, and else reads this folder.

    \b
    Examples:
      tenure why train
      tenure why train out
      tenure why serve out/evidence.zip --json
    """
    if not server.is_meant(source, here=True, asked=tenant is not None):
        _from_packet(job, source or Path(), as_json)
        return
    from tenure.report.live_jobs import print_live_why

    client, name = server.about(job, tenant)
    told = client.why(name)
    answer(client, as_json, told, lambda: print_live_why(told))


def _from_packet(job: str, source: Path, as_json: bool) -> None:
    from tenure.evidence.packet import Packet
    from tenure.formats.spelling import quoted, suggestion
    from tenure.report.why import print_why, why, why_document

    with Packet(source) as packet:
        with progress_bar("Reading", packet.manifest.events) as advance:
            statement = packet.statement(advance)
        jobs = {each.spec.name: each for each in statement.jobs}
        if job not in jobs:
            raise InputError(Problem(f"has no job {quoted(job)}", suggestion(job, jobs), str(packet.path)))
        told = why(packet.pool, statement, jobs[job], packet.events())
    if as_json:
        print_json(why_document(told))
    else:
        print_why(told)
