from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from tenure.report.lanes import Lanes
from tests.accounting.streams import POOL


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 10), st.integers(1, 8)), max_size=30))
def test_runs_never_overlap_and_a_lane_grows_only_if_its_host_was_overfilled(asked):
    lanes, seated, most = Lanes(POOL), [], 8
    for start, length, gpus in sorted(asked):
        bands = lanes.seat(SimpleNamespace(start=start, end=start + length, hosts={"h1": gpus}))
        rows = {row for _, first, many in bands for row in range(first, first + many)}
        taken = {row for end, others in seated if end > start for row in others}
        assert len(rows) == gpus
        assert not rows & taken
        seated.append((start + length, rows))
        most = max(most, len(rows | taken))
    assert lanes.rows[0] == most


def test_a_host_that_the_pool_does_not_name_gets_a_lane():
    assert Lanes(POOL).seat(SimpleNamespace(start=0, end=None, hosts={"stranger": 2})) == [(4, 0, 2)]
