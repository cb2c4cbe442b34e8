"""What a verification established, and what it could not."""

from collections.abc import Iterable
from typing import Final

from tenure.evidence.keys import fingerprint
from tenure.evidence.verify import MOST_FAILURES, VerificationError, Verified
from tenure.model.statement import InvoiceLine, Statement
from tenure.report import words
from tenure.report.console import console, heading, styled, table, verdict
from tenure.report.marks import MARKS, Tone
from tenure.report.terminal import period, provenance
from tenure.report.verdicts import headline, partial, tallies

_MOST_SHOWN: Final = 10


def established(verified: Verified) -> list[str]:
    manifest, statement = verified.manifest, verified.statement
    signer = f"the key in {verified.key_file}" if verified.key_file else "the key that it names"
    supported = verified.lines - len(unsupported_lines(verified.statement, manifest.tenant))
    promises = sum(tally.made for tally in tallies(statement.scorecard))
    said = [
        f"It is whole and unchanged since it was signed by {signer}, {fingerprint(manifest.signer)[:16]}.",
        f"Its {manifest.events:,} events make one history, with Merkle root {manifest.root[:16]}.",
        f"{words.count(supported, 'invoice line')} and every total follow from the events and the contract.",
        f"So does the scorecard, with its verdicts on {words.count(promises, 'promise')}.",
    ]
    if verified.older:
        said.append(f"It only adds to the {verified.older.size:,} events that were signed before.")
    return said


def not_established(verified: Verified) -> list[str]:
    said = []
    if not verified.signer_known:
        said.append("Who signed it: anybody can make a key. Pass the operator's with --key.")
    older, head = verified.older, verified.head
    if not older:
        said.append("That history was not rewritten and signed again. Pass an older packet with --since.")
    elif changed := [part for part in ("pool", "contract") if getattr(older, part) != getattr(head, part)]:
        said.append(
            f"That the earlier period costs what it did: the {' and the '.join(changed)} changed since."
        )
    said += unsupported(verified.statement, verified.manifest.tenant)
    said.append("That the contract is the one you agreed to. `tenure terms` prints it from the packet.")
    said.append("That the operator's record is true and complete. No packet can show that.")
    return said


def unsupported_lines(statement: Statement, tenant: str | None) -> list[InvoiceLine]:
    if tenant is None:
        return []
    return [line for invoice in statement.invoices for line in invoice.lines if line.kind == "lent"]


def unsupported(statement: Statement, tenant: str | None) -> list[str]:
    currency = statement.currency
    return [
        f"The lending credit of {words.amount(-(line.amount or 0), currency)} {currency} on reservation "
        f"{line.reservation}: it depends on what others borrowed, which this packet does not hold."
        for line in unsupported_lines(statement, tenant)
    ]


def verified_document(verified: Verified) -> dict[str, object]:
    manifest, statement = verified.manifest, verified.statement
    return {
        "packet": str(verified.path),
        "verified": True,
        "failures": [],
        "provenance": manifest.provenance,
        "scheduler": manifest.scheduler,
        "tenant": manifest.tenant,
        "partial": statement.partial,
        "signer": signer_document(verified),
        "events": manifest.events,
        "root": manifest.root,
        "extends": verified.older.size if verified.older else None,
        "invoice_lines": verified.lines,
        "unsupported_lines": unsupported_document(statement, manifest.tenant),
        "currency": statement.currency,
        "totals": {invoice.tenant: invoice.total for invoice in statement.invoices},
        "promises_broken": sum(tally.broken for tally in tallies(statement.scorecard)),
        "established": established(verified),
        "not_established": not_established(verified),
    }


def signer_document(verified: Verified) -> dict[str, object]:
    signer = fingerprint(verified.manifest.signer)
    return {"fingerprint": signer, "known": verified.signer_known, "key_file": verified.key_file}


def unsupported_document(statement: Statement, tenant: str | None) -> list[dict[str, object]]:
    return [
        {"kind": line.kind, "reservation": line.reservation, "amount": str(line.amount)}
        for line in unsupported_lines(statement, tenant)
    ]


def failed_document(error: VerificationError) -> dict[str, object]:
    return {"packet": str(error.path), "verified": False, "failures": error.failures}


def print_verified(verified: Verified) -> None:
    out, statement, tenant = console(), verified.statement, verified.manifest.tenant
    billed = statement.scorecard.billed
    total = (
        "A price is unstated." if billed is None else f"{words.money(billed)} {statement.currency} billed."
    )
    whose = "" if tenant is None else f"Tenant {tenant} alone. "
    out.print(verdict(Tone.GOOD, f"{verified.path} verifies."), soft_wrap=True)
    out.print(provenance(statement.provenance))
    out.print(styled(_one_line(f"{whose}Scheduled by {statement.scheduler}, {period(statement)}."), "dim"))
    if statement.partial:
        out.print(styled(_one_line(partial(statement.partial)), "yellow"))
    out.print(_one_line(f"{headline(statement.scorecard, statement.partial)} {total}"))
    _print_list("Established", Tone.GOOD, established(verified))
    _print_list("Not established", Tone.UNKNOWN, not_established(verified))


def print_failed(error: VerificationError) -> None:
    out, failures = console(), error.failures
    out.print(verdict(Tone.BAD, f"{error.path} does not verify."), soft_wrap=True)
    for failure in failures[:_MOST_SHOWN]:
        out.print(_one_line(f"  {failure.subject}: {failure.cause}"), soft_wrap=True)
    if (more := len(failures) - _MOST_SHOWN) > 0:
        at_least = "at least " if len(failures) == MOST_FAILURES else ""
        out.print(styled(f"  and {at_least}{more} more, which --json lists", "dim"))


def _one_line(text: str) -> str:
    """A packet's signer chooses its names, and must not be able to add a finding with one."""
    return text.replace("\n", "\\n")


def _print_list(title: str, tone: Tone, sentences: Iterable[str]) -> None:
    out = console()
    out.print(heading(title))
    out.print(table("", "", rows=((MARKS[tone], _one_line(sentence)) for sentence in sentences)))
