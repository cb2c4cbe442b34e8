"""`tenure export` from a server. Nothing is handed over until it has been verified."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

import click
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tenure.cli._packets import read_keys, verify_with_bar
from tenure.cli._server import answer
from tenure.client import Client
from tenure.evidence.differences import Failure
from tenure.evidence.export import destination
from tenure.evidence.head import parse_head
from tenure.evidence.keys import fingerprint, parse_public_key
from tenure.evidence.manifest import HEAD, MANIFEST
from tenure.evidence.verify import VerificationError, Verified, open_to_verify
from tenure.formats.output import staged
from tenure.report import words
from tenure.report.live import say
from tenure.report.verification import unsupported, unsupported_document

# Not evidence.zip, which `why` and `invoice` would take for this folder's own.
_WHOLE: Final = Path("pool-evidence.zip")


def fetch_head(client: Client, key_files: Sequence[Path], as_json: bool) -> None:
    keys, text = _keys(client, key_files), client.head()
    try:
        signed = any(map(parse_head(text).is_signed_by, keys.values()))
    except ValueError:
        signed = False
    if not signed:
        whose = "a key that was given" if key_files else "the server's key"
        raise VerificationError(Path("The server's head"), [Failure(HEAD, f"it is not signed by {whose}")])
    shown = words.printable(text).encode()
    answer(client, as_json, {"head": text}, lambda: click.echo(shown, nl=False), stderr=True)


def fetch_packet(client: Client, key_files: Sequence[Path], out: Path | None, as_json: bool) -> None:
    keys, tenant = _keys(client, key_files), client.tenant
    written = _WHOLE if tenant is None and out is None else destination(tenant or "", out)
    with staged(written) as draft:
        client.export(draft)
        try:
            verified = _verified(draft, keys, tenant)
        except VerificationError as error:
            raise VerificationError(Path("The server's packet"), error.failures) from None
    part, signer = verified.statement, fingerprint(verified.manifest.signer)
    document = {
        "packet": str(written),
        "tenant": tenant,
        "events": part.events,
        "total": part.scorecard.billed,
        "signer": {"fingerprint": signer, "known": bool(key_files)},
        "unsupported_lines": unsupported_document(part, tenant),
    }
    held = f"{words.count(part.scorecard.jobs, 'job')}, {words.count(part.events, 'event')}"
    key = "which you gave" if key_files else "which the server says is its own; --key checks that"
    said = [
        f"Wrote {written}: {'the whole pool' if tenant is None else f'tenant {tenant}'}, {held}.",
        f"It verifies, and is signed by key {signer[:16]}, {key}.",
        *(f"It cannot support this alone. {each}" for each in unsupported(part, tenant)),
    ]
    answer(client, as_json, document, lambda: say(*said))


def _keys(client: Client, files: Sequence[Path]) -> dict[str, Ed25519PublicKey]:
    own = "the server's key"
    return read_keys(files) or {own: parse_public_key(client.public_key(), own)}


def _verified(path: Path, keys: dict[str, Ed25519PublicKey], tenant: str | None) -> Verified:
    with open_to_verify(path) as packet:
        if packet.manifest.tenant != tenant:
            raise VerificationError(path, [Failure(MANIFEST, "it is not the packet that was asked for")])
        return verify_with_bar(packet, keys)
