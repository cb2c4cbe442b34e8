import pytest

from tenure.model import events as ev
from tests.evidence.history import morning, write

STANDING = "all: {fabric: 0, licences: 0, power: 0, staff: 0}\n"


def hardware(**costs):
    return (
        STANDING + "packets:\n" + "".join(f"  {name}: {{hardware: {cost}}}\n" for name, cost in costs.items())
    )


def obstacles(document):
    return [(each["obstacle"], each["packet"]) for each in document["pairs"][0]["to_settle"]]


@pytest.mark.parametrize("order", ["xy", "yx"])
def test_cheaper_where_it_accepted_as_much_and_the_ranges_are_apart(provider, compared, order):
    costs = hardware(x="{low: 10, high: 20}", y="{low: 20.01, high: 30}")
    document = compared(*map(provider, order), costs=costs)
    pair = document["pairs"][0]
    assert (pair["verdict"], pair["cheaper"], pair["margin"], pair["to_settle"]) == (
        "established",
        "x",
        "0.01",
        [],
    )
    assert document["headline"] == "x is cheaper than y."


@pytest.mark.parametrize(
    ("x", "y", "remedy"),
    [
        ("{low: 10, high: 25}", "{low: 20, high: 30}", "overlap by 5.00 USD. The widest: hardware."),
        ("{low: 10, high: 20}", "{low: 20, high: 30}", "overlap by 0.00 USD"),
        ("20", "20", "exactly the same"),
    ],
)
def test_ranges_that_overlap_or_touch_establish_nothing(provider, compared, x, y, remedy):
    pair = compared(provider("x"), provider("y"), costs=hardware(x=x, y=y))["pairs"][0]
    assert (pair["verdict"], pair["cheaper"]) == ("not established", None)
    assert remedy in pair["to_settle"][0]["remedy"]


def test_unstated_cost_is_unbounded_not_zero(provider, compared):
    costs = (
        "all: {fabric: 0, licences: 0, power: 0}\npackets: {x: {hardware: 1}, y: {hardware: 999, staff: 0}}"
    )
    document = compared(provider("x"), provider("y"), costs=costs)
    assert document["packets"]["x"]["whole_cost"]["high"] is None
    assert document["pairs"][0]["to_settle"][0]["remedy"] == "State the most that x could cost in staff time."


def test_dearer_side_needs_only_a_floor(provider, compared):
    document = compared(provider("x"), provider("y"), costs=hardware(x="10", y="{low: 11}"))
    assert document["pairs"][0]["cheaper"] == "x"


def test_without_a_costs_file_nothing_is_established(provider, compared):
    assert obstacles(compared(provider("x"), provider("y", "9"))) == [("unbounded", "x"), ("unbounded", "y")]


def test_equal_counts_of_other_results_are_not_the_same_set(provider, compared):
    x = provider("x", results={"a": "accepted", "b": "accepted", "c": "failed", "d": "rejected"})
    y = provider("y", results={"a": "accepted", "b": "failed", "c": "accepted", "d": "failed"})
    document = compared(x, y, costs=hardware(x="1", y="100"))
    sets = {"both": ["a"], "only_first": ["b"], "only_second": ["c"], "neither": ["d"]}
    assert document["pairs"][0]["accepted"] == sets
    assert obstacles(document) == [("undelivered", "x")]


def test_dropping_a_service_is_no_saving(provider, compared):
    x = provider("x", results={"a": "accepted", "chat": "dropped"})
    y = provider("y", results={"a": "accepted", "chat": "served"})
    assert obstacles(compared(x, y, costs=hardware(x="1", y="100"))) == [("undelivered", "x")]


def test_delivering_nothing_cheaply_is_not_cheaper(provider, compared):
    x, y = (provider(name, results={"a": "failed"}) for name in "xy")
    assert obstacles(compared(x, y, costs=hardware(x="1", y="100"))) == [("nothing_delivered", None)]


def test_cheapest_of_three_must_beat_both_others(provider, compared):
    packets = list(map(provider, "xyz"))
    assert compared(*packets, costs=hardware(x=2, y=1, z=3))["headline"] == "y is cheaper than x and z."
    assert "not established" in compared(*packets, costs=hardware(x=1, y=1, z=3))["headline"]


@pytest.mark.parametrize(
    ("per", "cost"),
    [
        ("period", "60.00"),
        ("hour", "120.00"),
        ("day", "5.00"),
        ("pool-gpu-hour", "2520.00"),
        ("held-gpu-hour", "915.00"),
        ("move", "60.00"),
        ("lost-gpu-hour", "88.00"),
        ("quarantined-gpu-hour", "3.00"),
        ("unreported-gpu-hour", "0.00"),
    ],
)
def test_rates_are_multiplied_by_what_the_packet_counts(compared, provider, tmp_path, per, cost):
    document = compared(
        write(tmp_path / "x.zip"), provider("y"), costs=f"all: {{staff: {{cost: 60, per: {per}}}}}"
    )
    assert document["packets"]["x"]["whole_cost"]["items"]["staff"] == {
        "low": cost,
        "high": cost,
        "basis": "stated",
    }


def test_quarantine_that_never_ends_counts_to_the_close(compared, provider, tmp_path):
    costs = "all: {quarantine: {cost: 60, per: quarantined-gpu-hour}}"
    document = compared(write(tmp_path / "x.zip", morning(until=60)), provider("y"), costs=costs)
    assert document["packets"]["x"]["whole_cost"]["items"]["quarantine"]["high"] == "2.00"


def test_moves_and_lost_work_are_free_only_where_there_were_none(compared, provider, tmp_path):
    packets = compared(write(tmp_path / "x.zip"), provider("y"))["packets"]
    for item in ("moves", "lost_work", "quarantine"):
        assert [each["whole_cost"]["items"][item]["basis"] for each in packets.values()] == [
            "unstated",
            "none_seen",
        ]


def test_credits_cost_an_operator_and_are_already_in_a_buyers_bill(provider, compared):
    # Each of two jobs starts 15 minutes late: 4 GPU-hours of credit against 16 of use.
    late = [provider(name, delay=20) for name in "xy"]
    packets = compared(*late, costs=hardware(x="100", y="billed"))["packets"]
    assert [each["whole_cost"]["high"] for each in packets.values()] == ["104.00", "12.00"]


def test_bill_that_could_be_owed_back_is_a_range(provider, compared, tmp_path):
    opened, *events = morning()
    unsaid = ev.Progress | ev.NoticeGiven | ev.StopOrdered
    events = [
        ev.Opened(opened.at, 1, ev.Provenance.MEASURED, "slurm"),
        *(e for e in events if not isinstance(e, unsaid)),
    ]
    audit = compared(write(tmp_path / "x.zip", events), provider("y"), costs="all: {hardware: billed}")[
        "packets"
    ]["x"]
    bill = audit["whole_cost"]["items"]["hardware"]
    assert float(bill["high"]) - float(bill["low"]) == pytest.approx(float(audit["could_be_owed"]))
    assert bill["low"] != bill["high"] == audit["scorecard"]["billed"]
    assert audit["whole_cost"]["items"]["unreported"]["high"] is None


def test_rate_for_what_a_tenants_packet_cannot_count_is_unbounded(tenure, provider, compared, tmp_path):
    tenure("export", provider("x"), "--tenant", "guest", "--out", tmp_path / "part.zip")
    costs = "all: {power: {cost: 1, per: pool-gpu-hour}}"
    items = compared(tmp_path / "part.zip", provider("y"), costs=costs)["packets"]["part"]["whole_cost"][
        "items"
    ]
    assert (items["power"]["basis"], items["power"]["high"], items["moves"]["high"]) == (
        "uncounted",
        None,
        None,
    )
