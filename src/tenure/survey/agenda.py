"""The next meeting's agenda: only what is still unanswered or in conflict."""

from collections.abc import Iterator
from itertools import groupby

from tenure.report.words import count
from tenure.survey.answers import blank_meeting
from tenure.survey.markdown import cite, joined, sides, text
from tenure.survey.outline import Outline
from tenure.survey.summary import Summary


def asked(summary: Summary) -> list[tuple[str, str]]:
    """The id and the wording of each item."""
    conflicts = [(each.id, f"Sources disagree: {each.about}. Which is right?") for each in summary.unsettled]
    return conflicts + [(each.id, each.ask) for each in summary.open]


def render(summary: Summary) -> str:
    return joined(_blocks(Outline(summary)))


def _blocks(doc: Outline) -> Iterator[str]:
    summary = doc.summary
    yield f"# Agenda: GPU management in {text(doc.survey.title)}"
    if not asked(summary):
        yield "Nothing is unanswered or in conflict."
        return
    yield (
        f"{count(len(summary.open), 'question')} and {count(len(summary.unsettled), 'conflict')} are left. "
        'The aim is to describe what exists today, and "not known" is an answer. At least two of the '
        "people who run the estate should take part. They will be asked to confirm the summary afterwards."
    )
    if summary.unsettled:
        yield "## Where sources disagree"
    for conflict in summary.unsettled:
        yield from (f"**{text(conflict.about)}: which is right?** `{conflict.id}`", sides(doc, conflict))
    for topic, questions in groupby(summary.open, key=lambda each: each.topic):
        yield f"## {doc.topic(topic)}"
        for question in questions:
            yield f"**{text(question.ask)}** `{question.id}`"
            so_far = [each for each in summary.about(question.id) if each.sources]
            yield "\n".join(
                f"- So far: {text(each.text)} (*{each.status}*, {cite(doc, each.sources)})" for each in so_far
            )
    if any(source.kind == "meeting" for source in summary.sources):
        yield "## For the notes"
        yield "Add this under `meetings` in answers.yaml."
        yield f"```yaml\n{blank_meeting(asked(summary))}```"
