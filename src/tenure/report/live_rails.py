"""Models and their proposals at the terminal. A model's text is shown as text, and said to be its own."""

import json
import shlex
from collections.abc import Sequence
from typing import Final

from rich.text import Text

from tenure.client import wire
from tenure.report import words
from tenure.report.console import figures, heading, table, verdict
from tenure.report.live import facts, say, when
from tenure.report.marks import Tone

_TONES: Final = {"pending": Tone.UNKNOWN, "underway": Tone.GOOD, "done": Tone.GOOD, "stopped": Tone.BAD}


def _state(proposal: wire.Proposal) -> Text:
    return verdict(_TONES.get(proposal.state, Tone.NONE), proposal.state)


def print_proposals(proposals: Sequence[wire.Proposal], *, more: bool) -> None:
    if not proposals:
        say("No proposals.")
        return
    rows = ((each.id, _state(each), each.model, each.summary, when(each.proposed)) for each in proposals)
    say(table("Id", "State", "Model", "Proposes", "Proposed, UTC", rows=rows))
    if more:
        say("There are more: --last 0 lists all.")


def _exactly(parts: Sequence[str]) -> str:
    """Whoever approves must see all of it, and nothing in it may pass for another line."""
    plain = all(each.isascii() and each.isprintable() for each in parts)
    return shlex.join(parts) if plain else json.dumps(parts)


def _launch(job: wire.Submission) -> list[tuple[str, str | None]]:
    sizes = [f"{size} {noun}" for noun, size in (("CPUs", job.cpus), ("of memory", job.memory)) if size]
    return [
        ("Command", _exactly(job.command)),
        ("Environment", _exactly([f"{name}={value}" for name, value in job.env.items()])),
        ("Directory", job.directory and _exactly([job.directory])),
        ("Notice signal", job.notice_signal),
        ("Each worker", ", ".join(sizes)),
    ]


def print_proposal(proposal: wire.Proposal) -> None:
    cause = words.printable(f": {proposal.cause}" if proposal.cause else "")
    say(
        facts(
            ("Proposal", f"{proposal.id}, by {proposal.model} at {when(proposal.proposed)} UTC"),
            ("State", Text.assemble(_state(proposal), cause)),
            ("Waits until", f"{when(proposal.expires)} UTC" if proposal.state == "pending" else None),
            ("Approved by", proposal.approved_by),
            ("Ended by", proposal.ended_by),
            ("Proposes", proposal.summary),
            *(_launch(proposal.submit) if proposal.submit else ()),
            ("Predicted", "\n".join(proposal.prediction.sentences)),
            ("The model says", f"{json.dumps(proposal.reason, ensure_ascii=False)} (not checked)"),
        )
    )


def _spend(model: wire.Model) -> str:
    used, cap = model.used, words.amount(model.rails.spend, model.currency)
    return f"{words.money(used.spent + used.committed)} of {cap} {model.currency}"


def _preemptions(model: wire.Model) -> str:
    return f"{model.used.preemptions + model.used.preemptions_committed:,} of {model.rails.preemptions:,}"


def print_models(models: Sequence[wire.Model]) -> None:
    if not models:
        say("No models. `tenure token create NAME --role model --rails FILE` makes one.")
        return
    listed = table("Model", "State", *map(figures, ("GPUs", "Spend", "Preemptions", "Refusals")), "Token")
    for each in models:
        used = f"{each.used.gpus:,} of {each.rails.gpus:,}", _spend(each), _preemptions(each)
        listed.add_row(each.name, each.state, *used, f"{each.used.refusals:,}", each.token)
    say(listed)


def print_model(model: wire.Model) -> None:
    rails, used = model.rails, model.used
    lists: dict[str, Sequence[str]] = {
        "Actions": rails.actions,
        "Tenants": rails.tenants,
        "Classes": rails.classes,
        "Data": rails.data,
    }
    waits = dict.fromkeys([*rails.approval, "move", "cancelling another's job"])
    state = f"active until {when(model.expires)} UTC" if model.state == "active" else model.state
    say(
        facts(
            ("Model", f"{model.name}, {state}"),
            ("Token", f"{model.token}; rails set by {model.set_by}"),
            *((name, ", ".join(each) or "none") for name, each in lists.items()),
            ("Needs a person", ", ".join(waits)),
            ("GPUs", f"{used.gpus:,} of {rails.gpus:,}"),
            ("Spend", f"{_spend(model)}, with {words.money(used.committed)} committed and not yet spent"),
            ("Preemptions", f"{_preemptions(model)}, with {used.preemptions_committed:,} yet to come"),
            ("Calls a minute", f"{rails.calls_a_minute:,}"),
        )
    )
    if model.refused:
        rows = ((when(x.at), x.rail, x.action, f"{x.count:,}", x.detail) for x in model.refused)
        say(
            heading("Last refusals", f"of {used.refusals:,}"),
            table("At, UTC", "Rail", "Action", figures("Times"), "Why", rows=rows),
        )
