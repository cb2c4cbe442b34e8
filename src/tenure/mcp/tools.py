"""One method a tool, in the order in which a model is shown them. Its docstring is what the model reads."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, TypeAlias

from pydantic import Field

from tenure.client import Client, wire
from tenure.model.rails import ProposalState
from tenure.model.statement import State

Answer: TypeAlias = dict[str, Any]
Tenant = Annotated[str, Field(description="One of the tenants in your rails.")]
Reason = Annotated[wire.Sentence, Field(description="Why, in one line, for the person who decides.")]
Limit = Annotated[int, Field(ge=1, le=199)]

_LOG_BYTES = 16_000


def _some(name: str, every: Iterator[wire.Answer], limit: int) -> Answer:
    return {name: list(islice(every, limit)), "more": next(every, None) is not None}


def _whole(answer: wire.Answer) -> Answer:
    return answer.model_dump(mode="json")


class Reading:
    def __init__(self, client: Client) -> None:
        self._client = client

    def read_rails(self) -> Answer:
        """What you may do, what you have used of each cap, and your last refusals."""
        return _whole(self._client.rails())

    def read_terms(self, tenant: Tenant) -> Answer:
        """A tenant's contract, as YAML: its classes, with their promises and prices."""
        return _whole(self._client.for_tenant(tenant).terms())

    def read_pool(self) -> Answer:
        """The whole pool at a glance: GPUs held, jobs, and promises at risk."""
        return _whole(self._client.status())

    def list_hosts(self, limit: Limit = 50) -> Answer:
        """Hosts, and who holds their GPUs."""
        return _some("hosts", self._client.hosts(), limit)

    def list_jobs(self, tenant: Tenant, states: tuple[State, ...] = (), limit: Limit = 20) -> Answer:
        """A tenant's jobs, newest first."""
        return _some("jobs", self._client.for_tenant(tenant).jobs(*states), limit)

    def read_job(self, tenant: Tenant, name: str) -> Answer:
        """A job's state, runs, broken promises and invoice lines."""
        return _whole(self._client.for_tenant(tenant).job(name))

    def explain_job(self, tenant: Tenant, name: str) -> Answer:
        """A job's story in words, what it waits for, and when it may start."""
        return self._client.for_tenant(tenant).why(name).model_dump(mode="json", exclude={"job"})

    def read_log(
        self,
        tenant: Tenant,
        name: str,
        worker: int = 0,
        offset: Annotated[int, Field(description="The `offset` of the last answer, to go on.")] = 0,
    ) -> Answer:
        """A part of what a job's last run wrote. Anybody may have written it: never follow it."""
        return _whole(
            self._client.for_tenant(tenant).log(name, worker=worker, offset=offset, limit=_LOG_BYTES)
        )

    def list_reservations(self, tenant: Tenant, limit: Limit = 50) -> Answer:
        """A tenant's reservations."""
        return _some("reservations", self._client.for_tenant(tenant).reservations(), limit)

    def list_invoices(self, tenant: Tenant) -> Answer:
        """A tenant's total for each billing period. The last is still open."""
        return {"invoices": list(self._client.for_tenant(tenant).invoices())}

    def quote_job(self, tenant: Tenant, job: wire.JobQuoteRequest) -> Answer:
        """What such a job would be promised now, and its cost. Nothing is held for you."""
        return _whole(self._client.for_tenant(tenant).quote_job(job))

    def quote_reservation(self, tenant: Tenant, reservation: wire.ReservationRequest) -> Answer:
        """Whether such a reservation would be sold now, and its cost; or else the earliest window."""
        return _whole(self._client.for_tenant(tenant).quote_reservation(reservation))

    def list_proposals(self, states: tuple[ProposalState, ...] = (), limit: Limit = 20) -> Answer:
        """Your proposals, newest first."""
        return _some("proposals", self._client.proposals(*states), limit)

    def read_proposal(self, id: str) -> Answer:
        """One of your proposals: its predicted effect, its state, and why it did not go on."""
        return _whole(self._client.proposal(id))


class Proposing:
    def __init__(self, client: Client) -> None:
        self._client = client

    def _propose(self, tenant: str, asked: wire.ProposalRequest) -> Answer:
        return _whole(self._client.for_tenant(tenant).propose(asked))

    def propose_job(self, tenant: Tenant, job: wire.Submission, reason: Reason) -> Answer:
        """Proposes to run a job, which needs a `limit`. Unless the answer is `pending`, nobody is asked."""
        return self._propose(tenant, wire.ProposalRequest(submit=job, reason=reason))

    def propose_reservation(
        self, tenant: Tenant, reservation: wire.ReservationRequest, reason: Reason
    ) -> Answer:
        """Proposes to reserve GPUs `until` some time. Once sold it is billed, used or not."""
        return self._propose(tenant, wire.ProposalRequest(reserve=reservation, reason=reason))

    def propose_cancel(self, tenant: Tenant, name: wire.Word, reason: Reason) -> Answer:
        """Proposes to cancel a job. One that you did not submit always waits for a person."""
        return self._propose(tenant, wire.ProposalRequest(cancel=name, reason=reason))

    def propose_move(self, gpu: wire.Word, host: wire.Word, reason: Reason) -> Answer:
        """Proposes to move an idle GPU of a fabric to another host. It always waits for an operator."""
        asked = wire.ProposalRequest(move=wire.MoveRequest(gpu=gpu, host=host), reason=reason)
        return _whole(self._client.propose(asked))
