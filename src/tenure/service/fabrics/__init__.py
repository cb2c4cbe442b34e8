"""Fabrics, live: journalled calls through a driver, and the hosts' own reports through their agents."""
