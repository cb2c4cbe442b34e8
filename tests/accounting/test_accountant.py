import json
import tracemalloc

import pytest
from msgspec.structs import replace

from tenure.accounting import Accountant, MalformedStreamError, account
from tenure.accounting.document import to_document
from tenure.model import events as e
from tenure.model.job import Job
from tenure.model.refusal import Exclusion, Layer
from tenure.model.time import HOUR, MINUTE, SECOND
from tests.accounting.streams import POOL, Stream, contract, invoice, window


def busy():
    stream = Stream(contract(window())).submit(0, "b1").start(0, "b1", startup=1).warn(10, "b1", 11)
    stream.submit(10, "a1", "a", "reserved").kill(11, "b1").start(20, "a1", under="a-1").end(
        30, "a1", "fault"
    )
    stream.start(31, "a1", {"h2": 8}, "a-1", startup=2).finish(50, "a1").start(50, "b1", startup=1)
    return stream.submit(55, "a2", "a", "reserved").checkpoint(58, 59, "b1")


def read(stream, events, **options):
    accountant = Accountant(stream.pool, stream.contract, **options)
    for event in events:
        accountant.record(event)
    return accountant


def test_streaming_gives_the_same_totals_and_hands_over_the_same_jobs():
    stream, sunk = busy(), []
    whole = stream.statement(close=70)
    streamed = read(stream, stream.events(close=70), keep=False, sink=sunk.append).statement()
    assert (streamed.scorecard, streamed.jobs) == (whole.scorecard, ())
    assert [each.total for each in streamed.invoices] == [each.total for each in whole.invoices]
    assert sorted(sunk, key=lambda job: job.event) == list(whole.jobs)


def test_streaming_takes_no_more_memory_for_more_jobs():
    def held_after(jobs):
        tracemalloc.start()
        accountant = read(busy(), [e.Opened(0, e.VERSION, e.Provenance.SIMULATED, "by hand")], keep=False)
        for n in range(jobs):
            name, at = f"j{n}", n * SECOND
            accountant.record(
                e.JobSubmitted(at, Job(name=name, tenant="a", service_class="reserved", workers=(8,)))
            )
            accountant.record(e.RunStarted(at, name, "reserved", "a-1", "H100", {"h1": 8}))
            accountant.record(e.RunEnded(at + SECOND, name, e.Ending.FINISHED))
            accountant.record(e.JobJudged(at + SECOND, name, "accepted", "exit-code"))
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return held

    assert held_after(3000) < held_after(300) + 20_000


@pytest.mark.parametrize("tenant", ["a", "b"])
def test_one_tenants_events_alone_give_its_invoice(tenant):
    stream = busy()
    accountant = Accountant(stream.pool, stream.contract, lending=False)
    for number, event in enumerate(stream.events(close=70)):
        job = event.spec.name if isinstance(event, e.JobSubmitted) else getattr(event, "job", tenant)
        if job.startswith(tenant):
            accountant.record(event, number)
    assert invoice(accountant.statement(), tenant) == invoice(stream.statement(close=70), tenant)


def test_a_statement_on_the_way_changes_nothing():
    stream = busy()
    accountant = Accountant(stream.pool, stream.contract)
    for event in stream.events(close=70):
        accountant.record(event)
        assert accountant.statement().closed == isinstance(event, e.Closed)
    assert accountant.statement() == stream.statement(close=70)


def test_the_scorecard_shows_waits_and_contention():
    stream = (
        Stream().submit(0, "big", "a", workers=(8,) * 4).start(0, "big", {f"h{n}": 8 for n in (1, 2, 3, 4)})
    )
    scorecard = stream.submit(15, "j").finish(30, "big").start(30, "j").finish(60, "j").statement().scorecard
    assert (scorecard.mean_wait, scorecard.p99_wait, scorecard.waited) == (7.5 * MINUTE, 15 * MINUTE, 1)
    assert (scorecard.tenants["a"].held_gpu_ms, scorecard.tenants["a"].p99_wait) == (16 * HOUR, 0)
    assert scorecard.tenants["c"].mean_wait is scorecard.tenants["c"].cost_per_accepted is None
    pressed = scorecard.contention
    assert (pressed.peak_demand, pressed.oversubscribed, pressed.utilisation) == (40, 15 * MINUTE, 20 / 32)


def test_the_99th_percentile_leaves_out_the_worst_hundredth():
    stream = Stream()
    for n in range(1, 201):
        stream.submit(0, f"j{n}").start(n * 101, f"j{n}").finish(n * 101, f"j{n}")
    assert stream.statement().scorecard.p99_wait == 1_200_000 * SECOND  # The 198th waited 1,199,880 s.


def test_the_document_shows_stages_exclusions_and_effects():
    stream = Stream().submit(0, "j", workers=(1,))
    stream.add(e.HostsScreened, 0, 1, (Exclusion(Layer.SCOPE, "lacks region=eu", ("h3", "h4")),))
    stream.add(e.JobAdmitted, 0, "j", 1).add(
        e.GrantIssued, 1, "j", 1, 1, 0, "burst", None, "H100", {"h1": ("g",)}
    )
    stream.add(e.EffectIntended, 1, 1, "attach", "f1", "g", "h1", "j", 1, 0).add(
        e.EffectUnknown, 2, 1, "timeout"
    )
    waiting = to_document(stream.statement())
    assert waiting["effects"][0]["outcome"] == "unknown"
    assert [stage["stage"] for stage in waiting["jobs"][0]["stages"]] == ["admit", "dispatch"]

    stream.add(e.EffectSettled, 3, 1, "applied", "both views").add(e.GpusReassigned, 3, "j", (1,))
    document = json.loads(
        json.dumps(to_document(stream.add(e.HostsReady, 4, "j").start(4, "j").finish(5, "j").statement()))
    )
    (job,), (effect,) = document["jobs"], document["effects"]
    stages = [stage["stage"] for stage in job["runs"][0]["stages"]]
    assert stages == ["admit", "dispatch", "reassign", "ready", "place", "accept"]
    assert (job["excluded"], job["runs"][0]["gpus"]) == ({"h3": "scope", "h4": "scope"}, {"h1": ["g"]})
    assert (effect["sent"], effect["outcome"]) == (["1970-01-01T00:01:00Z"], "applied")
    assert (document["scorecard"]["billed"], document["invoices"][1]["lines"][0]["exact"]) == ("0.02", "1/50")


def running():
    return Stream(contract(window())).submit(0, "j").start(0, "j")


def edited(change):
    return change(running().finish(5, "j").events())


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (Stream().submit(0, "j").end(1, "j", "finished").events(), "event 2: job 'j' has no run"),
        (Stream().end(1, "ghost", "finished").events(), "never submitted"),
        (Stream().submit(0, "j", service_class="gold").events(), "no class 'gold'"),
        (Stream().submit(0, "j", tenant="z").events(), "no tenant 'z'"),
        (Stream().submit(0, "j", data="secret").events(), "no data class 'secret'"),
        (Stream().submit(0, "j", workers=()).events(), "no worker"),
        (Stream().submit(0, "j").start(0, "j", {"h9": 8}).events(), "no host 'h9'"),
        (Stream().submit(0, "j").start(0, "j", {"h1": -8}).events(), "holds -8 GPUs"),
        (Stream().submit(0, "j").start(0, "j", service_class="gold").events(), "no class 'gold'"),
        (Stream().submit(0, "j").start(0, "j", under="a-1").events(), "no reservation 'a-1'"),
        (Stream().submit(0, "j", held=True).start(0, "j").events(), "while it is held"),
        (Stream().submit(0, "j").add(e.JobAdmitted, 0, "j", 7).events(), "screening 7"),
        (Stream().add(e.EffectReplied, 0, 3, "done").events(), "effect 3 was never intended"),
        (running().start(1, "j").events(), "is running, not waiting"),
        (running().finish(1, "j").submit(2, "j").events(), "submitted twice"),
        (running().add(e.JobJudged, 1, "j", "accepted", "check").events(), "is running, not finished"),
        (running().end(1, "j", "demoted").place(2, "j").events(), "does not start at once"),
        (running().end(1, "j", "demoted").events(), "does not start at once"),
        (edited(lambda events: events[1:]), "must begin with `opened`"),
        (edited(lambda events: [events[0], *events]), "opens twice"),
        (edited(lambda events: [*events, events[-1]]), "after the stream has closed"),
        (edited(lambda events: [*events[:-1], e.Closed(0)]), "time goes back by 5m"),
        (edited(lambda events: [replace(events[0], version=99)]), "version 99"),
        ([], "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stream_that_cannot_have_happened_is_refused_with_the_reason(events, cause):
    with pytest.raises(MalformedStreamError, match=cause):
        account(POOL, contract(window()), events)
