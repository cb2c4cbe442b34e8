"""All that one server's requests share."""

from tenure.server.access import Access
from tenure.server.identity import Identity
from tenure.server.limits import Rate, Slots
from tenure.server.metrics import Metrics
from tenure.server.oidc import OidcTokens
from tenure.server.options import Options
from tenure.server.tokens import PREFIX, Tokens
from tenure.service.service import Service


class Site:
    def __init__(self, service: Service, options: Options) -> None:
        self.service, self.options = service, options
        self.access = Access(options.access_rules)
        self.tokens = Tokens(service.ledger)
        self.oidc = OidcTokens(options.oidc) if options.oidc else None
        self.metrics = Metrics()
        self.rate, self.stranger_rate = Rate(options.limits.rate), Rate(options.limits.stranger_rate)
        self.slots = {
            "heavy": Slots(options.limits.heavy_calls, "heavy calls"),
            "stream": Slots(options.limits.streams, "streams"),
        }
        self.closing = False
        service.commit_seconds = self.metrics.commits.observe

    async def identify(self, bearer: str) -> Identity:
        if self.oidc and not bearer.startswith(PREFIX):
            return await self.oidc.identify(bearer)
        return await self.tokens.identify(bearer)
