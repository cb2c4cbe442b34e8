from pathlib import Path

import click

from tenure.cli._packets import PATH, exit_unless_verified, keys_option, verify_with_bar
from tenure.cli._server import Server, server_options
from tenure.cli._shared import print_json, progress_bar


@click.command()
@click.argument("path", metavar="[PACKET]", type=PATH, required=False)
@click.option("--tenant", metavar="NAME", help="Write this tenant's packet.")
@click.option("--out", type=PATH, metavar="PATH", help="A .zip, or a folder. Default: evidence-NAME.zip.")
@click.option("--head", is_flag=True, help="Print the signed head instead, to keep for `verify --since`.")
@keys_option
@server_options
def command(
    server: Server,
    path: Path | None,
    tenant: str | None,
    out: Path | None,
    head: bool,
    key_files: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Make one tenant's packet, which verifies alone, or fetch a server's.

    It holds that tenant's jobs, terms and invoice, and nothing of any other tenant. PACKET is an
    evidence.zip, or its folder. It is verified first, and the tenant's part is signed with your key.

    With no PACKET the server's is fetched and verified, against --key if that is given. It is the token's own
    tenant's, or for an operator or an auditor the whole pool's.

    \b
    Examples:
      tenure export out --tenant vision --out vision.zip
      tenure export vision.zip --head > january.head
      tenure export --key operator.pub --out march.zip
    """
    if server.is_meant(path, asked=bool(key_files)):
        from tenure.cli._fetching import fetch_head, fetch_packet

        if head and out:
            raise click.UsageError("--head prints the head, and takes no --out.")
        client = server.connect(tenant)
        with exit_unless_verified(as_json):
            if head:
                fetch_head(client, key_files, as_json)
            else:
                fetch_packet(client, key_files, out, as_json)
        return
    if path is None:
        raise click.UsageError("Name a PACKET, or a server by --url, TENURE_URL or TENURE_TOKEN.")
    if head == (tenant is not None) or (head and out):
        raise click.UsageError("Give either --tenant NAME, with or without --out, or --head alone.")
    with exit_unless_verified(as_json):
        if tenant is None:
            _print_head(path, as_json)
        else:
            _export(path, tenant, out, as_json)


def _print_head(path: Path, as_json: bool) -> None:
    from tenure.evidence.verify import open_to_verify

    with open_to_verify(path) as packet:
        verify_with_bar(packet, {})
        text = packet.head_text
    if as_json:
        print_json({"head": text})
    else:
        click.echo(text.encode(), nl=False)


def _export(path: Path, tenant: str, out: Path | None, as_json: bool) -> None:
    from tenure.evidence.export import PASSES, destination, export_tenant
    from tenure.evidence.keys import signing_key
    from tenure.evidence.verify import open_to_verify
    from tenure.report import words
    from tenure.report.console import console
    from tenure.report.verification import unsupported, unsupported_document

    written = destination(tenant, out)
    with (
        open_to_verify(path) as packet,
        progress_bar("Exporting", PASSES * packet.manifest.events) as advance,
    ):
        part = export_tenant(packet, tenant, written, advance)
    same_signer = packet.manifest.signer == signing_key().public_key()
    if as_json:
        print_json(
            {
                "packet": str(written),
                "tenant": tenant,
                "events": part.events,
                "total": part.scorecard.billed,
                "same_signer": same_signer,
                "unsupported_lines": unsupported_document(part, tenant),
            }
        )
        return
    held = f"{words.count(part.scorecard.jobs, 'job')}, {words.count(part.events, 'event')}"
    said = [f"Wrote {written}: tenant {tenant}, {held}, {part.provenance}."]
    said += [f"It cannot support this alone. {each}" for each in unsupported(part, tenant)]
    if not same_signer:
        said.append("It is signed with your key, which is not the one that signed the whole packet.")
    console().print("\n".join(said), soft_wrap=True)
