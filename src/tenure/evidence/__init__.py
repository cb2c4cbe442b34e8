"""Packets: the stored, signed record of a period, and all that checks one."""

from tenure.evidence.manifest import PACKET
from tenure.evidence.packet import Packet
from tenure.evidence.writer import PacketWriter

__all__ = ["PACKET", "Packet", "PacketWriter"]
