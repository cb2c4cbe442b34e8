import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import click

from tenure.cli._server import Server, answer, key_option, request, server_options
from tenure.cli._shared import progress_bar

if TYPE_CHECKING:
    from tenure.client import Client

_FORMATS: Final = ("text", "json", "html", "csv", "focus")
_BY_SUFFIX: Final = {".json": "json", ".html": "html", ".htm": "html", ".csv": "csv"}


@click.command("invoice")
@click.argument("tenant", required=False)
@click.argument("source", metavar="[PACKET]", type=click.Path(path_type=Path), required=False)
@click.option("--format", "form", type=click.Choice(_FORMATS), help="Default: by --out's ending, else text.")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Write it to a file.")
@click.option("--issuer", metavar="NAME", default="", help="The pool's operator, for html and focus.")
@click.option("--period", type=click.IntRange(1), metavar="N", help="The server's. Default: the open one.")
@click.option("--list", "listing", is_flag=True, help="List the server's periods, with their totals.")
@click.option("--close", is_flag=True, help="Close the open period, for every tenant and for good.")
@click.option("--correct", "amount", metavar="AMOUNT", help="Correct a closed --period. Negative: a credit.")
@click.option("--reason", metavar="TEXT", help="For --correct. The tenant sees it.")
@key_option
@server_options
def command(
    server: Server,
    tenant: str | None,
    source: Path | None,
    form: str | None,
    out: Path | None,
    issuer: str,
    as_json: bool,
    **live: Any,
) -> None:
    """Print a tenant's invoice, or write it as HTML, CSV or FOCUS 1.2.

    PACKET is an evidence.zip, or its folder. With none it asks the server, if one is given or set in the
    environment, and else reads this folder. TENANT defaults to the token's own, or to a zip's only tenant.

    \b
    Examples:
      tenure invoice research out
      tenure invoice research out --format focus --issuer "Example Compute" --out bill.csv
      tenure invoice --period 3 --out invoice.html
      tenure invoice --close
      tenure invoice research --period 3 --correct -120.50 --reason "Outage of 4 March"
    """
    if tenant and source is None and tenant.lower().endswith(".zip") and Path(tenant).is_file():
        source, tenant = Path(tenant), None
    given = {name for name, value in live.items() if value not in (None, False)}
    _check(given, tenant, writes=bool(form or out or issuer))
    form = _chosen(form, out, as_json=as_json)
    if not server.is_meant(source, here=tenant is not None, asked=bool(given)):
        if tenant is None and source is None:
            raise click.UsageError("Name a TENANT, or a server by --url, TENURE_URL or TENURE_TOKEN.")
        _from_packet(tenant, source or Path(), form, out, issuer)
        return
    client = server.connect(tenant)
    if client.tenant is None and "close" not in given:
        raise click.UsageError("Name a TENANT: this token belongs to none.")
    if given <= {"period"}:
        written = client.invoice_as(form, live["period"], issuer=issuer or None)
        _write(written, out, for_reading=form == "text")
    else:
        _manage(client, as_json, **live)


def _check(given: set[str], tenant: str | None, *, writes: bool) -> None:
    if given & {"amount", "reason"}:
        if given - {"key"} != {"amount", "reason", "period"} or writes:
            raise click.UsageError("Give --correct, --reason and --period together, and alone.")
    elif "close" in given:
        if given - {"key"} != {"close"} or writes or tenant:
            raise click.UsageError("Give --close alone: it closes the open period of every tenant.")
    elif "key" in given:
        raise click.UsageError("--idempotency-key is for --close and --correct.")
    elif "listing" in given and (writes or "period" in given):
        raise click.UsageError("Give --list alone, or with --json.")


def _chosen(form: str | None, out: Path | None, *, as_json: bool) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} ask for different things.")
    form = "json" if as_json else form or (_BY_SUFFIX.get(out.suffix.lower()) if out else None) or "text"
    if out and form == "text":
        raise click.UsageError(
            "--out needs --format json, html, csv or focus, or a name with such an ending."
        )
    return form


def _from_packet(tenant: str | None, source: Path, form: str, out: Path | None, issuer: str) -> None:
    from tenure.evidence.packet import Packet
    from tenure.report.invoice_views import invoice_as, print_invoice

    with Packet(source) as packet:
        tenant = packet.tenant(tenant).name
        with progress_bar("Reading", packet.manifest.events) as advance:
            statement = packet.statement(advance)
    invoice = next(each for each in statement.invoices if each.tenant == tenant)
    if form == "text":
        print_invoice(statement, invoice)
    else:
        _write(invoice_as(form, statement, invoice, issuer), out)


def _write(written: str, out: Path | None, *, for_reading: bool = False) -> None:
    from tenure.formats.output import write_file
    from tenure.report.words import printable

    if out:
        write_file(out, written)
        click.echo(f"Wrote {click.format_filename(out)}", err=True)
    else:
        shown = for_reading or sys.stdout.isatty()
        click.echo((printable(written.replace("\r\n", "\n")) if shown else written).encode(), nl=False)


def _manage(
    client: "Client", as_json: bool, *, listing: bool, close: bool, key: str | None, **asked: Any
) -> None:
    from tenure.client import wire
    from tenure.report.live import say, when
    from tenure.report.live_terms import print_invoices, total

    if listing:
        invoices = list(client.invoices())
        answer(client, as_json, {"invoices": invoices}, lambda: print_invoices(invoices))
    elif close:
        period = client.close_period(key=key)
        said = f"Closed period {period.number}, from {when(period.start)} to {when(period.end)} UTC."
        answer(client, as_json, period, lambda: say(said))
    else:
        correction = request(wire.Correction, amount=asked["amount"], reason=asked["reason"])
        invoice = client.correct(asked["period"], correction, key=key)
        said = (
            f"Corrected period {asked['period']} of {invoice.tenant} by {correction.amount}. "
            f"The line is in period {invoice.period.number}, whose total is now {total(invoice)}."
        )
        answer(client, as_json, invoice, lambda: say(said))
