import json

import pytest

from tests.survey.objects import (
    GPU,
    H100,
    IBM,
    SHARED,
    SLICED,
    container,
    h100,
    kube,
    listing,
    node,
    pod,
    resource_slice,
    scrape,
    smi_list,
    uuid,
)

MIG = "nvidia.com/mig-"
T4 = {"gpu.product": "Tesla-T4", "gpu.count": 2, "mig.strategy": "single", "mig.capable": "false"}
MIXED = {"gpu.product": H100, "gpu.count": 4, "gpu.replicas": 1, "mig.strategy": "mixed"}
BALANCED = {f"{MIG}1g.10gb": 16, f"{MIG}2g.20gb": 8, f"{MIG}3g.40gb": 8}
GKE = "cloud.google.com/gke-"


def single(product, count, profile):
    return {"gpu.product": f"{product}-MIG-{profile}", "gpu.count": count, "mig.config": f"all-{profile}"}


@pytest.mark.parametrize(
    ("resources", "labels", "cards", "advertised", "slices", "exact"),
    [
        ({GPU: 2}, T4, 2, 2, 0, True),
        ({GPU: 8}, SHARED, 2, 8, 0, True),
        ({GPU: 0, f"{GPU}.shared": 20}, T4 | {"gpu.replicas": 10}, 2, 20, 0, True),
        ({GPU: 8}, {"gpu.product": "Tesla-T4-SHARED", "gpu.replicas": 4}, 2, 8, None, True),
        ({GPU: 8}, {"gpu.product": "Tesla-T4-SHARED"}, None, 8, None, False),
        ({GPU: 14}, SLICED, 2, 14, 14, True),
        ({GPU: 56}, single("A100-SXM4-40GB", 56, "1g.5gb"), 8, 56, 56, True),
        # One name, two shapes: four to a 40 GB card, and seven to an 80 GB one.
        ({GPU: 28}, single("NVIDIA-A100-SXM4-40GB", 28, "1g.10gb"), 7, 28, 28, True),
        ({GPU: 28}, single("NVIDIA-A100-SXM4-80GB", 28, "1g.10gb"), 4, 28, 28, True),
        ({GPU: 8}, single("NVIDIA-A30", 8, "1g.6gb"), 2, 8, 8, True),
        ({GPU: 16}, single(H100, 16, "3g.40gb"), 8, 16, 16, True),
        ({GPU: 14}, SLICED | {"mig.config": "ours"}, 2, 14, 14, False),
        (
            {GPU: 28},
            SLICED | {"gpu.product": f"{H100}-MIG-1g.10gb-SHARED", "gpu.replicas": 2},
            2,
            28,
            14,
            True,
        ),
        ({GPU: 0}, {"gpu.product": f"{H100}-MIG-INVALID", "gpu.count": 0}, None, 0, None, False),
        ({GPU: 3, f"{MIG}3g.40gb": 1, f"{MIG}1g.10gb": 3}, MIXED, 4, 7, 4, True),
        ({f"{MIG}1g.10gb": 14}, {}, 2, 14, 14, False),
        (BALANCED, {}, 8, 32, 32, False),
        ({GPU: 1}, {"gpu.product": "GRID-A100-10C", "gpu.count": 1}, None, 1, None, False),
        ({GPU: 4}, {}, 4, 4, None, True),
        ({"amd.com/gpu": 8}, {}, 8, 8, None, True),
        ({}, {"feature.node.kubernetes.io/pci-10de.present": "true"}, None, 0, None, False),
        ({}, {f"{IBM}machine-type": "gx3d.160x1792.8h100"}, 8, 0, None, True),
        ({}, {f"{IBM}machine-type": "gx3.16x80.l4"}, 1, 0, None, True),
        ({}, {f"{IBM}machine-type": "mg4c.48x384.2xv100"}, 2, 0, None, True),
        ({}, {"node.kubernetes.io/instance-type": "gx3d-160x1792x8gaudi3"}, 8, 0, None, True),
        ({}, {f"{IBM}machine-type": "bx2.4x16"}, 0, 0, None, True),
        (
            {GPU: 6},
            {f"{GKE}accelerator": "nvidia-l4", f"{GKE}max-shared-clients-per-gpu": 3},
            2,
            6,
            None,
            True,
        ),
        (
            {GPU: 7},
            {f"{GKE}accelerator": "nvidia-tesla-a100", f"{GKE}gpu-partition-size": "1g.5gb"},
            1,
            7,
            7,
            True,
        ),
    ],
)
def test_cards_are_counted_apart_from_what_is_advertised(
    survey, resources, labels, cards, advertised, slices, exact
):
    gpus = survey(listing(node("n", resources, labels)))["gpus"]
    assert (gpus["cards"], gpus["advertised"], gpus["slices"], gpus["exact"]) == (
        cards,
        advertised,
        slices,
        exact,
    )


def test_a_mig_strategy_does_not_mean_that_mig_is_on(survey):
    assert survey(listing(node("n", {GPU: 2}, T4))).statuses["partitioning.mig.slices"] == "absent"


def test_a_node_without_labels_does_not_show_that_nothing_is_shared(survey):
    statuses = survey(listing(node("n", {GPU: 4}))).statuses
    assert (statuses["partitioning.mig.open"], statuses["partitioning.sharing.open"]) == ("unanswered",) * 2


def test_mps_and_hami_are_named(survey):
    register = {
        "hami.io/node-nvidia-register": "".join(f"{uuid(n)},10,81559,100,H100,0,true:" for n in (1, 2))
    }
    found = survey(
        listing(
            node("a", {GPU: 8}, SHARED | {"gpu.sharing-strategy": "mps"}),
            node("b", {GPU: 20}, annotations=register),
        )
    )
    assert found.counts == (4, 28)
    assert {"partitioning.sharing.mps-hosts", "partitioning.sharing.hami-hosts"} <= found.statuses.keys()


def test_a_failed_card_is_still_a_card_and_is_not_advertised(survey):
    assert survey(listing(h100("a", allocatable={GPU: 7}))).counts == (8, 7)


def test_a_card_seen_by_every_source_counts_once(survey):
    devices = [{"type": "gpu", "uuid": uuid(n), "productName": "NVIDIA H100 80GB HBM3"} for n in range(8)]
    nodes = listing(h100("n1.example.org"), resource_slice("s", "n1.example.org", devices))
    found = survey(nodes, nodes, scrape("N1", [0] * 8), smi_list(8), "NodeName=n1 Gres=gpu:h100:8")
    assert (found.counts, found["gpus"]["exact"], found["conflicts"]) == ((8, 8), True, [])


def test_an_exporter_that_gives_its_pods_name_is_traced_to_its_node(survey):
    objects = listing(h100("a"), h100("b"), pod("nvidia-dcgm-exporter-x", "ops", on="b"))
    gpus = survey(objects, scrape("nvidia-dcgm-exporter-x", [0] * 8))["gpus"]
    assert (gpus["cards"], gpus["exact"]) == (16, True)


def test_a_listing_that_names_no_host_is_matched_and_the_count_is_a_floor(survey):
    found = survey(listing(h100("a")), smi_list(8))
    assert (found["gpus"]["cards"], found["gpus"]["exact"]) == (8, False)
    assert survey(listing(h100("a")), smi_list(8), smi_list(8, first=8)).counts == (16, 8)
    assert survey(listing(h100("a")), smi_list(8, product="NVIDIA L4")).counts == (16, 8)


def test_a_listing_is_tied_to_the_host_in_its_files_name(collect, tmp_path):
    (tmp_path / "nodes.json").write_text(listing(h100("gpu-1"), h100("gpu-12")))
    (tmp_path / "smi-gpu-12.txt").write_text(smi_list(7))
    found = collect(tmp_path / "nodes.json", tmp_path / "smi-gpu-12.txt")
    (conflict,) = found["conflicts"]
    assert (found.counts, conflict["about"]) == ((15, 16), "How many cards `gpu-12` has")
    assert [side["says"] for side in conflict["sides"]] == [
        "7 cards, by the driver",
        "8 cards, by its labels",
    ]


def test_one_short_name_does_not_join_two_hosts(survey):
    assert survey(listing(h100("n1.east"), h100("n1.west"))).counts == (16, 16)


def test_a_flavor_that_contradicts_the_labels_is_a_conflict(survey):
    labels = {"gpu.product": "NVIDIA-L4", "gpu.count": 1, f"{IBM}machine-type": "gx3.32x160.2l4"}
    assert [each["about"] for each in survey(listing(node("a", {GPU: 1}, labels)))["conflicts"]] == [
        "How many cards `a` has"
    ]


def test_dra_counts_the_parents_of_slices_in_the_newest_generation(survey):
    sliced = [{"type": "mig", "parentUUID": uuid(1), "profile": "3g.40gb", "productName": "NVIDIA H100"}] * 2
    stale = [{"type": "gpu", "uuid": uuid(n)} for n in range(4)]
    found = survey(
        listing(resource_slice("old", "a", stale), resource_slice("new", "a", [*sliced, stale[2]], 2))
    )
    assert (found.counts, found["gpus"]["slices"]) == ((2, 3), 2)
    assert survey(listing(resource_slice("one", "a", stale, slices=2))).troubles


def test_held_is_what_the_scheduler_counts(survey):
    sidecar = container(1, name="side", restartPolicy="Always")
    claim = {
        "allocation": {"devices": {"results": [{"driver": "gpu.nvidia.com", "pool": "a", "device": "gpu-0"}]}}
    }
    found = survey(
        listing(
            pod("plain", "a", 2),
            pod("done", "a", 8, phase="Succeeded"),
            pod("waits", "a", 8, on=None, phase="Pending"),
            pod("init", "b", 1, initContainers=[container(4)]),
            pod("sidecar", "c", 1, initContainers=[sidecar]),
            pod("half", "d", annotations={"gpu-fraction": "0.5"}),
            pod("other-half", "d", annotations={"gpu-fraction": "0.5"}),
            pod("card", "kai-resource-reservation", 1),
            *(kube("resource.k8s.io/v1", "ResourceClaim", name, "e", status=claim) for name in "xy"),
        )
    )
    held = {namespace: int(number) for namespace, _, number in found.rows("usage.held.kubernetes")}
    assert held == {"a": 2, "b": 4, "c": 2, "kai-resource-reservation": 1, "e": 1}
    assert (found["gpus"]["held"], found.finding("partitioning.sharing.fractions")["value"]) == (10, "yes")


def test_held_is_not_busy(survey):
    gpus = survey(listing(h100("acme-1"), pod("p", "a", 8), pod("q", "b")), scrape("acme-1", [90, *[0] * 7]))[
        "gpus"
    ]
    assert (gpus["held"], gpus["busy"]) == (8, 1)


def test_one_namespaces_pods_give_no_total(survey):
    assert survey(listing(pod("p", "a", 8)))["gpus"]["held"] is None


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (
            (
                "NodeName=DEFAULT Gres=gpu:4\nnodename=a[1-3] # gres=gpu:9\nNodeName=b "
                "\\\n Gres=gpu:v100:2,shard:8"
            ),
            (14, 14),
        ),
        ("NodeName=a Gres=gpu:a100_1g.5gb:7,gpu:a100_3g.20gb:2,gpu:a100:2(S:0,1)", (4, 11)),
        (
            (
                "Name=gpu Type=a100 File=/dev/nvidia[0-1]\nName=gpu Type=a100 "
                "File=/dev/nvidia2\nName=mps Count=300"
            ),
            (3, 3),
        ),
        ("NodeName=a CPUs=4", (0, 0)),
        ("AutoDetect=nvml", (None, None)),
        ("PARTITION NODELIST GRES\nlong a[1-2] gpu:4\nshort* a[1-3] gpu:4\ncpu c1 (null)", (12, 12)),
        (
            json.dumps({"meta": {"slurm": {"x": 1}}, "nodes": [{"name": "a", "gres": "gpu:h100:8(S:0-1)"}]}),
            (8, 8),
        ),
    ],
)
def test_slurms_ways_of_listing_gpus(survey, text, counts):
    assert survey(text).counts == counts
