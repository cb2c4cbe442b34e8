"""The `tenure/` labels and annotations of a pod: a mistake is refused while its author is still looking."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, Final

from tenure.drivers.kubernetes import marks, names
from tenure.formats.spelling import SpellingError, suggestion
from tenure.formats.values import parse_name
from tenure.model.errors import InputError, Problem

PREFIX: Final = "tenure/"

# An API server checks no size before it asks a webhook, and every tenant's pods wait for this one thread.
_MOST_MISTAKES: Final = 10
_LONGEST_KEY: Final = len(PREFIX) + 63

_PARSERS: Final[Mapping[str, Mapping[str, Callable[[str], object]]]] = {
    "label": {
        names.CLASS: parse_name,
        names.DATA: parse_name,
        names.GROUP: parse_name,
        names.GROUP_SIZE: marks.group_size,
    },
    "annotation": {
        names.LIMIT: marks.limit,
        names.PRIORITY: marks.priority,
        names.CLAIMS: marks.claims,
    },
}


def check_marks(metadata: Mapping[str, Any]) -> list[str]:
    """Returns warnings, and raises InputError with its mistakes."""
    labels = metadata.get("labels") or {}
    mistakes = (
        problem
        for kind in _PARSERS
        for key, value in (metadata.get(f"{kind}s") or {}).items()
        if key.startswith(PREFIX)
        for problem in _mistakes(kind, key[:_LONGEST_KEY], value)
    )
    problems = list(islice(mistakes, _MOST_MISTAKES))
    # A size of 1 needs no group: it makes each pod of a Job start singly.
    if (names.GROUP in labels) != (names.GROUP_SIZE in labels) and labels.get(names.GROUP_SIZE) != "1":
        cause = f"the labels {names.GROUP} and {names.GROUP_SIZE} go together"
        problems.append(Problem(cause, "Name the group, and say how many GPU pods it has."))
    if problems:
        raise InputError(problems)
    # Tools that put one label on every object put the namespace's here too, so it is no mistake.
    return [f"{names.TENANT} counts only on a namespace"] * (names.TENANT in labels)


def _mistakes(kind: str, key: str, value: str) -> Iterator[Problem]:
    if parse := _PARSERS[kind].get(key):
        try:
            parse(value)
        except SpellingError as error:
            yield Problem(f"the {kind} {key}: {error.cause}", error.remedy)
    elif other := next((each for each, known in _PARSERS.items() if key in known), None):
        yield Problem(f"{key} is among the {kind}s", f"Move it to the {other}s.")
    elif key in names.RESERVED_ANNOTATIONS:
        yield Problem(f"only Tenure sets {key}", "Leave it out.")
    elif key != names.TENANT:
        known = [each for parsers in _PARSERS.values() for each in parsers if each != names.CLAIMS]
        yield Problem(f"Tenure has no {kind} {key}", suggestion(key, known))
