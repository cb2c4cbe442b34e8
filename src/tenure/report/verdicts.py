"""The verdict on each promise, in words. What was not promised or not evidenced is never called kept."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from tenure.model.refusal import REASONS
from tenure.model.statement import Kind, Score, Statement, Tally
from tenure.report.marks import Tone
from tenure.report.words import amount, count, gpu_hours, money


class Finding(Struct, frozen=True):
    promise: str
    question: str
    tone: Tone
    verdict: str
    detail: str


class _Wording(Struct, frozen=True):
    promise: str
    question: str
    noun: str
    kept: str
    broken: str
    untested: str


_START: Final = _Wording(
    "Start", "Did jobs start when promised?", "promised start", "on time", "late", "No job was owed a start."
)
_TOPOLOGY: Final = _Wording(
    "Topology", "Did they get the hosts promised?", "placement", "valid", "invalid", "No job ran."
)
_PREEMPTION: Final = _Wording(
    "Preemption",
    "Were they warned before a stop?",
    "preemption",
    "within the terms",
    "against the terms",
    "No run was preempted.",
)


def judge(tally: Tally) -> tuple[Tone, str]:
    if tally.broken:
        return Tone.BAD, "Broken"
    if tally.not_evidenced:
        return Tone.UNKNOWN, "Partly evidenced" if tally.kept else "Not evidenced"
    if tally.kept:
        return Tone.GOOD, "Kept where promised" if tally.not_promised else "Kept"
    return Tone.NONE, "Not promised" if tally.not_promised else "Not tested"


def tallies(score: Score) -> tuple[Tally, Tally, Tally]:
    return score.start_promises, score.placements, score.notices


def findings(statement: Statement) -> list[Finding]:
    counted = zip((_START, _TOPOLOGY, _PREEMPTION), tallies(statement.scorecard), strict=True)
    promises = [Finding(say.promise, say.question, *judge(each), _detail(say, each)) for say, each in counted]
    if statement.partial:
        promises = [
            replace(each, detail="None was settled before the stop.")
            if each.verdict == "Not tested"
            else each
            for each in promises
        ]
    return [*promises, Finding("Billing", "Is every GPU-second accounted for?", *_billing(statement))]


def headline(score: Score, partial: str | None = None) -> str:
    counted: Sequence[Tally] = tallies(score)
    if broken := sum(each.broken for each in counted):
        return f"{count(broken, 'promise was', 'promises were')} broken."
    if partial:
        return "The drill stopped early, and cannot show that every promise is kept."
    if any(each.not_evidenced for each in counted):
        return "The record cannot show that every promise was kept."
    unstated = any(each.not_promised for each in counted)
    if any(each.kept for each in counted):
        return (
            "What was promised was kept; some terms are unstated." if unstated else "Every promise was kept."
        )
    return "Nothing was promised." if unstated else "No promise was put to the test."


def cautions(statement: Statement) -> list[str]:
    """What a reader should know although it breaks no promise."""
    score = statement.scorecard
    said = [partial(statement.partial)] if statement.partial else []
    if score.refused:
        said.append(f"{count(score.refused, 'job was', 'jobs were')} refused{_first_refused(statement)}.")
    if waiting := score.states.get("waiting"):
        said.append(f"{count(waiting, 'job was', 'jobs were')} still waiting at the end.")
    if expired := score.states.get("expired"):
        said.append(f"{count(expired, 'job')} expired unfinished.")
    if score.faults:
        said.append(f"{count(score.faults, 'run')} ended in a fault.")
    for fabric in dict.fromkeys(each.fabric for each in statement.effects if each.outcome == "unknown"):
        said.append(f"An effect is unknown, which stops moves on the whole of fabric {fabric}.")
    if not statement.closed:
        said.append("The period is still open, so these figures may change.")
    return said


def partial(why: str) -> str:
    return f"This drill is partial: {why}."


def _first_refused(statement: Statement) -> str:
    for job in statement.jobs:
        if job.state == "refused" and job.reason:
            which = "" if statement.scorecard.refused == 1 else "such as "
            return f' ({which}"{job.spec.name}": {REASONS[job.reason.reason]})'
    return ""


def _detail(say: _Wording, tally: Tally) -> str:
    said = []
    made = count(tally.made, say.noun)
    if tally.broken:
        said.append(f"{tally.broken:,} of {made} {say.broken}.")
    elif tally.kept:
        said.append(f"{tally.kept:,} of {made} {say.kept}.")
    if tally.not_evidenced:
        said.append(f"For {tally.not_evidenced:,} of {made} the record does not show it.")
    if tally.not_promised:
        said.append(f"The terms are unstated for {count(tally.not_promised, say.noun.split()[-1])}.")
    return " ".join(said) or say.untested


def _billing(statement: Statement) -> tuple[Tone, str, str]:
    score, currency = statement.scorecard, statement.currency
    if score.billed is None:
        return Tone.NONE, "Not promised", "A price is unstated, so there is no total."
    billed = f"{money(score.billed)} {currency} billed"
    if credited := sum(invoice.credits or 0 for invoice in statement.invoices):
        billed += f", after {amount(credited, currency)} in credits"
    if unreported := score.gpu_ms[Kind.UNREPORTED]:
        owed = sum(invoice.could_be_owed or 0 for invoice in statement.invoices)
        doubt = f"{gpu_hours(unreported)} GPU-hours are unreported"
        at_stake = f"; up to {amount(owed, currency)} could be owed back" if owed else ""
        return Tone.UNKNOWN, "Partly evidenced", f"{billed}. {doubt}{at_stake}."
    return Tone.GOOD, "Itemised", f"{billed}."
