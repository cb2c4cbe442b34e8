import click

from tenure.cli._server import Server, server_options
from tenure.cli._shared import print_json


@click.command()
@server_options
def command(server: Server, as_json: bool) -> None:
    """Print the public key that checks your packets.

    Give it to your tenants once, by a route that they trust, and not with each packet. The private half is
    made on first use at ~/.config/tenure/signing-key.pem, or where TENURE_SIGNING_KEY says. With --url,
    or a server in the environment, it prints that server's key instead.

    \b
    Examples:
      tenure key > operator.pub
      tenure verify evidence.zip --key operator.pub
    """
    from tenure.evidence.keys import fingerprint, parse_public_key, public_pem, signing_key, signing_key_path

    if server.is_meant(None):
        key, where = parse_public_key(server.connect().public_key(), "the server's key"), None
    else:
        key, where = signing_key().public_key(), str(signing_key_path())
    if as_json:
        print_json(
            {"public_key": public_pem(key), "fingerprint": fingerprint(key), "private_key_file": where}
        )
    else:
        click.echo(public_pem(key), nl=False)
