"""Events to promises kept, invoices and scorecards. Nothing here knows how a decision was made."""

from tenure.accounting.accountant import Accountant, account
from tenure.accounting.errors import MalformedStreamError

__all__ = ["Accountant", "MalformedStreamError", "account"]
