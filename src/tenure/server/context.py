"""What access rules are told of a request's body."""

from contextlib import suppress

from tenure.client import wire
from tenure.formats.mig import parse_profile
from tenure.formats.spelling import SpellingError
from tenure.model.rails import Deed, Reserve, Submit
from tenure.server.access import Context


def of_job(job: wire.Submission) -> Context:
    workers = job.gpus if isinstance(job.gpus, list) else [job.gpus] * (job.workers or 1)
    shape: Context = {
        "gpus": sum(workers),
        "workers": len(workers),
        "kind": job.kind,
        "priority": job.priority,
    }
    return {**_needs(job), **shape}


def of_reservation(request: wire.ReservationRequest) -> Context:
    return {**_needs(request), "gpus": request.gpus * request.blocks, "blocks": request.blocks}


def of_proposal(request: wire.ProposalRequest) -> Context:
    if request.submit:
        return of_job(request.submit)
    return of_reservation(request.reserve) if request.reserve else {}


def of_deed(deed: Deed) -> Context:
    """The same as if whoever approves it had asked for it."""
    if not isinstance(deed, Submit | Reserve):
        return {}
    spec = deed.spec
    needs: Context = {
        "class": spec.service_class,
        "model": spec.model,
        "slice": spec.slice,
        "data": spec.data,
    }
    if isinstance(deed, Reserve):
        return {**needs, "gpus": deed.spec.gpus * deed.spec.blocks, "blocks": deed.spec.blocks}
    job = deed.spec
    return {
        **needs,
        "gpus": job.gpus,
        "workers": len(job.workers),
        "kind": job.kind,
        "priority": job.priority,
    }


def of_token(request: wire.TokenRequest) -> Context:
    return {"role": request.role, "tenant": request.tenant}


def _needs(needs: wire.Needs) -> Context:
    profile = needs.slice
    with suppress(SpellingError):
        # As the service will read it, or another spelling would get past a `forbid`.
        profile = profile and parse_profile(profile)
    return {"class": needs.service_class, "model": needs.model, "slice": profile, "data": needs.data}
