from tenure.client import wire
from tenure.server.call import Call
from tenure.server.paging import PAGE, After, Limit, page
from tenure.server.routing import Routes, Rule

routes = Routes("pool")


@routes.on("GET", "/v1/status", Rule("read_pool"))
async def get_status(call: Call) -> wire.Status:
    """The pool at a glance."""
    return await call.service.status()


@routes.on("GET", "/v1/hosts", Rule("read_pool"))
async def list_hosts(call: Call, after: After = None, limit: Limit = PAGE) -> wire.Page[wire.Host]:
    """By name."""
    return page(await call.service.hosts(), lambda each: each.name, after, limit)


@routes.on("PUT", "/v1/hosts/{host}/cordon", Rule("cordon", errors=(409,)))
async def cordon_host(call: Call, host: str, body: wire.Cordon) -> wire.Host:
    """Closes it to new work. What runs there goes on."""
    return await call.service.cordon(call.caller, host, body)


@routes.on("DELETE", "/v1/hosts/{host}/cordon", Rule("uncordon", errors=(409,)))
async def uncordon_host(call: Call, host: str) -> wire.Host:
    """Opens it to new work again."""
    return await call.service.uncordon(call.caller, host)


@routes.on("POST", "/v1/hosts/{host}/reports", Rule("report", reads=True))
async def report_host(call: Call, host: str, body: wire.HostReport) -> wire.HostOrders:
    """From its agent. The answer waits up to 2 s for orders other than those that the report names."""
    return await call.service.report(host, body)


@routes.on("GET", "/v1/prerequisites", Rule("read_pool"))
async def list_prerequisites(
    call: Call, after: After = None, limit: Limit = PAGE
) -> wire.Page[wire.Prerequisite]:
    """By name."""
    return page(await call.service.prerequisites(), lambda each: each.name, after, limit)


@routes.on("POST", "/v1/prerequisites/{prerequisite}/attestations", Rule("attest", errors=(409,)))
async def attest_prerequisite(call: Call, prerequisite: str, body: wire.Attestation) -> wire.Prerequisite:
    """Says that it holds, or has failed."""
    call.note(standing=body.standing)
    return await call.service.attest(call.caller, prerequisite, body)


@routes.on("GET", "/v1/effects", Rule("read_pool"))
async def list_effects(call: Call, after: After = None, limit: Limit = PAGE) -> wire.Page[wire.Quarantine]:
    """Quarantined GPUs and their unknown effects, by GPU."""
    return page(await call.service.doubts(), lambda each: each.gpu, after, limit)


@routes.on("POST", "/v1/resolutions", Rule("resolve", errors=(404, 409)))
async def resolve_effect(call: Call, body: wire.Resolution) -> wire.Quarantine:
    """One operator gives the fence, and another confirms it."""
    call.note(gpu=body.gpu)
    return await call.service.resolve(call.caller, body)


@routes.on("POST", "/v1/qualifications", Rule("qualify", status=202, errors=(409,)))
async def begin_qualification(call: Call, body: wire.QualificationRequest) -> wire.Qualification:
    """Begins to move an idle GPU between two cordoned hosts, there and back. A pass changes the terms."""
    call.note(gpu=body.gpu)
    return await call.service.qualify(call.caller, body)


@routes.on("GET", "/v1/qualifications", Rule("qualify"))
async def list_qualifications(
    call: Call, after: After = None, limit: Limit = PAGE
) -> wire.Page[wire.Qualification]:
    """Each fabric's last, by fabric."""
    return page(await call.service.qualifications(), lambda each: each.fabric, after, limit)
