from tenure.client import wire
from tenure.server import context
from tenure.server.call import Call
from tenure.server.paging import PAGE, After, Limit, page
from tenure.server.routing import TENANT, Routes, Rule
from tenure.service.rails import desk

routes = Routes("reservations")


@routes.on("POST", f"{TENANT}/quotes/reservation", Rule("quote", slot="heavy", reads=True))
async def quote_reservation(call: Call, tenant: str, body: wire.ReservationRequest) -> wire.Quote:
    """Whether it would be sold now, and its cost."""
    await desk.check_needs(call.service, call.caller, "quote", body.service_class, body.data)
    return await call.service.quote_reservation(call.caller, tenant, body)


@routes.on(
    "POST",
    f"{TENANT}/reservations",
    Rule("reserve", context.of_reservation, status=201, errors=(409,), slot="heavy"),
)
async def reserve(call: Call, tenant: str, body: wire.ReservationRequest) -> wire.Reservation:
    """Adds a reservation to the contract. If it does not fit, the 409 gives the earliest window that does."""
    reservation = await call.service.reserve(call.caller, tenant, body)
    call.note(reservation=reservation.name)
    return reservation


@routes.on("GET", f"{TENANT}/reservations", Rule("read_reservations"))
async def list_reservations(
    call: Call, tenant: str, after: After = None, limit: Limit = PAGE
) -> wire.Page[wire.Reservation]:
    """By name, and then by time."""
    return page(await call.service.reservations(tenant), _place, after, limit)


@routes.on("GET", "/v1/reservations", Rule("read_pool"))
async def list_pool_reservations(
    call: Call, after: After = None, limit: Limit = PAGE
) -> wire.Page[wire.Reservation]:
    """By tenant, name and time."""
    return page(await call.service.reservations(None), _place, after, limit)


def _place(reservation: wire.Reservation) -> str:
    return f"{reservation.tenant}/{reservation.name} {reservation.opens.isoformat()}"
