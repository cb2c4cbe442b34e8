"""One tenant's stream, and all that follows from it.

Whatever a tenant is told of its jobs and bills is made from this stream, so it can hold nothing of another's.
"""

from collections import Counter

from tenure.accounting import Accountant
from tenure.evidence.tenant_events import View
from tenure.ledger.rows import Batch, EventRow, JobChange, LineRow
from tenure.model import events as e
from tenure.model.statement import InvoiceLine, JobRecord
from tenure.model.time import Instant
from tenure.service import stored


class Account:
    def __init__(self, name: str) -> None:
        self.name, self.view = name, View(name)
        self.accountant = Accountant(keep=False, sink=self._job_is_over, lending=False, lines=self._bill)
        self.size = 0
        self.unfinished = 0
        self.lines: Counter[int] = Counter()
        """How many lines of each period's invoice are final."""
        self.broken: Counter[str] = Counter()
        """Promises that were broken to jobs which are over."""
        self._at: Instant = 0
        self._batch: Batch | None = None

    def add(self, event: e.Event, batch: Batch | None) -> None:
        """Without a batch, the event and all that follows from it are stored already."""
        self._batch, self._at = batch, event.at
        if batch:
            batch.events.append(EventRow(self.name, self.size, stored.job_of(event), stored.encode(event)))
        self.size += 1
        self.unfinished += type(event) is e.JobSubmitted
        self.accountant.record(event)
        self._batch = None

    def change(self, job: str) -> JobChange | None:
        """How a job stands, unless it is over."""
        if not (story := self.accountant.peek(job)):
            return None
        started = story.runs[0].started.at if story.runs else None
        ended = story.runs[-1].end if story.state == "finished" else None
        refusal = story.refusal if story.state == "waiting" else None
        summary = stored.summary(story.spec, story.state, story.submitted, started, ended, refusal)
        return JobChange(job, story.state, stored.encode(summary), None)

    def _job_is_over(self, job: JobRecord) -> None:
        self.view.forget(job.spec.name)
        self.unfinished -= 1
        self.broken.update(each.promise for each in job.broken)
        if self._batch:
            summary = stored.summary_of(job, dropped=self._at)
            record = stored.encode(stored.job_document(job, summary))
            self._batch.changes.append(JobChange(job.spec.name, job.state, stored.encode(summary), record))

    def _bill(self, tenant: str, period: int, line: InvoiceLine) -> None:
        self.lines[period] += 1
        if self._batch:
            self._batch.lines.append(LineRow(tenant, period, stored.encode(line)))
