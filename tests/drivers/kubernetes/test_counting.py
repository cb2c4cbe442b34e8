from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.drivers.kubernetes.objects import Pod
from tenure.drivers.kubernetes.placing import seat_workers
from tenure.drivers.kubernetes.requests import requests_of
from tenure.formats.values import MAX_BYTES


def container(sidecar=False, **requests):
    return {"resources": {"requests": requests}} | ({"restartPolicy": "Always"} if sidecar else {})


@pytest.mark.parametrize(
    ("spec", "millicpus"),
    [
        ({"containers": [container(cpu="1"), container(cpu="250m")]}, 1250),
        (
            {"containers": [container(cpu="1")], "initContainers": [container(cpu="3"), container(cpu="2")]},
            3000,
        ),
        (
            {
                "containers": [container(cpu="1")],
                "initContainers": [container(True, cpu="1"), container(cpu="2")],
            },
            3000,
        ),
        (
            {
                "containers": [container(cpu="2")],
                "initContainers": [container(cpu="2"), container(True, cpu="1")],
            },
            3000,
        ),
        (
            {
                "containers": [container(cpu="1")],
                "resources": {"requests": {"cpu": "4"}},
                "overhead": {"cpu": "1m"},
            },
            4001,
        ),
        ({"containers": [container(cpu="9E")]}, MAX_BYTES),
    ],
)
def test_cpus_are_counted_as_the_scheduler_counts_them(spec, millicpus):
    assert requests_of(msgspec.convert({"metadata": {}, "spec": spec}, Pod)).millicpus == millicpus


def test_a_limit_of_no_gpus_asks_for_none():
    limits = {"nvidia.com/gpu": "0", "nvidia.com/mig-1g.10gb": "2"}
    pod = msgspec.convert({"metadata": {}, "spec": {"containers": [{"resources": {"limits": limits}}]}}, Pod)
    assert requests_of(pod).gpus == {"nvidia.com/mig-1g.10gb": 2}


@settings(deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 8), st.sampled_from("abcde")), min_size=1, max_size=14), st.booleans()
)
def test_workers_fill_exactly_the_hosts_that_some_seating_filled(seating, counted):
    workers, gpus = [size for size, _ in seating], Counter()
    for size, host in seating:
        gpus[host] += size
    counts = Counter(host for _, host in seating)
    places, filled = seat_workers(workers, gpus, counts if counted else None), Counter()
    for size, host in zip(workers, places, strict=True):
        filled[host] += size
    assert filled == gpus
    assert not counted or Counter(places) == counts
