"""The Liqid Director, over its REST API. It has met no real hardware: docs/liqid.md lists what it assumes."""

from tenure.drivers.liqid.driver import Liqid

__all__ = ["Liqid"]
