import re

import pytest
from msgspec.structs import replace

from tenure.model.events import VersionsSeen
from tenure.model.statement import Tally
from tenure.model.time import DAY
from tenure.report.scorecard import kept
from tenure.report.story import site_news
from tenure.report.terminal import print_policies, print_statement
from tenure.report.verdicts import headline, judge
from tests.report.cases import move, reclaim, unreported


@pytest.mark.parametrize(
    ("tally", "tone", "verdict", "cell"),
    [
        (Tally(made=2, kept=2), "good", "Kept", "2 of 2"),
        (Tally(made=2, kept=2, not_promised=1), "good", "Kept where promised", "2 of 2"),
        (Tally(made=3, kept=1, broken=1, not_evidenced=1), "bad", "Broken", "1 of 3, 1 not evidenced"),
        (Tally(made=2, kept=1, not_evidenced=1), "unknown", "Partly evidenced", "1 of 2, 1 not evidenced"),
        (Tally(made=2, not_evidenced=2), "unknown", "Not evidenced", "not evidenced"),
        (Tally(not_promised=2), "none", "Not promised", "not promised"),
        (Tally(), "none", "Not tested", "not tested"),
    ],
)
def test_only_what_was_shown_kept_is_called_kept(tally, tone, verdict, cell):
    assert judge(tally) == (tone, verdict)
    assert kept(tally).text == cell


def test_a_draft_that_promises_nothing_keeps_nothing():
    unstated = dict.fromkeys(("start_promises", "placements", "notices"), Tally(not_promised=1))
    assert headline(replace(reclaim().statement().scorecard, **unstated)) == "Nothing was promised."


def printed(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_the_terminal_gives_verdicts_causes_and_totals(capsys):
    print_statement(reclaim(owner_starts=70).statement())
    lines = printed(capsys)
    assert lines[0] == "1 promise was broken."
    assert lines[1].startswith("Simulated.")
    assert any(re.fullmatch(r'1 job was refused \("\w+": it could never fit\)\.', line) for line in lines)
    assert {"GPU-hours lost 8.00", "a 106.67 8.81 97.85"} <= set(lines)
    assert any("owner ✗ start started 5m after its deadline" in line for line in lines)


def test_lost_work_that_nobody_reported_is_not_zero(capsys):
    print_statement(unreported().statement())
    assert "GPU-hours lost not evidenced" in printed(capsys)


def test_an_unknown_effect_is_said_although_no_promise_is_broken(capsys):
    print_statement(move(settles=False).statement())
    assert "stops moves on the whole of fabric f1" in " ".join(printed(capsys))


def test_policies_stand_side_by_side(capsys):
    print_policies({"contract": reclaim().statement(), "quota": reclaim(owner_starts=70).statement()})
    assert {"contract quota", "Starts on time ✓ 1 of 1 ✗ 0 of 1"} <= set(printed(capsys))


def test_a_bill_that_broken_promises_lowered_is_pointed_out(capsys):
    kept, late = reclaim().statement(), reclaim(owner_starts=70).statement()
    print_policies({"contract": kept, "quota": late})
    assert "promises broken under quota." in " ".join(printed(capsys))
    print_policies({"contract": kept, "quota": kept})
    assert "credits" not in " ".join(printed(capsys))


def test_bills_for_periods_of_different_lengths_are_pointed_out(capsys):
    whole = reclaim().statement()
    day, week = (replace(whole, end=whole.start + days * DAY) for days in (1, 7))
    print_policies({"contract": day, "static": week})
    assert "different periods: 1d under contract, 7d under static." in " ".join(printed(capsys))
    print_policies({"contract": day, "static": day})
    assert "periods" not in " ".join(printed(capsys))


def test_a_fabric_that_names_no_versions_is_said_to():
    assert site_news(VersionsSeen(0, "f1", {})) == "Fabric f1 reported no versions."
