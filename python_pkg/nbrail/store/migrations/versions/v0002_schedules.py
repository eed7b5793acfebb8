"""Schedules, their ticks, deployed versions, and the jobs of Jupyter Scheduler's API."""

import json
from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("nbrail_runs", sa.Column("started", sa.Double))
    op.add_column("nbrail_runs", sa.Column("ended", sa.Double))
    op.add_column("nbrail_runs", sa.Column("bytes", sa.BigInteger))
    op.add_column("nbrail_runs", sa.Column("frozen", sa.String(16)))
    op.add_column("nbrail_runs", sa.Column("schedule", sa.String(32)))
    _fill_in_times()
    op.create_index("nbrail_runs_by_end", "nbrail_runs", ["ended"])
    op.create_index("nbrail_runs_by_size", "nbrail_runs", ["bytes"])
    op.create_index("nbrail_runs_by_copy", "nbrail_runs", ["frozen"])
    op.create_index("nbrail_runs_by_schedule", "nbrail_runs", ["schedule"])
    for name, columns in {
        "nbrail_runs_by_time": ["created", "target", "name", "id", "status"],
        "nbrail_runs_by_status": ["status", "created", "target", "name", "id"],
        "nbrail_runs_by_target": ["target", "created", "status", "id"],
    }.items():
        op.drop_index(name, "nbrail_runs")
        op.create_index(name, "nbrail_runs", columns)
    op.create_table(
        "nbrail_schedules",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False, index=True),
        sa.Column("cursor", sa.Double, nullable=False),
        sa.Column("seen", sa.Text, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.create_table(
        "nbrail_ticks",
        sa.Column("schedule", sa.String(32), primary_key=True),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("made", sa.Double, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("changed", sa.Double, nullable=False),
        sa.Column("cause", sa.String(16), nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("run_id", sa.String(32), index=True),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.create_index("nbrail_ticks_in_order", "nbrail_ticks", ["schedule", "made", "time"])
    op.create_index("nbrail_ticks_by_status", "nbrail_ticks", ["status", "schedule"])
    op.create_table(
        "nbrail_versions",
        sa.Column("target", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("is_current", sa.Boolean, nullable=False),
        sa.Column("frozen", sa.String(16), nullable=False, index=True),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.create_table(
        "nbrail_jobs",
        sa.Column("id", sa.String(36), primary_key=True),
        sa.Column("run_id", sa.String(32), nullable=False, index=True),
        sa.Column("definition", sa.Text, index=True),
        sa.Column("token", sa.Text, unique=True),
        sa.Column("input_filename", sa.Text, nullable=False),
        sa.Column("tags", sa.Text, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
    )


def _fill_in_times() -> None:
    connection, rows = op.get_bind(), []
    for run_id, text in connection.execute(sa.text("SELECT id, record FROM nbrail_runs")):
        times = {name: json.loads(text)[f"{name}_at"] for name in ("started", "ended")}
        rows.append(
            {"id": run_id, **{name: at and datetime.fromisoformat(at).timestamp() for name, at in times.items()}}
        )
    if rows:
        connection.execute(sa.text("UPDATE nbrail_runs SET started = :started, ended = :ended WHERE id = :id"), rows)
