"""Conditions on labels, spelt as in Kubernetes: `zone in (a,b),!spot,disks>2`. ` | ` joins alternatives."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Final, NamedTuple

_CONDITION: Final = re.compile(r"(!?)([^\s,!<>]+)(?: (in|notin) \(([^)]*)\)|([<>])([^,]*))?")
_WHOLE_NUMBER: Final = re.compile(r"[-+]?[0-9]{1,19}")
_OPERATORS: Final = {"in": "In", "notin": "NotIn", ">": "Gt", "<": "Lt"}
_OR: Final = " | "


class Condition(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In" | "NotIn":
                return (value in self.values) == (self.operator == "In")
            case "Exists" | "DoesNotExist":
                return (value is not None) == (self.operator == "Exists")
            case "Gt" | "Lt" if all(_WHOLE_NUMBER.fullmatch(each or "") for each in (value, *self.values)):
                has, bound = int(value or 0), int(self.values[0])
                return has > bound if self.operator == "Gt" else has < bound
        return False

    def __str__(self) -> str:
        key, values = self.key, ",".join(self.values)
        spellings = {"In": f"{key} in ({values})", "NotIn": f"{key} notin ({values})", "Exists": key}
        spellings |= {"DoesNotExist": f"!{key}", "Gt": f"{key}>{values}", "Lt": f"{key}<{values}"}
        return spellings[self.operator]


def spell(alternatives: Iterable[Iterable[Condition]]) -> str:
    return _OR.join(",".join(map(str, each)) for each in alternatives)


@lru_cache(4096)
def _alternatives(selector: str) -> list[list[Condition]]:
    return [[_condition(*each) for each in _CONDITION.findall(part)] for part in selector.split(_OR)]


def _condition(negated: str, key: str, word: str, listed: str, sign: str, bound: str) -> Condition:
    if word or sign:
        return Condition(key, _OPERATORS[word or sign], tuple(listed.split(",")) if word else (bound,))
    return Condition(key, "DoesNotExist" if negated else "Exists")


def selects(selector: str, labels: Mapping[str, str]) -> bool:
    """An alternative with no condition selects nothing."""
    return any(terms and all(each.holds(labels) for each in terms) for terms in _alternatives(selector))


def follows_from(selector: str, labels: Mapping[str, str]) -> bool:
    """Whether it selects every host that has these labels, whatever others the host has."""
    return any(
        terms and all(each.key in labels and each.holds(labels) for each in terms)
        for terms in _alternatives(selector)
    )


def keys_in(selectors: Iterable[str]) -> set[str]:
    return {each.key for selector in selectors for terms in _alternatives(selector) for each in terms}
