import json

import pytest

from tenure.model.events import JobWaiting
from tenure.model.refusal import Reason, Refusal
from tenure.model.time import HOUR
from tests.report.cases import move, packet_of, reclaim


@pytest.fixture
def why(tenure, tmp_path):
    return lambda stream, *args: tenure("why", args[0], packet_of(stream, tmp_path), *args[1:])


def words(result):
    assert result.exit_code == 0
    return " ".join(result.stdout.split())


def test_a_refusal_gives_its_clause_and_both_sides(why):
    text = words(why(reclaim(), "huge"))
    assert "Why it was refused Because it could never fit (never_fits)" in text
    assert "Needed a worker of 64 GPUs Found hosts of 8 Clause pool.hosts" in text


def test_a_preempted_job_learns_for_whom(why):
    assert "was preempted once, for owner." in words(why(reclaim(), "stubborn"))
    (notice,) = json.loads(why(reclaim(), "stubborn", "--json").stdout)["notices"]
    assert (notice["claimant"], notice["stop_at"]) == ("owner", "1970-01-01T01:02:00Z")


def test_a_late_job_learns_why_it_waited_and_what_it_is_owed(why):
    text = words(why(reclaim(owner_starts=70), "owner"))
    assert "Why it waited Because GPUs are being taken back for it" in text
    assert "✗ start broken (10m after falling due)" in text
    assert "stubborn was warned to make room for it." in text
    assert "Credit for late start reserved 1.33 6.00 -8.00" in text


def test_each_stage_has_its_evidence(why):
    document = json.loads(why(move(settles=True), "serve", "--json").stdout)
    stages = {line["stage"]: line["text"] for line in document["story"] if line["stage"]}
    assert list(stages) == ["admit", "dispatch", "reassign", "ready", "place", "accept"]
    assert stages["reassign"] == "Seen applied: detach gpu0 from batch-1, attach gpu0 to secure-1."
    assert document["exclusions"] == [
        {"layer": "scope", "reason": "lacks enclave=sealed", "hosts": ["cheap-1"]}
    ]
    assert document["unknowns"] == []


@pytest.mark.parametrize("job", ["serve", "train"])
def test_every_job_that_an_unknown_effect_holds_up_learns_what_would_settle_it(why, job):
    text = words(why(move(settles=False), job))
    assert "Unknown: attach gpu0 to secure-1" in text
    assert "moves stop on the whole of fabric f1" in text
    assert "evidence of a fence" in text
    assert "quarantined unknown" in text


def test_a_misspelt_job_gets_a_suggestion(why):
    result = why(reclaim(), "stuborn")
    assert result.exit_code == 2
    assert "stubborn" in result.stderr


def test_an_estimate_is_never_called_a_promise(why):
    full = Refusal(Reason.CAPACITY, "pool.hosts", "8 GPUs", "0 free")
    stream = reclaim().submit(199, "next").add(JobWaiting, 199, "next", full, 5 * HOUR)
    assert "Estimated start 1970-01-01 05:00:00: an estimate, not a promise." in words(why(stream, "next"))
    assert json.loads(why(stream, "next", "--json").stdout)["estimated_start"] == "1970-01-01T05:00:00Z"
