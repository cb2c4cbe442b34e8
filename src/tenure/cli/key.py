import click

from tenure.cli._shared import json_option, print_json


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Print the public key that checks your packets.

    Give it to your tenants once, by a route that they trust, and not with each packet. The private half is
    made on first use at ~/.config/tenure/signing-key.pem, or where TENURE_SIGNING_KEY says.

    \b
    Examples:
      tenure key > operator.pub
      tenure verify evidence.zip --key operator.pub
    """
    from tenure.evidence.keys import fingerprint, public_pem, signing_key, signing_key_path

    key = signing_key().public_key()
    if as_json:
        where = str(signing_key_path())
        print_json(
            {"public_key": public_pem(key), "fingerprint": fingerprint(key), "private_key_file": where}
        )
    else:
        click.echo(public_pem(key), nl=False)
