"""The term sheet, at the terminal and as a page to print and sign."""

from typing import Final

from rich.table import Column

from tenure.report.console import console, figures, heading, styled, table, verdict
from tenure.report.marks import Tone
from tenure.report.page import render
from tenure.report.term_sheet import CLAUSES, TenantTerms, TermSheet
from tenure.report.words import UNSTATED, count, some

_LABEL_WIDTH: Final = 20
_CLASS_WIDTH: Final = 28

_TENANT_COLUMNS: Final = ("Most GPUs", "Most borrowed", "Most lent", "Weight")


def print_terms(sheet: TermSheet) -> None:
    out = console()
    names = list(sheet.classes)
    abreast = max(1, (out.width - _LABEL_WIDTH) // _CLASS_WIDTH)
    for first in range(0, len(names), abreast):
        shown = names[first : first + abreast]
        columns = (Column(name, overflow="fold", header_style="bold not dim") for name in shown)
        classes = table(Column("Class", no_wrap=True, style="dim"), *columns)
        for key, label in CLAUSES.items():
            said = (sheet.classes[name][key] for name in shown)
            classes.add_row(label, *(verdict(Tone.UNKNOWN, s) if s == UNSTATED else s for s in said))
        if first:
            out.print()
        out.print(classes)

    tenants = [(each.name, ", ".join(each.classes), *_limits(each)) for each in sheet.tenants]
    out.print(heading("Tenants"), table("Tenant", "Classes", *map(figures, _TENANT_COLUMNS), rows=tenants))
    if held := [
        (own.name, tenant.name, own.service_class, own.holds, own.window)
        for tenant in sheet.tenants
        for own in tenant.reservations
    ]:
        out.print(
            heading("Reservations", "UTC"), table("Name", "Tenant", "Class", "Holds", "Window", rows=held)
        )
    if sheet.data:
        out.print(heading("Data classes"), table("", "", rows=sheet.data.items()))
    out.print(
        heading("Notes"), table("", "", rows=((f"{n}.", note) for n, note in enumerate(sheet.notes, 1)))
    )
    if sheet.unstated:
        out.print(styled(f"\n{_draft(sheet)}", "yellow"))


def terms_html(sheet: TermSheet, tenant: str | None) -> str:
    return render(
        "terms.html",
        sheet=sheet,
        tenant=tenant,
        draft=_draft(sheet) if sheet.unstated else None,
        limits=_limits,
        CLAUSES=CLAUSES,
        TENANT_COLUMNS=_TENANT_COLUMNS,
    )


def _limits(tenant: TenantTerms) -> list[str]:
    limits = (tenant.max_gpus, tenant.max_borrowed, tenant.max_lent, tenant.weight)
    return ["no cap" if limit is None else f"{limit:,}" for limit in limits]


def _draft(sheet: TermSheet) -> str:
    unstated = count(len(sheet.unstated), "clause is", "clauses are")
    return f"A draft: {unstated} unstated, and so not promised ({some(sheet.unstated, 12)})."
