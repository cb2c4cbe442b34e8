"""What the survey's commands print for people."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Final

from tenure.report.console import console, heading, styled, table, verdict
from tenure.report.marks import Tone
from tenure.report.words import count
from tenure.survey.diff import Change
from tenure.survey.folder import ANSWERS
from tenure.survey.records import Outcome, Status
from tenure.survey.summary import Summary

_MOST_LINES: Final = 40


def say(*lines: str) -> None:
    for line in lines:
        console().print(line, soft_wrap=True)


def show_collected(summary: Summary, folder: Path) -> None:
    out, gpus = console(), summary.survey.gpus
    cards = "physical cards" if gpus.exact or gpus.cards is None else "physical cards, at least"
    busy = f"busy, of {gpus.measured:,} measured" if gpus.measured else "busy"
    figures = {cards: gpus.cards, "advertised": gpus.advertised, "held": gpus.held, busy: gpus.busy}
    figures |= {name: n for name, n in (("MIG slices", gpus.slices), ("virtual GPUs", gpus.virtual)) if n}
    out.print(heading("GPUs"))
    out.print(
        table("", "", rows=((name, "not known" if n is None else f"{n:,}") for name, n in figures.items()))
    )
    statuses = Counter(each.status for each in summary.findings)
    out.print(heading("Findings", ", ".join(f"{statuses[each]} {each}" for each in Status if statuses[each])))
    for conflict in summary.unsettled[:_MOST_LINES]:
        out.print(verdict(Tone.UNKNOWN, f"conflict: {conflict.about}"), soft_wrap=True)
    for source in summary.sources:
        if source.note and source.kind != "meeting":
            tone = Tone.NONE if source.outcome in (Outcome.READ, Outcome.SKIPPED) else Tone.UNKNOWN
            out.print(verdict(tone, f"{source.name}: {source.outcome}: {source.note}"), soft_wrap=True)
    say(
        "",
        (
            f"Wrote {folder}: report.html, report.md, "
            f"and agenda.md with {count(len(summary.open), 'open question')}."
        ),
    )
    if summary.survey.redacted:
        say(f"{ANSWERS} is not masked: leave it out of what you share.")
    if not summary.done:
        say(f"It is a draft. Put what the team says in {ANSWERS}, then run `tenure survey status`.")


def show_status(summary: Summary, today: date) -> None:
    out, met = console(), {check.id: check.met for check in summary.checks}
    out.print(heading("Final" if summary.done else "Draft", f"version {summary.version}"))
    rows = (
        (verdict(Tone.GOOD if each.met else Tone.BAD, each.needs), each.detail) for each in summary.checks
    )
    out.print(table("", "", rows=rows))
    say(*summary.warnings)
    if summary.done:
        say("", "Run `tenure survey report` to write the final document.")
    elif not met["answered"]:
        left = [each.id for each in summary.unsettled] + [each.id for each in summary.open]
        say(
            "",
            f"Left: {', '.join(left[:_MOST_LINES])}.",
            "`tenure survey questions` writes them up as an agenda.",
        )
    elif met["participants"]:
        say("", f"Send the report to the team. As each step happens, record it in {ANSWERS}:")
        stamp = f"date: {today}, version: {summary.version}"
        if not met["confirmed"]:
            say("confirmations:", f"  - {{by: NAME, {stamp}}}")
        if not met["shared"]:
            say("shared:", f"  - {{with: TEAM, {stamp}}}")


def show_changes(changes: Sequence[Change]) -> None:
    out = console()
    for change in changes:
        out.print(heading(change.id, change.change))
        for sign, colour, lines in (("-", "red", change.before), ("+", "green", change.after)):
            for line in lines[:_MOST_LINES]:
                out.print(styled(f"{sign} {line}", colour), soft_wrap=True)
            if len(lines) > _MOST_LINES:
                say(f"{sign} and {len(lines) - _MOST_LINES:,} more; --json has them all")
    if not changes:
        say("Nothing changed.")
