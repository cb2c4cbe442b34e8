"""What a drill may cost and leave behind, when its terms are awkward or its target is slow or fails."""

import sys
import threading
from decimal import Decimal

import pytest

import tenure
from tenure.drill import drill
from tenure.drill import journal as j
from tenure.drill.cleanup import clean_up
from tenure.drill.conduct import Conductor
from tenure.drill.mapping import KubernetesMapping, SlurmMapping
from tenure.drill.plan import make_plan
from tenure.drill.standard import assumed, standard
from tenure.drill.targets.protocol import Seen, SeenRun, TargetError
from tenure.formats.scenario import parse_scenario
from tenure.formats.slurm.allocation import State
from tenure.model.time import wall_clock
from tests.drill.conftest import guest, owner, terms

TOUCH = (sys.executable, "-c", "import sys; open(sys.argv[1], 'w')")
AWAIT = (sys.executable, "-c", "import os, sys, time\nwhile not os.path.exists(sys.argv[1]): time.sleep(.02)")
FAULT = "faults: [{kind: host_down, host: n1}]\n"


def plan_of(text, *jobs, mapping=None, **options):
    scenario = parse_scenario(f"{text}\njobs: [{', '.join(jobs)}]")
    return make_plan(scenario, mapping or SlurmMapping(), **options)


def journal_of(plan, folder):
    return j.new_journal(folder, j.Began(wall_clock(), j.VERSION, plan, "here", "some", 1, True))


def submitted(journal):
    journal.write(j.Trial(0))
    for order in journal.course.plan.all_orders():
        journal.write(j.Intended(0, order.key))
        journal.write(j.Answered(0, order.key))


class Idle:
    """A target that takes every job, and shows none."""

    def check(self): ...

    def submit(self, order, time_left): ...

    def look(self, orders):
        return {}

    def gather(self, order):
        return []

    def account(self, orders):
        return {}


def test_the_most_counts_a_job_that_runs_outside_its_window():
    text = terms().replace("gpus: 8}", "gpus: 8, until: 1s}")
    assert plan_of(text, owner("o", "0s")).full_rate() * 1000 == 16 + 16


def test_the_most_counts_a_large_job_that_a_small_one_keeps_out_of_the_reservation():
    small = "{name: small, tenant: owner, class: reserved, gpus: 1, runtime: 1m}"
    assert plan_of(terms(), owner("large", "1s"), small).full_rate() * 1000 == 16 + 16


def test_a_standard_drill_says_that_it_takes_a_window_to_be_open():
    later = parse_scenario(terms().replace("gpus: 8}", "gpus: 8, from: 1h}"))
    assert ["taken to be open" in each for each in assumed("borrow", later)] == [True]
    assert assumed("borrow", parse_scenario(terms())) == []


def test_a_standard_drill_does_not_reopen_a_window_that_has_closed():
    closed = "{class: reserved, gpus: 8, from: 2029-01-01T00:00:00Z, until: 2029-01-02T00:00:00Z}"
    text = terms().replace("gpus: 8}", f"gpus: 8}}, {closed}") + "start: 2030-01-01T00:00:00Z"
    assert len(standard("borrow", parse_scenario(text)).contract.reservations) == 1


@pytest.mark.parametrize("name", ["a;b", "-x", "$(a)"])
def test_a_host_whose_name_a_shell_would_read_is_never_failed(name):
    hosts = f"pool: {{hosts: [{{name: '{name}', gpus: 8, model: H100, topology: {{leaf: l}}}}]}}"
    text = f"{hosts}\n{terms(reservations=0).split(chr(10), 2)[2]}{FAULT.replace('n1', repr(name))}"
    with pytest.raises(tenure.InputError, match="cannot be named in a command"):
        plan_of(text, guest("g", "1s"), mapping=SlurmMapping(host_down=("down",), host_up=("up",)))


def test_a_host_that_the_target_lacks_is_never_failed():
    class Smaller(Idle):
        def hosts(self):
            return {"n2"}

    plan = plan_of(terms() + FAULT, guest("g", "1s"), mapping=SlurmMapping(host_down=("a",), host_up=("b",)))
    with pytest.raises(tenure.InputError, match="no host n1 to fail"):
        drill.preflight(plan, Smaller())


def test_jobs_are_cancelled_at_a_limit_while_a_fault_command_still_runs(tmp_path):
    gone = tmp_path / "gone"

    class Stop(threading.Event):
        def is_set(self):
            return bool(journal.course.down)

    class Cancels(Idle):
        def cancel(self, orders):
            self.cancelled = [each.job.name for each in orders]
            gone.touch()

    mapping, target = SlurmMapping(host_down=(*AWAIT, str(gone)), host_up=("true",)), Cancels()
    with journal_of(plan_of(terms() + FAULT, guest("g", "1m"), mapping=mapping), tmp_path) as journal:
        Conductor(journal, target, Stop(), print).run()
    assert (target.cancelled, journal.course.stopped.partial) == (["g"], "it was interrupted")


def test_the_end_of_a_run_is_not_recorded_without_its_records(tmp_path):
    stop = threading.Event()

    class Fails(Idle):
        def look(self, orders):
            run = SeenRun(number=0, start=0, end=1, hosts={"n1": 8}, state=State.COMPLETED)
            return {each.key: Seen(submitted=0, runs=(run,), over=True) for each in orders}

        def gather(self, order):
            stop.set()
            raise TargetError("no logs")

    with journal_of(plan_of(terms(), guest("g", "1s")), tmp_path) as journal:
        Conductor(journal, Fails(), stop, print).run()
    assert [each.seen for each in journal.course.trails.values()] == [None]
    assert journal.course.stopped.partial


def test_a_stop_between_trials_does_not_lengthen_the_bill(tmp_path):
    stop = threading.Event()

    class Brief(Idle):
        def look(self, orders):
            return {each.key: Seen(submitted=0, over=True) for each in orders}

        def account(self, orders):
            self.looked = journal.course.looked
            stop.set()
            return {}

    plan = plan_of(terms(), guest("g", "1s"), repeat=2, budget=Decimal(10_000))
    with journal_of(plan, tmp_path) as journal:
        Conductor(journal, target := Brief(), stop, print).run()
    assert journal.course.stopped == j.Stopped(target.looked, "it was interrupted")


def test_one_tenants_lapsed_credentials_do_not_keep_anothers_jobs_running(tmp_path):
    class Half:
        removed = False

        def remove(self, orders):
            if any(each.job.tenant == "guest" for each in orders):
                raise TargetError("expired")
            was, self.removed = self.removed, True
            return [] if was else ["o"]

    with journal_of(plan_of(terms(), guest("g", "1m"), owner("o", "0s")), tmp_path) as journal:
        submitted(journal)
        cleanup = clean_up(journal, target := Half(), patience=0)
    assert (target.removed, journal.course.cleaned) == (True, False)
    assert cleanup.left == ["the jobs of guest, since the target cannot be asked: expired"]


def test_a_failed_host_is_brought_back_before_its_jobs_are_waited_for(tmp_path):
    back = tmp_path / "back"

    class Stuck:
        def remove(self, orders):
            return [] if back.exists() else ["g"]

    mapping = SlurmMapping(host_down=("true",), host_up=(*TOUCH, str(back)))
    with journal_of(plan_of(terms(), guest("g", "1m"), mapping=mapping), tmp_path) as journal:
        submitted(journal)
        journal.write(j.Faulted(0, "n1", up=False))
        cleanup = clean_up(journal, Stuck(), patience=0)
    assert (cleanup.removed, cleanup.left) == (["g"], [])


def test_a_clean_that_cannot_begin_names_the_host_that_is_down(tmp_path):
    mapping = KubernetesMapping(kubeconfig=str(tmp_path / "missing"))
    with journal_of(plan_of(terms(), guest("g", "1m"), mapping=mapping), tmp_path) as journal:
        submitted(journal)
        journal.write(j.Faulted(0, "n1", up=False))
    with pytest.raises(tenure.InputError, match="host n1 may still be down"):
        drill.clean(tmp_path)
