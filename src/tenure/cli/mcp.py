import click

from tenure.cli._server import Server, server_options
from tenure.cli._shared import print_json
from tenure.model.errors import InputError, Problem
from tenure.model.extras import needing

_PATIENCE_S = 10
"""A model that has used up its calls is told so, and not kept waiting for the next minute."""


@click.command("mcp")
@server_options
def command(server: Server, as_json: bool) -> None:
    """Give a model tools to read, quote and propose, by MCP.

    It speaks on standard input and output. It is a client of the API with the model's token, and has no other
    power. --json lists the tools instead.

    \b
    Example, as the command that an MCP host starts:
      tenure mcp --url https://tenure.example:8642 --token-file planner.token
    """
    with needing("mcp"):
        from tenure.mcp.server import create_server, describe_tools
    from tenure.client import Client

    with Client(server.url, token_file=server.token_file, ca=server.ca, patience=_PATIENCE_S) as client:
        if as_json:
            print_json({"tools": describe_tools(create_server(client))})
            return
        if (who := client.whoami()).role != "model":
            remedy = "Make one: tenure token create NAME --role model --rails FILE"
            raise InputError(Problem(f"the token has the role {who.role}, and a model needs its own", remedy))
        create_server(client).run("stdio")
