"""The typed client: one method for each route."""

import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Final

from tenure.client import wire
from tenure.client.connection import Call
from tenure.client.errors import ClientError
from tenure.client.routes import SLOW, Routes, part
from tenure.model.rails import ProposalState
from tenure.model.statement import State

UNDER_WAY: Final = ("waiting", "running")

_POLL_SECONDS: Final = 0.25
_REPORT: Final = 5.0
_NOT_STARTED: Final = wire.Log(text="", run=0, runs=0, offset=0, more=False, live=False)


class Client(Routes):
    """A `tenure serve`, or several replicas of one.

    A refusal by the server, or no answer, raises `ClientError`. Settings that cannot be used raise
    `InputError`. Each change is sent under an idempotency `key`, which is made up unless one is given.
    """

    # Jobs.

    def submit(self, job: wire.Submission, *, key: str | None = None) -> wire.JobSummary:
        """A job that the contract refuses is an answer, in state `refused`."""
        return self._change(wire.JobSummary, "POST", self._own("jobs"), job, key)

    def jobs(self, *states: State) -> Iterator[wire.JobSummary]:
        """Newest first."""
        return self._all(wire.Page[wire.JobSummary], self._seen("jobs"), state=states or None)

    def job(self, name: str) -> wire.Job:
        return self._get(wire.Job, self._own("jobs", name))

    def wait(
        self, name: str, *, timeout: float | None = None, states: Collection[State] = UNDER_WAY
    ) -> wire.Job:
        """Until the job is in none of the `states`. Raises `TimeoutError` after `timeout` seconds."""
        began = time.monotonic()
        while (job := self.job(name)).state in states:
            spent = time.monotonic() - began
            if timeout is not None and spent >= timeout:
                raise TimeoutError(f"job {name} is still {job.state}")
            time.sleep(min(_POLL_SECONDS + spent / 50, 2))
        return job

    def why(self, name: str) -> wire.Why:
        return self._get(wire.Why, self._own("jobs", name, "why"))

    def cancel(self, name: str, *, key: str | None = None) -> wire.JobSummary:
        return self._change(wire.JobSummary, "POST", self._own("jobs", name, "cancel"), None, key)

    def accept(self, name: str, *, reject: bool = False, key: str | None = None) -> wire.JobSummary:
        """A finished job's result, as the approver that its class names."""
        body = wire.Acceptance(result="rejected" if reject else "accepted")
        return self._change(wire.JobSummary, "POST", self._own("jobs", name, "acceptance"), body, key)

    def log(self, name: str, *, worker: int = 0, offset: int = 0, limit: int | None = None) -> wire.Log:
        """One part of the last run's output, of up to `limit` bytes."""
        return self._get(wire.Log, self._own("jobs", name, "logs"), worker=worker, offset=offset, limit=limit)

    def logs(
        self, name: str, *, run: int | None = None, worker: int = 0, follow: bool = False
    ) -> Iterator[wire.Log]:
        """One run's output, in parts; by default the last run's. `follow` goes on until the job ends."""
        path, offset, over = self._own("jobs", name, "logs"), 0, False
        while True:
            try:
                log = self._get(wire.Log, path, run=run, worker=worker, offset=offset)
            except ClientError as error:
                if not follow or error.code != "no_such_run" or (over and run != 1):
                    raise
                log = _NOT_STARTED
            run, offset = log.run or run or 1, log.offset
            if log.text:
                yield log
            if log.more:
                continue
            if not follow:
                return
            if not log.live and log.run < log.runs:
                run, offset = log.run + 1, 0
            elif over:
                return
            # Once it is seen to have ended, its log is read once more.
            elif not (over := not log.live and self.job(name).state not in UNDER_WAY):
                time.sleep(_POLL_SECONDS)

    # Quotes and reservations.

    def quote_job(self, job: wire.JobQuoteRequest) -> wire.Quote:
        return self._ask(wire.Quote, Call("POST", self._own("quotes", "job"), body=job))

    def quote_reservation(self, reservation: wire.ReservationRequest) -> wire.Quote:
        return self._ask(wire.Quote, Call("POST", self._own("quotes", "reservation"), body=reservation))

    def reserve(self, reservation: wire.ReservationRequest, *, key: str | None = None) -> wire.Reservation:
        return self._change(wire.Reservation, "POST", self._own("reservations"), reservation, key)

    def reservations(self) -> Iterator[wire.Reservation]:
        return self._all(wire.Page[wire.Reservation], self._seen("reservations"))

    # Invoices.

    def invoices(self) -> Iterator[wire.InvoiceSummary]:
        return self._all(wire.Page[wire.InvoiceSummary], self._own("invoices"))

    def invoice(self, period: int | None = None) -> wire.Invoice:
        """By default the open period's."""
        return self._ask(wire.Invoice, Call("GET", self._invoice(period), timeout=SLOW))

    def invoice_as(self, form: str, period: int | None = None, *, issuer: str | None = None) -> str:
        """`form` is text, json, html, csv or focus."""
        return self._text(self._invoice(period), format=form, issuer=issuer)

    def _invoice(self, period: int | None) -> str:
        return self._own("invoices", "current" if period is None else period)

    def close_period(self, *, key: str | None = None) -> wire.Period:
        """For every tenant. Returns the period that it closed."""
        return self._change(wire.Period, "POST", "/v1/periods/close", None, key)

    def correct(
        self, period: int, correction: wire.Correction, *, key: str | None = None
    ) -> wire.InvoiceSummary:
        """Corrects a closed period by a line in the open one, whose invoice it returns."""
        path = self._own("invoices", period, "corrections")
        return self._change(wire.InvoiceSummary, "POST", path, correction, key)

    # Terms and the pool.

    def terms(self) -> wire.Terms:
        return self._get(wire.Terms, self._seen("terms"))

    def apply(self, amendment: wire.Amendment, *, key: str | None = None) -> wire.Plan:
        """An amendment that would break a promise is an answer, with `errors`."""
        call = Call("POST", "/v1/terms", body=amendment, changes=not amendment.dry_run, key=key, timeout=SLOW)
        return self._ask(wire.Plan, call)

    def status(self) -> wire.Status:
        return self._get(wire.Status, "/v1/status")

    def hosts(self) -> Iterator[wire.Host]:
        return self._all(wire.Page[wire.Host], "/v1/hosts")

    def cordon(self, host: str, cordon: wire.Cordon, *, key: str | None = None) -> wire.Host:
        return self._change(wire.Host, "PUT", f"/v1/hosts/{part(host)}/cordon", cordon, key)

    def uncordon(self, host: str, *, key: str | None = None) -> wire.Host:
        return self._change(wire.Host, "DELETE", f"/v1/hosts/{part(host)}/cordon", None, key)

    def report(self, host: str, report: wire.HostReport) -> wire.HostOrders:
        """For that host's agent. Unless the orders have changed, the answer takes about 2 s."""
        path = f"/v1/hosts/{part(host)}/reports"
        return self._ask(wire.HostOrders, Call("POST", path, body=report, timeout=_REPORT, perishes=True))

    def prerequisites(self) -> Iterator[wire.Prerequisite]:
        return self._all(wire.Page[wire.Prerequisite], "/v1/prerequisites")

    def attest(
        self, name: str, attestation: wire.Attestation, *, key: str | None = None
    ) -> wire.Prerequisite:
        path = f"/v1/prerequisites/{part(name)}/attestations"
        return self._change(wire.Prerequisite, "POST", path, attestation, key)

    def effects(self) -> Iterator[wire.Quarantine]:
        return self._all(wire.Page[wire.Quarantine], "/v1/effects")

    def resolve(self, resolution: wire.Resolution, *, key: str | None = None) -> wire.Quarantine:
        return self._change(wire.Quarantine, "POST", "/v1/resolutions", resolution, key)

    def qualify(self, request: wire.QualificationRequest, *, key: str | None = None) -> wire.Qualification:
        """Begins to move a real GPU, and returns at once."""
        return self._change(wire.Qualification, "POST", "/v1/qualifications", request, key)

    def qualifications(self) -> Iterator[wire.Qualification]:
        """Each fabric's last."""
        return self._all(wire.Page[wire.Qualification], "/v1/qualifications")

    def follow_qualification(self, begun: wire.Qualification) -> Iterator[wire.Qualification]:
        """It, and then each change to it, until it ends."""
        yield (last := begun)
        while last.state == "running":
            time.sleep(_POLL_SECONDS)
            found = next((each for each in self.qualifications() if each.fabric == begun.fabric), None)
            # Not by `began`, which moves on once a free GPU's UUID has been learnt.
            if not found or (found.gpu, found.hosts, found.by) != (begun.gpu, begun.hosts, begun.by):
                raise ClientError(
                    f"another qualification has followed this one on fabric {begun.fabric}. "
                    "The terms in force show whether this one passed"
                )
            if found != last:
                yield (last := found)

    # Evidence: the tenant's own, or with no tenant the whole pool's.

    def events(self, after: int | None = None, *, follow: bool = False) -> Iterator[wire.Event]:
        """Those numbered above `after`. `follow` waits for more for ever, resuming if it is cut off."""
        if follow:
            return self._stream(self._seen("events", "stream"), -1 if after is None else after)
        return self._all(wire.Page[wire.Event], self._seen("events"), after)

    def head(self) -> str:
        """The signed head, to keep for `tenure verify --since`."""
        return self._text(self._seen("head"))

    def export(self, path: Path | str) -> None:
        """Saves the evidence packet. It is not verified: that is for `tenure verify`."""
        self._download(self._seen("packet"), Path(path))

    def public_key(self) -> str:
        """The key that signs heads and packets, in PEM form."""
        return self._text("/v1/key")

    # Access.

    def create_token(self, request: wire.TokenRequest, *, key: str | None = None) -> wire.NewToken:
        """No secret is kept, so if the answer is lost a repeat raises an error that names the token."""
        return self._change(wire.NewToken, "POST", "/v1/tokens", request, key)

    def tokens(self) -> Iterator[wire.Token]:
        return self._all(wire.Page[wire.Token], "/v1/tokens")

    def revoke_token(self, token_id: str, *, key: str | None = None) -> wire.Token:
        return self._change(wire.Token, "DELETE", f"/v1/tokens/{part(token_id)}", None, key)

    # Models and their proposals.

    def models(self) -> Iterator[wire.Model]:
        return self._all(wire.Page[wire.Model], "/v1/models")

    def set_rails(self, model: str, rails: wire.Rails, *, key: str | None = None) -> wire.Model:
        return self._change(wire.Model, "PUT", f"/v1/models/{part(model)}/rails", rails, key)

    def rails(self) -> wire.Model:
        """A model's own."""
        return self._get(wire.Model, "/v1/rails")

    def propose(self, proposal: wire.ProposalRequest, *, key: str | None = None) -> wire.Proposal:
        path = "/v1/proposals" if proposal.move else self._own("proposals")
        return self._change(wire.Proposal, "POST", path, proposal, key)

    def proposals(self, *states: ProposalState) -> Iterator[wire.Proposal]:
        """Newest first."""
        return self._all(wire.Page[wire.Proposal], self._seen("proposals"), state=states or None)

    def proposal(self, proposal_id: str) -> wire.Proposal:
        return self._get(wire.Proposal, self._seen("proposals", proposal_id))

    def approve(self, proposal_id: str, approval: wire.Approval, *, key: str | None = None) -> wire.Proposal:
        """One that may no longer be carried out is an answer, in state `stopped`."""
        path = self._seen("proposals", proposal_id, "approval")
        return self._change(wire.Proposal, "POST", path, approval, key)

    def reject(self, proposal_id: str, rejection: wire.Rejection, *, key: str | None = None) -> wire.Proposal:
        path = self._seen("proposals", proposal_id, "rejection")
        return self._change(wire.Proposal, "POST", path, rejection, key)
