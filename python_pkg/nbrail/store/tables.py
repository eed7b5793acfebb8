"""The schema. A change needs a migration, and `REVISION` set to it."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, MetaData, String, Table, Text

REVISION = "0002"

metadata = MetaData()

# Columns serve the queries. The whole record is JSON, read by the models.
runs = Table(
    "nbrail_runs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("name", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("status", String(16), nullable=False),
    Column("created", Double, nullable=False),
    Column("seconds", Double),
    Column("owner", String(32), nullable=False),
    Column("stop_requested", Boolean, nullable=False, default=False),
    Column("folder", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("record", Text, nullable=False),
    Column("started", Double),
    Column("ended", Double),
    # The size of its folder, once somebody has asked.
    Column("bytes", BigInteger),
    # The frozen copy that it runs from.
    Column("frozen", String(16)),
    Column("schedule", String(32)),
    # Lists and searches read these three indexes alone.
    Index("nbrail_runs_by_time", "created", "target", "name", "id", "status"),
    Index("nbrail_runs_by_status", "status", "created", "target", "name", "id"),
    Index("nbrail_runs_by_target", "target", "created", "status", "id"),
    Index("nbrail_runs_by_end", "ended"),
    Index("nbrail_runs_by_size", "bytes"),
    Index("nbrail_runs_by_copy", "frozen"),
    Index("nbrail_runs_by_schedule", "schedule"),
)

# Each step's latest success.
results = Table(
    "nbrail_results",
    metadata,
    Column("target", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("run_id", String(32), nullable=False, index=True),
    Column("record", Text, nullable=False),
)

steps = Table(
    "nbrail_steps",
    metadata,
    Column("run_id", String(32), ForeignKey("nbrail_runs.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("record", Text, nullable=False),
)

schedules = Table(
    "nbrail_schedules",
    metadata,
    Column("id", String(32), primary_key=True),
    # Drawn anew at each edit, so that other services notice.
    Column("revision", Integer, nullable=False, index=True),
    # The time up to which its trigger has been heeded, and the files or runs that it has seen.
    Column("cursor", Double, nullable=False),
    Column("seen", Text, nullable=False),
    Column("record", Text, nullable=False),
)

ticks = Table(
    "nbrail_ticks",
    metadata,
    Column("schedule", String(32), primary_key=True),
    Column("key", String(64), primary_key=True),
    Column("made", Double, nullable=False),
    Column("time", Double, nullable=False),
    Column("changed", Double, nullable=False),
    Column("cause", String(16), nullable=False),
    Column("status", String(16), nullable=False),
    Column("run_id", String(32), index=True),
    Column("record", Text, nullable=False),
    Index("nbrail_ticks_in_order", "schedule", "made", "time"),
    Index("nbrail_ticks_by_status", "status", "schedule"),
)

versions = Table(
    "nbrail_versions",
    metadata,
    Column("target", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("is_current", Boolean, nullable=False),
    Column("frozen", String(16), nullable=False, index=True),
    Column("record", Text, nullable=False),
)

# The runs that Jupyter Scheduler's API shows.
jobs = Table(
    "nbrail_jobs",
    metadata,
    Column("id", String(36), primary_key=True),
    Column("run_id", String(32), nullable=False, index=True),
    Column("definition", Text, index=True),
    Column("token", Text, unique=True),
    Column("input_filename", Text, nullable=False),
    Column("tags", Text, nullable=False),
    Column("record", Text, nullable=False),
)
