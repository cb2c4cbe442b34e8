import click

from tenure.cli._server import Server, answer, request, server_options


@click.command("resolve")
@click.argument("gpu")
@click.option("--fence", metavar="EVIDENCE", help="Why the call to the fabric can no longer land.")
@server_options
def command(server: Server, gpu: str, fence: str | None, as_json: bool) -> None:
    """Settle an unknown effect by hand. It takes two operators.

    The first gives the fence. The second reads it in `tenure effects`, and agrees by giving none.

    \b
    Examples:
      tenure resolve gpu-17 --fence "Fabric manager restarted at 14:02; its queue is empty"
      tenure resolve gpu-17
    """
    from tenure.client import wire
    from tenure.report.live import say

    client = server.connect()
    doubt = client.resolve(request(wire.Resolution, gpu=gpu, fence=fence))
    if fence:
        said = f"Proposed. Another operator must now run `tenure resolve` on {doubt.gpu}, with no --fence."
    else:
        said = f"Agreed. {doubt.gpu} leaves quarantine once the fabric and its host show the same."
    answer(client, as_json, doubt, lambda: say(said))
