"""What changed between two surveys. A newer date alone is no change."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from tenure.survey.records import Finding
from tenure.survey.summary import Summary


class Change(Struct, frozen=True):
    id: str
    change: Literal["added", "removed", "changed"]
    before: list[str]
    """The lines that only the older has. Likewise `after`."""
    after: list[str]


def changes(old: Summary, new: Summary) -> list[Change]:
    before, after = _lines(old), _lines(new)
    return [
        Change(
            key,
            "added" if key not in before else "removed" if key not in after else "changed",
            _only(before.get(key, []), after.get(key, [])),
            _only(after.get(key, []), before.get(key, [])),
        )
        for key in after | before
        if before.get(key) != after.get(key)
    ]


def _only(lines: list[str], others: list[str]) -> list[str]:
    elsewhere = set(others)
    return [line for line in lines if line not in elsewhere]


def _lines(summary: Summary) -> dict[str, list[str]]:
    counts = structs.asdict(summary.survey.gpus)
    lines = {"gpus": [f"{name}: {'not known' if value is None else value}" for name, value in counts.items()]}
    lines |= {each.id: list(_finding(each)) for each in summary.findings}
    for conflict in summary.conflicts:
        state = "settled" if conflict.settled_by else "conflict"
        lines[conflict.id] = [f"{state}: {conflict.about}", *sorted(side.says for side in conflict.sides)]
    return lines


def _finding(finding: Finding) -> Iterator[str]:
    yield f"{finding.status}{f' ({finding.by})' if finding.by else ''}: {finding.text}"
    yield from (f"draws: {part.name} ({part.layer})" for part in finding.parts if finding.by)
    if table := finding.table:
        for row in sorted(table.rows):
            yield ", ".join(f"{column}: {cell}" for column, cell in zip(table.columns, row, strict=False))
