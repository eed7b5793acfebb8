"""Alembic's entry point. `database.py` passes in the connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="nbrail_version")
context.run_migrations()
