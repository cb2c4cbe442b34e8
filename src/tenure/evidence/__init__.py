"""Packets: the stored, signed record of a period, and all that checks one."""
