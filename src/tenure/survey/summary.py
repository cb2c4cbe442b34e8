"""What was collected and what was said, together: the thing that the team confirms."""

from collections.abc import Sequence
from datetime import date
from hashlib import sha256
from typing import Final

import msgspec
from msgspec import Struct, structs

from tenure.formats.spelling import quoted
from tenure.model.pool import Host
from tenure.report.words import count, some
from tenure.survey.answers import Answers, Meeting, has_passed, identity
from tenure.survey.masks import Mask
from tenure.survey.records import (
    TOPICS,
    Conflict,
    Finding,
    Outcome,
    Question,
    Source,
    Status,
    Survey,
    topic_of,
)
from tenure.survey.statements import Statement, contradictions, speaker, statements

QUORUM: Final = 2


class Check(Struct, frozen=True):
    id: str
    needs: str
    met: bool
    detail: str


class Summary(Struct, frozen=True, kw_only=True):
    survey: Survey
    version: str
    """Changes whenever a finding or a conflict does, and not with dates of collection."""
    findings: tuple[Finding, ...]
    conflicts: tuple[Conflict, ...]
    sources: tuple[Source, ...]
    open: tuple[Question, ...]
    not_known: tuple[Question, ...]
    checks: tuple[Check, ...]
    confirmed_by: tuple[str, ...]
    """Empty until enough participants have confirmed this version."""
    stated_hosts: tuple[Host, ...]
    warnings: tuple[str, ...]

    @property
    def done(self) -> bool:
        return all(check.met for check in self.checks)

    @property
    def unsettled(self) -> list[Conflict]:
        return [each for each in self.conflicts if not each.settled_by]

    def about(self, question: str) -> list[Finding]:
        return [each for each in self.findings if each.question == question]


def summarise(survey: Survey, answers: Answers, today: date) -> Summary:
    mask, questions = Mask(survey.redacted), {each.id: each for each in survey.questions}
    held = [each for each in answers.meetings if has_passed(each.date, today)]
    said = list(statements(held, questions, mask))
    stated = {each.about for each in said if not each.answer.not_known}
    unknown = {each.about for each in said if each.answer.not_known}
    left = [each for each in survey.questions if each.id not in stated and not _is_answered(survey, each)]
    not_known = [each for each in left if unknown & {each.id, each.topic}]
    still_open = [each for each in left if each not in not_known]

    spoken_to = {f"{about}.open" for about in stated | unknown}
    findings = [each for each in survey.findings if each.id not in spoken_to] + [
        each.finding for each in said
    ]
    order = {
        key: at
        for at, key in enumerate(
            key
            for topic in TOPICS
            for key in (*(q for q in questions if topic_of(q) == topic), f"{topic}.notes")
        )
    }
    findings.sort(key=lambda each: order.get(each.question, len(order)))
    disagreements = {
        each.id: each for each in (*survey.conflicts, *contradictions(survey.findings, said, questions))
    }
    conflicts = [_settled(each, said) for each in disagreements.values()]
    version = _version(survey.title, findings, conflicts)

    confirmation, confirmed_by = _confirmation(answers, held, version, today, mask)
    unsettled = [each for each in conflicts if not each.settled_by]
    checks = (
        *_attendance(held, mask),
        confirmation,
        _coverage(still_open, unsettled),
        _sharing(answers, version, today, mask),
    )
    if confirmed_by:
        findings = [
            structs.replace(each, confirmed=True) if each.confirmed is False else each for each in findings
        ]
    ids = {each.id for each in findings}
    return Summary(
        survey=survey,
        version=version,
        findings=tuple(findings),
        conflicts=tuple(conflicts),
        sources=(*survey.sources, *(_source(number, held, mask) for number in range(len(held)))),
        open=tuple(still_open),
        not_known=tuple(not_known),
        checks=checks,
        confirmed_by=confirmed_by,
        stated_hosts=tuple(
            structs.replace(host, name=mask.plain("stated-host", host.name))
            for each in said
            for host in each.answer.hosts
        ),
        warnings=tuple(
            f"The answer on {each.about} disputes {quoted(key)}, and no finding has that id."
            for each in said
            for key in each.answer.disputes
            if key not in ids
        ),
    )


def _is_answered(survey: Survey, question: Question) -> bool:
    """Something settles it, and nothing that it depends on went unread."""
    own = [each for each in survey.findings if each.question == question.id]
    unread = any(each.status is Status.UNANSWERED and not each.partial for each in own)
    return not unread and any(not each.partial for each in own)


def _settled(conflict: Conflict, said: Sequence[Statement]) -> Conflict:
    rulings = [each for each in said if each.about == topic_of(conflict.id) and each.answer.not_known]
    rulings += [each for each in said if each.about == conflict.id]
    return structs.replace(conflict, settled_by=rulings[-1].finding.id) if rulings else conflict


def _version(title: str, findings: Sequence[Finding], conflicts: Sequence[Conflict]) -> str:
    """Confirmations on file name this, so what goes into it must never change."""
    content = (
        title,
        sorted(
            msgspec.json.encode(
                (f.id, f.status, f.text, f.table and f.table.rows, f.by, [(p.layer, p.name) for p in f.parts])
            ).decode()
            for f in findings
        ),
        sorted((each.id, each.settled_by or "") for each in conflicts),
    )
    return "v" + sha256(msgspec.json.encode(content)).hexdigest()[:8]


def _source(index: int, held: Sequence[Meeting], mask: Mask) -> Source:
    meeting = held[index]
    people = [
        speaker(mask, held, each.name) + (f" ({mask.prose(each.role)})" if each.role else "")
        for each in meeting.participants
    ]
    askers = ", ".join(speaker(mask, held, each.name) for each in meeting.interviewers)
    note = f"Contact: {mask.plain('contact', meeting.contact)}" + (f". Asked by {askers}" if askers else "")
    name = f"Meeting with {', '.join(people)}"
    return Source(
        id=f"M{index + 1}", kind="meeting", name=name, date=meeting.date, outcome=Outcome.READ, note=note
    )


def _attendance(held: Sequence[Meeting], mask: Mask) -> tuple[Check, Check]:
    people = list(
        dict.fromkeys(speaker(mask, held, person.name) for each in held for person in each.participants)
    )
    days = some(sorted({str(each.date) for each in held}))
    return (
        Check("meeting", "A meeting was held", bool(held), days or "none is on record"),
        Check(
            "participants",
            "At least two of the team took part",
            len(people) >= QUORUM,
            some(people) or "nobody yet",
        ),
    )


def _confirmation(
    answers: Answers, held: Sequence[Meeting], version: str, today: date, mask: Mask
) -> tuple[Check, tuple[str, ...]]:
    verdicts: dict[str, str] = {}
    for each in answers.confirmations:
        met = [
            m.date for m in held if identity(each.by) in (identity(person.name) for person in m.participants)
        ]
        faults = {
            "took part in no meeting": not met,
            "confirmed another version": each.version != version,
            "is dated before the meeting": bool(met) and each.date < min(met),
            "is dated in the future": not has_passed(each.date, today),
        }
        name = speaker(mask, held, each.by)
        if verdicts.get(name) != "confirmed":
            verdicts[name] = next((fault for fault, holds in faults.items() if holds), "confirmed")
    valid = tuple(name for name, verdict in verdicts.items() if verdict == "confirmed")
    detail = "; ".join(f"{name} {verdict}" for name, verdict in verdicts.items()) or "nobody yet"
    check = Check("confirmed", "Two participants confirmed this version", len(valid) >= QUORUM, detail)
    return check, valid if check.met else ()


def _coverage(still_open: Sequence[Question], unsettled: Sequence[Conflict]) -> Check:
    left = [
        count(len(each), noun)
        for each, noun in ((still_open, "open question"), (unsettled, "conflict"))
        if each
    ]
    needs = "Every section is answered or marked as not known"
    return Check("answered", needs, not left, " and ".join(left) or "nothing is open")


def _sharing(answers: Answers, version: str, today: date, mask: Mask) -> Check:
    times = [each for each in answers.shared if each.version == version and has_passed(each.date, today)]
    detail = "; ".join(f"with {mask.plain('audience', each.audience)} on {each.date}" for each in times)
    otherwise = "this version has not been" if answers.shared else "not yet"
    return Check("shared", "It was shared with the team", bool(times), detail or otherwise)
