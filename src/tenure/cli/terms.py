from pathlib import Path

import click

from tenure.cli._shared import json_option, print_json
from tenure.model.errors import InputError, Problem


@click.command("terms")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--tenant", metavar="NAME", help="Only this tenant's classes, caps and reservations.")
@click.option("--html", type=click.Path(path_type=Path), metavar="FILE", help="Also write a page to print.")
@json_option
def command(file: Path, tenant: str | None, html: Path | None, as_json: bool) -> None:
    """Print the table that a tenant signs.

    FILE is a scenario or a contract. A draft shows `unstated` for each clause that it leaves open.

    \b
    Examples:
      tenure terms scenario.yaml
      tenure terms contract.yaml --tenant research --html terms.html
    """
    from tenure.formats.document import parse_document
    from tenure.formats.output import write_file
    from tenure.formats.scenario import load_contract, load_pool
    from tenure.formats.shapes import entries_of
    from tenure.formats.spelling import quoted, suggestion
    from tenure.formats.text import read_text
    from tenure.report.term_sheet import term_sheet
    from tenure.report.term_views import print_terms, terms_html

    if file.is_dir():
        drafted = not (file / "scenario.yaml").exists() and (file / "contract.yaml").exists()
        file /= "contract.yaml" if drafted else "scenario.yaml"
    contract = load_contract(file, draft=True)
    if tenant is not None and tenant not in contract.tenants:
        remedy = suggestion(tenant, contract.tenants)
        raise InputError(Problem(f"has no tenant {quoted(tenant)}", remedy, str(file)))
    has_pool = "pool" in entries_of(parse_document(read_text(file), str(file), []))
    sheet = term_sheet(contract, load_pool(file).handover if has_pool else None, tenant)
    if html:
        write_file(html, terms_html(sheet, tenant))
    if as_json:
        print_json(sheet)
    else:
        print_terms(sheet)
