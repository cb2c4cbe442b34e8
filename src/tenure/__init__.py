"""GPU allocation under contract."""
