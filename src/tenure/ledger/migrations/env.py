"""Run by Alembic, inside the one transaction that `migrate` holds."""

from alembic import context

from tenure.ledger.migrations import VERSION

context.configure(connection=context.config.attributes["connection"], version_table=VERSION.name)
context.run_migrations()
