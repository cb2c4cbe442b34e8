"""The HTTP API over a service, and who may do what."""
