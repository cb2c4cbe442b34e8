"""A drill's journal, made up: what a scheduler and the probes might say, in seconds from the start."""

from tenure.drill import journal as j
from tenure.drill.mapping import SlurmMapping
from tenure.drill.outcome import outcome_of
from tenure.drill.plan import make_plan
from tenure.drill.probe import link
from tenure.drill.records import Record, units
from tenure.drill.targets.protocol import Seen, SeenRun
from tenure.formats.scenario import parse_scenario
from tenure.formats.slurm.allocation import State
from tests.drill.conftest import terms

START = 1_800_000_000_000


class Told:
    """`scheduler` and `host` are how many seconds those clocks are ahead."""

    def __init__(self, *jobs, text=None, scheduler=0, host=0, real=True, **options):
        scenario = parse_scenario(f"{text or terms('20s', '10s')}\njobs: [{', '.join(jobs)}]")
        plan = make_plan(scenario, SlurmMapping(), **options)
        self.course = j.Course(j.Began(START, j.VERSION, plan, "here", "slurm", 1000, False))
        self._scheduler, self._host, self._real, self._end = scheduler, host, real, 0
        self.trial(0)

    def trial(self, start):
        self.course.add(j.Trial(self._at(start)))
        self._orders = {}
        for offset, order in self.course.plan.orders(len(self.course.trials) - 1):
            self._orders[order.job.name] = order
            self.course.add(j.Intended(self._at(start) + offset, order.key))
            self.course.add(j.Answered(self._at(start) + offset + 100, order.key))

    def _at(self, seconds, ahead=0):
        return None if seconds is None else START + round((seconds + ahead) * 1000)

    def ran(self, job, start, end, state="COMPLETED", hosts=("n1",), warned=None, stop_at=None, **more):
        """The scheduler's word on the job's next run."""
        trail = self.course.trails[self._orders[job].key]
        before = trail.seen.runs if trail.seen else ()
        times = {"start": start, "end": end, "warned": warned, "stop_at": stop_at}
        times = {name: self._at(each, self._scheduler) for name, each in times.items()}
        run = SeenRun(number=len(before), hosts=dict.fromkeys(hosts, 8), state=State(state), **times, **more)
        submitted = (trail.intended + self._scheduler * 1000) // 1000 * 1000
        seen = Seen(submitted=submitted, runs=(*before, run), over=state in ("COMPLETED", "FAILED"))
        self._end = max(self._end, end or start)
        self.course.add(j.Looked(self._at(self._end + 1), {trail.order.key: seen}))
        return self

    def said(self, job, *, run=0, worker=0, node="n1", gpus=None, **events):
        """The probe's word, each record read as it is written. A finish bears the right digest."""
        order = self._orders[job]
        digest = order.key
        for _ in range(units(order.application.runtime)):
            digest = link(digest)
        first = {"event": "begin", "host": "machine", "node": node, "gpus": gpus, "real": self._real}
        records = [
            (events["start"], first),
            *((at, {"event": name, "digest": digest}) for name, at in events.items()),
        ]
        for number, (at, fields) in enumerate(records):
            record = Record(run, worker, number, self._at(at, self._host) / 1000, done=1, **fields)
            self.course.add(j.Heard(self._at(at + 0.1), order.key, [record]))
        return self

    def outcome(self, partial=None):
        self.course.add(j.Stopped(self.course.looked, partial))
        return outcome_of(self.course)
