"""Calls to a cluster's API server, from any thread. They go through urllib3, which costs least CPU a call."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, time
from typing import Final, NamedTuple, Self, TypeVar
from urllib.parse import urlencode
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec
import urllib3
from urllib3 import BaseHTTPResponse, HTTPConnectionPool, HTTPHeaderDict

from tenure.drivers.kubernetes.credentials import (
    Credentials,
    Issuer,
    from_kubeconfig,
    in_cluster,
    server_url,
    without_password,
)
from tenure.model.addresses import is_loopback
from tenure.model.errors import InputError, Problem

T = TypeVar("T")

JSON: Final = "application/json"
MERGE: Final = "application/merge-patch+json"
STRATEGIC: Final = "application/strategic-merge-patch+json"

_TRIES: Final = 4
_KEPT_CONNECTIONS: Final = 64
_CONNECT_SECONDS: Final = 10
_RENEWAL_GAP_SECONDS: Final = 1

log = logging.getLogger(__name__)


class ApiError(Exception):
    """`status` is None where no usable reply came, so that a write's outcome is unknown."""

    def __init__(self, status: int | None, detail: str, retry_after: float | None = None) -> None:
        super().__init__(status, detail)
        self.status, self.detail, self.retry_after = status, detail, retry_after

    def __str__(self) -> str:
        answer = f"answered {self.status}" if self.status else "gave no usable reply"
        return f"the Kubernetes API server {answer}: {self.detail}"


class Status(msgspec.Struct):
    """How the API server words a refusal."""

    code: int | None = None
    message: str = ""


def read(reply: bytes | msgspec.Raw, kind: type[T]) -> T:
    """Raises `ApiError`: a proxy or a login page can answer 200 with anything, or with nothing."""
    try:
        return msgspec.json.decode(reply, type=kind)
    except (ValueError, RecursionError) as error:
        raise ApiError(None, f"it is not what Kubernetes sends: {error}") from None


class Stream:
    """A reply that does not end soon."""

    def __init__(self, reply: BaseHTTPResponse) -> None:
        self._reply = reply

    def lines(self) -> Iterator[bytes]:
        """Whole lines only."""
        rest = b""
        with _on_the_wire():
            while chunk := self._reply.read1(1 << 16):
                *lines, rest = (rest + chunk).split(b"\n")
                yield from filter(None, lines)

    def interrupt(self) -> None:
        """Ends `lines` from another thread."""
        with suppress(OSError, RuntimeError, ValueError):  # It has ended already.
            self._reply.shutdown()


class _Link(NamedTuple):
    credentials: Credentials
    pool: HTTPConnectionPool


class Api:
    def __init__(self, issuer: Issuer) -> None:
        credentials = issuer()
        self._url = server_url(credentials.server)
        self.address = without_password(self._url)
        self._prefix = self._url.raw_path.decode().partition("?")[0].rstrip("/")
        self._issuer, self._link = issuer, _Link(credentials, _pool(self._url, credentials))
        self._renewal, self._may_renew_at = threading.Lock(), 0.0
        self._closed = threading.Event()

    @classmethod
    def connect(cls, kubeconfig: Path | None = None, context: str | None = None) -> Self:
        """With no kubeconfig, as the pod's service account. Nothing is sent yet. Raises `InputError`."""
        if context and not kubeconfig:
            raise InputError(Problem("a context is named, but no kubeconfig", "Name one with --kubeconfig."))
        return cls(from_kubeconfig(kubeconfig, context) if kubeconfig else in_cluster())

    def close(self) -> None:
        self._closed.set()
        self._link.pool.close()

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        media: str = JSON,
        accept: str = JSON,
        timeout: float = 10,
    ) -> bytes:
        """Raises `ApiError` unless the status is 2xx. `path` must be quoted already.

        A request is sent again only when the server says that it did nothing: after a 401, with a new
        credential, and after a 429 whose Retry-After ends within the timeout.
        """
        headers = {"Accept": accept} if body is None else {"Accept": accept, "Content-Type": media}
        data = None if body is None else msgspec.json.encode(body)
        return self._request(method, path, params, headers, data, timeout, whole=True).data

    @contextmanager
    def stream(
        self, path: str, *, params: Mapping[str, str], accept: str = JSON, silence: float
    ) -> Iterator[Stream]:
        """A GET that fails once nothing has come for `silence` seconds."""
        reply = self._request("GET", path, params, {"Accept": accept}, None, silence, whole=False)
        try:
            yield Stream(reply)
        finally:
            reply.close()
            reply.release_conn()

    def _request(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        headers: Mapping[str, str],
        data: bytes | None,
        timeout: float,
        *,
        whole: bool,
    ) -> BaseHTTPResponse:
        target = self._prefix + (f"{path}?{urlencode(params)}" if params else path)
        limits = urllib3.Timeout(connect=min(timeout, _CONNECT_SECONDS), read=timeout)
        deadline, renewed = monotonic() + timeout, False
        for _ in range(_TRIES):
            link = self._link
            if time() >= link.credentials.renew_at:
                link = self._renew(link, wait=False)
            sent = HTTPHeaderDict(link.credentials.headers, **headers, **{"User-Agent": "tenure"})
            with self._using(link):
                reply = link.pool.urlopen(
                    method,
                    target,
                    data,
                    sent,
                    retries=False,
                    redirect=False,
                    assert_same_host=False,
                    timeout=limits,
                    preload_content=whole,
                )
                if 200 <= reply.status < 300:
                    return reply
                error = _refusal(reply)
            if error.status == 401 and not renewed:
                renewed, old, new = True, link.credentials, self._renew(link, wait=True).credentials
                if (new.headers, new.tls) != (old.headers, old.tls):
                    continue
            pause = error.retry_after if error.status == 429 else None
            if pause is None or monotonic() + pause >= deadline or self._closed.wait(pause):
                break
        raise error

    @contextmanager
    def _using(self, link: _Link) -> Iterator[None]:
        try:
            with _on_the_wire():
                yield
        except ApiError:
            # The other kept connections are likely dead too, and each would cost a call to find out.
            if self._renewal.acquire(blocking=False):
                try:
                    if self._link is link and not self._closed.is_set():
                        self._link = link._replace(pool=_pool(self._url, link.credentials))
                finally:
                    self._renewal.release()
            raise

    def _renew(self, stale: _Link, *, wait: bool) -> _Link:
        """One thread renews. The others go on with the old credential, unless it has been refused."""
        if not self._renewal.acquire(blocking=wait):
            return stale
        try:
            due = self._link.credentials is stale.credentials and monotonic() >= self._may_renew_at
            if due and not self._closed.is_set():
                self._link = self._renewed(self._link)
                self._may_renew_at = monotonic() + _RENEWAL_GAP_SECONDS
            return self._link
        finally:
            self._renewal.release()

    def _renewed(self, stale: _Link) -> _Link:
        try:
            fresh = self._issuer()
        except InputError as error:
            log.warning("The credential for Kubernetes was not renewed: %s", error)
            return stale
        # The old pool is left open for the calls that are using it, and closes when it is collected.
        return _Link(fresh, stale.pool if fresh.tls == stale.credentials.tls else _pool(self._url, fresh))


def _pool(url: httpx.URL, credentials: Credentials) -> HTTPConnectionPool:
    """As in kubectl, the kubeconfig's proxy comes first, and the environment's is not used for loopback."""
    proxy = credentials.proxy
    if not (proxy or is_loopback(url.host) or proxy_bypass(url.host)):
        proxy = getproxies().get(url.scheme)
    settings: dict[str, object] = {"maxsize": _KEPT_CONNECTIONS}
    if url.scheme == "https":
        settings |= {"ssl_context": credentials.tls.context(), "server_hostname": credentials.server_name}
    manager = _through(proxy) if proxy and url.scheme == "https" else urllib3.PoolManager()
    return manager.connection_from_url(without_password(url), settings)


def _through(proxy: str) -> urllib3.ProxyManager:
    try:
        url = server_url(proxy if "://" in proxy else f"http://{proxy}")
    except InputError:
        raise InputError(Problem("the proxy for Kubernetes must be an http:// or https:// URL")) from None
    login = f"{url.username}:{url.password}" if url.username else None
    return urllib3.ProxyManager(
        without_password(url), proxy_headers=urllib3.make_headers(proxy_basic_auth=login)
    )


@contextmanager
def _on_the_wire() -> Iterator[None]:
    try:
        yield
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise ApiError(None, str(error.__cause__ or error) or type(error).__name__) from error


def _refusal(reply: BaseHTTPResponse) -> ApiError:
    try:
        detail = msgspec.json.decode(reply.data, type=Status).message
    except ValueError:
        detail = reply.data[:300].decode(errors="replace").strip()
    pause = reply.headers.get("Retry-After", "")
    return ApiError(reply.status, detail or reply.reason or "", float(pause) if pause.isdecimal() else None)
