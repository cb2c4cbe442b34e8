"""From what the operator wrote to a database."""

import re
from pathlib import Path

from tenure.ledger.database import Database
from tenure.ledger.sqlite import SQLite
from tenure.model.errors import InputError, Problem
from tenure.model.extras import needing


def open_database(location: str | Path, *, create: bool = True) -> Database:
    if isinstance(location, Path) or not (url := re.match(r"([\w+.-]+)://", location)):
        return SQLite(Path(location), create=create)
    if url[1] not in ("postgresql", "postgres"):
        remedy = "Give a postgresql:// URL, or leave it out to use SQLite in the state folder."
        raise InputError(Problem(f"a ledger cannot be kept at a {url[0]} URL", remedy))
    with needing("postgresql"):
        from tenure.ledger.postgresql import PostgreSQL
    return PostgreSQL(location)
