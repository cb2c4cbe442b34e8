import click

from tenure.cli._server import Server, answer, request, server_options


@click.command("approve")
@click.argument("proposal_id", metavar="ID")
@click.option("--digest", metavar="HEX", help="As `tenure proposals ID` shows it. Without it, you are asked.")
@click.option(
    "--valid-for",
    metavar="DURATION",
    help="The time that it has to start. Default: until 1h past its predicted start.",
)
@click.option("--reject", is_flag=True, help="Reject it instead.")
@click.option("--reason", metavar="TEXT", help="Why it is rejected. The model is told.")
@server_options
def command(
    server: Server,
    proposal_id: str,
    digest: str | None,
    valid_for: str | None,
    reject: bool,
    reason: str | None,
    as_json: bool,
) -> None:
    """Approve a model's proposal, or reject it.

    You need the right to do the same thing yourself. It is checked again, and carried out at once. The exit
    status is 1 if its rails, or a prediction that has grown worse, stop it.

    \b
    Examples:
      tenure approve 5be1c07a92d4
      tenure approve 5be1c07a92d4 --reject --reason "Not during the audit"
    """
    from tenure.client import wire
    from tenure.report.live import say
    from tenure.report.live_rails import print_proposal

    if reason is not None and not reject:
        raise click.UsageError("--reason goes with --reject.")
    if reject and (digest, valid_for) != (None, None):
        raise click.UsageError("--digest and --valid-for are for an approval, and --reject is given.")
    if not reject and digest is None and as_json:
        raise click.UsageError("With --json nothing is asked, so give --digest.")
    client = server.connect()
    if reject:
        decided = client.reject(proposal_id, request(wire.Rejection, reason=reason))
        answer(client, as_json, decided, lambda: say(f"Proposal {decided.id} is rejected."))
        return
    if digest is None:
        shown = client.proposal(proposal_id)
        if shown.state == "pending":
            print_proposal(shown)
            click.confirm("\nApprove exactly this?", abort=True)
        digest = shown.digest
    decided = client.approve(proposal_id, request(wire.Approval, digest=digest, valid_for=valid_for))
    went_on = decided.state in ("underway", "done")
    said = (
        f"Approved, and {decided.state}. {decided.summary}."
        if went_on
        else f"Not carried out: {decided.cause}."
    )
    answer(client, as_json, decided, lambda: say(said))
    if not went_on:
        raise click.exceptions.Exit(1)
