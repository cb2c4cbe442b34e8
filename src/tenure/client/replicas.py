"""One server's address, checked, and the HTTP session with it."""

import ssl
from contextlib import suppress
from pathlib import Path

import httpx

from tenure.model.addresses import is_loopback
from tenure.model.errors import InputError, Problem


def session(address: str, ca: Path | str | None) -> httpx.Client:
    url = _parsed(address)
    local = is_loopback(url.host)
    if url.scheme == "http" and not local:
        cause = f"a token would travel in clear to {url.host}"
        raise InputError(Problem(cause, "Use https://, or a tunnel to 127.0.0.1."))
    # A proxy that the environment names would take a loopback request, and its token, off this machine.
    return httpx.Client(base_url=url, verify=trust(url, ca), trust_env=not local, follow_redirects=False)


def _parsed(address: str) -> httpx.URL:
    if "@" in address:
        raise InputError(
            Problem("the server's URL holds a user or a password", "Put the token in TENURE_TOKEN.")
        )
    if url := base_url(address):
        return url
    raise InputError(
        Problem(f"{address!r} is not a server's URL", "Write, say, https://tenure.example:8642.")
    )


def base_url(address: str) -> httpx.URL | None:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(address)
        whole = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536
        if whole and not url.query and not url.fragment:
            return url
    return None


def trust(url: httpx.URL, ca: Path | str | None) -> ssl.SSLContext:
    if url.scheme == "http":
        # It trusts nobody and is never used. Loading the system's authorities is slow.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=ca)
    except ssl.SSLError:
        raise InputError(Problem("holds no certificate in PEM form", file=str(ca))) from None
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}", file=str(ca))) from None
