from tenure.model import events as ev
from tests.evidence.history import morning, write

HALF = {"a": "accepted", "b": "failed"}


def places(document, measure):
    return {
        name: each["places"][measure] or each["not_ranked"][measure]
        for name, each in document["packets"].items()
    }


def test_lowest_rate_is_not_the_lowest_cost_per_accepted_result(provider, compared):
    document = compared(provider("cheap", "1.00", results=HALF), provider("sound", "1.50"))
    assert places(document, "rate") == {"cheap": 1, "sound": 2}
    assert places(document, "cost_per_accepted") == {"cheap": 2, "sound": 1}
    assert [each["scorecard"]["cost_per_accepted"] for each in document["packets"].values()] == [
        "16.00",
        "12.00",
    ]
    assert document["headline"] == "sound has the lowest cost per accepted result."


def test_equals_share_a_place(provider, compared):
    document = compared(provider("x"), provider("y"), provider("z", "2"))
    assert places(document, "cost_per_accepted") == {"x": 1, "y": 1, "z": 3}


def test_other_jobs_leave_cost_unranked_and_promises_ranked(provider, compared):
    document = compared(provider("x"), provider("y", results={"a": "accepted", "c": "accepted"}, delay=6))
    assert places(document, "cost_per_accepted") == {"x": "different_jobs", "y": "different_jobs"}
    assert places(document, "start_promises") == {"x": 1, "y": 2}
    assert "differ in name or size: b, c" in document["pairs"][0]["to_settle"][0]["remedy"]


def test_same_names_of_other_sizes_are_other_jobs(provider, compared):
    assert (
        places(compared(provider("x"), provider("y", gpus=4)), "cost_per_accepted")["x"] == "different_jobs"
    )


def test_the_same_names_with_much_less_work_are_pointed_out(provider, compared):
    (said,) = compared(provider("x"), provider("y", minutes=30))["cautions"]
    assert said.startswith("Jobs of the same names worked for 1h 58m at x and 58m at y.")
    assert compared(provider("x"), provider("y", minutes=55))["cautions"] == []


def test_currencies_are_never_ranked_against_each_other(provider, compared):
    document = compared(provider("x"), provider("y", currency="JPY"))
    for measure in ("rate", "cost_per_accepted"):
        assert set(places(document, measure).values()) == {"different_currencies"}


def test_no_price_and_no_result_are_not_the_cheapest(provider, compared):
    nothing = {"a": "failed", "b": "rejected"}
    document = compared(provider("draft", None), provider("barren", results=nothing), provider("sound"))
    assert places(document, "cost_per_accepted") == {
        "draft": "unpriced",
        "barren": "nothing_accepted",
        "sound": 1,
    }
    assert document["headline"] == "Cost per accepted result cannot be ranked."


def test_idle_pool_does_not_win_on_promises(provider, compared):
    document = compared(provider("idle", hosts=4), provider("busy", delay=6))
    assert document["packets"]["idle"]["contention"]["peak_demand_gpus"] == 8
    assert places(document, "start_promises") == {"idle": "idle_pool", "busy": 1}


def test_promise_that_was_never_owed_is_not_ranked(provider, compared):
    assert set(places(compared(provider("x"), provider("y")), "notices").values()) == {"none_made"}


def test_notice_that_the_record_cannot_show_is_not_counted_as_kept(compared, tmp_path):
    opened, *events = morning()
    silent = [event for event in events if not isinstance(event, ev.NoticeGiven | ev.StopOrdered)]
    audit = write(tmp_path / "audit.zip", [ev.Opened(opened.at, 1, ev.Provenance.MEASURED, "slurm"), *silent])
    document = compared(audit, write(tmp_path / "rehearsal.zip"))
    assert places(document, "notices") == {"audit": "not_evidenced", "rehearsal": 1}


def test_rate_is_weighted_by_the_time_held_in_each_class(compared, provider, tmp_path):
    # GPU-minutes: 370 at 1.10, 504 at 2.00 and 41 at 0.77.
    assert compared(write(tmp_path / "x.zip"), provider("y"))["packets"]["x"]["rate"] == "1.5810"


def test_tenants_packet_claims_no_contention(tenure, provider, compared, tmp_path):
    tenure("export", provider("x", hosts=4), "--tenant", "guest", "--out", tmp_path / "part.zip")
    part = compared(tmp_path / "part.zip", provider("y"))["packets"]["part"]
    assert (part["tenant"], part["contention"], part["idle"]) == ("guest", None, None)
