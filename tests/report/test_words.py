from decimal import Decimal
from fractions import Fraction

import pytest

from tenure.model.time import DAY, HOUR, MINUTE
from tenure.report import words


@pytest.mark.parametrize(
    ("spelt", "expected"),
    [
        (words.number(Fraction(12345675, 1000), 2), "12,345.68"),
        (words.number(Fraction(-1, 8), 2), "-0.12"),
        (words.number(Fraction(-3, 8), 2), "-0.38"),
        (words.number(Decimal("2.5")), "2"),
        (words.number(Fraction(-1, 1000), 2), "0.00"),
        (words.number(Fraction(4, 3)), "1"),
        (words.rate(Decimal(2), "USD"), "2.00"),
        (words.rate(Decimal("0.1250"), "USD"), "0.125"),
        (words.money(Decimal("1E+3")), "1,000"),
        (words.gpu_hours(0), "0.00"),
        (words.gpu_hours(1), "<0.01"),
        (words.percent(99_999, 100_000), ">99.9%"),
        (words.percent(1, 100_000), "<0.1%"),
        (words.percent(3, 3), "100%"),
        (words.percent(0, 0), "n/a"),
        (words.duration(HOUR + 1500), "1h 1s 500ms"),
        (words.about(DAY + 2 * HOUR + 40 * MINUTE), "1d 3h"),
        (words.count(1, "job"), "1 job"),
        (words.some(["a", "b", "c"], 2), "a, b and 1 more"),
    ],
)
def test_figures_are_spelt_without_flattering(spelt, expected):
    assert spelt == expected
