"""How figures are spelt for people, the same in a page and at a terminal. Unknown is never spelt as zero."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Final, TypeAlias

from tenure.model.events import Provenance
from tenure.model.money import GpuTime, minor_digits
from tenure.model.time import DAY, HOUR, MINUTE, SECOND, Duration, Instant, format_duration, format_instant

Number: TypeAlias = int | Decimal | Fraction

NOT_EVIDENCED: Final = "not evidenced"
UNSTATED: Final = "unstated"

PROVENANCE: Final = {
    Provenance.SIMULATED: "A rehearsal: no real job ran and no money is owed.",
    Provenance.EMULATED: "Real software ran against stand-ins for the hardware.",
    Provenance.MEASURED: "Recorded on a real pool.",
}

# Control characters steer a terminal, and direction marks reorder the figures beside a name.
_UNPRINTABLE: Final = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """The text, with each character that would act rather than show spelt as its escape."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def number(value: Number, places: int = 0) -> str:
    """Rounded half to even, with thousands marked."""
    return _quotient(*value.as_integer_ratio(), places)


def _quotient(numerator: int, denominator: int, places: int) -> str:
    """In integers: a report spells three figures for every invoice line, and fractions are slow."""
    scaled, rest = divmod(numerator * 10**places, denominator)
    if 2 * rest + scaled % 2 > denominator:
        scaled += 1
    whole, part = divmod(abs(scaled), 10**places)
    return f"{'-' if scaled < 0 else ''}{whole:,}" + (f".{part:0{places}}" if places else "")


def money(amount: Decimal) -> str:
    """An amount that is already rounded, or a price, with all of its digits."""
    return f"{amount:,f}"


def amount(exact: Number | None, currency: str) -> str:
    """To the currency's minor unit."""
    return UNSTATED if exact is None else number(exact, minor_digits(currency))


@lru_cache
def rate(price: Decimal | None, currency: str) -> str:
    """With all of its digits, and at least the currency's."""
    if price is None:
        return UNSTATED
    return number(price, max(minor_digits(currency), len(f"{price:f}".partition(".")[2].rstrip("0"))))


def gpu_hours(gpu_ms: GpuTime, *, on_a_bill: bool = False) -> str:
    """Thousands lose their decimals, unless a reader will multiply them by a rate."""
    if gpu_ms and -HOUR // 100 < gpu_ms < HOUR // 100:
        return "<0.01" if gpu_ms > 0 else ">-0.01"
    places = 2 if on_a_bill or gpu_ms < 1000 * HOUR else 0
    return _quotient(gpu_ms.numerator, gpu_ms.denominator * HOUR, places)


def percent(part: Number, whole: Number) -> str:
    """Only all is 100%, and only nothing is 0%."""
    if not whole:
        return "n/a"
    ratio = Fraction(part) / Fraction(whole) * 100
    if 0 < ratio < Fraction(1, 10):
        return "<0.1%"
    if Fraction(999, 10) < ratio < 100:
        return ">99.9%"
    return number(ratio, 0 if ratio.denominator == 1 else 1) + "%"


@lru_cache
def duration(length: Duration) -> str:
    """Exact, such as `1h 30m`: for terms, and for how far one was missed."""
    return re.sub(r"(?<=[a-z])(?=\d)", " ", format_duration(length))


def about(length: Duration) -> str:
    """To the two largest units: for means and long spans."""
    step = HOUR if length >= DAY else MINUTE if length >= HOUR else SECOND if length >= SECOND else 1
    return duration(round(Fraction(length, step)) * step)


def moment(instant: Instant) -> str:
    """In UTC, which every page says once."""
    return format_instant(instant).replace("T", " ").removesuffix("Z")


def count(how_many: int, noun: str, plural: str | None = None) -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def some(names: tuple[str, ...] | list[str], most: int = 6) -> str:
    """The first few names, and how many were left out."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
