from tenure.model import events as e
from tenure.report.reading import Reading
from tenure.report.unknowns import unknowns
from tests.report.cases import move


def gpu_of(stream):
    reading = Reading(stream.pool, lambda job: True)
    reading.read(stream.events())
    return reading.fabrics.gpus["gpu0"]


def test_allocation_and_attachment_change_apart():
    assert [(state.allocation, state.attachment) for state in gpu_of(move(settles=True)).history] == [
        ("free", "in batch-1"),
        ("granted to train", "in batch-1"),
        ("held by train", "in batch-1"),
        ("free", "in batch-1"),
        ("granted to serve", "in batch-1"),
        ("granted to serve", "detaching from batch-1"),
        ("granted to serve", "in no host"),
        ("granted to serve", "attaching to secure-1"),
        ("quarantined", "unknown"),
        ("granted to serve", "in secure-1"),
        ("held by serve", "in secure-1"),
        ("free", "in secure-1"),
    ]


def test_a_gpu_is_not_free_while_its_effect_is_unknown_though_its_grant_is_void():
    assert gpu_of(move(settles=False)).history[-1].allocation == "quarantined"


def test_an_effect_that_was_not_applied_leaves_the_gpu_where_it_was():
    stream = move(settles=False).add(e.EffectSettled, 60, 2, "not_applied", "fenced")
    last = gpu_of(stream).history[-1]
    assert (last.allocation, last.attachment) == ("free", "in no host")


def test_drift_is_unknown_until_the_gpu_is_located():
    stream = move(settles=True).add(e.GpuQuarantined, 60, "gpu0", "the inventory shows it in batch-1")
    assert [each.cause for each in unknowns((), [gpu_of(stream)])] == ["the inventory shows it in batch-1"]
    located = gpu_of(stream.add(e.GpuLocated, 70, "gpu0", "batch-1"))
    assert not unknowns((), [located])
    assert located.history[-1].attachment == "in batch-1"
