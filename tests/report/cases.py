"""Streams that the views are tested on. Times are minutes."""

from decimal import Decimal

from tenure.evidence.writer import PacketWriter
from tenure.model import events as e
from tenure.model.contract import Billing, Sharing
from tenure.model.pool import Fabric, Host, Pool, PooledGpu
from tenure.model.refusal import Exclusion, Layer, Reason, Refusal
from tenure.model.time import MINUTE
from tenure.report.html import report_html
from tests.accounting.streams import Stream, burst, contract, reserved, window

FABRIC = Pool(
    hosts=(
        Host(name="batch-1", gpus=0),
        Host(name="secure-1", gpus=0),
        Host(name="cheap-1", gpus=1, model="L40S"),
    ),
    fabrics=(
        Fabric(
            name="f1",
            slots={"batch-1": 2, "secure-1": 2},
            gpus=(PooledGpu(name="gpu0", model="L40S", attached="batch-1"),),
        ),
    ),
)


def reclaim(borrower="borrower", owner_starts=62, price="1.20"):
    """Two jobs borrow rack r1. When its owner comes, one checkpoints and the other loses its work."""
    lender = reserved(sharing=Sharing(lend_credit=Decimal("0.10")))
    terms = contract(
        lender, burst(billing=Billing(price=Decimal(price), restart="credited")), window(blocks=2)
    )
    stream = Stream(terms)
    for job, host in ((borrower, "h1"), ("stubborn", "h2"), ("other", "h3")):
        stream.submit(0, job).start(0, job, {host: 8}, startup=2)
    stream.submit(60, "owner", "a", "reserved", (8, 8))
    stream.add(
        e.JobWaiting, 60, "owner", Refusal(Reason.RECLAIMING, "classes.reserved.start", "16 GPUs", "0 free")
    )
    for job in (borrower, "stubborn"):
        stream.add(e.NoticeGiven, 60, job, 62 * MINUTE, e.Cause.RECLAIM, "owner")
    stream.checkpoint(60, 61, borrower).end(61, borrower, "preempted").kill(62, "stubborn")
    stream.start(owner_starts, "owner", {"h1": 8, "h2": 8}, "a-1").finish(130, "owner")
    stream.start(130, borrower, startup=3).finish(190, borrower).finish(100, "other")
    stream.start(100, "stubborn", {"h3": 8}, startup=2).finish(200, "stubborn")
    stream.submit(70, "huge", workers=(64,))
    too_big = Refusal(Reason.NEVER_FITS, "pool.hosts", "a worker of 64 GPUs", "hosts of 8")
    return stream.add(e.JobRefused, 70, "huge", too_big)


def unreported():
    """A history that shows neither notice nor progress, under a draft with no start promise."""
    stream = Stream(contract(burst(start=None)), provenance=e.Provenance.MEASURED)
    stream.submit(0, "quiet").place(0, "quiet").end(30, "quiet", "preempted")
    return stream.place(40, "quiet").finish(90, "quiet")


def move(*, settles):
    """The fabric's one GPU goes from `train` to `serve`, and the reply to its attach is lost."""
    stream = Stream(pool=FABRIC)

    def grant(at, job, number, host):
        stream.add(
            e.GrantIssued, at, job, number, 1, (at + 10) * MINUTE, "burst", None, "L40S", {host: ("gpu0",)}
        )

    stream.submit(0, "train", workers=(1,)).add(e.JobAdmitted, 0, "train")
    grant(0, "train", 1, "batch-1")
    stream.add(e.HostsReady, 0, "train").start(0, "train", {"batch-1": 1}, model="L40S")
    stream.submit(30, "serve", "c", workers=(1,))
    stream.add(e.HostsScreened, 30, 0, (Exclusion(Layer.SCOPE, "lacks enclave=sealed", ("cheap-1",)),))
    stream.add(e.JobAdmitted, 30, "serve", 0)
    stream.add(e.NoticeGiven, 30, "train", 32 * MINUTE, e.Cause.PRIORITY, "serve")
    stream.checkpoint(30, 31, "train").end(31, "train", "preempted")
    grant(31, "serve", 2, "secure-1")
    stream.add(e.EffectIntended, 31, 1, "detach", "f1", "gpu0", "batch-1", "serve", 1, 33 * MINUTE)
    stream.add(e.EffectReplied, 32, 1, "done").add(e.EffectSettled, 32, 1, "applied", "both views agree")
    stream.add(e.EffectIntended, 32, 2, "attach", "f1", "gpu0", "secure-1", "serve", 1, 34 * MINUTE)
    stream.add(e.EffectUnknown, 34, 2, "no reply").add(e.EffectSeen, 34, 2, "in no host", "not there")
    if settles:
        stream.add(e.EffectSettled, 35, 2, "applied", "both views agree")
        stream.add(e.GpusReassigned, 35, "serve", (1, 2)).add(e.HostsReady, 36, "serve")
        return stream.start(36, "serve", {"secure-1": 1}, model="L40S").finish(56, "serve")
    stream.add(e.GrantVoided, 41, "serve", 2, "it expired")
    blocked = Refusal(Reason.UNKNOWN_EFFECT, "fabrics.f1", "no unknown effect", "the attach of gpu0")
    return stream.add(e.JobWaiting, 50, "serve", blocked).add(e.JobWaiting, 50, "train", blocked)


def page_of(stream, **more):
    return report_html(stream.pool, stream.contract, stream.statement(), iter(stream.events()), **more)


def packet_of(stream, folder):
    with PacketWriter(folder, stream.pool, stream.contract) as writer:
        for event in stream.events():
            writer.record(event)
        writer.finish(stream.statement())
    return folder
