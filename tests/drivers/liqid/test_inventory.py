import pytest

from tenure.drivers.fabric import Inventory, UnreadableError
from tenure.drivers.liqid import Liqid
from tests.drivers.liqid.canned import GROUP, envelope, error, in_turn, machine, member, named

IN_A, IN_B = f"{GROUP}&mach_id=1", f"{GROUP}&mach_id=2"
ALL, UNGROUPED = "status/gpu?filter=false", "status/gpu?filter=true"
ATTACHED = {"gpu0": "a", "gpu1": None}


@pytest.mark.parametrize("group", [[member("gpu0", "1"), member("gpu1")], [member("gpu1")]])
def test_a_group_may_list_all_of_itself_or_only_its_free_pool(canned, group):
    canned.says[GROUP] = group
    expected = Inventory(ATTACHED, {"gpu0": "S0"}, {"director": "core 3.4.1, ui 3.4"}, emulated=False)
    assert Liqid(canned.url).inventory() == expected


def test_nulls_other_devices_and_ids_of_either_type_are_taken_in_stride(canned):
    canned.says["machine"] = [machine("a", "01", "1"), machine("b", 2)]
    canned.says[IN_A] = [member("gpu0", 1, grp_id="1"), member("pcpu0", "1", dev_type="comp")]
    canned.says = {path: [None, *rows, None] for path, rows in canned.says.items()}
    assert Liqid(canned.url).inventory().attached == ATTACHED


def test_a_gpu_in_another_group_or_in_the_systems_pool_is_not_ours(canned):
    canned.says["group"] += [{"grp_id": 2}]
    canned.says["machine"] += [machine("theirs", 3, 2)]
    canned.says |= {ALL: named("gpu0", "gpu1", "grouped", "spare"), UNGROUPED: named("spare")}
    assert Liqid(canned.url, machines=["a"]).inventory().attached == ATTACHED
    for ours in ((), ("a", "theirs")):
        with pytest.raises(UnreadableError, match="in groups 1, 2"):
            Liqid(canned.url, machines=ours).inventory()
    with pytest.raises(UnreadableError, match="no machine named z"):
        Liqid(canned.url, machines=["z"]).inventory()


UNUSABLE = {
    "gpu0 is both in b and elsewhere": {IN_B: [member("gpu0", "2")]},
    "gpu1 is both in b and elsewhere": {IN_B: [member("gpu1", "2")]},
    "gpu0 is both in a and elsewhere": {GROUP: [member("gpu1")], IN_A: [member("gpu0")]},
    "gpu0 is in machine 1, which does not list it": {IN_A: []},
    "gpu1 is in machine 9": {GROUP: [member("gpu1", "9")]},
    "in group 1 and in another": {GROUP: [member("gpu1", grp_id=2)]},
    "gpu1 is both in group 1 and in the system's pool": {UNGROUPED: named("gpu1")},
    "gpu1 is in group 1, and is not among the devices": {ALL: named("gpu0")},
    "gpu1 is neither in a group nor": {GROUP: []},
    "two machines have one id": {"machine": [machine("a", 1), machine("b", 1)]},
    "two things named a": {"machine": [machine("a", 1), machine("a", 2)]},
    "mach_id is not a number": {GROUP: [member("gpu1", None)]},
    "an entry with no name": {IN_A: [member(None, "1")]},
    "an entry is not an object": {"machine": ["a"]},
    "no version": {"version": []},
    "holds no list": {IN_A: (200, b'{"response": {"code": 0, "data": null}}')},
    "GET predevice: HTTP 200: busy": {IN_A: (200, error("busy"))},
    "GET predevice: HTTP 202": {IN_A: (202, envelope())},
}


@pytest.mark.parametrize("said", UNUSABLE)
def test_it_does_not_guess(canned, said):
    canned.says |= UNUSABLE[said]
    with pytest.raises(UnreadableError, match=said):
        Liqid(canned.url).inventory()


def test_a_gpu_that_comes_free_between_two_lists_is_not_missed(canned):
    canned.says["group"] += [{"grp_id": 2}]
    canned.says |= {GROUP: in_turn([member("gpu1")], [member("gpu0"), member("gpu1")]), IN_A: []}
    assert Liqid(canned.url).inventory().attached == {"gpu0": None, "gpu1": None}


@pytest.mark.parametrize("serials", [("same", "same"), ("0000", " "), (None, "N/A")])
def test_a_placeholder_is_not_a_serial(canned, serials):
    canned.says["device/info/gpu"] = [{"name": f"gpu{n}", "serial_num": s} for n, s in enumerate(serials)]
    assert Liqid(canned.url).inventory().serials == {}
