"""What an operator may set. Light to import, because `--help` shows the defaults."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenure.drivers.kubernetes.api import Api


@dataclass(frozen=True, kw_only=True)
class Limits:
    rate: float = 1000
    """Requests a second for each principal. 0 is no limit."""
    stranger_rate: float = 20
    """Requests a second without a valid token, for each address. 0 is no limit."""
    pod_rate: float = 20
    """Reports of progress a second, for each pod."""
    body_bytes: int = 1 << 20
    terms_bytes: int = 32 << 20
    header_bytes: int = 32 << 10
    heavy_calls: int = 4
    """At once, for each principal, as are `streams`."""
    streams: int = 16
    connections: int = 4096
    patience_s: float = 30
    """For a whole request to arrive, and for a client that has stopped reading."""


@dataclass(frozen=True, kw_only=True)
class Oidc:
    issuer: str
    audience: str
    name_claim: str = "sub"
    role_claim: str = "tenure_role"
    tenant_claim: str = "tenure_tenant"


@dataclass(frozen=True, kw_only=True)
class Options:
    tls_cert: Path | None = None
    tls_key: Path | None = None
    behind_proxy: bool = False
    """A proxy does TLS, and appends the client's address to X-Forwarded-For."""
    oidc: Oidc | None = None
    cluster: "Api | None" = None
    """Its service accounts' tokens are accepted too."""
    agent_account: str | None = None
    """NAMESPACE/NAME of the service account whose pods report for their nodes."""
    prometheus: str | None = None
    """Where DCGM's series say how busy GPUs are."""
    access_rules: Path | None = None
    limits: Limits = Limits()
    keep_alive_s: float = 15
    """The longest silence on an event stream."""
