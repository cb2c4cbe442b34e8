"""Lays out a scatter plot whose points have a range on both axes. The template draws it as SVG."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import ceil, floor, log10
from typing import Final

from msgspec import Struct

from tenure.report.words import number

WIDTH: Final = 760
HEIGHT: Final = 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, WIDTH - 24, 36, HEIGHT - 52
_LETTER: Final = 10
"""Wide enough for a bold `m`, as most labels are durations."""
_LINE: Final = 15


class Spread(Struct, frozen=True):
    mean: Fraction
    low: Fraction
    high: Fraction


class Axis:
    """Round ticks that take in all the spreads, and pass neither 0 nor `ceiling`."""

    def __init__(self, spreads: Sequence[Spread], start: int, end: int, ceiling: int | None = None) -> None:
        low, high = min(each.low for each in spreads), max(each.high for each in spreads)
        margin = (high - low) / 12 or abs(high) / 20 or 1
        low = low - margin if low < 0 else max(Fraction(0), low - margin)
        high = high + margin if ceiling is None else min(Fraction(ceiling), high + margin)
        power = floor(log10((high - low) / 6))
        step = next(s for m in (1, 2, 5, 10) if (s := m * Fraction(10) ** power) >= (high - low) / 6)
        values = [step * index for index in range(floor(low / step), ceil(high / step) + 1)]
        self.start, self.end = start, end
        self._low, self._high = values[0], values[-1]
        places = max(0, -floor(log10(step)))
        self.ticks = [(self.at(value), number(value, places)) for value in values]

    def at(self, value: Fraction) -> float:
        along = (value - self._low) / (self._high - self._low)
        return round(float(self.start + along * (self.end - self.start)), 1)


class Mark(Struct, frozen=True):
    label: str
    x: Spread
    y: Spread
    label_x: float
    label_y: float


class Scatter(Struct, frozen=True):
    x: Axis
    y: Axis
    marks: list[Mark]
    width: int = WIDTH
    height: int = HEIGHT


def scatter(points: Sequence[tuple[str, Spread, Spread]]) -> Scatter:
    """Each point is a label, an x and a percentage. Points that coincide share one mark."""
    x_axis = Axis([x for _, x, _ in points], _LEFT, _RIGHT)
    y_axis = Axis([y for _, _, y in points], _BOTTOM, _TOP, ceiling=100)
    alike: dict[tuple[Spread, Spread], list[str]] = {}
    for label, x, y in points:
        alike.setdefault((x, y), []).append(label)
    marks: list[Mark] = []
    for (x, y), labels in alike.items():
        label = ", ".join(labels)
        marks.append(Mark(label, x, y, *_clear_spot(label, x_axis.at(x.mean), y_axis.at(y.mean), marks)))
    return Scatter(x_axis, y_axis, marks)


def _clear_spot(label: str, x: float, y: float, placed: Iterable[Mark]) -> tuple[float, float]:
    """Above the point and to its right or, where another label lies there, as little lower as will do."""
    width = len(label) * _LETTER
    x = x + 8 if x + 8 + width <= WIDTH else max(0, x - 8 - width)
    beside = [m.label_y for m in placed if m.label_x < x + width and x < m.label_x + len(m.label) * _LETTER]
    y -= 8
    while any(abs(y - other) < _LINE for other in beside):
        y += _LINE + 10
    return round(x, 1), round(y, 1)
