from itertools import islice
from typing import TYPE_CHECKING

import click

from tenure.cli._server import Server, answer, server_options, tenant_option

if TYPE_CHECKING:
    from tenure.model.statement import State


@click.command("jobs")
@click.argument("job", required=False)
@click.option("--state", "states", metavar="STATE", multiple=True, help="Such as waiting. Repeatable.")
@click.option(
    "--last", type=click.IntRange(0, 10**9), metavar="N", default=50, help="Default: 50. 0 lists all."
)
@tenant_option
@server_options
def command(
    server: Server,
    job: str | None,
    states: tuple["State", ...],
    last: int,
    tenant: str | None,
    as_json: bool,
) -> None:
    """List jobs, newest first, or show one.

    An operator or an auditor sees every tenant's, and names one as TENANT/NAME.

    \b
    Examples:
      tenure jobs --state waiting --state running
      tenure jobs train
    """
    from typing import get_args

    from tenure.formats.spelling import quoted, suggestion
    from tenure.model.statement import State
    from tenure.report.live_jobs import print_job, print_jobs

    if job is not None:
        if states:
            raise click.UsageError("--state is for the list, and a job is named.")
        client, name = server.about(job, tenant)
        found = client.job(name)
        answer(client, as_json, found, lambda: print_job(found))
        return
    for state in states:
        if state not in get_args(State):
            said = f"{quoted(state)} is no state. {suggestion(state, get_args(State))}"
            raise click.BadParameter(said, param_hint="--state")
    client = server.connect(tenant)
    every = client.jobs(*states)
    jobs = list(islice(every, last or None))
    more = next(every, None) is not None
    of_all = client.tenant is None
    answer(client, as_json, {"jobs": jobs, "more": more}, lambda: print_jobs(jobs, of_all=of_all, more=more))
