"""The object that a job's code talks to. It is made for every notebook, so all that it needs is loaded on use."""

from __future__ import annotations

from .errors import SkipRemainingStepsException

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from pathlib import Path
    from typing import Any, NoReturn

    from .context import Context
    from .databases.managed import ManagedConnection
    from .templates import TemplateResult


class JobInput:
    """A job's databases, arguments, properties and secrets.

    Wherever a database is asked for, None is the job's default: its own SQLite file, unless config.ini says otherwise.
    A name is that of a `[vdk_<name>]` section, or one of sqlite, duckdb, postgres and trino.
    """

    def __init__(self, context: Context) -> None:
        self._context = context

    def __repr__(self) -> str:
        return f"<job_input of {self._context.name}>"

    def get_name(self) -> str:
        """The job's name, which is its folder's."""
        return self._context.name

    def get_job_directory(self) -> Path:
        """The job's folder, as an absolute path. The working directory may be another."""
        from pathlib import Path

        return Path(self._context.folder)

    def get_temporary_write_directory(self) -> Path:
        """A folder for scratch files: the setting temporary_write_directory, or the system's. It is not private."""
        import tempfile
        from pathlib import Path

        return Path(self._context.job.settings.get("temporary_write_directory") or tempfile.gettempdir())

    def get_arguments(self) -> dict[str, Any]:
        """The arguments of this run. Empty if it has none."""
        return self._context.arguments

    def get_execution_properties(self) -> dict[str, str]:
        """pa__execution_id, pa__op_id, pa__job_start_unixtime, and pa__job_start_ts_expr, which is that time as SQL."""
        return self._context.job.execution_properties()

    def execute_query(
        self, sql: str, database: str | None = None, parameters: Mapping[str, Any] | None = None
    ) -> list[Any]:
        """Runs one or more statements, and returns the rows of the last. It sees every row sent before it.

        `:name` is bound to a value from `parameters`, or else from the arguments or properties.
        `{name}` is replaced by the text of an argument or property, which suits names of tables.

            job_input.execute_query("SELECT * FROM {table} WHERE city = :city", parameters={"city": "Oslo"})
        """
        return self._context.job.query(sql, database, parameters).rows

    def get_managed_connection(self, database: str | None = None) -> ManagedConnection:
        """The job's DB-API connection, for cursors and `pandas.read_sql`. It opens again after a close.

        Nothing is substituted in its queries, and they see every row sent before them.
        """
        return self._context.job.connection(database)

    def send_object_for_ingestion(
        self,
        payload: Any,
        destination_table: str | None = None,
        method: str | None = None,
        target: str | None = None,
        collection_id: str | None = None,
    ) -> None:
        """Appends a dict as one row, or a pandas, Polars or Arrow table as many. A missing table is created.

        Dicts are stored in batches, at the latest by the next query or the end of the cell or step.
        `method` names the database. `target` is another file, for SQLite. `collection_id` has no effect.
        """
        self._context.job.ingester.send_object(payload, destination_table, method, target)

    def send_tabular_data_for_ingestion(
        self,
        rows: Any,
        column_names: Iterable[Any] | None = None,
        destination_table: str | None = None,
        method: str | None = None,
        target: str | None = None,
        collection_id: str | None = None,
    ) -> None:
        """Appends the rows of an iterable, a cursor, or a pandas, Polars or Arrow table. A missing table is created.

        They are read a batch at a time, and are all stored when this returns. A value that its column cannot hold
        exactly raises an error that names both; the rows before it are stored.
        `column_names` may be left out for cursors, tables, dicts and named tuples.
        `method` names the database. `target` is another file, for SQLite. `collection_id` has no effect.
        """
        self._context.job.ingester.send_rows(rows, column_names, destination_table, method, target)

    def get_property(self, name: str, default_value: Any = None) -> Any:
        """A value that the job keeps between runs, or `default_value`."""
        return self.get_all_properties().get(name, default_value)

    def get_all_properties(self) -> dict[str, Any]:
        """A copy of all the values that the job keeps between runs."""
        return self._context.job.state.properties()

    def set_all_properties(self, properties: Mapping[str, Any]) -> None:
        """Replaces all properties. Names have no spaces, and values are what JSON can hold.

        Rows sent so far are stored first, so that a property never records progress that was not made.
        """
        job = self._context.job
        with job.turn():
            job.state.set_properties(properties)
            if journal := self._context.retry_journal:
                journal.record_checkpoint()

    def get_secret(self, name: str = "", default_value: Any = None, *, key: str = "") -> Any:
        """One of the job's secrets, or `default_value`. `key` is another word for `name`."""
        return self.get_all_secrets().get(name or key, default_value)

    def get_all_secrets(self) -> dict[str, Any]:
        """A copy of all the job's secrets."""
        return self._context.job.state.secrets()

    def set_all_secrets(self, secrets: Mapping[str, Any]) -> None:
        """Replaces all secrets. They are kept in a file that only you can read, and are never substituted in SQL."""
        job = self._context.job
        job.state.set_secrets(secrets)
        job.databases.forget_names()

    def skip_remaining_steps(self) -> NoReturn:
        """Ends the job here, as a success. Rows that were sent are stored."""
        raise SkipRemainingStepsException("The remaining steps are skipped, as the job asked.")

    def execute_template(
        self, template_name: str, template_args: Mapping[str, Any], database: str | None = "default"
    ) -> TemplateResult:
        """Loads `target_table` from `source_view`, entirely or not at all.

        scd1               replaces the target's rows
        scd1_upsert        updates or inserts by `id_column`
        scd2               keeps history, by `id_column`, `value_columns`, `tracked_columns` and `updated_at_column`
        insert             appends
        periodic_snapshot  replaces the rows from the source's earliest `last_arrival_ts` on

        All take `source_schema`, `target_schema`, `staging_schema`, and `check`: a function that is given the name of
        a table with the result to be, and returns whether to go on.
        """
        return self._context.job.run_template(template_name, template_args, database)
