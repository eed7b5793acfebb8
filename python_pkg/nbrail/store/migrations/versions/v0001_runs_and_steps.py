"""Runs and their steps."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "nbrail_runs",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("seconds", sa.Double),
        sa.Column("owner", sa.String(32), nullable=False),
        sa.Column("stop_requested", sa.Boolean, nullable=False),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.create_index("nbrail_runs_by_time", "nbrail_runs", ["created"])
    op.create_index("nbrail_runs_by_status", "nbrail_runs", ["status", "created"])
    op.create_index("nbrail_runs_by_target", "nbrail_runs", ["target", "status", "created"])
    op.create_table(
        "nbrail_steps",
        sa.Column("run_id", sa.String(32), sa.ForeignKey("nbrail_runs.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.create_table(
        "nbrail_results",
        sa.Column("target", sa.Text, primary_key=True),
        sa.Column("step", sa.Text, primary_key=True),
        sa.Column("run_id", sa.String(32), nullable=False, index=True),
        sa.Column("record", sa.Text, nullable=False),
    )
