"""Short scenarios, and their outcomes in minutes from the start.

A job is a line: its name, tenant and class, then its keys. It takes 8 GPUs for an hour unless it says
otherwise. A keyword named for a class changes that class's keys; `a`, `b` and `c` are the tenants' keys.
"""

import tenure
from tenure.formats.scenario import parse_scenario
from tenure.model.time import MINUTE

BEST_EFFORT = "start: best-effort, topology: any"
CLASSES = {
    "reserved": "start: {within: 5m}, topology: any, preemption: never, billing: {price: 2.00}",
    "burst": BEST_EFFORT + ", preemption: {notice: 2m}, billing: {price: 1.20}, sharing: {borrow: true}",
    "fixed": BEST_EFFORT + ", preemption: never, billing: {price: 3.00}",
    "high": BEST_EFFORT + ", preemption: never, billing: {price: 4.00}, priority: 10",
    "prompt": "start: {within: 10m}, topology: any, preemption: never, billing: {price: 6.00}, priority: 10",
}
OVERFLOWS = "sharing: {overflow: burst}"
SAVES = "checkpoint: {takes: 1m, restore: 2m, on_notice: true}"


def listed(entries):
    entries = [entries] if isinstance(entries, str) else entries
    return "[" + ", ".join(f"{{{each}}}" for each in entries) + "]"


def over(defaults, keys):
    return f"<<: {{{defaults}}}, {keys}"


def owns(*reservations):
    """Each is one block of 8 GPUs for the first ten hours, unless it says otherwise."""
    each = [over("class: reserved, gpus: 8, until: 10h", keys) for keys in reservations or [""]]
    return f"reservations: {listed(each)}"


def many(count, line):
    """The same line for n = 1, 2, ..."""
    return "".join(f"\n{line.replace('#', str(n))}\n" for n in range(1, count + 1))


def text(jobs="", *, hosts=1, pool="", a="", b="", c="", contract="", top="", faults=(), actions=(), **keys):
    assert keys.keys() <= CLASSES.keys()
    hosts = [f'name: "h[1-{hosts}]"'] if isinstance(hosts, int) else hosts
    classes = ", ".join(f"{name}: {{{over(each, keys.get(name, ''))}}}" for name, each in CLASSES.items())
    rows = [f"{line} ".split(" ", 3) for line in map(str.strip, jobs.splitlines()) if line]
    jobs = [over(f"name: {n}, tenant: {t}, class: {k}, gpus: 8, runtime: 1h", rest) for n, t, k, rest in rows]
    return f"""
pool: {{hosts: {listed([over("gpus: 8, model: H100", each) for each in hosts])}, {pool}}}
contract: {{classes: {{{classes}}}, tenants: {{a: {{{a}}}, b: {{{b}}}, c: {{{c}}}}}, {contract}}}
jobs: {listed(jobs)}
faults: {listed(faults)}
actions: {listed(actions)}
{top}
"""


def scenario(*args, **keys):
    return parse_scenario(text(*args, **keys))


def check(**keys):
    return tenure.check(scenario(**keys))


def play(*args, policy="contract", order="fifo", **keys):
    return Outcome(scenario(*args, **keys), policy, order=order)


def fabric(*, hosts=2, gpus=("h1",), slots=2, qualified="evidence: qualified", pool=""):
    """Hosts with no GPU of their own, labelled `at: HOST`. A move takes 30 s + 30 s, then a minute."""
    names = [f"h{n}" for n in range(1, hosts + 1)]
    cards = [f"name: gpu{n}, model: H100" + (f", attached: {at}" if at else "") for n, at in enumerate(gpus)]
    wiring = f"""name: f1, slots: {{{", ".join(f"{name}: {slots}" for name in names)}}},
        gpus: {listed(cards)}, timing: {{detach: 30s, attach: 30s, ready: 1m}},
        configurations: [{{hosts: [{", ".join(names)}], model: H100, {qualified}}}]"""
    return {
        "hosts": [f"name: {name}, gpus: 0, labels: {{at: {name}}}" for name in names],
        "pool": f"fabrics: {listed(wiring)}, {pool}",
    }


class Outcome:
    def __init__(self, scenario, policy="contract", **options):
        self.stream, self.origin = [], scenario.start
        self.statement = tenure.rehearse(scenario, policy, on_event=self.stream.append, **options)
        self.score, self.broken = self.statement.scorecard, self.statement.broken
        self.jobs = {each.spec.name: each for each in self.statement.jobs}
        self.bills = {each.tenant: str(each.total) for each in self.statement.invoices}
        self.effects = [(each.kind, each.host, each.outcome) for each in self.statement.effects]

    def minutes(self, at):
        return None if at is None else (at - self.origin) / MINUTE

    def runs(self, job):
        return [(self.minutes(r.start), self.minutes(r.end), r.ended) for r in self.jobs[job].runs]

    def starts(self, *jobs):
        """Each job's first start; None if it never ran."""
        return [self.runs(job)[0][0] if self.jobs[job].runs else None for job in jobs]

    def hosts(self, job):
        return [run.hosts for run in self.jobs[job].runs]

    def dues(self, job):
        return [self.minutes(run.due) for run in self.jobs[job].runs]

    def notices(self):
        """When each job was first warned."""
        warned = [(name, run.notice) for name, job in self.jobs.items() for run in job.runs if run.notice]
        return {name: self.minutes(notice.at) for name, notice in reversed(warned)}

    def why(self, job):
        """The reason that it waits or was refused, or else last waited."""
        return (self.jobs[job].reason or self.jobs[job].waited_for).reason

    def events(self, kind):
        return [event for event in self.stream if isinstance(event, kind)]

    def times(self, kind):
        return [self.minutes(event.at) for event in self.events(kind)]

    def gpu_minutes(self):
        return {kind.value: held / MINUTE for kind, held in self.score.gpu_ms.items() if held}
