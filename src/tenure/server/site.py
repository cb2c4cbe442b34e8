"""All that one server's requests share."""

from contextlib import suppress
from functools import partial
from typing import Any

import jwt

from tenure.server.access import Access
from tenure.server.cluster_tokens import ClusterTokens, is_service_account
from tenure.server.identity import Identity
from tenure.server.limits import Rate, Slots
from tenure.server.metrics import Metrics
from tenure.server.oidc import OidcTokens
from tenure.server.options import Options
from tenure.server.pace import Pace
from tenure.server.problems import unauthenticated
from tenure.server.sessions import Sessions
from tenure.server.tokens import PREFIX, Tokens
from tenure.service.overview.views import Views
from tenure.service.rails import desk
from tenure.service.service import Service


class Site:
    def __init__(self, service: Service, options: Options) -> None:
        self.service, self.options = service, options
        self.access = Access(options.access_rules)
        self.tokens = Tokens(service.ledger, dead_model=partial(desk.record_dead_call, service))
        self.oidc = OidcTokens(options.oidc) if options.oidc else None
        self.cluster = ClusterTokens(options.cluster, options.agent_account) if options.cluster else None
        self.sessions = Sessions(service.ledger, secure=bool(options.tls_cert or options.behind_proxy))
        self.views = Views(service, options.prometheus)
        self.metrics = Metrics()
        self.rate, self.stranger_rate = Rate(options.limits.rate), Rate(options.limits.stranger_rate)
        self.pod_rate, self.pace = Rate(options.limits.pod_rate), Pace()
        self.slots = {
            "heavy": Slots(options.limits.heavy_calls, "heavy calls"),
            "stream": Slots(options.limits.streams, "streams"),
        }
        self.closing = False
        service.commit_seconds = self.metrics.commits.observe

    async def identify(self, bearer: str) -> Identity:
        if bearer.startswith(PREFIX):
            return await self.tokens.identify(bearer)
        if claims := self._for_the_cluster(bearer):
            if not self.cluster:
                raise unauthenticated("this server is in no cluster, so it takes no service-account token")
            return await self.cluster.identify(bearer, claims)
        return await (self.oidc or self.tokens).identify(bearer)

    def is_costly(self, bearer: str) -> bool:
        """Whether it may be a guess, which would cost a question to the database or the cluster."""
        if bearer.startswith(PREFIX):
            return not self.tokens.is_familiar(bearer)
        return bool(self.cluster and not self.cluster.is_familiar(bearer) and self._for_the_cluster(bearer))

    def _for_the_cluster(self, bearer: str) -> dict[str, Any] | None:
        """Its claims. Whoever is shown a token could use it, so the OIDC issuer's never goes there."""
        claims, oidc = stated_claims(bearer), self.options.oidc
        return (
            claims if is_service_account(claims) and not (oidc and claims.get("iss") == oidc.issuer) else None
        )


def stated_claims(bearer: str) -> dict[str, Any]:
    """What a JWT says of itself, unchecked."""
    with suppress(jwt.PyJWTError, RecursionError, TypeError, ValueError):
        return jwt.decode(bearer, options={"verify_signature": False})
    return {}
