"""GPU allocation under contract.

    >>> import tenure
    >>> scenario = tenure.load("examples/shared-pool.yaml")
    >>> tenure.check(scenario).passed
    True
    >>> tenure.rehearse(scenario).scorecard.start_promises.broken
    0

These names are the public interface. Every module beneath is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenure.api import (
        Check,
        FailureRate,
        InputError,
        Scenario,
        Statement,
        check,
        load,
        rehearse,
        to_document,
    )
    from tenure.client import Client, ClientError, wire

__all__ = [
    "Check",
    "Client",
    "ClientError",
    "FailureRate",
    "InputError",
    "Scenario",
    "Statement",
    "check",
    "load",
    "rehearse",
    "to_document",
    "wire",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `tenure --help` stays quick.
    if name not in __all__:
        raise AttributeError(f"module 'tenure' has no attribute {name!r}")
    if name == "wire":
        return import_module("tenure.client.wire")
    return getattr(import_module("tenure.client" if name.startswith("Client") else "tenure.api"), name)
