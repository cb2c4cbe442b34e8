"""Whose agent this is, and whose orders it takes."""

import base64
import os
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from tenure.agent.complaints import Complaints
from tenure.agent.state import Stored
from tenure.client import Client, ClientError
from tenure.model.errors import InputError, Problem


class _Host(msgspec.Struct, frozen=True):
    name: str | None = None


class _Epoch(msgspec.Struct, frozen=True):
    token: str = ""
    epoch: int = 0


def host_of(client: Client, folder: Path, stop: threading.Event) -> str | None:
    """The token's host. It waits for the server only on a first start, when there is no lease to enforce."""
    stored, complaints = Stored(folder, "host", _Host()), Complaints()
    while True:
        try:
            who = client.whoami()
            break
        except ClientError as error:
            if stored.value.name:
                return stored.value.name
            if error.status and error.status < 500 and error.status != 429:
                raise
            with complaints.trying("learn the host's name"):
                raise
        if stop.wait(1):
            return None
    if who.role != "host":
        remedy = "Make one with: tenure token create HOST --role host"
        raise InputError(
            Problem(f"the agent needs a host's token, and this one's role is {who.role}", remedy)
        )
    if stored.value.name not in (None, who.name):
        cause = f"this folder is that of host {stored.value.name!r}, and the token is for {who.name!r}"
        raise InputError(Problem(cause, "Give each host its own --state.", str(folder)))
    stored.save(_Host(who.name))
    return who.name


def pod_of(token_file: Path | None) -> str | None:
    """The UID of the pod that a service-account token is bound to. It is the server that checks the token."""
    file = token_file or Path(os.environ.get("TENURE_TOKEN_FILE", ""))
    if file.is_file():
        with suppress(ValueError, msgspec.DecodeError, LookupError, TypeError):
            claims = msgspec.json.decode(base64.urlsafe_b64decode(file.read_bytes().split(b".")[1] + b"=="))
            return str(claims["kubernetes.io"]["pod"]["uid"])
    return None


class Epochs:
    """The latest epoch seen under the present token. All the tokens of one pod count as one, as they rotate.

    A restored ledger may count epochs again. A token that it issues is unknown to every leader of the ledger
    that it replaced, so with a new token it is safe to start afresh.
    """

    def __init__(self, folder: Path | None) -> None:
        self._stored, self._complaints = Stored(folder, "epoch", _Epoch()), Complaints()
        self._seen = self._stored.value

    def admit(self, token: str, epoch: int) -> None:
        if token == self._seen.token and epoch < self._seen.epoch:
            raise ClientError(
                f"Orders of epoch {epoch} are ignored, since epoch {self._seen.epoch} has been seen. "
                "If the ledger was restored, give this agent a new token, or replace its pod."
            )
        self._seen = _Epoch(token, epoch)
        with self._complaints.trying("store the epoch"):
            self._stored.save(self._seen)
