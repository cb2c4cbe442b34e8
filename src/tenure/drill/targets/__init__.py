"""The schedulers that can be drilled, behind one protocol."""
