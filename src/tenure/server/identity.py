"""Who is asking."""

from typing import Final, Literal, NamedTuple

TENANT_ROLES: Final = frozenset({"tenant", "acceptor"})
"""These belong to one tenant. The others belong to none."""


class Identity(NamedTuple):
    name: str
    role: str
    tenant: str | None
    source: Literal["token", "oidc", "kubernetes"] = "token"
    token: str = ""
    """The id of a model's token, by which the leader knows it."""

    @property
    def sees_all(self) -> bool:
        return self.role in ("operator", "auditor")

    @property
    def account(self) -> tuple[str, str, str | None]:
        """Whose limits and idempotency keys these are. Two tenants may each have an `alice`."""
        return self.name, self.role, self.tenant
