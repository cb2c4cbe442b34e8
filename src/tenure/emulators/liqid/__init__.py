"""An emulated Liqid Director, and the hosts on its fabric. It has never been compared with a real one."""

from tenure.emulators.liqid.emulator import SMALL_FABRIC, Emulator
from tenure.emulators.liqid.faults import Hold
from tenure.emulators.liqid.log import Write

__all__ = ["SMALL_FABRIC", "Emulator", "Hold", "Write"]
