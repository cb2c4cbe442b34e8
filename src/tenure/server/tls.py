"""No token crosses a network in the clear."""

import logging
import ssl
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from tenure.model.addresses import is_loopback
from tenure.model.errors import InputError, Problem
from tenure.server.options import Options

log = logging.getLogger(__name__)


def check_exposure(address: str, options: Options) -> None:
    if not (is_loopback(address) or options.tls_cert or options.behind_proxy):
        remedy = "Give --tls-cert and --tls-key, or --behind-proxy if a proxy in front of it does TLS."
        raise InputError(Problem(f"listening on {address} would send tokens in the clear", remedy))


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    """A handshake uses the files as they then are, so a renewal needs no restart."""

    def stamp() -> list[tuple[int, int]]:
        with suppress(OSError):
            found = [each.stat() for each in (certificate, key) if each]
            return [(each.st_ino, each.st_ctime_ns) for each in found]
        return []

    loaded = stamp()
    first = newest = _loaded(certificate, key)

    def use_newest(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal newest, loaded
        if (now := stamp()) != loaded:
            loaded = now
            try:
                newest = _loaded(certificate, key)
            except InputError as error:
                log.warning("The certificate has changed, and the old one stays in use: %s", error)
        connection.context = newest

    first.sni_callback = use_newest
    return first


def _loaded(certificate: Path, key: Path | None) -> ssl.SSLContext:
    def no_password() -> NoReturn:
        # OpenSSL would ask at the terminal, and a service has none.
        remedy = "Store it without a password, readable by the server alone."
        raise InputError(Problem("the key is encrypted", remedy, str(key or certificate)))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(certificate, key, no_password)
    except ssl.SSLError as error:
        cause = f"is not a PEM certificate whose key is in {key or certificate}"
        raise InputError(
            Problem(cause + (f" ({error.reason})" if error.reason else ""), None, str(certificate))
        ) from None
    except OSError as error:
        raise InputError(Problem(f"{certificate} or its key cannot be read: {error.strerror}")) from None
    return context
