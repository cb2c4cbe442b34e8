from typing import Annotated

from fastapi import Query

from tenure.client import wire
from tenure.model.statement import State
from tenure.server import context
from tenure.server.call import Call
from tenure.server.paging import PAGE, After, Limit
from tenure.server.routing import EITHER, TENANT, Routes, Rule
from tenure.service.rails import desk

routes = Routes("jobs")

_JOB = f"{TENANT}/jobs/{{name}}"


@routes.on("POST", f"{TENANT}/jobs", Rule("submit", context.of_job, status=201, errors=(409,)))
async def submit_job(call: Call, body: wire.Submission) -> wire.JobSummary:
    """Answers once the job is in the ledger. One that the contract refuses has the state `refused`."""
    job = await call.service.submit(call.caller, call.path_params["tenant"], body)
    call.note(job=job.name, state=job.state)
    return job


@routes.on("GET", f"{EITHER}/jobs", Rule("read_jobs"))
async def list_jobs(
    call: Call, state: Annotated[tuple[State, ...], Query()] = (), after: After = None, limit: Limit = PAGE
) -> wire.Page[wire.JobSummary]:
    """Newest first."""
    return await call.service.jobs(call.tenant, sorted(set(state)), after, limit)


@routes.on("GET", _JOB, Rule("read_jobs"))
async def get_job(call: Call, tenant: str, name: str) -> wire.Job:
    """Its stages, runs, broken promises and invoice lines."""
    return await call.service.job(tenant, name)


@routes.on("GET", f"{_JOB}/why", Rule("read_jobs", slot="heavy"))
async def explain_job(call: Call, tenant: str, name: str) -> wire.Why:
    """Its story so far, and what it waits for."""
    return await call.service.why(call.caller, tenant, name)


@routes.on("GET", f"{_JOB}/logs", Rule("read_logs"))
async def get_log(
    call: Call,
    tenant: str,
    name: str,
    run: Annotated[int | None, Query(ge=1, le=1 << 31, description="By default, the last.")] = None,
    worker: Annotated[int, Query(ge=0, le=1023)] = 0,
    offset: Annotated[int, Query(ge=0, le=1 << 52, description="In bytes.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1 << 22, description="In bytes.")] = 1 << 18,
) -> wire.Log:
    """A part of what one worker has written."""
    await desk.check_log(call.service, call.caller, tenant, name)
    return await call.service.logs(tenant, name, run, worker, offset, limit)


@routes.on("POST", f"{_JOB}/cancel", Rule("cancel", errors=(409,)))
async def cancel_job(call: Call, tenant: str, name: str) -> wire.JobSummary:
    """Takes it out of the queue, or stops it."""
    return await call.service.cancel(call.caller, tenant, name)


@routes.on("POST", f"{_JOB}/acceptance", Rule("accept", errors=(409,)))
async def accept_job(call: Call, tenant: str, name: str, body: wire.Acceptance) -> wire.JobSummary:
    """Accepts or rejects a finished job. Only the approver that its class names may."""
    call.note(result=body.result)
    return await call.service.accept(call.caller, tenant, name, body)


@routes.on("POST", f"{TENANT}/quotes/job", Rule("quote", slot="heavy", reads=True))
async def quote_job(call: Call, tenant: str, body: wire.JobQuoteRequest) -> wire.Quote:
    """What such a job would be promised now, and its cost."""
    await desk.check_needs(call.service, call.caller, "quote", body.service_class, body.data)
    return await call.service.quote_job(call.caller, tenant, body)
