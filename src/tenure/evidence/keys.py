"""The Ed25519 key that signs packets, and the public halves that others check them with."""

import codecs
import os
import shlex
import stat
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Final

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from tenure.model.errors import InputError, Problem

KEY_VARIABLE: Final = "TENURE_SIGNING_KEY"

_MOST_BYTES: Final = 64 * 1024
_PEM: Final = serialization.Encoding.PEM


def signing_key_path() -> Path:
    if named := os.environ.get(KEY_VARIABLE):
        return Path(named)
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "tenure" / "signing-key.pem"


def signing_key(path: Path | None = None) -> Ed25519PrivateKey:
    """Made on first use. By default, this user's."""
    path = path or signing_key_path()
    try:
        if not path.exists():
            _make_key(path)
        shared = path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        pem = _read_small(path)
    except OSError as error:
        remedy = f"Set {KEY_VARIABLE} to a path that you can use."
        raise InputError(Problem(f"no signing key here: {error.strerror}", remedy, str(path))) from None
    if shared and os.name == "posix":
        remedy = f"Run: chmod 600 {shlex.quote(str(path))}"
        raise InputError(Problem("the signing key is open to other users", remedy, str(path)))
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_private_key(pem, None), Ed25519PrivateKey):
            return key
    remedy = "Restore it from a backup, or move it away to have a new key made."
    raise InputError(Problem("not an unencrypted Ed25519 private key in PEM form", remedy, str(path)))


def _make_key(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    pem = Ed25519PrivateKey.generate().private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:  # Made for its owner alone.
        draft.write(pem)
        draft.flush()
        os.fsync(draft.fileno())
        # A link, unlike a rename, never replaces the key that another process made a moment ago.
        with suppress(FileExistsError):
            os.link(draft.name, path)


def read_public_key(path: Path) -> Ed25519PublicKey:
    """Reads what `tenure key` printed, however it was then mailed, pasted or saved."""
    return parse_public_key(read_text(path), str(path))


def parse_public_key(text: str, source: str) -> Ed25519PublicKey:
    remedy = "Ask the packet's signer for the output of `tenure key`."
    if "PRIVATE KEY" in text:
        raise InputError(Problem("this is a private key, which only its owner should have", remedy, source))
    if text.count("-----BEGIN") > 1:
        raise InputError(Problem("this holds more than one key", "Keep only the signer's.", source))
    pem = "\n".join(line.strip() for line in text.splitlines() if line.strip())
    with suppress(ValueError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_public_key(pem.encode()), Ed25519PublicKey):
            return key
    raise InputError(Problem("not an Ed25519 public key in PEM form", remedy, source))


def read_text(path: Path) -> str:
    """A short text that came from a shell's `>`, which in PowerShell means UTF-16."""
    content = _read_small(path)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def _read_small(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MOST_BYTES)


def public_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def fingerprint(key: Ed25519PublicKey) -> str:
    return sha256(key.public_bytes_raw()).hexdigest()


def is_signature(key: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True
