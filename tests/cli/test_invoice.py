import json

import pytest

from tests.evidence.history import write
from tests.report.cases import packet_of, reclaim


@pytest.fixture
def out(tmp_path):
    return packet_of(reclaim("[bold]x", owner_starts=70), tmp_path)


def test_the_terminal_shows_sums_then_lines(tenure, out):
    text = " ".join(tenure("invoice", "b", out).stdout.split())
    assert "Credit for restarts burst 0.67 1.20 -0.80" in text
    assert "Total 60.48" in text
    assert "[bold]x Checkpoints" in text


def test_json_says_what_kind_of_record_it_is(tenure, out, monkeypatch):
    monkeypatch.chdir(out)
    document = json.loads(tenure("invoice", "a", "--json").stdout)
    assert (document["provenance"], document["total"], len(document["lines"])) == ("simulated", "97.85", 4)


@pytest.mark.parametrize(
    ("name", "flags", "begins"),
    [
        ("a.HTML", [], "<!doctype html>"),
        ("a.csv", [], "tenant,category"),
        ("a.json", [], '{"provenance"'),
        ("a.csv", ["--format", "focus"], "BilledCost,"),
    ],
)
def test_the_format_follows_the_flag_or_else_the_name(tenure, out, name, flags, begins):
    assert tenure("invoice", "a", out / "evidence.zip", "--out", out / name, *flags).exit_code == 0
    assert (out / name).read_text().startswith(begins)


def test_a_page_names_no_other_tenants_job(tenure, out):
    page = tenure("invoice", "a", out, "--format", "html", "--issuer", "Example Compute").stdout
    assert "Issued by Example Compute" in page
    assert "owner" in page
    assert "stubborn" not in page


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["A"], "Did you mean 'a'?"),
        (["a", "--json", "--format", "csv"], "ask for different things"),
        (["a", "--out", "bill.pdf"], "--out needs --format"),
        (["a", "nowhere"], "no packet here"),
    ],
)
def test_mistakes_are_named_and_write_nothing(tenure, out, monkeypatch, args, message):
    monkeypatch.chdir(out)
    result = tenure("invoice", *args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.replace('"', "'").replace("`", "'")
    assert [path.name for path in out.iterdir()] == ["evidence.zip"]


def test_a_zip_of_one_tenant_needs_no_name(tenure, provider, tmp_path):
    assert json.loads(tenure("invoice", provider("x"), "--json").stdout)["total"] == "16.00"
    several = tenure("invoice", write(tmp_path / "pool.zip"))
    assert several.exit_code == 2
    assert "name a TENANT before it. Use one of: " in several.stderr
