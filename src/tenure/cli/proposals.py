from itertools import islice
from typing import get_args

import click

from tenure.cli._server import Server, answer, server_options, tenant_option
from tenure.model.rails import ProposalState


@click.command("proposals")
@click.argument("proposal_id", metavar="[ID]", required=False)
@click.option(
    "--state", "states", type=click.Choice(get_args(ProposalState)), multiple=True, help="Repeatable."
)
@click.option(
    "--last", type=click.IntRange(0, 10**9), metavar="N", default=50, help="Default: 50. 0 lists all."
)
@tenant_option
@server_options
def command(
    server: Server,
    proposal_id: str | None,
    states: tuple[ProposalState, ...],
    last: int,
    tenant: str | None,
    as_json: bool,
) -> None:
    """List what models have proposed, or show one with its predicted effect.

    \b
    Examples:
      tenure proposals --state pending
      tenure proposals 5be1c07a92d4
    """
    from tenure.report.live import say
    from tenure.report.live_rails import print_proposal, print_proposals

    if proposal_id is not None and states:
        raise click.UsageError("--state is for the list, and a proposal is named.")
    client = server.connect(tenant)
    if proposal_id is None:
        every = client.proposals(*states)
        some = list(islice(every, last or None))
        more = next(every, None) is not None
        answer(client, as_json, {"proposals": some, "more": more}, lambda: print_proposals(some, more=more))
        return
    found = client.proposal(proposal_id)

    def show() -> None:
        print_proposal(found)
        if found.state == "pending":
            say("", f"To approve exactly this: tenure approve {found.id} --digest {found.digest}")

    answer(client, as_json, found, show)
