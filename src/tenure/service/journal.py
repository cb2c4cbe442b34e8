"""A leader's writes: events gather in a batch, and nothing rests on them until it is committed."""

from collections.abc import Collection, Iterable
from typing import Final

from tenure.drivers.protocol import Launch, Order
from tenure.engine.records import JobState
from tenure.engine.stages import Stage
from tenure.ledger import Lease, Ledger
from tenure.ledger.rows import WHOLE, Batch, JobChange, JobRow, ReplyRow
from tenure.model import events as e
from tenure.service import stored
from tenure.service.names import tenant_of
from tenure.service.records import Records

_CHANGE_A_SUMMARY: Final = frozenset({e.JobSubmitted, e.JobWaiting, e.RunStarted, e.RunEnded})


class Journal:
    def __init__(self, ledger: Ledger, lease: Lease, records: Records) -> None:
        self.ledger, self.lease, self.records = ledger, lease, records
        self.batch = Batch(lease.horizon)
        self.sizes = {WHOLE: records.size} | {name: each.size for name, each in records.accounts.items()}
        """How many events of each stream are committed."""
        self._launches: dict[str, Launch] = {}
        self._changed: dict[str, None] = {}

    def add(self, events: list[e.Event]) -> None:
        self.records.add(events, self.batch)
        for event in events:
            if type(event) in _CHANGE_A_SUMMARY:
                self._changed[stored.job_of(event) or ""] = None

    def add_job(self, name: str, launch: Launch) -> JobChange:
        """Call it once the job has been submitted. Returns how the job stands."""
        tenant, now = tenant_of(name), self.records.state.now
        self._launches[name] = launch
        self._changed.pop(name)
        change = self.standing(name)
        self.batch.jobs.append(JobRow(name, tenant, now, stored.encode(launch), *change[1:]))
        return change

    def standing(self, name: str) -> JobChange:
        """Of a job that is not over, or ended in this batch."""
        change = self.records.accounts[tenant_of(name)].change(name)
        return change or next(each for each in reversed(self.batch.changes) if each.name == name)

    def commit(self) -> None:
        batch, accounts = self.batch, self.records.accounts
        batch.horizon = self.records.state.now
        for over in batch.changes:
            self._launches.pop(over.name, None)
        batch.changes += filter(None, (accounts[tenant_of(name)].change(name) for name in self._changed))
        self.lease.commit(batch)
        self.sizes |= {row.stream: row.number + 1 for row in batch.events}
        self.batch, self._changed = Batch(batch.horizon), {}

    def keep(self, key: str, body: bytes = b"") -> None:
        """A note that is no evidence, kept as replies are: with this batch, and for 7 days.

        Its key is new, and has a colon, which no stored idempotency key has.
        """
        self.batch.replies.append(ReplyRow(key, "", self.records.state.now, body))

    def kept(self, keys: Collection[str]) -> dict[str, bytes]:
        if not keys:
            return {}
        pending = {row.key: row for row in self.batch.replies if row.key in keys}
        return {key: row.body for key, row in (self.lease.known([], keys)[1] | pending).items()}

    def fetch_launches(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self._launches]:
            self._launches |= {
                n: stored.decode_launch(body) for n, body in self.ledger.launches(missing).items()
            }

    def launch(self, name: str) -> Launch:
        self.fetch_launches([name])
        return self._launches[name]

    def order(self, job: JobState, grant: e.GrantIssued) -> Order:
        contract = self.records.state.site.contract
        terms = job.terms if job.stage is Stage.RUNNING else contract.classes[grant.service_class]
        return Order(
            grant,
            job.spec,
            self.launch(job.spec.name),
            terms,
            job.done,
            job.notice,
            job.stop,
            contract.isolates(job.spec.data),
        )
