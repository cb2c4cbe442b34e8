"""Promise 2, and the choice among valid placements."""

import pytest

from tests.rehearsal.scenes import many, owns, play

RACKED = "topology: {within: rack}"
SIZED = "cpus: 64, memory: 512Gi"


def test_a_job_waits_rather_than_span_racks():
    out = play(
        "one a fixed \n gang a fixed workers: 2, at: 1m",
        hosts=['name: "h[1-2]", topology: {rack: r1}, cost: 1', "name: h3, topology: {rack: r2}, cost: 2"],
        fixed=RACKED,
    )
    assert (out.starts("gang"), out.why("gang"), out.hosts("gang")) == (
        [60],
        "topology",
        [{"h1": 8, "h2": 8}],
    )


def test_a_domain_is_its_whole_path():
    hosts = [f"name: h{n}, topology: {{zone: z{n}, rack: r1}}" for n in (1, 2)]
    assert play("gang a fixed workers: 2", hosts=hosts, fixed=RACKED).jobs["gang"].state == "refused"


def test_workers_may_share_a_host_and_within_host_they_must():
    out = play(
        "three a fixed gpus: 3 \n j a fixed workers: 4, gpus: 2", hosts=2, fixed="topology: {within: host}"
    )
    assert (list(out.hosts("j")[0].values()), out.starts("j")) == ([8], [0])


def test_a_gang_is_on_one_model():
    out = play(
        "gang a fixed workers: 2 \n named a fixed model: A100",
        hosts=["name: h1, cost: 1", "name: h2, model: A100, cost: 2"],
    )
    assert (out.jobs["gang"].state, out.hosts("named")) == ("refused", [{"h2": 8}])


def test_lower_cost_comes_before_tight_packing():
    out = play(
        "dear a fixed gpus: 4, require: {at: h1} \n j a fixed gpus: 4",
        hosts=["name: h1, cost: 2, labels: {at: h1}", "name: h2, cost: 1"],
    )
    assert out.hosts("j") == [{"h2": 4}]


def test_a_gang_takes_the_rack_that_is_cheaper_in_all():
    out = play(
        "gang a fixed workers: 2",
        hosts=[
            "name: h1, topology: {rack: r1}, cost: 1",
            "name: h2, topology: {rack: r1}, cost: 9",
            'name: "h[3-4]", topology: {rack: r2}, cost: 2',
        ],
        fixed=RACKED,
    )
    assert out.hosts("gang") == [{"h3": 8, "h4": 8}]


def test_at_equal_cost_the_tightest_host_is_taken():
    out = play("five a fixed gpus: 5 \n six a fixed gpus: 6 \n two a fixed gpus: 2", hosts=3)
    assert out.hosts("two")[0].keys() == out.hosts("six")[0].keys()


def test_each_excluded_host_has_the_first_layer_that_failed():
    out = play(
        "j a fixed model: H100, data: secret",
        hosts=[
            "name: model, model: A100",
            "name: small, gpus: 4",
            "name: wire, network: ethernet",
            "name: label, network: ib",
            "name: good, network: ib, labels: {region: eu}",
        ],
        contract="data: {secret: {require: {region: eu}, networks: [ib]}}",
    )
    layers = {host: each.layer for each in out.jobs["j"].excluded for host in each.hosts}
    assert layers == {"model": "hardware", "small": "hardware", "wire": "network", "label": "scope"}


@pytest.mark.parametrize("needs", ["cpus: 40", "memory: 300Gi"])
def test_cpus_and_memory_must_fit_too(needs):
    out = play(many(2, f"j# a fixed gpus: 1, {needs}"), hosts=[f"name: h1, {SIZED}"])
    assert out.starts("j1", "j2") == [0, 60]


def test_a_worker_too_large_for_every_host_is_refused():
    assert play("j a fixed gpus: 1, cpus: 65", hosts=[f"name: h1, {SIZED}"]).jobs["j"].state == "refused"


def test_a_block_holds_its_share_of_the_cpus():
    out = play(
        """greedy c fixed gpus: 1, cpus: 33
        modest c fixed gpus: 1, cpus: 32
        a1 a reserved gpus: 4, cpus: 32""",
        hosts=[f"name: h1, {SIZED}"],
        a=owns("gpus: 4"),
    )
    assert out.starts("a1", "modest", "greedy") == [0, 0, 600]


def test_a_worker_that_needs_more_cpus_than_a_block_has_is_not_covered():
    out = play("a1 a reserved gpus: 1, cpus: 33", hosts=[f"name: h1, {SIZED}"], a=owns("gpus: 4"))
    assert out.why("a1") == "not_covered"


def test_a_borrower_is_evicted_for_its_cpus():
    out = play(
        "b1 b burst gpus: 1, cpus: 60 \n a1 a reserved gpus: 4, cpus: 32, at: 10m",
        hosts=[f"name: h1, {SIZED}"],
        a=owns("gpus: 4"),
    )
    assert out.starts("b1", "a1") == [0, 12]


def test_placement_avoids_stranding_gpus_for_want_of_cpus():
    out = play(
        "hungry a fixed gpus: 1, cpus: 60 \n rest a fixed workers: 15, gpus: 1, cpus: 8",
        hosts=["name: h1, cpus: 64", "name: h2, cpus: 256"],
    )
    assert (out.hosts("hungry"), out.starts("rest")) == ([{"h2": 1}], [0])


CUT = ["name: h1, gpus: 2, mig: [[3g.40gb, 2g.20gb, 1g.10gb, 1g.10gb]]"]


def test_a_cut_card_is_no_whole_gpu_and_a_slice_is_billed_by_its_share():
    out = play("two b fixed gpus: 2 \n slice a fixed gpus: 1, slice: 3g.40gb, runtime: 7h", hosts=CUT)
    assert (out.jobs["two"].state, out.bills["a"]) == ("refused", "9.00")


def test_reserved_slices_are_lent_and_called_in():
    out = play(
        many(2, "b# b burst gpus: 1, slice: 1g.10gb") + "a1 a reserved gpus: 1, slice: 1g.10gb, at: 10m",
        hosts=CUT,
        a=owns("gpus: 2, slice: 1g.10gb, until: 7h"),
    )
    assert (out.starts("b1", "b2", "a1"), len(out.notices()), out.bills["a"]) == ([0, 0, 12], 1, "4.00")


def test_a_failed_gpu_stops_its_own_run_only_and_the_rest_stay_in_use():
    out = play(many(2, "j# a fixed gpus: 4"), faults="kind: gpu_down, host: h1, gpus: 1, at: 10m")
    assert sorted(map(out.runs, out.jobs)) == [
        [(0, 10, "fault"), (60, 120, "finished")],
        [(0, 60, "finished")],
    ]


def test_a_repaired_gpu_is_used_again():
    out = play("j a fixed at: 5m", faults="kind: gpu_down, host: h1, for: 20m")
    assert out.starts("j") == [20]


def test_a_block_moves_off_a_host_that_lost_a_gpu():
    for host in ("h1", "h2"):
        out = play(
            "c1 c fixed at: 5m \n a1 a reserved at: 10m",
            hosts=2,
            a=owns(),
            faults=f"kind: gpu_down, host: {host}, at: 1m",
        )
        assert (out.starts("a1"), out.broken) == ([10], ())


def test_a_block_that_lost_a_gpu_still_serves_a_job_that_fits_in_the_rest():
    out = play("a1 a reserved gpus: 4, at: 10m", a=owns(), faults="kind: gpu_down, host: h1, at: 1m")
    assert out.starts("a1") == [10]


def test_a_failed_host_ends_the_whole_gang_and_frees_its_other_hosts():
    out = play(
        "gang a fixed workers: 2 \n one b fixed at: 1m", hosts=2, faults="kind: host_down, host: h1, at: 10m"
    )
    assert (out.runs("gang"), out.starts("one")) == ([(0, 10, "fault")], [10])


def test_after_a_failure_the_owner_evicts_a_borrower_elsewhere():
    out = play(
        "a1 a reserved \n b1 b burst",
        hosts=["name: h1, cost: 1", "name: h2, cost: 2"],
        a=owns(),
        faults="kind: host_down, host: h1, at: 10m",
    )
    assert (out.runs("a1")[1], out.broken) == ((12, 72, "finished"), ())
