"""One call: finding the leader, trying again, and knowing whether a change may have been made."""

import random
import secrets
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Final, TypeVar

import httpx
from pydantic import ValidationError

from tenure.client import wire
from tenure.client.errors import ClientError
from tenure.client.replicas import session
from tenure.client.settings import Credential
from tenure.model.errors import InputError, Problem

T = TypeVar("T")

_AGAIN: Final = (429, 502, 503, 504)
_CONNECT_SECONDS: Final = 3.0
_FIRST_CONTACT_SECONDS: Final = 2.0
"""Where nothing has ever answered, the address is more likely wrong than the server restarting."""
_NEVER_SENT: Final = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_SETTLING: Final = (404, 409, 422)
"""The service itself says these, and would have replayed its answer had an earlier try got through."""
_CODE: Final = "urn:tenure:problem:"


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    body: wire.Request | None = None
    changes: bool = False
    key: str | None = None
    timeout: float | None = None
    perishes: bool = False
    """It must not arrive late, so each replica is tried only once."""


class Connection:
    def __init__(
        self,
        addresses: Sequence[str],
        credential: Credential,
        ca: Path | str | None,
        *,
        timeout: float,
        patience: float,
    ) -> None:
        self._sessions = [session(address, ca) for address in addresses]
        self._credential, self._timeout, self._patience = credential, timeout, patience
        self._leader = 0
        self._ever_answered = False

    def close(self) -> None:
        for each in self._sessions:
            each.close()

    def call(self, call: Call, read: Callable[[httpx.Response], T]) -> T:
        """`read` is given a successful response, unread. If the connection is lost it is called again."""
        key = _key(call)
        began, first, in_doubt = time.monotonic(), self._leader, False
        for attempt in count():
            replica = (first + attempt) % len(self._sessions)
            try:
                answer = self._try(self._sessions[replica], call, key, read)
            except _FailedError as failed:
                error = failed.error
                in_doubt = call.changes and error.status not in _SETTLING and (in_doubt or failed.maybe_done)
                pause = self._pause(attempt, failed.retry_after, time.monotonic() - began)
                if not failed.again or pause is None or (pause and call.perishes):
                    error.outcome_unknown, error.key = in_doubt, key
                    raise error from failed.__cause__
                time.sleep(pause)
            else:
                self._leader = replica
                break
        return answer

    def _pause(self, attempt: int, asked: float, spent: float) -> float | None:
        """None to give up. Each round asks every replica, so that one that hangs hides no other."""
        rounds, unfinished = divmod(attempt + 1, len(self._sessions))
        if unfinished:
            return 0
        patience = self._patience if self._ever_answered else min(self._patience, _FIRST_CONTACT_SECONDS)
        pause = max(asked, min(0.05 * 2 ** min(rounds, 10), 1.0)) * random.uniform(1, 1.25)
        return pause if spent + pause <= patience else None

    def _try(self, http: httpx.Client, call: Call, key: str | None, read: Callable[[httpx.Response], T]) -> T:
        headers = {"Idempotency-Key": key} if key else {}
        if token := self._credential.token():
            headers["Authorization"] = f"Bearer {token}"
        request = http.build_request(
            call.method,
            call.path,
            params={name: value for name, value in call.query.items() if value is not None},
            json=call.body and call.body.model_dump(mode="json", exclude_defaults=True),
            headers=headers,
            timeout=httpx.Timeout(call.timeout or self._timeout, connect=_CONNECT_SECONDS),
        )
        where = str(http.base_url).rstrip("/")
        try:
            response = http.send(request, stream=True)
            self._ever_answered = True
            try:
                if not response.is_success:
                    raise _refused(response, where, has_token=bool(token))
                return read(response)
            except BaseException:
                response.close()
                raise
        except httpx.TransportError as error:
            self._ever_answered |= not isinstance(error, _NEVER_SENT)
            raise _lost(error, where) from error
        except (ValidationError, httpx.DecodingError) as error:
            odd = ClientError(f"The answer from {where} is not one that Tenure gives. Check the URL.")
            raise _FailedError(odd, again=False, maybe_done=True) from error


class _FailedError(Exception):
    """One try."""

    def __init__(self, error: ClientError, *, again: bool, maybe_done: bool, retry_after: float = 0) -> None:
        self.error, self.again, self.maybe_done, self.retry_after = error, again, maybe_done, retry_after


def _key(call: Call) -> str | None:
    if call.key is None:
        return secrets.token_hex(16) if call.changes else None
    if not (call.key and all("!" <= each <= "~" for each in call.key)):
        raise InputError(Problem("an idempotency key must be ASCII letters, digits and marks, with no space"))
    return call.key


def _lost(error: httpx.TransportError, where: str) -> _FailedError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    sent = not isinstance(error, _NEVER_SENT)
    if isinstance(cause, ssl.SSLCertVerificationError):
        said = f"The certificate of {where} is not trusted: {cause.verify_message.rstrip('.')}."
        said += " If it has an authority of its own, name that file in TENURE_CA."
        return _FailedError(ClientError(said), again=False, maybe_done=False)
    detail = "timed out" if isinstance(error, httpx.TimeoutException) else str(error).rstrip(".") or "closed"
    remedy = "" if sent else " Is `tenure serve` running there? TENURE_URL says where to look."
    return _FailedError(
        ClientError(f"No answer from {where}: {detail}.{remedy}"), again=True, maybe_done=sent
    )


def _refused(response: httpx.Response, where: str, *, has_token: bool) -> _FailedError:
    status = response.status_code
    try:
        problem = wire.Problem.model_validate_json(response.read())
    except ValidationError:
        why = "Redirects are not followed." if 300 <= status < 400 else "That is not an answer of Tenure's."
        error = ClientError(f"{where} answered with status {status}. {why}", status=status)
    else:
        cause = problem.detail
        if status == 401 and not has_token:
            cause = "No token was given. Set TENURE_TOKEN, or TENURE_TOKEN_FILE."
        error = ClientError(
            cause, status=status, code=problem.type.removeprefix(_CODE), errors=problem.errors
        )
    wait = response.headers.get("Retry-After", "")
    return _FailedError(
        error,
        again=status in _AGAIN,
        maybe_done=status >= 500,
        retry_after=float(wait) if wait.isascii() and wait.isdigit() else 0,
    )
