"""A name that a tenant chooses is its own: in events it is `TENANT/NAME`, so it tells nothing of others'."""

import secrets
from typing import TypeVar

Name = TypeVar("Name", str, str | None)


def qualified(tenant: str, name: str) -> str:
    return f"{tenant}/{name}"


def short(name: Name, tenant: str) -> Name:
    return name and name.removeprefix(f"{tenant}/")


def tenant_of(job: str) -> str:
    return job.partition("/")[0]


def fresh(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(5)}"
