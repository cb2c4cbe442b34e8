"""Reads a packet. Nothing is handed out that is not as it was signed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Final, Self, TypeVar

import msgspec

from tenure.accounting import Accountant, MalformedStreamError
from tenure.accounting.settlement import Sink
from tenure.evidence.archive import MIB, ArchiveReader, FolderReader, Reader
from tenure.evidence.claims import invoices_claim
from tenure.evidence.errors import AlteredError
from tenure.evidence.head import SignedHead, parse_head
from tenure.evidence.loans import Loan, with_loans
from tenure.evidence.manifest import (
    CONTRACT,
    EVENTS,
    HEAD,
    INVOICES,
    LINES,
    MANIFEST,
    MEMBERS,
    PACKET,
    POOL,
    open_manifest,
    packet_path,
)
from tenure.evidence.stored import decode_document
from tenure.formats.spelling import quoted, suggestion
from tenure.model.contract import Contract, Tenant
from tenure.model.errors import InputError, Problem
from tenure.model.events import Event, InvoiceCorrected, TermsApplied
from tenure.model.pool import Host, Pool
from tenure.model.statement import Statement
from tenure.terms.amendment import NO_CONTRACT, NO_POOL

T = TypeVar("T")

NONSENSE: Final = (MalformedStreamError, LookupError, ArithmeticError, ValueError)
"""What accounting raises for events and terms that are well typed and still make no sense."""

_MOST_DOCUMENT_BYTES: Final = 64 * MIB
_MOST_DEVICES: Final = 4_000_000
_MOST_DIGITS: Final = 40


class Packet:
    """Use it in a `with` block. `path` is the zip, its folder, or a folder that it was unzipped into.

    Opening checks the signature and every hash. Who signed, and whether the bills are right, is for `verify`.
    """

    def __init__(self, path: Path | str) -> None:
        self.path, self._archive = _find(Path(path))
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._archive.close()

    @cached_property
    def pool(self) -> Pool:
        """Of a live stream, the last in force. Likewise the contract."""
        pool = self.document(POOL, Pool)
        self._check_hosts(POOL, pool.hosts)
        return pool

    @cached_property
    def contract(self) -> Contract:
        contract = self.document(CONTRACT, Contract)
        self._check_rates(CONTRACT, contract)
        return contract

    def tenant(self, name: str | None) -> Tenant:
        """With no name, its only one."""
        tenants = self.contract.tenants
        if name is None and len(tenants) == 1:
            (name,) = tenants
        if name not in tenants:
            cause = "name a TENANT before it" if name is None else f"has no tenant {quoted(name)}"
            raise InputError(Problem(cause, suggestion(name or "", tenants), str(self.path)))
        return tenants[name]

    def _check_hosts(self, subject: str, hosts: Iterable[Host]) -> None:
        if sum(abs(host.gpus) for host in hosts) > _MOST_DEVICES:
            raise self._archive.refusal(f"{subject} has more than {_MOST_DEVICES:,} GPUs")

    def _check_terms(self, subject: str, event: TermsApplied | InvoiceCorrected) -> None:
        if isinstance(event, TermsApplied):
            self._check_hosts(subject, event.hosts + (event.pool or NO_POOL).hosts)
            self._check_rates(subject, event.contract or NO_CONTRACT)
        elif not _is_plain_amount(event.amount.copy_abs()):
            raise self._archive.refusal(f"{subject} has no amount")

    def _check_rates(self, subject: str, contract: Contract) -> None:
        for terms in contract.classes.values():
            late_credit = terms.start.late_credit if terms.start else None
            rates = (terms.billing.price, terms.sharing.lend_credit, late_credit)
            if not all(_is_plain_amount(rate) for rate in rates if rate is not None):
                raise self._archive.refusal(f"{subject}: class {terms.name!r} has a rate that is no amount")

    @cached_property
    def head_text(self) -> str:
        return self._archive.read(HEAD, MIB).decode(errors="replace")

    @cached_property
    def head(self) -> SignedHead:
        try:
            return parse_head(self.head_text)
        except ValueError:
            raise self._archive.refusal(f"{HEAD} is not a signed head") from None

    def events(self) -> Iterator[Event]:
        return (event for event, _ in self.stored_events())

    def statement(self, advance: Callable[[int], object] | None = None) -> Statement:
        """Worked out from the events, and refused unless its totals are the signed ones.

        `advance` is called with 1 for each of the `manifest.events`.
        """
        try:
            accountant = self.accountant(keep=True)
            for event in self.events():
                accountant.record(event)
                if advance:
                    advance(1)
            statement = self.settle(accountant)
        except NONSENSE as error:
            raise self.unreadable(EVENTS, error) from None
        if self.document(INVOICES, dict) != invoices_claim(statement):
            remedy = "`tenure verify` names the lines."
            raise InputError(Problem("its invoices do not follow from its events", remedy, str(self.path)))
        return statement

    def accountant(self, *, keep: bool, sink: Sink | None = None) -> Accountant:
        """To be told of every event, and then given to `settle`."""
        return Accountant(
            self.pool, self.contract, keep=keep, sink=sink, lending=self.manifest.tenant is None
        )

    def settle(self, accountant: Accountant) -> Statement:
        if self.manifest.tenant is None:
            return accountant.statement()
        return with_loans(accountant, self._loans())

    def stored_events(self) -> Iterator[tuple[Event, bytes]]:
        """Each event, with the bytes that it is stored and hashed as."""
        decode = msgspec.json.Decoder(Event).decode
        for number, stored in enumerate(self.lines(EVENTS)):
            try:
                event = decode(stored)
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                raise self.unreadable(f"event {number}", error) from None
            if type(event) is TermsApplied or type(event) is InvoiceCorrected:
                self._check_terms(f"event {number}", event)
            yield event, stored

    def lines(self, name: str) -> Iterator[bytes]:
        return self._archive.lines(name)

    def document(self, name: str, kind: type[T]) -> T:
        try:
            return decode_document(self._archive.read(name, _MOST_DOCUMENT_BYTES), kind)
        except ValueError as error:
            raise self.unreadable(name, error) from None

    def unreadable(self, subject: str, error: Exception) -> InputError:
        return self._archive.refusal(f"{subject} cannot be read: {error}")

    def _loans(self) -> Iterator[Loan]:
        for stored in self.lines(LINES):
            # What is no loan is left for `verify` to find among the lines.
            with suppress(ValueError):
                if b'"lent"' in stored and decode_document(stored, dict).get("kind") == "lent":
                    yield decode_document(stored, Loan)

    def _open(self) -> None:
        file, present = str(self.path), self._archive.sizes
        if MANIFEST not in present:
            if inner := next((name for name in present if name.lower().endswith(".zip")), None):
                raise InputError(Problem(f"not a packet, but it holds {inner!a}", "Unzip it first.", file))
            raise self._archive.refusal(f"not a packet: it has no {MANIFEST}")
        try:
            self.manifest, self.digests = open_manifest(self._archive.read(MANIFEST, MIB), file)
        except (ValueError, msgspec.ValidationError) as error:
            raise self.unreadable(MANIFEST, error) from None
        for name in sorted(present.keys() - self.digests.keys() - {MANIFEST}):
            raise AlteredError(ascii(name), "this member was not signed", file)
        for name, signed in self.digests.items():
            if name not in present:
                raise AlteredError(name, "this member was signed, and is missing", file)
            digest = sha256()
            for chunk in self._archive.chunks(name):
                digest.update(chunk)
            if digest.hexdigest() != signed:
                raise AlteredError(name, "changed since it was signed", file)


def _find(path: Path) -> tuple[Path, Reader]:
    if (zipped := packet_path(path)).is_file():
        return zipped, ArchiveReader(zipped)
    if (path / MANIFEST).is_file():
        return path, FolderReader(path, (MANIFEST, *MEMBERS))
    remedy = f"Give a packet's zip, or a folder with an {PACKET}, such as the --out of `tenure rehearse`."
    raise InputError(Problem("no packet here", remedy, str(path.absolute() if path == Path() else path)))


def _is_plain_amount(amount: Decimal) -> bool:
    """`NaN` is a valid decimal, and so is `1e999999999`, which would take hours to make exact."""
    return amount.is_finite() and amount >= 0 and max(abs(amount.adjusted()), len(str(amount))) < _MOST_DIGITS
