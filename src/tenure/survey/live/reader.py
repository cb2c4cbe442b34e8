"""An HTTP client that can only GET, and only from the one server that it was made for."""

import ssl
from collections.abc import Mapping, Sequence
from time import sleep
from typing import Final

import httpx
import msgspec

from tenure.drivers.kubernetes.credentials import check_headers, server_url, without_password
from tenure.formats.text import MIB
from tenure.model.addresses import is_loopback
from tenure.survey.records import Outcome

MAX_REPLY_BYTES: Final = 512 * MIB

_TIMEOUT: Final = httpx.Timeout(120, connect=10)
_TRIES: Final = 4


class RequestError(Exception):
    """`status` is None where no reply came."""

    def __init__(self, status: int | None, detail: str) -> None:
        super().__init__(detail)
        self.status, self.detail = status, detail

    @property
    def outcome(self) -> Outcome:
        return Outcome.DENIED if self.status in (401, 403) else Outcome.FAILED

    @property
    def note(self) -> str:
        return f"the server answered {self.status}" if self.status else "no usable reply came"


class Reader:
    def __init__(
        self,
        url: str,
        *,
        headers: Sequence[tuple[str, str]] = (),
        tls: ssl.SSLContext | None = None,
        proxy: str | None = None,
        server_name: str | None = None,
    ) -> None:
        base = server_url(url)
        check_headers(headers)
        self.address = without_password(base)
        self._extensions = {"sni_hostname": server_name} if server_name else {}
        self._client = httpx.Client(
            base_url=self.address,
            auth=(base.username, base.password) if base.username else None,
            headers=[("Accept", "application/json"), ("User-Agent", "tenure-survey"), *headers],
            verify=tls or ssl.create_default_context(),
            proxy=proxy,
            # As in kubectl, a proxy in the environment is not used for this machine.
            trust_env=not is_loopback(base.host),
            timeout=_TIMEOUT,
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, parameters: Mapping[str, str] | None = None) -> dict[str, object]:
        """The reply, which must be a JSON object. Raises `RequestError`. A redirect is not followed."""
        for attempt in range(1, _TRIES + 1):
            status, body = self._fetch(path, parameters)
            if status != 429 or attempt == _TRIES:
                break
            sleep(attempt)
        try:
            reply = msgspec.json.decode(body, type=dict[str, object])
        except (ValueError, RecursionError):
            raise RequestError(None if status == 200 else status, "it is not JSON") from None
        if status != 200:
            raise RequestError(status, str(reply.get("message") or reply.get("error") or "")[:300])
        return reply

    def _fetch(self, path: str, parameters: Mapping[str, str] | None) -> tuple[int, bytearray]:
        body = bytearray()
        try:
            with self._client.stream("GET", path, params=parameters, extensions=self._extensions) as reply:
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise RequestError(
                            None, f"it is larger than the limit of {MAX_REPLY_BYTES // MIB} MiB"
                        )
                return reply.status_code, body
        except httpx.HTTPError as error:
            raise RequestError(None, str(error) or type(error).__name__) from None
