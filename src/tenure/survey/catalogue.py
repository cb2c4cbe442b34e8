"""The questions that a survey asks, and providers' profiles: what their public pages already answer."""

import re
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import msgspec
from msgspec import Meta, Struct, structs

from tenure.formats.document import Node, parse_document
from tenure.formats.spelling import quoted, suggestion
from tenure.formats.text import read_text
from tenure.model.errors import InputError, Problem
from tenure.survey.estate import Estate
from tenure.survey.records import Layer, Part, Question, Side, Status, Table, Tier, question_of

_DATA: Final = files("tenure.survey") / "data"

_Pages = Annotated[tuple[str, ...], Meta(min_length=1)]


class _Strict(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Page(_Strict, frozen=True):
    title: str
    updated: date
    url: Annotated[str, Meta(pattern=r"^https?://[^\s<>]+$")]


class Fact(_Strict, frozen=True):
    id: Annotated[str, Meta(pattern=r"^[a-z-]+\.[a-z-]+\.[a-z0-9-]+$")]
    pages: _Pages
    text: str
    feature: str | None = None
    parts: dict[Layer, tuple[str, ...]] = {}
    table: Table | None = None
    value: Literal["yes", "no"] | None = None
    partial: bool = False
    unanswered: bool = False
    """The pages were searched for it, and are silent."""


class _Side(_Strict, frozen=True):
    says: str
    pages: _Pages


class _Disagreement(_Strict, frozen=True):
    question: str
    about: str
    sides: tuple[_Side, ...]


class Profile(_Strict, frozen=True):
    version: Annotated[int, Meta(ge=1, le=1)]
    name: str
    team: str
    pages: dict[str, Page]
    facts: tuple[Fact, ...]
    about: str = ""
    ask: dict[str, str] = {}
    conflicts: tuple[_Disagreement, ...] = ()
    tiers: tuple[Tier, ...] = ()


def _bare(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _bare(each) for key, each in node.value.items()}
    return [_bare(each) for each in node.value] if isinstance(node.value, list) else node.value


def _load(text: str, file: str, kind: Any) -> Any:
    problems: list[Problem] = []
    node = parse_document(text, file, problems)
    if problems:
        raise InputError(problems)
    try:
        return msgspec.convert(_bare(node), kind, strict=False)
    except msgspec.ValidationError as error:
        for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", str(error).partition("`$")[2]):
            if isinstance(node.value, dict):
                node = node.value.get(key, node)
            elif isinstance(node.value, list) and index:
                node = node.value[int(index)]
        raise InputError(node.problem(str(error))) from None


def load_data(name: str, kind: Any) -> Any:
    """One of the data files that come with Tenure."""
    return _load((_DATA / name).read_text(encoding="utf-8"), name, kind)


@cache
def standard_questions() -> tuple[Question, ...]:
    return tuple(load_data("questions.yaml", list[Question]))


def load_profile(provider: str) -> Profile:
    """A profile that comes with Tenure, by its name, or the file of one."""
    shipped = {each.name.removesuffix(".yaml"): each for each in (_DATA / "providers").iterdir()}
    if provider not in shipped and not Path(provider).is_file():
        raise InputError(
            Problem(f"there is no provider or file named {quoted(provider)}", suggestion(provider, shipped))
        )
    text = shipped[provider].read_text(encoding="utf-8") if provider in shipped else read_text(provider)
    profile: Profile = _load(text, provider, Profile)
    sides = [side for each in profile.conflicts for side in each.sides]
    pages = [page for fact in profile.facts for page in fact.pages] + [
        page for side in sides for page in side.pages
    ]
    asked = [
        *profile.ask,
        *(question_of(fact.id) for fact in profile.facts),
        *(each.question for each in profile.conflicts),
    ]
    choices = (
        ("page", pages, list(profile.pages)),
        ("question", asked, [each.id for each in standard_questions()]),
    )
    problems = [
        Problem(f"there is no {kind} named {quoted(name)}", suggestion(name, known), provider)
        for kind, used, known in choices
        for name in dict.fromkeys(used)
        if name not in known
    ]
    problems += [
        Problem(f"a row of {fact.id} has not as many cells as there are columns", file=provider)
        for fact in profile.facts
        if fact.table and any(len(row) != len(fact.table.columns) for row in fact.table.rows)
    ]
    if problems:
        raise InputError(problems)
    return profile


def questions_for(profile: Profile | None) -> tuple[Question, ...]:
    ask = profile.ask if profile else {}
    return tuple(structs.replace(each, ask=ask.get(each.id, each.ask)) for each in standard_questions())


def document(estate: Estate, profile: Profile) -> None:
    cited = {
        key: estate.begin("page", page.title, page.updated, url=page.url).id
        for key, page in profile.pages.items()
    }
    for fact in profile.facts:
        estate.add(
            fact.id,
            fact.text,
            (cited[page] for page in fact.pages),
            Status.UNANSWERED if fact.unanswered else Status.DOCUMENTED,
            feature=fact.feature,
            parts=tuple(Part(layer, name) for layer, names in fact.parts.items() for name in names),
            table=fact.table,
            value=fact.value,
            confirmed=None if fact.unanswered else False,
            partial=fact.partial or fact.unanswered,
        )
    for each in profile.conflicts:
        sides = [Side(side.says, tuple(cited[page] for page in side.pages)) for side in each.sides]
        estate.disagree(each.question, each.about, sides)
    estate.tiers |= {(tier.system, tier.name): tier for tier in profile.tiers}
