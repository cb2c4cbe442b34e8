"""The service's durable record, in SQLite or PostgreSQL."""

from tenure.ledger.lease import Lease
from tenure.ledger.ledger import Ledger

__all__ = ["Lease", "Ledger"]
