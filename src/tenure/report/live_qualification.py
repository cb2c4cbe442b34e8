"""A qualification at the terminal: what it will do, and what came of it."""

from pathlib import Path

from tenure.client import wire
from tenure.report import words
from tenure.report.console import verdict
from tenure.report.live import say
from tenure.report.marks import Tone


def print_intent(asked: wire.QualificationRequest) -> None:
    first, second = asked.hosts
    say(
        f"This moves {asked.gpu} on the fabric, between {first} and {second}: there and back.",
        "It times each step, and learns the card's UUID and whether the inventory shows staged changes.",
        "Both hosts must be cordoned and idle, with their agents running. If a reply is lost, moves on the "
        "whole fabric may stop until two operators resolve it.",
        f"If it passes, the server puts the record in the terms in force, valid for {asked.valid_for}.",
        stderr=True,
    )


def print_progress(found: wire.Qualification) -> None:
    seen = f"{words.count(found.effects, 'effect')} seen applied."
    say(seen if found.effects else "Begun. It goes on in the server if you stop following.", stderr=True)


def print_outcome(found: wire.Qualification, out: Path | None, *, emulated: bool) -> None:
    """Only the record goes to standard output."""
    what = f"{found.gpu} between {' and '.join(found.hosts)}, on fabric {found.fabric}"
    if found.state != "qualified":
        say(
            verdict(Tone.BAD, f"Not qualified: {what}"),
            f"Cause: {found.failure or 'not recorded'}",
            "The GPU may not be where it began. Run `tenure effects` to see whether anything is unknown.",
            stderr=True,
        )
        return
    say(verdict(Tone.GOOD, f"Qualified: {what}"), stderr=True)
    say((found.record or "").rstrip("\n"))
    if emulated:
        said = "This was made against an emulator. It qualifies no real hardware, and its times are made up."
        say(verdict(Tone.UNKNOWN, said), stderr=True)
    say(
        "The server has put this record in the terms in force. Put it in your own pool's file too, in place "
        "of that fabric, or the next `tenure apply` of the file will undo it.",
        *([f"It is saved in {out}."] if out else []),
        "Both hosts stay cordoned until you run `tenure uncordon HOST`.",
        stderr=True,
    )
