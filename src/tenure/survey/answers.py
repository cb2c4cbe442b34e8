"""The answers file: meetings, what was said, who confirmed the summary, and with whom it was shared."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Final, cast

from msgspec import Struct, structs

from tenure.formats.document import Node, parse_documents
from tenure.formats.keys.common import NAME, TEXT, one_or_more, whole
from tenure.formats.keys.pool import POOL
from tenure.formats.reading import Reading, UnreadableError
from tenure.formats.shapes import (
    Either,
    Fields,
    Key,
    ListOf,
    MapOf,
    Record,
    Scalar,
    Then,
    Words,
    entries_of,
    into,
)
from tenure.formats.spelling import SpellingError, quoted, suggestion
from tenure.formats.text import MIB, read_text
from tenure.formats.times import parse_timestamp
from tenure.model.pool import Host
from tenure.model.time import to_datetime
from tenure.report.words import printable
from tenure.survey.records import TOPICS, Layer, Question, question_of

_NOT_KNOWN: Final = re.compile(r"(not[ _-]known|unknown|(we |i )?(do not|don.t) know)\.?", re.IGNORECASE)
_CONFLICT: Final = re.compile(r"[a-z-]+\.[a-z-]+\.conflict-[0-9a-f]{6}")
_LOST_TO_A_COMMENT: Final = re.compile(r"""^\s*(?:- )?(?:says|\w+\.[\w.-]+): +[^\s"'>|{#].* #\S""")


class Person(Struct, frozen=True):
    name: str
    role: str = ""
    contact: str = ""


class Answer(Struct, frozen=True):
    says: str = ""
    by: str = ""
    draws: dict[Layer, tuple[str, ...]] = {}
    disputes: tuple[str, ...] = ()
    hosts: tuple[Host, ...] = ()

    @property
    def not_known(self) -> bool:
        return bool(_NOT_KNOWN.fullmatch(self.says))


class Meeting(Struct, frozen=True):
    date: date
    contact: str
    participants: tuple[Person, ...]
    """Of the team that runs the estate. Those who ask the questions are `interviewers`."""
    interviewers: tuple[Person, ...]
    answers: tuple[tuple[str, Answer], ...]


class Confirmation(Struct, frozen=True):
    by: str
    date: date
    version: str


class Sharing(Struct, frozen=True):
    audience: str
    date: date
    version: str


class Answers(Struct, frozen=True):
    version: int = 1
    meetings: tuple[Meeting, ...] = ()
    confirmations: tuple[Confirmation, ...] = ()
    shared: tuple[Sharing, ...] = ()


def identity(name: str) -> str:
    """One person, however the name is spaced or capitalised."""
    return " ".join(name.casefold().split())


def _prose(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _about(questions: Sequence[Question], key: str) -> str:
    """A conflict's id need not be a present one: collecting again may have ended the conflict."""
    known = [*TOPICS, *(each.id for each in questions)]
    if (question_of(key) if _CONFLICT.fullmatch(key) else key) not in known:
        raise SpellingError(f"there is no question named {quoted(key)}", suggestion(key, known))
    return key


def _answer(fields: Fields) -> Answer:
    fields["hosts"] = tuple(chain.from_iterable(fields.get("hosts", ())))
    answer = Answer(**fields)
    if not answer.says and (answer.draws or answer.disputes or answer.hosts):
        raise fields.report("says", "the answer says nothing", "Put what was said under `says`.")
    return answer


def _only_person(name: str, node: Node, reading: Reading) -> tuple[Person]:
    if re.search(r"[,;&]| and ", name):
        raise reading.report(node, f"{quoted(name)} could be one person or several", "Write [NAME, NAME].")
    return (Person(name),)


def _meeting(today: date, fields: Fields) -> Meeting | None:
    """None for the form as it was written, with nothing filled in."""
    people = {identity(each.name): each for each in fields.get("participants", ())}
    given = [(key, each) for key, some in fields.get("answers", {}).items() for each in some if each.says]
    if not people and not given:
        return None
    contact = fields.get("contact") or next((each.contact for each in people.values() if each.contact), "")
    lacks = {"date": "date" not in fields, "participants": not people, "contact": not contact}
    if missing := [key for key, lacking in lacks.items() if lacking]:
        raise fields.report(missing[0], f"the meeting has no {' and no '.join(missing)}", "Fill it in.")
    if given and not has_passed(fields["date"], today):
        raise fields.report("date", f"the meeting has answers, and {fields['date']} is still to come")
    if both := [each.name for each in fields.get("interviewers", ()) if identity(each.name) in people]:
        raise fields.report("interviewers", f"{quoted(both[0])} is also a participant", "Keep one.")
    answers = []
    for key, answer in given:
        speaker = (
            people.get(identity(answer.by))
            if answer.by
            else next(iter(people.values()))
            if len(people) == 1
            else None
        )
        if speaker or (answer.not_known and not answer.by):
            answers.append((key, structs.replace(answer, by=speaker.name if speaker else "")))
        else:
            cause = (
                f"{quoted(answer.by)} is not among the participants"
                if answer.by
                else "nobody is named under `by`"
            )
            hint = suggestion(answer.by, (each.name for each in people.values()))
            fields.reading.report(entries_of(fields.place("answers"))[key], f"{key}: {cause}", hint)
    return Meeting(
        fields["date"], contact, tuple(people.values()), fields.get("interviewers", ()), tuple(answers)
    )


def has_passed(day: date, today: date) -> bool:
    """`today` is in UTC, and it is already tomorrow somewhere."""
    return (day - today).days <= 1


def _parse_day(text: str) -> date:
    # The day is the writer's own, whatever offset follows it.
    return to_datetime(parse_timestamp(re.sub(r"(?<=\d)[T ]\d\d?:\d\d.*", "", text.strip()))).date()


def _shape(questions: Sequence[Question], today: date) -> Record:
    prose = Scalar("text", _prose, {"type": "string"})
    day = Key(Scalar("a date, such as 2026-01-31", _parse_day, {"type": "string"}), "The day.", required=True)
    version = Key(
        Scalar("a version", lambda text: text.strip().lower(), {}),
        "As `survey status` gives it.",
        required=True,
    )
    person = Record(
        "a person",
        into(Person),
        {
            "name": Key(NAME, "Their name.", required=True),
            "role": Key(TEXT, "Their job."),
            "contact": Key(TEXT, "An address."),
        },
    )
    people = Either(
        Then(NAME, _only_person),
        ListOf(Either(Then(NAME, lambda name, *_: Person(name)), person)),
    )
    answer = Record(
        "an answer",
        _answer,
        {
            "by": Key(prose, "The participant who said it."),
            "says": Key(prose, "What they said, or `not known`."),
            "draws": Key(MapOf(Words(Layer), one_or_more(NAME)), "Boxes for the diagram, by layer."),
            "disputes": Key(one_or_more(NAME), "The ids of findings that this contradicts."),
            "hosts": Key(POOL.keys["hosts"].shape, "Hosts, as in a pool's file, for `survey export`."),
        },
    )
    some = Either(
        ListOf(answer),
        Then(Either(Then(prose, lambda says, *_: Answer(says)), answer), lambda one, *_: (one,)),
    )
    meeting = Record(
        "a meeting",
        partial(_meeting, today),
        {
            "date": Key(day.shape, day.about),
            "contact": Key(TEXT, "How to reach the team."),
            "participants": Key(people, "Who took part from the team that runs the estate."),
            "interviewers": Key(people, "Who asked the questions."),
            "answers": Key(MapOf(Scalar("an id", partial(_about, questions), {}), some), "By question."),
        },
    )
    confirmed = {"by": Key(NAME, "A participant.", required=True), "date": day, "version": version}
    shared = {
        "with": Key(NAME, "Who got it.", required=True, field="audience"),
        "date": day,
        "version": version,
    }
    return Record(
        "the answers file",
        into(Answers),
        {
            "version": Key(whole(1, 1), "The version of this format."),
            "meetings": Key(
                Then(ListOf(meeting), lambda all_, *_: tuple(filter(None, all_))), "Each meeting."
            ),
            "confirmations": Key(
                ListOf(Record("a confirmation", into(Confirmation), confirmed)), "Who confirmed."
            ),
            "shared": Key(ListOf(Record("a sharing", into(Sharing), shared)), "When it was shared."),
        },
    )


def load_answers(path: Path, questions: Sequence[Question], today: date) -> Answers:
    if not path.exists():
        return Answers()
    text, reading = read_text(path, limit_bytes=MIB), Reading()
    for number, line in enumerate(text.splitlines(), 1):
        if _LOST_TO_A_COMMENT.match(line):
            place = Node(None, file=str(path), line=number)
            reading.report(place, "YAML would drop this answer from its `#` on", "Put the answer in quotes.")
    first, *others = parse_documents(text, str(path), reading.problems) or [Node(None)]
    if others:
        reading.report(others[0], "a second document begins here", "Remove the `---` above.")
    answers: Any = None
    with suppress(UnreadableError):
        answers = _shape(questions, today).read(first, reading)
    reading.finish()
    return cast(Answers, answers)


def blank_meeting(asked: Iterable[tuple[str, str]]) -> str:
    """An item for `meetings`, from the id and the wording of each thing to ask."""
    lines = [
        "  - date:             # YYYY-MM-DD",
        "    contact:          # how to reach the team afterwards",
        "    participants: []  # from the team that runs the estate, such as [Full Name, Full Name]",
        "    interviewers: []",
        "    answers:",
    ]
    for key, wording in asked:
        lines += textwrap.wrap(
            printable(wording), 110, initial_indent="      # ", subsequent_indent="      # "
        )
        lines += [f"      {key}:", '        by: ""', '        says: ""']
    return "\n".join(lines) + "\n"


def blank_form(asked: Iterable[tuple[str, str]]) -> str:
    return f"""\
# What the team said. This file is yours: collecting again keeps it.
#   says       the answer, or "not known". Begin with Yes, No or a count where the question has one.
#   by         the participant who said it.
#   draws      optional boxes for the diagram, such as {{placement: Our scheduler}}.
#              The layers are {", ".join(Layer)}.
#   disputes   optional: the id of a finding that the answer contradicts.
# To mark all that is left of a topic, write, say, `partitioning: not known` among the answers.
version: 1
meetings:
{blank_meeting(asked)}
# `tenure survey status` gives the version of the summary, and the lines to add here.
confirmations:
shared:
"""
