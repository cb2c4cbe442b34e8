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

__all__ = [
    "Check",
    "FailureRate",
    "InputError",
    "Scenario",
    "Statement",
    "check",
    "load",
    "rehearse",
    "to_document",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `tenure --help` stays quick.
    if name not in __all__:
        raise AttributeError(f"module 'tenure' has no attribute {name!r}")
    return getattr(import_module("tenure.api"), name)
