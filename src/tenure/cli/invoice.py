from pathlib import Path
from typing import Final

import click

from tenure.cli._shared import json_option, progress_bar
from tenure.model.errors import InputError, Problem

_FORMATS: Final = ("text", "json", "html", "csv", "focus")
_BY_SUFFIX: Final = {".json": "json", ".html": "html", ".htm": "html", ".csv": "csv"}


@click.command("invoice")
@click.argument("tenant")
@click.argument("source", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option("--format", "form", type=click.Choice(_FORMATS), help="Default: by --out's ending, else text.")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Write it to a file.")
@click.option("--issuer", metavar="NAME", default="", help="The pool's operator, for html and focus.")
@json_option
def command(
    tenant: str, source: Path, form: str | None, out: Path | None, issuer: str, as_json: bool
) -> None:
    """Print a tenant's invoice, or write it as HTML, CSV or FOCUS 1.2.

    DIR is the --out folder of `rehearse` or `audit`, or an evidence.zip. The default is this folder.

    \b
    Examples:
      tenure invoice research out
      tenure invoice research out --out invoice.html
      tenure invoice research out --format focus --issuer "Example Compute" --out bill.csv
    """
    from tenure.evidence.packet import Packet
    from tenure.formats.output import write_file
    from tenure.formats.spelling import quoted, suggestion
    from tenure.report.invoice_views import invoice_as, print_invoice

    form = _chosen(form, out, as_json=as_json)
    with Packet(source) as packet:
        if tenant not in packet.contract.tenants:
            remedy = suggestion(tenant, packet.contract.tenants)
            raise InputError(Problem(f"has no tenant {quoted(tenant)}", remedy, str(packet.path)))
        with progress_bar("Reading", packet.manifest.events) as advance:
            statement = packet.statement(advance)
    invoice = next(each for each in statement.invoices if each.tenant == tenant)
    if form == "text":
        print_invoice(statement, invoice)
    elif out:
        write_file(out, invoice_as(form, statement, invoice, issuer))
        click.echo(f"Wrote {click.format_filename(out)}", err=True)
    else:
        click.echo(invoice_as(form, statement, invoice, issuer).encode(), nl=False)


def _chosen(form: str | None, out: Path | None, *, as_json: bool) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} ask for different things.")
    form = "json" if as_json else form or (_BY_SUFFIX.get(out.suffix.lower()) if out else None) or "text"
    if out and form == "text":
        raise click.UsageError(
            "--out needs --format json, html, csv or focus, or a name with such an ending."
        )
    return form
