"""The main story with real processes, set against the rehearsal of the same scenario."""

from itertools import groupby

import tenure
from tenure.evidence import Packet
from tenure.evidence.verify import verify
from tenure.formats.scenario import parse_scenario
from tenure.model import events as e
from tests.servers.process import wait_for
from tests.service.harness import TERMS, Desk, loop, serving

ONE_HOST = TERMS.replace("h[1-2]", "h1")
JOBS = """
jobs:
  - {name: b/borrower, tenant: b, class: burst, gpus: 8, startup: 1s, runtime: 20s,
     checkpoint: {takes: 1s, restore: 1s, on_notice: true}}
  - {name: a/owner, tenant: a, class: reserved, at: 5s, gpus: 8, startup: 1s, runtime: 5s}
"""


def slowly(units):
    """Each step takes long enough to be seen apart from the next."""
    shell, flag, script, *arguments = loop(units)
    return (
        shell,
        flag,
        "sleep 0.2\n" + script.replace("report checkpointing", "report checkpointing; sleep 0.2"),
        *arguments,
    )


def order(events):
    """Delivery is a live event: a rehearsed notice arrives when it is given."""
    told = (each for each in events if not isinstance(each, e.NoticeDelivered))
    named = ((getattr(each, "job", None) or getattr(each, "spec", None), each) for each in told)
    return [
        (
            getattr(job, "name", job),
            type(each).__name__,
            getattr(each, "step", None) or getattr(each, "ended", None),
        )
        for job, each in named
        if job
    ]


def kinds(statement):
    return {
        job.spec.name: [[kind for kind, _ in groupby(span.kind for span in run.spans)] for run in job.runs]
        for job in statement.jobs
    }


def test_a_borrower_is_warned_saves_and_resumes_as_it_was_rehearsed(tmp_path):
    with serving(tmp_path, ONE_HOST) as service:
        desk = Desk(service)
        desk.run("b", "borrower", "burst", slowly(40))
        assert wait_for(lambda: any(each.event.get("step") == "working" for each in desk.events("b", 0, 100)))
        desk.run("a", "owner", "reserved", slowly(5))
        desk.until("b", "borrower", "accepted")
        assert "saved at" in desk.logs("b", "borrower", 1, 0, 0, 1000).text
        assert "resumed at" in desk.logs("b", "borrower", None, 0, 0, 1000).text
        desk.export(None, tmp_path / "live.zip")

    rehearsed = []
    rehearsal = tenure.rehearse(parse_scenario(ONE_HOST + JOBS), on_event=rehearsed.append)
    with Packet(tmp_path / "live.zip") as packet:
        assert verify(packet, keys=()).manifest.provenance == "emulated"
        live = packet.statement()
        assert order(packet.events()) == order(rehearsed)
    assert live.broken == ()
    assert (live.scorecard.start_promises, live.scorecard.notices) == (
        rehearsal.scorecard.start_promises,
        rehearsal.scorecard.notices,
    )
    # A real process takes a moment to exit after its checkpoint, and that moment is lost.
    found = kinds(live)
    found["b/borrower"][0] = [kind for kind in found["b/borrower"][0] if kind != "lost"]
    assert found == kinds(rehearsal)
    assert found["b/borrower"] == [["startup", "useful", "checkpoint"], ["restart", "useful"]]


def test_a_job_that_ignores_its_notice_has_all_of_it_from_delivery_and_is_then_stopped(tmp_path):
    with serving(tmp_path, ONE_HOST.replace("notice: 20s", "notice: 500ms")) as service:
        desk = Desk(service)
        desk.run("b", "deaf", "burst")
        desk.until("b", "deaf", "running")
        desk.run("a", "owner", "reserved")
        desk.until("a", "owner", "running")
        at = {each.event["type"]: each.event["at"] for each in desk.events("b", 0, 100)}
        assert at["notice_given"] <= at["notice_delivered"] <= at["stop_ordered"] - 500
        (run,) = desk.job("b", "deaf").runs
        assert (run.ended, run.promises["preemption"]) == ("preempted", "kept")
