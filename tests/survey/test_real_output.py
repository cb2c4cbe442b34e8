import pytest

from tenure.formats.scenario import load_contract, load_pool

# Cards, advertised, MIG slices, and how the file was read.
ESTATE = {
    "nodes-one-gpu.json": (1, 1, 0, "read"),
    "labels-h100-mig-mixed.json": (1, None, 4, "read"),
    "labels-h100-mig-off.json": (1, None, 0, "read"),
    "smi-L-h100-mixed.txt": (1, None, 4, "read"),
    "smi-L-h100-7x1g.txt": (1, None, 7, "read"),
    "smi-q-x-a100-mig.xml": (1, None, 4, "partial"),
    "smi-q-x-a10g.xml": (1, None, 0, "read"),
    "smi-topo-4gpu-4nic.txt": (4, None, None, "read"),
    "dcgm-l4-full.prom": (1, None, 0, "read"),
    "dcgm-8xh100-partial.prom": (8, None, None, "partial"),
    "dcgm-a100-mig-partial.prom": (1, None, 1, "partial"),
    "resourceslices-vgpu.yaml": (None, 2, None, "read"),
}
# Cards, and GPUs held.
SLURM = {
    "slurm.conf": (32, None),
    "gres.conf": (32, None),
    "scontrol-show-node.txt": (32, 2),
    "scontrol-show-node-oneline.txt": (32, 2),
    "scontrol-show-node-busy.txt": (32, 24),
    "scontrol-show-partition.txt": (32, None),
    "sinfo-gres.txt": (32, 2),
    "sinfo.txt": (None, None),
    "scontrol-show-job-during-grace.txt": (None, 24),
    "squeue-during-grace.psv": (None, 24),
}


@pytest.mark.parametrize("name", ESTATE)
def test_each_estate_sample_is_counted_right(collect, real_data, name):
    found = collect(real_data / "estate" / name)
    assert (*found.counts, found["gpus"]["slices"], found["sources"][0]["outcome"]) == ESTATE[name]


@pytest.mark.parametrize("name", SLURM)
def test_each_slurm_sample_is_counted_right(collect, real_data, name):
    found = collect(real_data / "slurm" / name)
    assert (found["gpus"]["cards"], found["gpus"]["held"], found.troubles) == (*SLURM[name], [])


def test_the_file_that_claims_four_gpus_is_named_and_its_slices_are_identified(collect, real_data):
    found = collect(real_data / "estate" / "smi-q-x-a100-mig.xml")
    assert found.troubles == ["it says that 4 GPUs are attached and describes 1"]
    assert found.rows("partitioning.mig.slices")[0][:2] == ["A100-80GB", "4 x 1g.20gb"]
    assert found.finding("partitioning.mig.slices")["date"] == "2023-08-04"


def test_four_views_of_one_card_are_one_card_and_a_conflict(collect, real_data):
    found = collect(*(real_data / "estate").glob("*-h100-*"))
    (conflict,) = found["conflicts"]
    assert (found["gpus"]["cards"], len(conflict["sides"])) == (1, 3)


def test_all_the_estate_samples_together(collect, real_data, tenure):
    found = collect(real_data / "estate")
    assert (found.counts, found["gpus"]["virtual"]) == ((18, 3), 2)
    tenure("survey", "export", found.folder)
    assert load_pool(found.folder / "pool.yaml").gpus == 18


def test_all_the_slurm_samples_together(collect, real_data, tenure):
    found = collect(real_data / "slurm")
    assert (found.counts, found["gpus"]["exact"], found["conflicts"]) == ((32, 32), True, [])
    unknown = {
        each["name"].rpartition("/")[2] for each in found["sources"] if each["outcome"] == "unrecognised"
    }
    assert unknown == {"README.md", "commands.log", "expected.csv", "progress.jsonl", "train.py"}
    assert found.rows("preemption.notice.slurm") == [["burst", "00:00:20"]]
    assert ["reserved", "100", "burst", "as the cluster says"] in found.rows("quotas.priorities.slurm-qos")
    assert found.statuses["quotas.limits.slurm"] == found.statuses["quotas.fairness.slurm"] == "absent"
    tenure("survey", "export", found.folder)
    assert [host.domain("switch") for host in load_pool(found.folder / "pool.yaml").hosts] == [
        "leaf1",
        "leaf1",
        "leaf2",
        "leaf2",
    ]
    assert list(load_contract(found.folder / "contract.yaml", draft=True).tenants) == ["tenant_a", "tenant_b"]
