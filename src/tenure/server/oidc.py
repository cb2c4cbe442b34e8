"""Bearer tokens from an OpenID Connect issuer."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, Final, get_args

import jwt

from tenure.client import wire
from tenure.formats.spelling import SpellingError
from tenure.formats.values import parse_name
from tenure.model.rails import is_model_name
from tenure.server.identity import TENANT_ROLES, Identity
from tenure.server.issuer import Issuer
from tenure.server.options import Oidc
from tenure.server.problems import unauthenticated

# No HMAC: with it, a published key would serve as the secret.
ALGORITHMS: Final = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
CLOCK_SKEW_S: Final = 30

# Whoever assigns roles at the issuer must not be able to speak for a host, or for a model.
_ROLES: Final = tuple(role for role in get_args(wire.Role) if role not in ("host", "model"))


class OidcTokens:
    def __init__(self, settings: Oidc, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings, self._issuer = settings, Issuer(settings.issuer, clock)

    async def identify(self, token: str) -> Identity:
        try:
            claims = await self._verified(token)
        except (jwt.PyJWTError, OverflowError, RecursionError, TypeError) as error:
            raise unauthenticated(f"the OIDC token is not valid: {error}") from None
        name = _one(claims, self._settings.name_claim, "name")
        if is_model_name(name):
            raise unauthenticated("a name that begins `model:` is a model's, and no issuer speaks for one")
        role = _one(claims, self._settings.role_claim, f"of {', '.join(_ROLES)}", _ROLES)
        tenant = _one(claims, self._settings.tenant_claim, "tenant") if role in TENANT_ROLES else None
        return Identity(name, role, tenant, "oidc")

    async def _verified(self, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            raise jwt.InvalidAlgorithmError(f"its algorithm is none of {', '.join(ALGORITHMS)}")
        for key in await self._issuer.keys(header.get("kid")):
            if key.get("alg", algorithm) != algorithm:
                continue
            with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError, jwt.PyJWKError, ValueError):
                return jwt.decode(
                    token,
                    jwt.PyJWK(key, algorithm),
                    algorithms=[algorithm],
                    issuer=self._settings.issuer,
                    audience=self._settings.audience,
                    leeway=CLOCK_SKEW_S,
                    options={"require": ["exp", "iss", "aud"]},
                )
        raise jwt.InvalidSignatureError("its signature does not match")


def _one(claims: dict[str, Any], claim: str, what: str, among: Collection[str] | None = None) -> str:
    """A claim is text or a list of it. Which of two roles or tenants was meant would be a guess."""
    value = _lookup(claims, claim)
    texts = {each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)}
    if len(found := [text for text in texts if among is None or text in among]) == 1:
        with suppress(SpellingError):
            # Tidying a name could turn it into somebody else's.
            if parse_name(found[0]) == found[0]:
                return found[0]
    raise unauthenticated(f"the OIDC token's claim `{claim}` must hold exactly one {what}")


def _lookup(claims: dict[str, Any], claim: str) -> Any:
    """Dots lead into objects, unless a claim has that very name, as those named by a URL do."""
    if claim in claims:
        return claims[claim]
    value: Any = claims
    for part in claim.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value
