import pytest

from tenure.model.time import HOUR, format_instant


def contract(recurs, window):
    reservation = f"{{class: c, gpus: 8, {window} recurs: {{{recurs}}}}}"
    return f"{{classes: {{c: CLASS}}, tenants: {{a: {{reservations: [{reservation}]}}}}}}"


@pytest.fixture
def windows(load):
    def windows(recurs, since, until):
        found = load(contract=contract(recurs, f"from: {since}, until: {until},")).contract.reservations
        return [
            (each.name, format_instant(each.opens)[5:16], (each.closes - each.opens) / HOUR) for each in found
        ]

    return windows


def test_office_hours_follow_the_clock_across_daylight_saving(windows):
    assert windows("days: weekdays, hours: 9-17, zone: Europe/Berlin", "2026-03-27", "2026-03-31") == [
        ("a-1@2026-03-27", "03-27T08:00", 8),
        ("a-1@2026-03-30", "03-30T07:00", 8),
    ]


def test_a_night_is_shorter_in_spring_and_longer_in_autumn(windows):
    night = "days: sat, hours: 22:00-06:00, zone: America/New_York"
    assert windows(night, "2026-03-06", "2026-03-10") == [("a-1@2026-03-07", "03-08T03:00", 7)]
    assert windows(night, "2026-10-30", "2026-11-03") == [("a-1@2026-10-31", "11-01T02:00", 9)]


def test_a_skipped_time_moves_on_and_a_repeated_one_is_the_first(windows):
    early = "days: sun, hours: 02:30-05:00, zone: Europe/Berlin"
    assert windows(early, "2026-03-28", "2026-03-30") == [("a-1@2026-03-29", "03-29T01:30", 1.5)]
    assert windows(early, "2026-10-24", "2026-10-26") == [("a-1@2026-10-25", "10-25T00:30", 3.5)]


def test_whole_days_join_into_one_window(windows):
    assert windows("days: [fri-sun, mon], zone: UTC", "2026-01-01", "2026-01-08") == [
        ("a-1@2026-01-02", "01-02T00:00", 96)
    ]


def test_windows_are_cut_to_from_and_until(windows):
    assert windows("hours: 22:00-06:00, zone: UTC", "2026-01-02T05:00Z", "2026-01-02T23:00Z") == [
        ("a-1@2026-01-01", "01-02T05:00", 1),
        ("a-1@2026-01-02", "01-02T22:00", 1),
    ]


def test_the_scenarios_end_bounds_a_window_without_until(load):
    assert len(load(contract=contract("hours: 9-17, zone: UTC", ""), end="10d").contract.reservations) == 10


@pytest.mark.parametrize(
    ("recurs", "window", "message"),
    [
        ("hours: 9-17, zone: UTC", "", "recurs for ever"),
        ("hours: 9-17, zone: UTC", "until: 2150-01-01,", "limit of 10 years"),
        ("hours: 9-17", "until: 9d,", "lacks zone"),
        ("hours: 9-5, zone: UTC", "until: 9d,", "the afternoon or the next morning"),
        ("zone: Europe/Berln", "until: 9d,", "Did you mean 'Europe/Berlin'?"),
        ("zone: ../UTC", "until: 9d,", "is not a time zone"),
        ("days: sun, zone: UTC", "until: 1d,", "never opens"),
    ],
)
def test_an_unclear_recurrence_is_refused(mistakes, recurs, window, message):
    (found,) = mistakes(contract=contract(recurs, window))
    assert message in found
