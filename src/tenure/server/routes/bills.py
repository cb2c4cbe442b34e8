import asyncio
from typing import Annotated, Final, Literal

from fastapi import Path, Query
from starlette.responses import Response

from tenure.client import wire
from tenure.report.invoice_views import invoice_as
from tenure.server.call import Call
from tenure.server.downloads import attachment
from tenure.server.paging import PAGE, After, Limit, page
from tenure.server.routing import TENANT, Routes, Rule

routes = Routes("invoices")

_FILES: Final = {
    "text": ("text/plain", "txt"),
    "html": ("text/html", "html"),
    "csv": ("text/csv", "csv"),
    "focus": ("text/csv", "focus.csv"),
}


@routes.on("GET", f"{TENANT}/invoices", Rule("read_invoices"))
async def list_invoices(
    call: Call, tenant: str, after: After = None, limit: Limit = PAGE
) -> wire.Page[wire.InvoiceSummary]:
    """One for each period, oldest first."""
    return page(await call.service.invoices(tenant), lambda each: str(each.period.number), after, limit)


@routes.on(
    "GET",
    f"{TENANT}/invoices/{{period}}",
    Rule("read_invoices", slot="heavy", gives=("text/plain", "text/html", "text/csv")),
)
async def get_invoice(
    call: Call,
    tenant: str,
    period: Annotated[
        str, Path(pattern="^(current|[1-9][0-9]{0,8})$", description="A number, or `current`.")
    ],
    form: Annotated[Literal["json", "text", "html", "csv", "focus"], Query(alias="format")] = "json",
    issuer: Annotated[
        str, Query(max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$", description="For html and focus.")
    ] = "",
    lines: Annotated[
        Literal["all", "summed"],
        Query(description="For json. `summed` adds like lines up, and names a job only for work done again."),
    ] = "all",
) -> wire.Invoice:
    """`focus` is FOCUS 1.2."""
    number = None if period == "current" else int(period)
    if form == "json":
        return await call.service.invoice(tenant, number, summed=lines == "summed")
    statement, invoice = await call.service.statement(tenant, number)
    text = await asyncio.to_thread(invoice_as, form, statement, invoice, issuer.strip())
    media_type, ending = _FILES[form]
    headers = attachment(f"invoice-{tenant}-{period}.{ending}")
    # The annotation is for OpenAPI. FastAPI sends a Response as it is.
    return Response(text, headers=headers, media_type=media_type)  # type: ignore[return-value]


@routes.on("POST", f"{TENANT}/invoices/{{period}}/corrections", Rule("correct", status=201, errors=(409,)))
async def correct_invoice(
    call: Call, tenant: str, period: Annotated[int, Path(ge=1, lt=10**9)], body: wire.Correction
) -> wire.InvoiceSummary:
    """A closed invoice never changes: this adds a line to the open one, and answers with that."""
    call.note(amount=body.amount)
    return await call.service.correct(call.caller, tenant, period, body)


@routes.on("POST", "/v1/periods/close", Rule("close_period", errors=(409,)))
async def close_period(call: Call) -> wire.Period:
    """Closes every tenant's invoice now, and opens the next period."""
    return await call.service.close_period(call.caller)
