"""The architecture diagram. Every box comes from a finding, and shows how that finding is known."""

import textwrap
from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from tenure.survey.records import Finding, Layer, Status

TITLES: Final = {
    Layer.REQUEST: "Users ask for",
    Layer.ADMISSION: "Admitted by",
    Layer.PLACEMENT: "Placed by",
    Layer.SOFTWARE: "Host software",
    Layer.HARDWARE: "Hardware",
    Layer.MONITORING: "Watched by",
}
STACK: Final = tuple(layer for layer in Layer if layer is not Layer.MONITORING)
EMPTY: Final = "nothing recorded"
CAPTION: Final = (
    "The path from a request to a GPU, drawn from the findings. "
    "A solid box was observed, a dashed one is documented, and a dotted one was stated."
)

WIDTH: Final = 960
_STACK_WIDTH, _SIDE_LEFT, _COLUMNS = 724, 748, 3
_PAD, _TITLE, _GAP, _LINE, _LETTER = 12, 30, 26, 17, 6.9


class Box(Struct, frozen=True):
    name: str
    finding: Finding


class Placed(Struct, frozen=True):
    box: Box
    lines: list[str]
    x: int
    y: int
    width: int
    height: int


class Band(Struct, frozen=True):
    title: str
    boxes: list[Placed]
    x: int
    y: int
    width: int
    height: int


def boxes_by_layer(findings: Iterable[Finding]) -> dict[Layer, list[Box]]:
    """Where several findings draw one thing, it is shown as the first-hand one."""
    layers: dict[Layer, dict[str, Box]] = {layer: {} for layer in Layer}
    for finding in sorted(findings, key=lambda each: each.status is not Status.OBSERVED):
        for part in finding.parts:
            name = part.name.replace("`", "")
            layers[part.layer].setdefault(name.casefold(), Box(name, finding))
    return {layer: [boxes[name] for name in sorted(boxes)] for layer, boxes in layers.items()}


def lay_out(findings: Iterable[Finding]) -> tuple[list[Band], Band, int]:
    """The bands from top to bottom, the one at their side, and the height of the whole."""
    layers, stack, y = boxes_by_layer(findings), [], 0
    for layer in STACK:
        stack.append(_band(layer, layers[layer], 0, y, _STACK_WIDTH, _COLUMNS))
        y += stack[-1].height + _GAP
    side = _band(Layer.MONITORING, layers[Layer.MONITORING], _SIDE_LEFT, 0, WIDTH - _SIDE_LEFT, 1, y - _GAP)
    return stack, side, side.height


def _band(layer: Layer, boxes: list[Box], x: int, y: int, width: int, columns: int, least: int = 0) -> Band:
    each, top, placed = (width - _PAD) // columns - _PAD, y + _TITLE, []
    for start in range(0, len(boxes), columns):
        row = boxes[start : start + columns]
        texts = [
            textwrap.wrap(box.name, int((each - _PAD) / _LETTER), max_lines=4, placeholder=" …")
            for box in row
        ]
        height = max(map(len, texts)) * _LINE + 18
        for column, (box, lines) in enumerate(zip(row, texts, strict=True)):
            placed.append(Placed(box, lines, x + _PAD + column * (each + _PAD), top, each, height))
        top += height + _PAD
    return Band(TITLES[layer], placed, x, y, width, max(least, top - y + (0 if boxes else _GAP)))
