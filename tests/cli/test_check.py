import json

import pytest

from tests.rehearsal.scenes import owns, text


@pytest.fixture
def check(tenure, tmp_path):
    def check(*options, **site):
        (tmp_path / "s.yaml").write_text(text(**site))
        return tenure("check", tmp_path / "s.yaml", *options)

    return check


def test_a_sound_contract_passes_and_says_how_many_hosts_may_fail(check):
    result = check("--json", hosts=3, a=owns())
    found = json.loads(result.stdout)
    assert (result.exit_code, found["passed"], found["errors"], found["absorbs"]) == (0, True, [], 2)
    assert "2 host" in check(hosts=3, a=owns()).stdout


def test_an_oversold_contract_exits_1_and_names_the_window(check):
    site = {"a": owns("name: '[red]', blocks: 2")}
    plain, document = check(**site), check("--json", **site)
    assert (plain.exit_code, document.exit_code, "[red]" in plain.stdout) == (1, 1, True)
    assert [each["code"] for each in json.loads(document.stdout)["errors"]] == ["oversold"]


def test_a_warning_exits_0(check):
    result = check(a=owns(), burst="preemption: {notice: 1h}")
    assert (result.exit_code, "never borrow" in result.stdout) == (0, True)


def test_a_draft_exits_2_and_lists_what_to_fill_in(check):
    result = check(burst="start: unstated", fixed="billing: {price: unstated}")
    assert (result.exit_code, "start" in result.stderr, "price" in result.stderr) == (2, True, True)


def test_a_missing_file_exits_2(tenure, tmp_path):
    result = tenure("check", tmp_path / "absent.yaml")
    assert (result.exit_code, "absent.yaml" in result.stderr) == (2, True)
