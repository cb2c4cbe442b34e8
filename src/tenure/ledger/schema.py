"""The tables as they are now. Migrations make them, and the triggers that keep two append-only."""

from typing import Final

from sqlalchemy import BigInteger, Column, Identity, Index, Integer, LargeBinary, MetaData, Table, Text, text

# Ordered by code point, as SQLite orders, whatever the server's locale.
_TEXT: Final = Text().with_variant(Text(collation="C"), "postgresql")

METADATA: Final = MetaData()

LEADER: Final = Table(
    "leader",
    METADATA,
    Column("id", Integer, primary_key=True, autoincrement=False),
    # Being unique makes it a key, so that FOR KEY SHARE holds off a new leader but not a heartbeat.
    Column("epoch", BigInteger, nullable=False, unique=True),
    # Drawn at random for each lease: an epoch alone can come round again after a restore.
    Column("nonce", BigInteger, nullable=False),
    Column("address", _TEXT),
    Column("beat", BigInteger, nullable=False),
    Column("horizon", BigInteger, nullable=False),
)

EVENTS: Final = Table(
    "events",
    METADATA,
    Column("stream", _TEXT, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("job", _TEXT),
    Column("body", LargeBinary, nullable=False),
    Index(
        "events_by_job",
        "stream",
        "job",
        "number",
        sqlite_where=text("job IS NOT NULL"),
        postgresql_where=text("job IS NOT NULL"),
    ),
    sqlite_with_rowid=False,
)

JOBS: Final = Table(
    "jobs",
    METADATA,
    Column("name", _TEXT, primary_key=True),
    Column("tenant", _TEXT, nullable=False),
    Column("submitted", BigInteger, nullable=False),
    Column("launch", LargeBinary, nullable=False),
    Column("state", _TEXT, nullable=False),
    Column("summary", LargeBinary, nullable=False),
    Column("record", LargeBinary),
    Index("jobs_by_age", "submitted", "name"),
    Index("jobs_by_tenant", "tenant", "submitted", "name"),
    Index("jobs_by_state", "state", "submitted", "name"),
    Index("jobs_by_tenant_and_state", "tenant", "state", "submitted", "name"),
)

LINES: Final = Table(
    "invoice_lines",
    METADATA,
    Column("id", BigInteger().with_variant(Integer(), "sqlite"), Identity(), primary_key=True),
    Column("tenant", _TEXT, nullable=False),
    Column("period", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("invoice_lines_by_invoice", "tenant", "period", "id"),
)

REPLIES: Final = Table(
    "replies",
    METADATA,
    # Of the idempotency key, which a client chose: it may be too long to index, or no text that SQL can hold.
    Column("digest", LargeBinary, primary_key=True),
    Column("fingerprint", _TEXT, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("replies_by_age", "at"),
)

SNAPSHOTS: Final = Table(
    "snapshots",
    METADATA,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
)

SETTINGS: Final = Table(
    "settings",
    METADATA,
    Column("key", _TEXT, primary_key=True),
    Column("value", _TEXT, nullable=False),
)

TOKENS: Final = Table(
    "tokens",
    METADATA,
    Column("id", _TEXT, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("principal", _TEXT, nullable=False),
    Column("role", _TEXT, nullable=False),
    Column("tenant", _TEXT),
    Column("created", BigInteger, nullable=False),
    Column("created_by", _TEXT, nullable=False),
    Column("expires", BigInteger, nullable=False),
    Column("revoked", BigInteger),
)


def given(table: Table) -> list[str]:
    """The columns that a writer fills, in the order of its rows."""
    return [column.name for column in table.columns if column.identity is None]


def storable(value: object) -> bool:
    """Whether both databases can hold it. What they cannot is not in the ledger, and is never asked for."""
    if isinstance(value, str):
        return "\0" not in value and (value.isascii() or value.encode(errors="ignore").decode() == value)
    return not isinstance(value, int) or -(1 << 63) <= value < 1 << 63
