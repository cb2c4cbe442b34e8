from tenure.client import wire
from tenure.server.call import Call
from tenure.server.routing import EITHER, Routes, Rule

routes = Routes("terms")


@routes.on("GET", f"{EITHER}/terms", Rule("read_terms"))
async def get_terms(call: Call) -> wire.Terms:
    """Those in force."""
    return await call.service.terms(call.tenant)


@routes.on("POST", "/v1/terms", Rule("apply", errors=(409,), slot="heavy", large=True))
async def apply_terms(call: Call, body: wire.Amendment) -> wire.Plan:
    """Changes the pool or the contract, unless that would break a promise. See `applied` in the answer."""
    plan = await call.service.apply(call.caller, body)
    call.note(applied=plan.applied, revision=plan.revision)
    return plan
