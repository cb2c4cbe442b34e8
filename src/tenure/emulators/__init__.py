"""Stand-ins for hardware that Tenure drives, reached over the same wire as the real thing."""
