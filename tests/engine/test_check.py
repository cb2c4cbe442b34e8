import pytest

import tenure
from tenure.formats.scenario import parse_scenario
from tests.rehearsal.scenes import check, fabric, owns, play, text

RACKS = [f'name: "{rack}h[1-2]", topology: {{rack: {rack}}}' for rack in ("r1", "r2")]
RACKED = "topology: {within: rack}"


def test_an_oversold_window_is_named_with_its_shortfall():
    (error,) = check(hosts=2, a=owns(), b=owns("name: night, blocks: 3, from: 2h, until: 3h")).errors
    for part in ("night", "2026-01-01T02:00:00Z", "2026-01-01T03:00:00Z", "short of 2", "16 GPUs"):
        assert part in error.message


@pytest.mark.parametrize(
    ("site", "passed"),
    [
        ({"a": owns("until: 1h"), "b": owns("from: 1h")}, True),
        ({"a": owns("until: 61m"), "b": owns("from: 1h")}, False),
        ({"hosts": 2, "a": owns("blocks: 3, gpus: 5")}, False),
        ({"hosts": 2, "a": owns("gpus: 4", "gpus: 3", "gpus: 3"), "b": owns("blocks: 3, gpus: 2")}, True),
        ({"hosts": RACKS, "a": owns("blocks: 3")}, True),
        ({"hosts": RACKS, "a": owns("blocks: 3"), "reserved": RACKED}, False),
        ({"hosts": RACKS, "a": owns("", ""), "b": owns("blocks: 2"), "reserved": RACKED}, True),
        ({"hosts": ["name: h1", "name: h2, model: A100"], "a": owns("blocks: 2")}, False),
        ({"hosts": ["name: h1", "name: h2, model: A100"], "a": owns(), "b": owns("model: H100")}, True),
        ({"a": owns(), "pool": "maintenance: [{hosts: [h1], from: 1h, until: 2h}]"}, False),
        ({"a": owns(), "pool": "maintenance: [{hosts: [h1], from: 10h}]"}, True),
        ({"a": owns(), "pool": "handover: 5m"}, True),
        ({"a": owns(), "pool": "handover: 301s"}, False),
        ({"pool": "handover: 1h"}, True),
    ],
)
def test_it_passes_exactly_where_everything_can_be_laid_out(site, passed):
    assert check(**site).passed is passed


def test_a_block_stays_on_one_host_for_its_whole_window():
    turns = "maintenance: [{hosts: [h1], from: 1h, until: 2h}, {hosts: [h2], from: 3h, until: 4h}]"
    assert not check(hosts=2, a=owns(), pool=turns).passed


def test_windows_are_laid_out_whatever_their_order_in_the_file():
    hours = [(0, 1), (3, 4), (0, 2), (1, 4), (2, 3)]
    assert check(hosts=2, a=owns(*(f"from: {opens}h, until: {closes}h" for opens, closes in hours))).passed


def test_a_class_that_can_never_borrow_is_a_warning_with_both_clauses():
    found = check(a=owns(), burst="preemption: {notice: 4m}", pool="handover: 2m")
    (warning,) = found.warnings
    assert found.passed
    assert "classes.burst.preemption" in warning.message
    assert "classes.reserved.start.within" in warning.message


def test_a_contract_with_no_collision_has_no_warning():
    assert check(a=owns()).warnings == ()


@pytest.mark.parametrize(
    ("site", "absorbs"),
    [
        ({"a": owns()}, 0),
        ({"hosts": 5, "a": owns("blocks: 2")}, 3),
        ({"hosts": 3, "a": owns("gpus: 4"), "b": owns("gpus: 4")}, 2),
        ({"hosts": 3, "a": owns("until: 1h"), "b": owns("from: 1h")}, 2),
        ({"hosts": RACKS, "a": owns("blocks: 2"), "reserved": RACKED}, 1),
        ({"hosts": ["name: big", 'name: "h[1-9]", gpus: 4'], "a": owns()}, 0),
        ({"hosts": 3, "a": owns(), "pool": "maintenance: [{hosts: [h3], from: 1h, until: 2h}]"}, 1),
        ({"a": owns("gpus: 1"), **fabric(gpus=["h1", "h2"])}, 1),
    ],
)
def test_it_counts_the_host_failures_absorbed_whichever_hosts_fail(site, absorbs):
    assert check(**site).absorbs == absorbs


def test_the_failures_that_it_absorbs_break_no_promise():
    site = {"hosts": 3, "a": owns(), "b": owns()}
    for host in ("h1", "h2", "h3"):
        jobs = "a1 a reserved \n c1 c burst \n c2 c burst \n b1 b reserved at: 20m"
        assert not play(jobs, **site, faults=f"kind: host_down, host: {host}, at: 10m").broken


@pytest.mark.parametrize("command", [tenure.check, tenure.rehearse])
def test_a_draft_is_refused_with_what_to_fill_in(command):
    with pytest.raises(tenure.InputError, match=r"classes\.burst\.start"):
        command(parse_scenario(text(burst="start: unstated"), draft=True))
