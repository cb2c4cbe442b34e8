"""The `tenure/` labels and annotations of a pod: a mistake is refused while its author is still looking."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final

import msgspec

from tenure.drivers.kubernetes import names
from tenure.formats.keys.common import parse_span
from tenure.formats.keys.jobs import MAX_WORKERS
from tenure.formats.spelling import SpellingError, suggestion
from tenure.formats.values import MAX_COUNT, parse_name, parse_whole
from tenure.model.errors import InputError, Problem

PREFIX: Final = "tenure/"


def claims_of(text: str) -> dict[str, str]:
    try:
        return msgspec.json.decode(text, type=dict[str, str])
    except msgspec.DecodeError:
        raise SpellingError("it is not what Tenure writes there", "Leave it out.") from None


_PARSERS: Final[Mapping[str, Mapping[str, Callable[[str], object]]]] = {
    "label": {
        names.CLASS: parse_name,
        names.DATA: parse_name,
        names.GROUP: parse_name,
        names.GROUP_SIZE: lambda text: parse_whole(text, 1, MAX_WORKERS),
    },
    "annotation": {
        names.LIMIT: parse_span,
        names.PRIORITY: lambda text: parse_whole(text, -MAX_COUNT),
        names.CLAIMS: claims_of,
    },
}


def check_marks(metadata: Mapping[str, Any]) -> list[str]:
    """Returns warnings, and raises InputError with every mistake."""
    labels = metadata.get("labels") or {}
    problems = [
        problem
        for kind in _PARSERS
        for key, value in (metadata.get(f"{kind}s") or {}).items()
        if key.startswith(PREFIX)
        for problem in _mistakes(kind, key, value)
    ]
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
