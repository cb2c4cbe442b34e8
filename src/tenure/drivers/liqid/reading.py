"""The Director's lists, read within one deadline."""

from collections.abc import Collection
from typing import Any, Final, NamedTuple

from tenure.drivers.fabric import UnreadableError
from tenure.drivers.liqid.director import Director
from tenure.formats.spelling import listed

Row = dict[str, Any]

_NOT_APPLICABLE: Final = "n/a"


class Reading(NamedTuple):
    director: Director
    deadline: float

    def rows(self, path: str, **query: str | int) -> list[Row]:
        found = [each for each in self.director.read(path, self.deadline, **query) if each is not None]
        if not all(isinstance(each, dict) for each in found):
            raise UnreadableError(f"GET {path}: an entry is not an object")
        return found

    def gpus(self, *, ungrouped: bool = False) -> dict[str, Row]:
        return by_name(self.rows("status/gpu", filter="true" if ungrouped else "false"), "name")

    def machines(self, ours: Collection[str]) -> tuple[int, dict[str, Row]]:
        """The group that holds our machines, and all of its machines."""
        every = self.rows("machine")
        groups = {number(each, "grp_id") for each in every if not ours or text(each, "mach_name") in ours}
        if not groups:
            raise UnreadableError(f"the Director lists no machine{' named ' if ours else ''}{listed(ours)}")
        if len(groups) > 1:
            raise UnreadableError(
                f"the machines are in groups {listed(map(str, sorted(groups)))}, and a fabric is one group"
            )
        (group,) = groups
        return group, by_name([each for each in every if number(each, "grp_id") == group], "mach_name")


def by_name(rows: list[Row], key: str) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows:
        if found.setdefault(name := text(row, key), row) != row:
            raise UnreadableError(f"the Director lists two things named {name}")
    return found


def text(row: Row, key: str) -> str:
    if not isinstance(value := row.get(key), str) or not value:
        raise UnreadableError(f"the Director lists an entry with no {key}")
    return value


def stated(row: Row, key: str) -> str | None:
    """None for each way that the Director leaves a field blank."""
    value = "" if row.get(key) is None else str(row[key]).strip()
    return None if value.lower() in ("", _NOT_APPLICABLE) else value


def number(row: Row, key: str) -> int:
    """An id is a number in one list, and a string of digits in another."""
    value = str(row.get(key))
    if not (value.isascii() and value.isdigit() and len(value) < 20):
        raise UnreadableError(f"the Director lists an entry whose {key} is not a number")
    return int(value)


def machine_id(row: Row) -> int | None:
    """None only where it says that there is none: a missing id does not make a GPU free."""
    return None if str(row.get("mach_id")).lower() == _NOT_APPLICABLE else number(row, "mach_id")
