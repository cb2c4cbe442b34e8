from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenure.formats import hostlist, mig, times, values
from tenure.formats.spelling import SpellingError
from tenure.model.time import DAY, MINUTE, format_duration, format_instant


@pytest.mark.parametrize(
    "text",
    [
        "90m",
        "1h30m",
        "1h 30m",
        "1.5h",
        "1,5 h",
        "1.5 Hours",
        "90 min",
        "5400s",
        "01:30:00",
        "0-01:30:00",
        "0 days 01:30:00",
        "PT1H30M",
    ],
)
def test_spellings_of_ninety_minutes(text):
    assert times.parse_duration(text) == 90 * MINUTE


@pytest.mark.parametrize(
    "text", ["", "90", "1:30", "-5m", "1,000s", "P1M", "1 month", "1e9h", "9999999999d", "5m later"]
)
def test_what_is_no_clear_duration_is_refused(text):
    with pytest.raises(SpellingError):
        times.parse_duration(text)


@given(st.integers(0, 36_000 * DAY))
def test_a_written_duration_reads_back(length):
    assert times.parse_duration(format_duration(length)) == length


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-25T14:05:00Z",
        "2026-03-25 14:05",
        "2026-03-25T15:05:00+01:00",
        "2026-03-25 14:05:00 UTC",
        "2026/3/25 14:05",
        "25/03/2026 14:05",
        "25.03.2026 14:05:00",
        "3/25/2026 2:05 PM",
        "25-Mar-2026 14:05",
        "Wed, 25 Mar 2026 09:05:00 -0500",
        "March 25, 2026 2:05pm",
    ],
)
def test_spellings_of_one_moment(text):
    assert format_instant(times.parse_instant(text, 0)) == "2026-03-25T14:05:00Z"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2026", "the day or the month first"),
        ("03/04/26 10:00", "which number is the year"),
        ("1767225600", "a date, a Unix time or an offset"),
        ("2026-02-30", "not a date"),
        ("2026-03-25 14:05 CST", "not a date"),
        ("0001-01-01", "outside the years"),
    ],
)
def test_an_unclear_moment_is_refused(text, cause):
    with pytest.raises(SpellingError, match=cause):
        times.parse_instant(text, 0)


@pytest.mark.parametrize("text", ["2026-10-25 02:30", "2026-03-29 02:30"])
def test_a_local_time_in_a_change_of_the_clocks_is_refused(text):
    with pytest.raises(SpellingError, match="two times or none"):
        times.parse_timestamp(text, ZoneInfo("Europe/Berlin"))


def test_numbers_and_sizes():
    assert [values.parse_whole(each) for each in ("8", "08", "8.0", "8E+00")] == [8] * 4
    assert [values.parse_millicpus(each) for each in ("0.5", "0,5", "500m")] == [500] * 3
    assert [values.parse_bytes(each) for each in ("1.5Gi", "2 GB", "2G")] == [3 << 29, 2 * 10**9, 2 * 10**9]
    for unclear in ("1.000", "1,000", "8.5"):
        with pytest.raises(SpellingError):
            values.parse_whole(unclear)


@given(st.integers(0, values.MAX_BYTES))
def test_a_written_size_reads_back(count):
    assert values.parse_bytes(values.format_bytes(count)) == count


@given(st.text(max_size=12) | st.text("0123456789:.,-+ dhmsTPZe/[]", max_size=24))
def test_no_text_crashes_a_parser(text):
    parsers = (
        times.parse_duration,
        times.parse_timestamp,
        values.parse_bytes,
        values.parse_millicpus,
        values.parse_money,
        values.parse_whole,
        hostlist.expand,
    )
    for parse in parsers:
        try:
            assert parse(text) is not None
        except SpellingError as error:
            assert_printable(error.cause)


def assert_printable(message):
    assert message.isprintable()


def test_host_ranges():
    assert hostlist.expand("h[08-10,3], x r[1-2]n[1-2]") == [
        "h08",
        "h09",
        "h10",
        "h3",
        "x",
        "r1n1",
        "r1n2",
        "r2n1",
        "r2n2",
    ]
    assert (
        hostlist.compress(["h9", "h10", "h11", "h13", "x", "g01.eu", "g02.eu"]) == "h[9-11,13],x,g[01-02].eu"
    )


@pytest.mark.parametrize(
    "text", ["h[1-", "h1]", "h[]", "h[a-c]", "h[3-1]", "h[[1]]", "a[1-999]b[1-999]", "x" * 999]
)
def test_a_bad_range_is_refused(text):
    with pytest.raises(SpellingError):
        hostlist.expand(text)


@given(st.lists(st.text("ab0129-", min_size=1, max_size=4)))
def test_compressed_names_expand_in_order(names):
    assert hostlist.expand(hostlist.compress(names)) == names


@pytest.mark.parametrize(
    ("model", "layout", "fits"),
    [
        ("H100", "1g.10gb " * 7, True),
        ("H100", "1g.10gb " * 8, False),
        ("NVIDIA-H100-80GB-HBM3", "1g.10gb 1g.10gb 2g.20gb 3g.40gb", True),
        ("H100", "3g.40gb 4g.40gb", True),
        ("H100", "3g.40gb 3g.40gb 1g.10gb", False),  # Seven compute slices, but nine slots.
        ("H100", "1g.10gb+me 1g.10gb+me", False),
        ("H100", "1g.5gb", False),
        ("A100-SXM4-40GB", "1g.10gb " * 4, True),
        ("A100-SXM4-40GB", "1g.10gb " * 5, False),
        ("A100-80", "1g.10gb " * 7, True),
        ("A100", "1g.5gb 3g.40gb", False),
        ("A30", "2g.12gb 1g.6gb 1g.6gb", True),
        ("A30", "2g.12gb 2g.12gb 1g.6gb", False),
        ("B200", "7g.180gb", True),
        ("L40S", "1g.10gb", False),
        ("Next", "3g.99gb 4g.99gb", True),
        ("Next", "4g.99gb 4g.99gb", False),
    ],
)
def test_mig_layouts_follow_the_slots(model, layout, fits):
    assert mig.fits(model, layout.split()) is fits
