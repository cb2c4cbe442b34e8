"""Names, counts, money and sizes, from their text. No float is involved."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import Final

from tenure.formats.spelling import SpellingError, quoted

MAX_NAME: Final = 253
MAX_COUNT: Final = 1_000_000_000
MAX_BYTES: Final = 1 << 52

NUMBER: Final = r"(?:[0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})"

_WHOLE: Final = re.compile(r"([-+]?[0-9]{1,18})(?:[.,]0{1,2})?")
_DECIMAL: Final = re.compile(NUMBER)
_EXPONENT: Final = re.compile(rf"{NUMBER}[eE][-+]?[0-9]{{1,2}}")
_SIZE: Final = re.compile(rf"({NUMBER})\s*(?:([kmgtp])(i?)b?|b)", re.IGNORECASE | re.ASCII)
_TRUTH: Final = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0"), False
)


def parse_text(text: str) -> str:
    """One line of anything printable. Composed and decomposed accents give the same text."""
    if text.isascii() and text.isprintable():
        return text
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    # Joiners are part of ordinary Persian, Hindi and emoji.
    if not text.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise SpellingError(f"{quoted(text)} holds a line break or an invisible character", "Retype it.")
    return text


def parse_name(text: str) -> str:
    name = text.strip()
    if not (name.isascii() and name.isprintable()):
        name = parse_text(name)
    if not name:
        raise SpellingError("a name cannot be empty")
    if len(name) > MAX_NAME:
        raise SpellingError(f"{quoted(name)} is longer than the limit of {MAX_NAME} characters")
    return name


def parse_segment(text: str) -> str:
    """A name that becomes one part of a path, as in `z1/r1`, `h1/0` and `H100/1g.10gb`."""
    if "/" in text:
        raise SpellingError(f"{quoted(text)} may not hold a slash", "Use a dash instead.")
    return parse_name(text)


def parse_whole(text: str, least: int = 0, most: int = MAX_COUNT) -> int:
    """`8`, or `8.0` as a data frame writes it. `1.000` is refused, because some read it as a thousand."""
    if not (match := _WHOLE.fullmatch(plain_number(text))):
        raise SpellingError(f"{quoted(text)} is not a whole number", "Write digits alone, such as 8.")
    number = int(match[1])
    if not least <= number <= most:
        raise SpellingError(f"{number} is out of range", f"It must be from {least:,} to {most:,}.")
    return number


def parse_flag(text: str) -> bool:
    if (truth := _TRUTH.get(text.strip().lower())) is None:
        raise SpellingError(f"{quoted(text)} is neither true nor false")
    return truth


def parse_money(text: str) -> Decimal:
    if not _DECIMAL.fullmatch(text.strip()):
        remedy = "Write digits and a point, such as 2.10, with no sign or currency."
        raise SpellingError(f"{quoted(text)} is not an amount of money", remedy)
    return Decimal(text)


def parse_factor(text: str) -> Decimal:
    if not _DECIMAL.fullmatch(text) or not Decimal(text):
        raise SpellingError(f"{quoted(text)} is not a number above zero", "Write, say, 0.25.")
    return Decimal(text)


def plain_number(text: str) -> str:
    """`7.2E+04`, as spreadsheets and data frames write it, as `72000`. Other text is only stripped."""
    text = text.strip()
    return f"{Decimal(text).normalize():f}" if _EXPONENT.fullmatch(text) else text


def with_point(text: str) -> str:
    """`1,5` as `1.5`. Three digits after a comma could be thousands, so those are left to be refused."""
    return re.sub(r"(?<=[0-9]),(?=[0-9]{1,2}(?![0-9,]))", ".", text)


def parse_millicpus(text: str) -> int:
    """Cores, such as `16` or `0.5`, or thousandths as Kubernetes writes them: `500m`."""
    number = with_point(plain_number(text))
    if _DECIMAL.fullmatch(number.removesuffix("m")):
        thousandths = Fraction(number.removesuffix("m")) * (1 if number.endswith("m") else 1000)
        if thousandths.denominator == 1 and thousandths <= MAX_COUNT:
            return int(thousandths)
    raise SpellingError(f"{quoted(text)} is not a number of CPUs", "Write, say, 16, 0.5 or 500m.")


def parse_bytes(text: str) -> int:
    """`Gi` and `GiB` are powers of 1024; `G` and `GB` are powers of 1000."""
    size = with_point(text.strip())
    if size == "0":
        return 0
    if not (match := _SIZE.fullmatch(size)):
        fault = "has no unit" if _DECIMAL.fullmatch(size) else "is not an amount of memory"
        raise SpellingError(f"{quoted(text)} {fault}", "Write, say, 512Gi or 64GB.")
    power = "kmgtp".index(match[2].lower()) + 1 if match[2] else 0
    count = int(Fraction(match[1]) * (1024 if match[3] else 1000) ** power)
    if count > MAX_BYTES:
        raise SpellingError(f"{quoted(text)} is more than the limit of {format_bytes(MAX_BYTES)}")
    return count


def format_cpus(millicpus: int) -> str:
    return f"{millicpus}m" if millicpus % 1000 else str(millicpus // 1000)


def format_bytes(count: int) -> str:
    for power in range(5, 0, -1):
        for base, suffix in ((1024, "i"), (1000, "B")):
            if count and count % base**power == 0:
                return f"{count // base**power}{'KMGTP'[power - 1]}{suffix}"
    return f"{count}B"
