from pathlib import Path
from typing import TYPE_CHECKING

import click

from tenure.cli._packets import PATH
from tenure.cli._shared import json_option, print_json
from tenure.model.errors import InputError, Problem

if TYPE_CHECKING:
    from tenure.report.term_sheet import TermSheet


@click.command("terms")
@click.argument("file", type=PATH)
@click.option("--tenant", metavar="NAME", help="Only this tenant's classes, caps and reservations.")
@click.option("--out", type=PATH, metavar="FILE", help="Also write a page to print, to a .html file.")
@json_option
def command(file: Path, tenant: str | None, out: Path | None, as_json: bool) -> None:
    """Print the table that a tenant signs.

    FILE is a scenario, a contract or a packet, or the folder of one. A draft shows `unstated` for each
    clause that it leaves open.

    \b
    Examples:
      tenure terms scenario.yaml
      tenure terms evidence.zip
      tenure terms contract.yaml --tenant research --out terms.html
    """
    from tenure.formats.output import write_file
    from tenure.report.term_views import print_terms, terms_html

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--out writes a page: give it a name that ends in .html.")
    if file.is_dir():
        file = next(filter(Path.exists, (file / "scenario.yaml", file / "contract.yaml")), file)
    is_packet = file.is_dir() or file.suffix.lower() == ".zip"
    sheet = _from_packet(file, tenant) if is_packet else _from_yaml(file, tenant)
    if out:
        write_file(out, terms_html(sheet, tenant))
    if as_json:
        print_json(sheet)
        return
    print_terms(sheet)
    if out:
        click.echo(f"\nWrote {click.format_filename(out)}", err=True)


def _from_packet(path: Path, tenant: str | None) -> "TermSheet":
    from tenure.evidence.manifest import CONTRACT, MANIFEST, PACKET
    from tenure.evidence.packet import NONSENSE, Packet
    from tenure.report.term_sheet import term_sheet

    if path.is_dir() and not any((path / name).exists() for name in (PACKET, MANIFEST)):
        raise InputError(Problem(f"has no scenario.yaml, contract.yaml or {PACKET}", file=str(path)))
    with Packet(path) as packet:
        if tenant is not None:
            packet.tenant(tenant)
        try:
            return term_sheet(packet.contract, packet.pool.handover, tenant)
        except NONSENSE as error:
            raise packet.unreadable(CONTRACT, error) from None


def _from_yaml(file: Path, tenant: str | None) -> "TermSheet":
    from tenure.formats.document import parse_document
    from tenure.formats.scenario import load_contract, load_pool
    from tenure.formats.shapes import entries_of
    from tenure.formats.spelling import quoted, suggestion
    from tenure.formats.text import read_text
    from tenure.report.term_sheet import term_sheet

    contract = load_contract(file, draft=True)
    if tenant is not None and tenant not in contract.tenants:
        remedy = suggestion(tenant, contract.tenants)
        raise InputError(Problem(f"has no tenant {quoted(tenant)}", remedy, str(file)))
    has_pool = "pool" in entries_of(parse_document(read_text(file), str(file), []))
    return term_sheet(contract, load_pool(file).handover if has_pool else None, tenant)
