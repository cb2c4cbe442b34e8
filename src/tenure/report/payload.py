"""What the report's scripts draw from. `static/payload.js` reads it, and names the fields of each row.

Times count from the period's start. Words repeat, so a row holds a number in `texts` in place of each.
"""

import gzip
from base64 import b64encode
from collections.abc import Iterator, Sequence

import msgspec

from tenure.model.device import device_of, share
from tenure.model.events import Ending
from tenure.model.pool import Pool
from tenure.model.statement import Invoice, JobRecord, Kind, Run, Statement, Verdict
from tenure.model.time import Instant
from tenure.report.invoice import item
from tenure.report.lanes import Band, Lanes
from tenure.report.reading import Reading
from tenure.report.story import Line, size
from tenure.report.words import printable, some

_Row = tuple[object, ...]


def payload(pool: Pool, statement: Statement, jobs: Sequence[JobRecord], reading: Reading) -> str:
    """Compressed JSON in base64. `jobs` are the statement's first, and the timeline ends with them."""
    document = Packer(statement, jobs, reading).pack(pool)
    return b64encode(gzip.compress(msgspec.json.encode(document), compresslevel=4, mtime=0)).decode()


class _Texts(dict[str | None, int]):
    def __missing__(self, text: str | None) -> int:
        number = self[text] = len(self)
        return number


class Packer:
    def __init__(self, statement: Statement, jobs: Sequence[JobRecord], reading: Reading) -> None:
        self._statement = statement
        self._jobs = jobs
        self._reading = reading
        self._numbers: dict[str | None, int] = {job.spec.name: index for index, job in enumerate(jobs)}
        self._texts = _Texts({None: 0})
        left_out = statement.jobs[len(jobs) :]
        self._end = left_out[0].submitted if left_out else statement.end

    def pack(self, pool: Pool) -> dict[str, object]:
        lanes = Lanes(pool)
        return {
            "start": self._statement.start,
            "length": self._time(self._end),
            "gpus": pool.gpus,
            "bounds": self._bounds(),
            "runs": list(self._runs(lanes)),
            "lanes": [
                *zip(map(printable, lanes.index), map(printable, lanes.domains), lanes.rows, strict=True)
            ],
            "closures": list(self._closures(pool, lanes)),
            "pooled": list(self._pooled()),
            "waits": [wait for job in self._jobs for wait in self._waits(job)],
            "jobs": [self._job(job) for job in self._jobs],
            "invoices": [self._invoice(invoice) for invoice in self._statement.invoices],
            "texts": [text and printable(text) for text in self._texts],
        }

    def _time(self, at: Instant | None) -> int:
        """What has not ended lasts until the timeline does."""
        return (self._end if at is None else at) - self._statement.start

    def _bounds(self) -> list[_Row]:
        """The first and last events, which a reservation's charge cites."""
        last = (self._statement.events - 1, self._time(self._statement.end), "The billed period closed.")
        return [(0, 0, "The billed period opened."), *([last] if self._statement.closed else [])]

    def _runs(self, lanes: Lanes) -> Iterator[_Row]:
        runs = [(index, run) for index, job in enumerate(self._jobs) for run in job.runs]
        had: dict[int, list[Band]] = {}
        for index, run in sorted(runs, key=lambda each: (each[1].start, self._time(each[1].end))):
            had[index] = lanes.seat(run, had.get(index, ()))
            yield self._run(index, run, had[index])

    def _run(self, job: int, run: Run, bands: list[Band]) -> _Row:
        time, texts = self._time, self._texts
        return (
            job,
            time(run.start),
            time(self._statement.end if run.end is None else run.end),
            sum(run.hosts.values()) * float(share(run.model)),
            texts[run.service_class],
            texts[run.reservation],
            texts[run.ended],
            time(run.notice.at) if run.notice else None,
            Verdict.BROKEN in (run.start_verdict, run.topology_verdict, run.preemption_verdict),
            [(texts[s.kind], time(s.start), time(s.end)) for s in run.spans if s.kind is not Kind.USEFUL],
            bands,
        )

    def _waits(self, job: JobRecord) -> Iterator[_Row]:
        since = None if job.state == "refused" else job.lined_up
        spans = []
        for run in job.runs:
            spans.append((since, run.start))
            since = run.end if run.ended in (Ending.PREEMPTED, Ending.FAULT) else None
        story = self._reading.stories.lines.get(job.spec.name)
        spans.append((since, story[-1].at if story and job.state != "waiting" else self._end))
        gpus = job.spec.gpus * float(share(device_of(job.spec.model or "", job.spec.slice)))
        return ((self._time(a), self._time(b), gpus) for a, b in spans if a is not None and a < b)

    def _closures(self, pool: Pool, lanes: Lanes) -> Iterator[_Row]:
        planned = [(host, each.opens, each.closes) for each in pool.maintenance for host in each.hosts]
        for why, closures in (("maintenance", planned), ("down", self._reading.outages)):
            for host, since, until in closures:
                if host in lanes.index:
                    yield lanes.index[host], self._time(since), self._time(until), why

    def _pooled(self) -> Iterator[_Row]:
        texts = self._texts
        for gpu in self._reading.fabrics.gpus.values():
            states = [
                (
                    self._time(s.at),
                    texts[s.allocation],
                    texts[s.attachment],
                    self._numbers.get(s.job),
                    s.known,
                )
                for s in gpu.history
            ]
            yield texts[gpu.name], states

    def _job(self, job: JobRecord) -> _Row:
        spec, texts = job.spec, self._texts
        waited = job.runs[0].start - job.lined_up if job.runs and job.lined_up is not None else None
        return (
            printable(spec.name),
            texts[spec.tenant],
            texts[spec.service_class],
            texts[size(spec)],
            texts[job.state],
            self._time(job.submitted),
            waited,
            texts[job.reason.text if job.reason else None],
            [(texts[each.layer], texts[each.reason], texts[some(each.hosts, 40)]) for each in job.excluded],
            [(texts[each.promise], texts[each.cause], texts[each.clause]) for each in job.broken],
            [self._line(line) for line in self._reading.stories.lines.get(spec.name, ())],
        )

    def _line(self, line: Line) -> _Row:
        texts = self._texts
        row = (line.event, line.at - self._statement.start, texts[line.text], texts[line.stage])
        return (*row, texts[line.tone], self._numbers.get(line.other)) if line.tone or line.other else row

    def _invoice(self, invoice: Invoice) -> list[_Row]:
        texts = self._texts
        rows: list[_Row] = []
        for line in invoice.lines:
            if line.job is None or line.job in self._numbers:
                shown = item(line, invoice.currency)
                said = (shown.what, line.reason, line.clause, shown.gpu_hours, shown.rate, shown.amount)
                rows.append((self._numbers.get(line.job), line.events, *(texts[each] for each in said)))
        return rows
