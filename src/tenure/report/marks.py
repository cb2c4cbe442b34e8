"""The marks that stand beside a verdict, so that colour never carries one alone."""

from enum import StrEnum
from typing import Final


class Tone(StrEnum):
    GOOD = "good"
    BAD = "bad"
    UNKNOWN = "unknown"
    NONE = "none"
    """There was nothing to judge."""


MARKS: Final = {Tone.GOOD: "✓", Tone.BAD: "✗", Tone.UNKNOWN: "?", Tone.NONE: "\N{EN DASH}"}
