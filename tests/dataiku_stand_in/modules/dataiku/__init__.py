"""What a recipe imports in place of DSS's own module. It reaches only the recipe's declared inputs and outputs."""

import contextlib
import json
import os
import shutil
import types
from pathlib import Path

RECIPE = json.loads(os.environ["STAND_IN_RECIPE"])
_DTYPES = {"string": object, "bigint": "int64", "double": "float64", "boolean": bool}


class _Store:
    def __init__(self, name):
        is_folder = isinstance(self, Folder)
        found = [each for each in RECIPE["stores"].values() if each["name"] == name and ("id" in each) == is_folder]
        if len(found) != 1:
            raise Exception(f"{name} cannot be used: declare it as an input or output of your recipe")
        self._settings = found[0]
        self._files = Path(found[0]["place"], "files")

    def _writable(self, path):
        if self._settings["side"] != "outputs":
            raise Exception(f"{self._settings['name']} is not an output of the recipe")
        return path


class Dataset(_Store):
    def read_schema(self):
        if not (columns := json.loads(self._files.with_name("schema.json").read_text())):
            raise Exception(f"No column in schema of {self._settings['name']}. Have you set up the schema?")
        return columns

    def write_schema(self, columns):
        assert all(column["type"] in _DTYPES and isinstance(column["name"], str) for column in columns), columns
        assert len({column["name"].lower() for column in columns}) == len(columns), columns
        self._writable(self._files.with_name("schema.json")).write_text(json.dumps(columns))

    def read_metadata(self):
        return {"tags": self._settings["tags"], "custom": json.loads(self._files.with_name("custom.json").read_text())}

    def write_metadata(self, metadata):
        assert metadata["tags"] == self._settings["tags"]
        assert all(isinstance(value, str) for value in metadata["custom"]["kv"].values())
        self._writable(self._files.with_name("custom.json")).write_text(json.dumps(metadata["custom"]))

    def get_dataframe(
        self,
        infer_with_pandas=True,
        bool_as_str=False,
        use_nullable_integers=False,
        float_precision=None,
        na_values=None,
        keep_default_na=True,
    ):
        import pandas as pd

        columns, settings = self.read_schema(), self._settings
        if not (files := sorted(self._files.iterdir())):
            raise Exception(f"The dataset {settings['name']} is empty")
        if settings["type"] == "UploadedFiles":
            assert settings["formatType"] == "csv"
            assert settings["formatParams"].items() >= {"separator": ",", "parseHeaderRow": False}.items()
        dtypes = _DTYPES | ({"boolean": object} if bool_as_str else {})
        dtypes |= {"bigint": "Int64"} if use_nullable_integers else {}
        options = {"float_precision": float_precision, "na_values": na_values, "keep_default_na": keep_default_na}
        options["dtype"] = None if infer_with_pandas else {each["name"]: dtypes[each["type"]] for each in columns}
        names = [each["name"] for each in columns]
        return pd.concat([pd.read_csv(file, names=names, **options) for file in files], ignore_index=True)

    @contextlib.contextmanager
    def get_writer(self):
        def write_dataframe(frame):
            assert list(frame.columns) == [column["name"] for column in self.read_schema()]
            frame.to_csv(file, index=False, header=False, lineterminator="\r\n")

        with self._writable(self._files / "out.csv").open("w", newline="", encoding="utf-8") as file:
            yield types.SimpleNamespace(write_dataframe=write_dataframe)

    def write_with_schema(self, frame):
        names = {"i": "bigint", "f": "double", "b": "boolean"}
        self.write_schema([{"name": name, "type": names.get(frame[name].dtype.kind, "string")} for name in frame])
        with self.get_writer() as writer:
            writer.write_dataframe(frame)


class Folder(_Store):
    """As on S3: it has no `get_path`."""

    def list_paths_in_partition(self):
        return [f"/{path.relative_to(self._files)}" for path in self._files.rglob("*") if path.is_file()]

    def get_download_stream(self, path):
        return (self._files / path.lstrip("/")).open("rb")

    def upload_stream(self, path, stream):
        target = self._writable(self._files / path.lstrip("/"))
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            shutil.copyfileobj(stream, file)

    def delete_path(self, path):
        self._writable(self._files / path.lstrip("/")).unlink()
