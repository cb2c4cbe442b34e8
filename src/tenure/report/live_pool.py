"""A running pool at the terminal: how it stands, and who has tokens."""

from collections.abc import Sequence
from datetime import datetime
from typing import Final

from tenure.client import wire
from tenure.report import words
from tenure.report.console import figures, heading, table, verdict
from tenure.report.live import facts, say, when
from tenure.report.marks import Tone

_MOST_HOSTS: Final = 40
_STANDINGS: Final = {"holds": Tone.GOOD, "failed": Tone.BAD, "unverifiable": Tone.UNKNOWN}


def print_status(
    status: wire.Status, hosts: Sequence[wire.Host], prerequisites: Sequence[wire.Prerequisite]
) -> None:
    held = {tenant: gpus for tenant, gpus in status.gpus_held.items() if gpus}
    holders = words.some([f"{tenant} {gpus:g}" for tenant, gpus in held.items()], 12)
    broken = ", ".join(f"{count:,} {promise}" for promise, count in status.broken.items() if count)
    doubts = f"{status.unknown_effects:,}: see `tenure effects`"
    own = {each.name for each in prerequisites}
    lacking = ", ".join(name for name in status.prerequisites_lacking if name not in own)
    lapsed = "; ".join(status.lapsed)
    seen = status.observing
    unheard = f"for {seen.behind_s:g}s: the ledger waits" if seen and seen.behind_s else None
    say(
        facts(
            ("Only observing", f"{seen.scheduler} decides, and Tenure changes nothing" if seen else None),
            ("Cluster unheard", unheard and verdict(Tone.UNKNOWN, unheard)),
            ("GPUs", f"{sum(held.values()):g} of {status.gpus:,} held{f': {holders}' if held else ''}"),
            ("Jobs", ", ".join(f"{count:,} {state}" for state, count in status.jobs.items()) or "none"),
            ("Promises broken", verdict(Tone.BAD, broken) if broken else "none"),
            ("Promises at risk", None if status.at_risk else "not forecast" if seen else "none"),
            ("Unknown effects", verdict(Tone.UNKNOWN, doubts) if status.unknown_effects else "none"),
            ("Not holding", verdict(Tone.BAD, f"{lacking}: see `tenure effects`") if lacking else None),
            ("No longer qualified", verdict(Tone.BAD, lapsed) if lapsed else None),
            ("Terms", f"revision {status.revision}, billing period {status.period}"),
            ("Ledger", f"{words.count(status.events, 'event')}, leader's epoch {status.epoch}"),
        )
    )
    if status.at_risk:
        risks = ((each.tenant, each.job or "", each.reservation or "", each.cause) for each in status.at_risk)
        say(heading("Promises at risk"), table("Tenant", "Job", "Reservation", "Cause", rows=risks))
    if seen and seen.left_out:
        rows = ((str(each.pods), each.example, each.reason) for each in seen.left_out)
        say(heading("Left out of the bills"), table(figures("Pods"), "Such as", "Why", rows=rows))
    if prerequisites:
        say(heading("Prerequisites"))
        print_prerequisites(prerequisites)
    _print_hosts(hosts)


def print_prerequisites(prerequisites: Sequence[wire.Prerequisite]) -> None:
    listed = table("Name", "Kind", "Standing", "Attested by", "Until, UTC")
    for each in prerequisites:
        standing = verdict(_STANDINGS[each.standing], each.standing)
        listed.add_row(each.name, each.kind, standing, each.attested_by, when(each.until))
    say(listed)


def _print_hosts(hosts: Sequence[wire.Host]) -> None:
    aside = ""
    if len(hosts) > _MOST_HOSTS:
        aside = f"{_MOST_HOSTS} of {len(hosts):,}, those in trouble first; --json lists all"
        hosts = sorted(hosts, key=lambda host: not _troubles(host))[:_MOST_HOSTS]
    listed = table("Host", "Model", figures("GPUs"), figures("Held"), "State", "Jobs")
    for host in hosts:
        state = verdict(Tone.BAD, said) if (said := "; ".join(_troubles(host))) else "up"
        jobs = words.some(list(dict.fromkeys(host.held.values())), 4)
        listed.add_row(host.name, host.model, str(host.gpus), str(len(host.held)), state, jobs)
    say(heading("Hosts", aside), listed)


def _troubles(host: wire.Host) -> list[str]:
    return [
        *([] if host.up else ["down"]),
        *([] if host.cordoned is None else [f"cordoned: {host.cordoned}"]),
        *([f"unhealthy: {words.some(host.unhealthy)}"] if host.unhealthy else []),
    ]


def print_tokens(tokens: Sequence[wire.Token], now: datetime) -> None:
    listed = table("Id", "Principal", "Role", "Tenant", "Made by", "Valid until, UTC")
    for each in tokens:
        over = "revoked" if each.revoked else "expired" if each.expires <= now else None
        until = f"{over} {when(each.revoked or each.expires)}" if over else when(each.expires)
        row = (each.id, each.principal, each.role, each.tenant, each.created_by, until)
        listed.add_row(*row, style="dim" if over else None)
    say(listed)
