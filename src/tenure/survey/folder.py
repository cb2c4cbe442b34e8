"""A survey's folder. survey.json and answers.yaml are the record, and the rest is made from them."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct, structs

from tenure.formats.output import write_files
from tenure.formats.text import MIB, read_text
from tenure.model.errors import InputError, Problem
from tenure.survey import agenda, markdown, page
from tenure.survey.answers import Answers, blank_form, load_answers
from tenure.survey.catalogue import standard_questions
from tenure.survey.collect import Plan, collect
from tenure.survey.records import FORMAT, VERSION, Outcome, Survey
from tenure.survey.summary import Summary, summarise

SURVEY, ANSWERS, AGENDA, MARKDOWN, HTML = (
    "survey.json",
    "answers.yaml",
    "agenda.md",
    "report.md",
    "report.html",
)
OWN_FILES: Final = (SURVEY, ANSWERS, AGENDA, MARKDOWN, HTML)


class _Head(Struct):
    format: str = ""
    version: int = 0


def load_survey(folder: Path) -> Survey:
    path = folder / SURVEY
    if not path.is_file():
        raise InputError(
            Problem("holds no survey", "Make one with `tenure survey collect --out DIR`.", str(folder))
        )
    text = read_text(path, limit_bytes=256 * MIB)
    try:
        head = msgspec.json.decode(text, type=_Head)
        if head.format != FORMAT:
            raise InputError(Problem("is not a survey", file=str(path)))
        if head.version > VERSION:
            raise InputError(
                Problem(f"has version {head.version} of the format", "Upgrade Tenure.", str(path))
            )
        return msgspec.json.decode(text, type=Survey)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            Problem(f"is damaged: {error}", "Restore it, or remove it and collect again.", str(path))
        ) from None


def open_folder(folder: Path, today: date) -> Summary:
    survey = load_survey(folder)
    return summarise(survey, load_answers(folder / ANSWERS, survey.questions, today), today)


def reports(summary: Summary) -> dict[str, str]:
    return {MARKDOWN: markdown.render(summary), HTML: page.render(summary)}


def collect_into(folder: Path, plan: Plan, today: date, step: Callable[[], None]) -> Summary:
    """What was collected before is replaced. The answers are kept."""
    earlier = load_survey(folder) if (folder / SURVEY).exists() else None
    if not earlier and (taken := [name for name in (AGENDA, MARKDOWN, HTML) if (folder / name).exists()]):
        raise InputError(
            Problem(
                "is not part of a survey, and would be replaced",
                "Choose another folder.",
                str(folder / taken[0]),
            )
        )
    answers = load_answers(folder / ANSWERS, standard_questions(), today)
    survey = collect(_with_settings_of(earlier, plan), today, step)
    read = [each for each in survey.sources if each.kind != "page"]
    if read and all(each.outcome in (Outcome.UNRECOGNISED, Outcome.FAILED) for each in read):
        raise InputError(
            [
                *(Problem(each.note, file=each.name) for each in read[:50]),
                Problem("Nothing could be read, so nothing was written."),
            ]
        )
    summary = summarise(survey, answers, today)
    stored = msgspec.json.format(msgspec.json.encode(survey), indent=1) + b"\n"
    files: dict[str, str | bytes] = {SURVEY: stored, AGENDA: agenda.render(summary), **reports(summary)}
    if _is_untouched(folder / ANSWERS, earlier, today):
        files[ANSWERS] = blank_form(agenda.asked(summary))
    write_files(folder, files)
    return summary


def _with_settings_of(earlier: Survey | None, plan: Plan) -> Plan:
    """The provider, the title and redaction stay as they were unless the plan says otherwise."""
    provider = plan.provider or (earlier and earlier.provider) or None
    same_subject = earlier and plan.provider in (None, earlier.provider)
    return structs.replace(
        plan,
        provider=None if provider == "none" else provider,
        title=plan.title or (earlier.title if earlier and same_subject else None),
        redact=bool(earlier and earlier.redacted) if plan.redact is None else plan.redact,
    )


def _is_untouched(path: Path, earlier: Survey | None, today: date) -> bool:
    if not path.exists():
        return True
    return bool(earlier and read_text(path) == blank_form(agenda.asked(summarise(earlier, Answers(), today))))
