"""The host's own view of its GPUs, its part in a move, and its leases."""

from importlib import import_module
from typing import TYPE_CHECKING

from tenure.agent.emulated import EmulatedMachine
from tenure.agent.loop import Agent

if TYPE_CHECKING:
    from tenure.agent.nvml import NvmlMachine

__all__ = ["Agent", "EmulatedMachine", "NvmlMachine"]


def __getattr__(name: str) -> object:
    # Loaded on first use: an emulated host needs no nvidia-ml-py.
    if name != "NvmlMachine":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("tenure.agent.nvml").NvmlMachine
