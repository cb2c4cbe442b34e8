"""The document's order and wording, shared by its Markdown and its HTML."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from tenure.report.words import count, some
from tenure.survey.records import MEANINGS, TOPICS, Conflict, Finding, Outcome, Source, Status, Table
from tenure.survey.summary import Summary

MOST_ROWS: Final = 30
MOST_CITED: Final = 6

CHAPTERS: Final = {
    "architecture": ("Architecture overview", ("architecture", "provisioning")),
    "allocation": ("How GPUs are allocated, shared and reclaimed", ("abstractions", "allocation")),
    "policy": ("Priorities, quotas, preemption and MIG", ("quotas", "preemption", "partitioning")),
    "visibility": ("Dashboards and visibility", ("usage", "dashboards")),
}

# Sharing and reclaiming are told in full in the chapter after.
_IN_SHORT: Final = {
    "Allocated": ("abstractions.request", "quotas.limits"),
    "Shared": ("quotas.fairness", "partitioning.mig", "partitioning.sharing"),
    "Reclaimed": ("preemption.conditions",),
}


class Entry(Struct, frozen=True):
    """A question, with all that bears on it."""

    title: str
    state: str
    findings: list[Finding]
    conflicts: list[Conflict]


class Outline:
    DATES: Final = "A page's date is that of its last update. A finding bears the date of its newest source."

    def __init__(self, summary: Summary) -> None:
        self.summary, self.survey = summary, summary.survey
        self.sources = {each.id: each for each in summary.sources}
        self.findings = {each.id: each for each in summary.findings}
        self.title = f"GPU management in {self.survey.title}"
        self.features = [each for each in summary.findings if each.feature]

    def entries(self, topic: str) -> list[Entry]:
        summary = self.summary
        states = {each.id: "still open" for each in summary.open} | {
            each.id: "not known in full" for each in summary.not_known
        }
        titles = {each.id: each.title for each in self.survey.questions if each.topic == topic}
        made = [
            Entry(
                title,
                states.get(key, ""),
                summary.about(key),
                [each for each in summary.conflicts if each.question == key],
            )
            for key, title in (titles | {f"{topic}.notes": "Also said"}).items()
        ]
        return [each for each in made if each.findings]

    @property
    def in_short(self) -> dict[str, list[Finding]]:
        telling = [each for each in self.summary.findings if each.feature or each.status is Status.ABSENT]
        return {verb: [each for each in telling if each.question in asks] for verb, asks in _IN_SHORT.items()}

    @property
    def basis(self) -> str:
        kinds: Counter[str] = Counter(
            each.kind for each in self.summary.sources if each.outcome in (Outcome.READ, Outcome.PARTIAL)
        )
        live = {
            "cluster": "a live Kubernetes cluster",
            "slurm": "a live Slurm cluster",
            "prometheus": "Prometheus",
        }
        nouns = {"file": "saved file", "page": "public page", "meeting": "meeting"}
        parts = [name for kind, name in live.items() if kinds[kind]]
        parts += [count(kinds[kind], noun) for kind, noun in nouns.items() if kinds[kind]]
        listed = " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:]))) or "no source yet"
        said = [
            "This describes how GPUs are provided, shared and watched. It does not judge or compare.",
            f"It rests on {listed}.",
        ]
        if kinds.keys() <= {"page", "meeting"}:
            said.append("No running system was examined.")
        if self.survey.redacted:
            said.append("Names and addresses are masked.")
        return " ".join(said)

    @property
    def standing(self) -> str:
        """Why it is a draft, or who made it final."""
        summary = self.summary
        if summary.done:
            return f"Confirmed by {some(summary.confirmed_by)}, and shared with the team."
        met = {check.id: check.met for check in summary.checks}
        left = [
            count(len(each), noun)
            for each, noun in ((summary.open, "open question"), (summary.unsettled, "conflict"))
            if each
        ]
        said = [] if met["meeting"] else ["No meeting has been held yet."]
        if met["meeting"] and not met["participants"]:
            said.append("Only one of the team has taken part.")
        if not met["confirmed"]:
            said.append(f"It is not confirmed by {self.survey.team or 'the team'}.")
        if left:
            said.append(f"It has {' and '.join(left)}.")
        return " ".join(said) or "It has not been shared with the team yet."

    @property
    def key(self) -> list[tuple[Status, int, str]]:
        """The statuses in use, how many findings have each, and what it means."""
        used = Counter(each.status for each in self.summary.findings)
        return [(status, used[status], meaning) for status, meaning in MEANINGS.items() if used[status]]

    @property
    def troubles(self) -> list[Source]:
        return [each for each in self.summary.sources if each.outcome is not Outcome.READ]

    def disputed(self, finding: Finding) -> bool:
        """A conflict that was only marked as not known still casts its doubt."""
        rulings = (
            self.findings.get(each.settled_by or "")
            for each in self.summary.conflicts
            if each.question == finding.question
        )
        return any(not ruling or ruling.status is not Status.STATED for ruling in rulings)

    def label(self, finding: Finding) -> str:
        if finding.status is Status.DOCUMENTED:
            return (
                "documented and confirmed"
                if finding.confirmed
                else f"documented, not confirmed by {self.survey.team}"
            )
        if finding.status is Status.STATED:
            return f"stated by {finding.by}"
        return f"unanswered, asked of {finding.by}" if finding.by else str(finding.status)

    def cited(self, keys: Sequence[str]) -> tuple[list[Source], str]:
        """The first few sources, and words for the rest."""
        rest = len(keys) - MOST_CITED
        return [
            self.sources[key] for key in keys[:MOST_CITED] if key in self.sources
        ], f" and {rest:,} more" if rest > 0 else ""

    def ruling(self, conflict: Conflict) -> str:
        if not (finding := self.findings.get(conflict.settled_by or "")):
            return "Not settled."
        if finding.status is Status.UNANSWERED:
            return f"Marked as not known on {finding.date}."
        return f"Settled by {finding.by} on {finding.date}: {finding.text}"

    @staticmethod
    def rows(table: Table) -> tuple[tuple[tuple[str, ...], ...], str]:
        rest = len(table.rows) - MOST_ROWS
        return table.rows[
            :MOST_ROWS
        ], f"{count(rest, 'more row')} can be found in survey.json." if rest > 0 else ""

    @staticmethod
    def state_of(source: Source) -> str:
        outcome = "" if source.outcome is Outcome.READ else f"{source.outcome.capitalize()}: "
        return ". ".join(filter(None, (source.holds, outcome + source.note)))

    @staticmethod
    def topic(key: str) -> str:
        return TOPICS[key]


def spans(text: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it stood in backticks."""
    return [(piece, bool(index % 2)) for index, piece in enumerate(re.split(r"`([^`]+)`", text)) if piece]
