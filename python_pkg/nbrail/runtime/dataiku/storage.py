"""Datasets and managed folders, as a recipe reaches them. A folder need not be on the server's own disk."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import dataiku

from . import LAYOUT_KEY

_SPARK = {"spark": True}


class Dataset:
    def __init__(self, name: str) -> None:
        self.name = name

    def read(self, as_spark: bool | None = None) -> Any:
        """By default, as the kind of value that was written."""
        dataset = dataiku.Dataset(self.name)
        layout = json.loads(dataset.read_metadata().get("custom", {}).get("kv", {}).get(LAYOUT_KEY, "{}"))
        if as_spark or (as_spark is None and layout == _SPARK):
            from pyspark.sql import SparkSession, SQLContext

            from dataiku import spark

            return spark.get_dataframe(SQLContext(SparkSession.builder.getOrCreate().sparkContext), dataset)
        columns = [column["name"] for column in dataset.read_schema()]
        if columns != [column["name"] for column in layout.get("schema", ())]:
            return dataset.get_dataframe()  # Someone else has filled it.
        from .tables import restore

        # Left to itself, pandas would read "007" as a number and "NA" as missing.
        flat = dataset.get_dataframe(
            infer_with_pandas=False,
            bool_as_str=True,
            use_nullable_integers=True,
            float_precision="round_trip",
            keep_default_na=False,
            na_values=[""],
        )
        for name in (column["name"] for column in layout["schema"] if column["type"] == "boolean"):
            flat[name] = flat[name].map(lambda cell: cell.lower() == "true", na_action="ignore").astype("boolean")
        return restore(flat, layout)

    def write(self, value: Any, name: str) -> None:
        """`name` is what the user calls the value."""
        dataset = dataiku.Dataset(self.name)
        if type(value).__module__.startswith("pyspark."):
            from dataiku import spark

            spark.write_with_schema(dataset, value)
            layout: dict[str, Any] = _SPARK
        else:
            from .tables import flatten

            flat, layout = flatten(name, value)
            dataset.write_schema(layout["schema"])
            with dataset.get_writer() as writer:
                writer.write_dataframe(flat)
        metadata = dataset.read_metadata()
        metadata.setdefault("custom", {}).setdefault("kv", {})[LAYOUT_KEY] = json.dumps(layout)
        dataset.write_metadata(metadata)

    def mark_done(self) -> None:
        """DSS runs a recipe only to build something, so one without outputs gets a placeholder."""
        import pandas as pd  # type: ignore[import-untyped]

        ended = datetime.now(timezone.utc).isoformat(timespec="seconds")
        dataiku.Dataset(self.name).write_with_schema(pd.DataFrame({"ended_at": [ended]}))


class Folder:
    def __init__(self, name: str) -> None:
        self.name = name

    def paths(self) -> list[str]:
        return sorted(path.lstrip("/") for path in dataiku.Folder(self.name).list_paths_in_partition())

    def filled_paths(self) -> list[str]:
        if not (paths := self.paths()):
            raise FileNotFoundError(f"The folder {self.name} is empty. Build it, or export with --upload.")
        return paths

    def download(self, destination: Path, paths: list[str]) -> None:
        folder = dataiku.Folder(self.name)
        for path in paths:
            (destination / path).parent.mkdir(parents=True, exist_ok=True)
            with folder.get_download_stream(path) as stream, (destination / path).open("wb") as file:
                shutil.copyfileobj(stream, file)

    def upload(self, source: Path, paths: list[str], keep_others: bool = False) -> None:
        folder = dataiku.Folder(self.name)
        for path in paths:
            with (source / path).open("rb") as file:
                folder.upload_stream(path, file)
        for path in [] if keep_others else set(self.paths()) - set(paths):
            folder.delete_path(path)


@contextmanager
def workplace() -> Iterator[Path]:
    """A folder with a copy of the library's source in `source`, since code may write beside itself.

    That copy is the current folder meanwhile. DSS looks for its own files in the one that it gave the recipe.
    """
    given = os.getcwd()
    with tempfile.TemporaryDirectory(prefix="nbrail-") as scratch:
        shutil.copytree(Path(__file__).parents[1] / "source", Path(scratch, "source"), copy_function=shutil.copyfile)
        for folder in Path(scratch).glob("**/"):
            folder.chmod(0o700)  # The library may be read-only.
        os.chdir(Path(scratch, "source"))
        try:
            yield Path(scratch).resolve()
        finally:
            os.chdir(given)
