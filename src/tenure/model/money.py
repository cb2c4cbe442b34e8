"""Money is exact: a rate is a `Decimal`, an amount is a `Fraction`, and only a total is rounded."""

from decimal import Decimal
from fractions import Fraction
from typing import Final, TypeAlias

from tenure.model.time import HOUR

GpuTime: TypeAlias = int | Fraction
"""GPUs x milliseconds. Whole, unless a MIG slice counts for part of its card."""

# ISO 4217. Every other currency has two.
_MINOR_DIGITS: Final = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
_DIGITS_OF: Final = {code: digits for digits, codes in _MINOR_DIGITS.items() for code in codes.split()}


def minor_digits(currency: str) -> int:
    return _DIGITS_OF.get(currency.upper(), 2)


def cost(gpu_ms: GpuTime, rate: Decimal) -> Fraction:
    """What some GPU time comes to at a rate per GPU-hour."""
    numerator, denominator = rate.as_integer_ratio()
    return Fraction(gpu_ms * numerator, denominator * HOUR)


def to_decimal(amount: Fraction | int, digits: int) -> Decimal:
    """Rounds half to even. Built from text, since arithmetic on a `Decimal` would round once more."""
    whole, rest = divmod(amount.numerator * 10**digits, amount.denominator)
    whole += 2 * rest + whole % 2 > amount.denominator
    return Decimal(f"{whole}e-{digits}")


def round_total(amount: Fraction | int, currency: str) -> Decimal:
    """To the currency's minor unit."""
    return to_decimal(amount, minor_digits(currency))
