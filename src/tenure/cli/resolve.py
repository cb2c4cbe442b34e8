import click

from tenure.cli._server import Server, answer, request, server_options


@click.command("resolve")
@click.argument("gpu")
@click.option("--fence", metavar="EVIDENCE", help="Why the call to the fabric can no longer land.")
@click.option("--approve", metavar="EVIDENCE", help="Approve only if the fence is still this one.")
@server_options
def command(server: Server, gpu: str, fence: str | None, approve: str | None, as_json: bool) -> None:
    """Settle an unknown effect by hand. It takes two operators.

    The first gives the fence: the sender is dead or its key revoked, and the Director has restarted or holds
    no pending call. The second reads it in `tenure effects`, and approves by giving none.

    \b
    Examples:
      tenure resolve gpu-17 --fence "Key tenure-ops1-4121-9f3a61c2 revoked; Director restarted at 14:02"
      tenure resolve gpu-17
    """
    from tenure.client import wire
    from tenure.report.live import say
    from tenure.report.live_effects import print_doubt

    # A blank one would approve, and the placeholder is what `effects` prints.
    if fence is not None and fence.strip() in ("", "EVIDENCE"):
        raise click.BadParameter("say what was done to fence the call", param_hint="--fence")
    client = server.connect()
    doubt = client.resolve(request(wire.Resolution, gpu=gpu, fence=fence, approves=approve))

    def show() -> None:
        say("Proposed. Nothing changes until a second operator approves." if fence else "Approved.", "")
        print_doubt(doubt)

    answer(client, as_json, doubt, show)
