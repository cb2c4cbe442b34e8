"""A running fabric's unknowns at the terminal, each with the operator's next step."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Final

from rich.table import Column, Table

from tenure.client import wire
from tenure.engine.authority import edits_of, inventory_of
from tenure.report.console import heading, styled, table, verdict
from tenure.report.live import facts, say, when
from tenure.report.marks import Tone

_UNSEEN: Final = "not yet seen"
_REPLIES: Final = {"done": Tone.GOOD, "refused": Tone.BAD, "lost": Tone.UNKNOWN}
_EDITS: Final = {
    "closed": "none of ours is open",
    "unclear": "one may be open, and may be someone else's, so Tenure will never cancel it",
}
_CLOSE_BY_HAND: Final = "Check on the Director whether an edit is open and whose it is, and close it there."
_LACKS: Final = {
    inventory_of(""): (
        "its inventory cannot be read",
        "Nothing moves, its GPUs take no new work, and leases on them are not renewed.",
        "Check the Director's address, login and certificate; the server's log has the cause. It clears by "
        "itself once the Director answers.",
    ),
    edits_of(""): (
        "an edit that Tenure does not know to be its own may be open",
        "Nothing moves. GPUs are still used where they are.",
        f"Tenure will never cancel it. {_CLOSE_BY_HAND} Moves then go on by themselves.",
    ),
}


def of_fabrics(lacking: Iterable[str]) -> list[str]:
    """Those among the lacking prerequisites that are a fabric's own."""
    return sorted(name for name in lacking if name.startswith(tuple(_LACKS)))


def print_effects(doubts: Sequence[wire.Quarantine], lacking: Iterable[str] = ()) -> None:
    if not doubts:
        say("No effect is unknown, and no GPU is quarantined.")
    for number, doubt in enumerate(doubts):
        if number:
            say("")
        print_doubt(doubt)
    for name in of_fabrics(lacking):
        prefix = next(each for each in _LACKS if name.startswith(each))
        cause, meanwhile, remedy = _LACKS[prefix]
        say(
            "",
            verdict(Tone.UNKNOWN, f"Fabric {name.removeprefix(prefix)}: {cause}"),
            facts(("Lacking", name), ("Meanwhile", meanwhile), ("What to do", remedy)),
        )


def print_doubt(doubt: wire.Quarantine) -> None:
    unknown = doubt.effect is not None
    meanwhile = f"{doubt.gpu} is not granted, moved or billed"
    if unknown:
        meanwhile += f", and all moves on fabric {doubt.fabric} are stopped. The call is not sent again"
    say(
        verdict(Tone.UNKNOWN, f"{doubt.gpu} is quarantined, on fabric {doubt.fabric}"),
        facts(
            ("Cause", doubt.cause),
            ("Effect", doubt.kind and f"{doubt.kind} at {doubt.host}, number {doubt.effect}"),
            ("Begun", f"{when(doubt.sent)} UTC" if doubt.sent else None),
            ("The fabric shows", doubt.inventory_shows or (_UNSEEN if unknown else None)),
            ("The host shows", doubt.host_shows or (_UNSEEN if unknown else None)),
            ("Edit", _EDITS[doubt.edit] if unknown or doubt.edit != "closed" else None),
            ("Meanwhile", f"{meanwhile}."),
            ("Proposed by", doubt.proposed_by and f"{doubt.proposed_by}; it awaits a second operator"),
            ("Fence", doubt.fence),
        ),
    )
    if doubt.calls:
        say(heading("Calls"), _calls(doubt.calls))
    if doubt.resolved:
        _print_awaited(doubt)
    elif doubt.proposed_by:
        _print_approval(doubt)
    else:
        _print_fencing(doubt)


def _calls(calls: Sequence[wire.SentCall]) -> Table:
    listed = table(Column("Sent, UTC", no_wrap=True), "Call", "Host", "Reply", "Detail")
    for each in calls:
        reply = verdict(_REPLIES[each.reply or "lost"], each.reply or "none recorded")
        listed.add_row(when(each.at), f"{each.call}{' (probe)' * each.probe}", each.host, reply, each.detail)
    return listed


def _print_fencing(doubt: wire.Quarantine) -> None:
    if doubt.effect is None:
        aside = "only operators can settle it"
        first = f"Find out who moved {doubt.gpu}, and see that they have finished."
    else:
        aside = "it settles by itself only if both views show it applied; time alone settles nothing"
        first = "Make sure that the sender can send no more: its process is dead, or its key is revoked."
    senders = list(dict.fromkeys(each.sender for each in doubt.calls))
    say(heading("To settle it", aside), f"1. {first}")
    # Each on a line of its own, so that it is never folded and can be copied.
    say(
        *(
            f"     The sender, and with a login its key's label on the Director: {sender}"
            for sender in senders
        )
    )
    steps = ["Restart the Director, or show that it holds no pending call."]
    if doubt.edit == "unclear":
        steps.append(_CLOSE_BY_HAND)
    steps.append("Say what you did, in place of EVIDENCE:")
    say(*(f"{number}. {step}" for number, step in enumerate(steps, 2)))
    _print_command(doubt, "--fence", "EVIDENCE")
    say(f"{len(steps) + 2}. A second operator checks that, and approves:")
    _print_command(doubt)


def _print_approval(doubt: wire.Quarantine) -> None:
    say(heading("To settle it"))
    if doubt.edit == "unclear":
        say(_CLOSE_BY_HAND)
    say(f"An operator other than {doubt.proposed_by} checks the fence, and approves:")
    _print_command(doubt)


def _print_awaited(doubt: wire.Quarantine) -> None:
    say(heading("Resolved", "by two operators; it stays quarantined until"))
    if doubt.edit == "unclear":
        say(f"- No edit is open. {_CLOSE_BY_HAND}")
    say(
        f"- The fabric's inventory and the hosts' fresh reports agree on where {doubt.gpu} is.",
        "If that lasts, check that the Director answers and that each host's agent runs. To look again:",
        styled("     tenure effects", "bold"),
    )


def _print_command(doubt: wire.Quarantine, *options: str) -> None:
    arguments = (*options, "--", doubt.gpu) if doubt.gpu.startswith("-") else (doubt.gpu, *options)
    say(styled(f"     tenure resolve {shlex.join(arguments)}", "bold"))
