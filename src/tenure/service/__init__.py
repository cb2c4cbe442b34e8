"""The engine, live: one leader stores each step before it acts on it, and answers those who ask."""
