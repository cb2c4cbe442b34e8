"""The first tables. A released migration is never edited, so this takes nothing from `schema`."""

from alembic import op
from sqlalchemy import BigInteger, Column, Identity, Integer, LargeBinary, Text, text

revision = "0001"
down_revision = None

TEXT = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    _record()
    _indexes()
    _housekeeping()
    if op.get_bind().dialect.name == "sqlite":
        _guard_sqlite("events", same_key="stream = NEW.stream AND number = NEW.number")
        _guard_sqlite("invoice_lines", same_key="id = NEW.id")
    else:
        _guard_postgresql("events", "invoice_lines")
        # Compressing a large snapshot would outlast the statement timeout.
        op.execute("ALTER TABLE snapshots ALTER body SET STORAGE EXTERNAL")


def _record() -> None:
    op.create_table(
        "events",
        Column("stream", TEXT, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("job", TEXT),
        Column("body", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "jobs",
        Column("name", TEXT, primary_key=True),
        Column("tenant", TEXT, nullable=False),
        Column("submitted", BigInteger, nullable=False),
        Column("launch", LargeBinary, nullable=False),
        Column("state", TEXT, nullable=False),
        Column("summary", LargeBinary, nullable=False),
        Column("record", LargeBinary),
    )
    op.create_table(
        "invoice_lines",
        Column("id", BigInteger().with_variant(Integer(), "sqlite"), Identity(), primary_key=True),
        Column("tenant", TEXT, nullable=False),
        Column("period", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )


def _indexes() -> None:
    some = text("job IS NOT NULL")
    op.create_index(
        "events_by_job", "events", ["stream", "job", "number"], sqlite_where=some, postgresql_where=some
    )
    op.create_index("jobs_by_age", "jobs", ["submitted", "name"])
    op.create_index("jobs_by_tenant", "jobs", ["tenant", "submitted", "name"])
    op.create_index("jobs_by_state", "jobs", ["state", "submitted", "name"])
    op.create_index("jobs_by_tenant_and_state", "jobs", ["tenant", "state", "submitted", "name"])
    op.create_index("invoice_lines_by_invoice", "invoice_lines", ["tenant", "period", "id"])


def _housekeeping() -> None:
    op.create_table(
        "leader",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("epoch", BigInteger, nullable=False, unique=True),
        Column("nonce", BigInteger, nullable=False),
        Column("address", TEXT),
        Column("beat", BigInteger, nullable=False),
        Column("horizon", BigInteger, nullable=False),
    )
    op.execute("INSERT INTO leader (id, epoch, nonce, beat, horizon) VALUES (1, 0, 0, 0, 0)")
    op.create_table(
        "replies",
        Column("digest", LargeBinary, primary_key=True),
        Column("fingerprint", TEXT, nullable=False),
        Column("at", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_index("replies_by_age", "replies", ["at"])
    op.create_table(
        "snapshots",
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "settings",
        Column("key", TEXT, primary_key=True),
        Column("value", TEXT, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("id", TEXT, primary_key=True),
        Column("digest", LargeBinary, nullable=False),
        Column("principal", TEXT, nullable=False),
        Column("role", TEXT, nullable=False),
        Column("tenant", TEXT),
        Column("created", BigInteger, nullable=False),
        Column("created_by", TEXT, nullable=False),
        Column("expires", BigInteger, nullable=False),
        Column("revoked", BigInteger),
    )


def _guard_sqlite(table: str, same_key: str) -> None:
    """Alembic's batch alter drops these without a word: a migration that uses it must make them again."""
    refuse = f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
    op.execute(f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}")
    op.execute(f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}")
    # REPLACE deletes the row in its way without firing a delete trigger.
    taken = f"EXISTS (SELECT 1 FROM {table} WHERE {same_key})"
    op.execute(f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} WHEN {taken} {refuse}")


def _guard_postgresql(*tables: str) -> None:
    op.execute(
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ "
        "BEGIN RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' is append-only'; END $$"
    )
    for table in tables:
        # TRUNCATE gets past a trigger for each row, and a session in the replica role past all but ALWAYS.
        op.execute(
            f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()"
        )
        op.execute(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER append_only")
