"""A cluster's service-account tokens. Its API server says whose each is, and its RBAC what role they have."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable
from math import inf
from typing import Any, Final, NamedTuple
from urllib.parse import quote

import msgspec

from tenure.drivers.kubernetes import names
from tenure.drivers.kubernetes.api import Api, ApiError, read
from tenure.drivers.kubernetes.objects import Object
from tenure.server.answers import Answers
from tenure.server.identity import TENANT_ROLES, Identity
from tenure.server.problems import ProblemError, standby, unauthenticated

POD: Final = "pod"
"""The role of a progress token, whose name is its pod's UID."""
PROGRESS: Final = "/v1/progress"
"""All that it reaches."""

TRUSTED_S: Final = 30
"""How long a deleted pod, or a role that was taken away, can go unnoticed."""
REFUSED_S: Final = 2
MOST_WAITING: Final = 256
"""Tokens not yet known to be good. Anyone can make one up, so that must not be a way to flood the cluster."""

_ACCOUNT: Final = "system:serviceaccount:"
_ROLES: Final = ("operator", "auditor", "tenant", "acceptor")
_AUDIENCES: Final = (names.API_AUDIENCE, names.PROGRESS_AUDIENCE)
_TIMEOUT_S: Final = 5
_BETWEEN_WARNINGS_S: Final = 10

log = logging.getLogger(__name__)


class _User(msgspec.Struct):
    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}

    def bound_to(self, what: str) -> str | None:
        return next(iter(self.extra.get(f"authentication.kubernetes.io/{what}", ())), None)


class _Status(msgspec.Struct):
    """Of either kind of review. A refusal is a 201 too, in which these are left out."""

    authenticated: bool = False
    audiences: list[str] = []
    user: _User = msgspec.field(default_factory=_User)
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Status


class _Refusal(NamedTuple):
    problem: ProblemError


def is_service_account(claims: dict[str, Any]) -> bool:
    """By the token's own word, which only decides who is asked about it."""
    return "kubernetes.io" in claims and str(claims.get("sub")).startswith(_ACCOUNT)


class ClusterTokens:
    def __init__(
        self, api: Api, agent_account: str | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._api, self._clock, self._warned = api, clock, -inf
        self._agent = agent_account and _ACCOUNT + agent_account.replace("/", ":")
        # Apart, so that made-up tokens take neither the threads nor the memory of good ones.
        self._good = Answers[Identity | _Refusal]("accounts", threads=8, kept_s=TRUSTED_S, clock=clock)
        self._new = Answers[Identity | _Refusal](
            "strangers", threads=4, kept_s=REFUSED_S, most_kept=4 * MOST_WAITING, clock=clock
        )

    def is_familiar(self, token: str) -> bool:
        return isinstance(self._good.last(_digest(token)), Identity)

    async def identify(self, token: str, claims: dict[str, Any]) -> Identity:
        try:
            async with asyncio.timeout(2 * _TIMEOUT_S):
                found = await self._found(token, _audience(claims))
        except TimeoutError:
            raise standby("the cluster's API server is too slow to be asked about the token") from None
        if isinstance(found, Identity):
            return found
        problem = found.problem
        raise ProblemError(problem.status, problem.code, *problem.causes, headers=problem.headers)

    async def _found(self, token: str, audience: str) -> Identity | _Refusal:
        key = _digest(token)
        if self.is_familiar(token):
            return await self._good.get(key, lambda: self._ask(token, audience))
        if len(self._new.asking) >= MOST_WAITING:
            raise standby("too many new tokens are waiting to be checked by the cluster")
        found = await self._new.get(key, lambda: self._ask(token, audience))
        if isinstance(found, Identity):
            self._good.put(key, found)
        return found

    def _ask(self, token: str, audience: str) -> Identity | _Refusal:
        try:
            return self._identity(token, audience)
        except ProblemError as problem:
            return _Refusal(problem.with_traceback(None))
        except ApiError as error:
            if self._clock() - self._warned >= _BETWEEN_WARNINGS_S:
                self._warned = self._clock()
                log.warning("cannot ask the cluster about a token", extra={"cause": str(error)})
            cause = "the cluster's API server cannot be asked about the token; the server's log says why"
            raise standby(cause) from None

    def _identity(self, token: str, audience: str) -> Identity:
        status = self._review("authentication", "TokenReview", {"token": token, "audiences": [audience]})
        user = status.user
        if not (status.authenticated and audience in status.audiences and user.username.startswith(_ACCOUNT)):
            raise unauthenticated("the cluster did not issue the token, or its pod or account is gone")
        pod, node = user.bound_to("pod-uid"), user.bound_to("node-name")
        if audience == names.PROGRESS_AUDIENCE:
            if not pod:
                raise _forbidden("a progress token must be bound to a pod")
            return Identity(pod, POD, None, "kubernetes")
        if user.username == self._agent:
            if not (pod and node):
                raise _forbidden("the agent's token must be bound to a pod that is on a node")
            return Identity(node, "host", None, "kubernetes")
        namespace = user.username.removeprefix(_ACCOUNT).partition(":")[0]
        role = self._role(user, namespace)
        # The whole name, so that an account called `ann` is neither the approver Ann nor another namespace's.
        return Identity(
            user.username, role, self._tenant(namespace) if role in TENANT_ROLES else None, "kubernetes"
        )

    def _role(self, user: _User, namespace: str) -> str:
        subject = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        for role in _ROLES:
            where = namespace if role in TENANT_ROLES else ""
            acting = {"verb": "act", "group": "tenure", "resource": "roles", "name": role, "namespace": where}
            spec = subject | {"resourceAttributes": acting}
            if self._review("authorization", "SubjectAccessReview", spec).allowed:
                return role
        raise _forbidden(f"RBAC gives {user.username} no role in Tenure: bind it to one of the chart's")

    def _tenant(self, namespace: str) -> str:
        path = f"/api/v1/namespaces/{quote(namespace, safe='')}"
        found = read(self._api.call("GET", path, timeout=_TIMEOUT_S), Object)
        if not (tenant := found.metadata.labels.get(names.TENANT)):
            raise _forbidden(f"the namespace {namespace} is no tenant's: it lacks the label {names.TENANT}")
        return tenant

    def _review(self, group: str, kind: str, spec: dict[str, Any]) -> _Status:
        version = f"{group}.k8s.io/v1"
        body = {"apiVersion": version, "kind": kind, "spec": spec}
        answer = self._api.call("POST", f"/apis/{version}/{kind.lower()}s", body, timeout=_TIMEOUT_S)
        return read(answer, _Review).status


def _audience(claims: dict[str, Any]) -> str:
    """Refuses what is plainly of no use, so that the cluster is not asked."""
    if not isinstance(expires := claims.get("exp"), int) or expires <= time.time():
        raise unauthenticated("the service-account token has expired, or never would")
    named = claims["aud"] if isinstance(claims.get("aud"), list) else [claims.get("aud")]
    if len(ours := [each for each in _AUDIENCES if each in named]) != 1:
        remedy = f"kubectl create token NAME --audience {names.API_AUDIENCE}"
        raise unauthenticated(f"the token must name one audience of {', '.join(_AUDIENCES)}: try `{remedy}`")
    return ours[0]


def _forbidden(cause: str) -> ProblemError:
    return ProblemError(403, "forbidden", cause)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
