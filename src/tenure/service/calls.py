"""Who asks the service for something, and how it says no."""

from typing import Literal, NamedTuple


class Caller(NamedTuple):
    """Already authenticated, and allowed."""

    name: str
    sees_all: bool = False
    """An operator or an auditor, who may be told what other tenants do."""
    key: str | None = None
    """An idempotency key, made unique to this caller."""
    fingerprint: str = ""
    """Of the request that the key came with."""
    token: str = ""
    """The id of a model's token. Nobody else has one here."""


class RejectedError(Exception):
    """The request was understood, and changed nothing."""

    def __init__(self, kind: Literal["invalid", "missing", "conflict", "forbidden"], code: str, *causes: str):
        super().__init__(*causes)
        self.kind, self.code, self.causes = kind, code, causes


class UnavailableError(Exception):
    """This process does not lead. A request that was under way may or may not have been stored."""

    def __init__(self, cause: str, leader: str | None = None) -> None:
        super().__init__(cause)
        self.cause, self.leader = cause, leader
