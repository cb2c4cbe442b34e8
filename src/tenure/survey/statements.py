"""What people said, as findings, and where it contradicts another source."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from msgspec import Struct

from tenure.survey.answers import Answer, Meeting, identity
from tenure.survey.estate import conflict
from tenure.survey.masks import Mask, code
from tenure.survey.records import (
    TOPICS,
    Conflict,
    Finding,
    Part,
    Question,
    Side,
    Status,
    Table,
    question_of,
    topic_of,
)

_OPENS_WITH: Final = {
    "yes-no": re.compile(r"(yes|no)(?:\s*[.,;:!\N{EM DASH}]+\s*| - |$)", re.IGNORECASE),
    "count": re.compile(
        r"(\d{1,3}(?:,\d{3})+|\d{1,9})(?: (?:physical )?(?:gpus?|cards?))?"
        r"(?: in (?:all|total))?(?:[.,;:](?: |$)|$)",
        re.IGNORECASE,
    ),
}


class Statement(Struct, frozen=True):
    about: str
    """The id of a topic, a question or a conflict."""
    answer: Answer
    finding: Finding


def speaker(mask: Mask, meetings: Sequence[Meeting], name: str) -> str:
    """A name as it was first written, or its mask."""
    people = (person.name for each in meetings for person in (*each.participants, *each.interviewers))
    return mask.plain("person", next((each for each in people if identity(each) == identity(name)), name))


def statements(
    meetings: Sequence[Meeting], questions: Mapping[str, Question], mask: Mask
) -> Iterator[Statement]:
    for meeting in meetings:
        for person in (*meeting.participants, *meeting.interviewers):
            speaker(mask, meetings, person.name)
    used: Counter[str] = Counter()
    for number, meeting in enumerate(meetings, 1):
        for about, answer in meeting.answers:
            stem = f"{about}.notes" if about in TOPICS else about
            key = f"{stem}.{'not-known' if answer.not_known else 'stated'}-{meeting.date}"
            used[key] += 1
            question = None if answer.not_known else questions.get(about)
            says = mask.prose(answer.says)
            opening = _OPENS_WITH.get(question.expects) if question else None
            direct = opening.match(says) if opening else None
            finding = Finding(
                id=key if used[key] == 1 else f"{key}-{used[key]}",
                topic=topic_of(about),
                status=Status.UNANSWERED if answer.not_known else Status.STATED,
                text=_not_known(about) if answer.not_known else says,
                sources=(f"M{number}",),
                date=meeting.date,
                table=_hosts(answer),
                feature=f"{question.title}: {_gist(says, 160)}" if question and question.feature else None,
                parts=_parts(answer, question, says, direct, mask),
                value=direct[1].lower().replace(",", "") if direct else None,
                by=speaker(mask, meetings, answer.by) if answer.by else None,
            )
            yield Statement(about, answer, finding)


def _not_known(about: str) -> str:
    return "The rest of this topic is marked as not known." if about in TOPICS else "Marked as not known."


def _gist(text: str, width: int) -> str:
    """The first sentence that says more than yes or no."""
    sentence = re.match(r".{12,}?[.!?](?= |$)|.*", text)
    return textwrap.shorten(sentence[0] if sentence else text, width, placeholder=" …").rstrip(".")


def _parts(
    answer: Answer, question: Question | None, says: str, direct: re.Match[str] | None, mask: Mask
) -> tuple[Part, ...]:
    if answer.draws:
        return tuple(Part(layer, mask.prose(name)) for layer, names in answer.draws.items() for name in names)
    if not question or not question.layer or (direct and direct[1].lower() == "no"):
        return ()
    rest = says[direct.end() :] if direct and question.expects == "yes-no" else says
    return (Part(question.layer, f"{question.title}: {_gist(rest, 56)}" if rest else question.title),)


def _hosts(answer: Answer) -> Table | None:
    alike = Counter((code(host.model or "none"), str(host.gpus)) for host in answer.hosts)
    rows = tuple((*shape, f"{number:,}") for shape, number in alike.items())
    return Table(("Model", "GPUs on a host", "Hosts"), rows) if rows else None


def contradictions(
    collected: Sequence[Finding], said: Sequence[Statement], questions: Mapping[str, Question]
) -> Iterator[Conflict]:
    for question in questions.values():
        stated = [each.finding for each in said if each.about == question.id and each.finding.value]
        views = _collected_value([each for each in collected if each.question == question.id]) + stated
        if stated and len({each.value for each in views}) > 1:
            sides: defaultdict[str, list[str]] = defaultdict(list)
            for each in views:
                whose = (
                    f"stated by {each.by}"
                    if each.by
                    else "looked for"
                    if each.status is Status.ABSENT
                    else each.status
                )
                sides[f"{str(each.value).capitalize()} ({whose})"] += each.sources
            yield conflict(
                question.id,
                question.title,
                [Side(says, tuple(dict.fromkeys(cited))) for says, cited in sides.items()],
            )
    by_id = {each.id: each for each in (*collected, *(each.finding for each in said))}
    for statement in said:
        for other in (by_id[key] for key in statement.answer.disputes if key in by_id):
            question_id = other.question if other.question in questions else question_of(statement.about)
            pair = [Side(each.text, each.sources) for each in (other, statement.finding)]
            yield conflict(question_id, f"Whether {code(other.id)} holds", pair)


def _collected_value(findings: list[Finding]) -> list[Finding]:
    """One yes is enough. A no stands only if nothing went unread."""
    valued = [each for each in findings if each.value]
    if yes := [each for each in valued if each.value == "yes"]:
        return yes
    return [] if any(each.status is Status.UNANSWERED for each in findings) else valued
