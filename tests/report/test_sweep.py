import re
from fractions import Fraction

from msgspec.structs import replace

from tenure.report.plot import Spread, scatter
from tenure.report.sweep import print_sweep, sweep_html
from tests.report.cases import reclaim

ON_TIME, LATE = (reclaim(owner_starts=at).statement().scorecard for at in (62, 70))


def dots(page):
    return [tuple(map(float, each)) for each in re.findall(r'<circle cx="(.*?)" cy="(.*?)"', page)]


def test_the_table_gives_the_mean_and_the_range(capsys):
    print_sweep("notice", {"2m": [ON_TIME, LATE]}, "USD")
    out = " ".join(capsys.readouterr().out.split())
    assert "2m 94.4% 50% 40.58" in out
    assert "88.9% to 100% 0% to 100% 39.58 to 41.58" in out


def test_more_promises_kept_is_higher_and_dearer_is_further_right():
    (kept_x, kept_y), (late_x, late_y) = dots(sweep_html("notice", {"1m": [ON_TIME], "9m": [LATE]}, "USD"))
    assert kept_x > late_x
    assert kept_y < late_y


def test_values_that_change_nothing_share_a_dot():
    page = sweep_html("notice", {"1m": [ON_TIME], "2m": [ON_TIME]}, "USD")
    assert len(dots(page)) == 1
    assert ">1m, 2m</text>" in page


def test_a_value_is_not_plotted_on_its_lucky_seeds_alone():
    page = sweep_html("notice", {"1m": [ON_TIME, replace(LATE, cost_per_accepted=None)]}, "USD")
    assert not dots(page)
    assert "none accepted in some seed" in page


def test_labels_of_close_dots_do_not_run_together():
    costs, all_kept = {"2m": "41.41", "5m": "41.34", "30s": "42.91"}, Spread(*[Fraction(100)] * 3)
    plot = scatter([(label, Spread(*[Fraction(cost)] * 3), all_kept) for label, cost in costs.items()])
    assert plot.marks[0].label_y != plot.marks[1].label_y
