"""The one engine that decides. It does no I/O and reads no clock: `Engine.step` is told what was seen."""
