"""The HTTP API's wire types, and its typed client."""

from importlib import import_module
from typing import TYPE_CHECKING

from tenure.client.errors import ClientError

if TYPE_CHECKING:
    from tenure.client.client import Client

__all__ = ["Client", "ClientError"]


def __getattr__(name: str) -> object:
    # Loaded on first use: the server needs only the wire types, and `tenure --help` neither.
    if name != "Client":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("tenure.client.client").Client
