"""Readers turn one kind of output into what the estate is known to hold."""
