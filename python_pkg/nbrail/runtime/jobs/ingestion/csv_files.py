"""Reads a CSV file as typed rows. The whole file is validated before the first row is returned."""

from __future__ import annotations

import codecs
import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import UserCodeError
from ..sql_text import find_name
from ..values.column_types import Column
from .csv_columns import AmbiguousColumnError, ColumnProfile, Field, Parser

_Record = tuple[int, list[str]]  # A line number and the fields.

_OPTION_TYPES = {"path": str, "delimiter": str, "encoding": str, "decimal": str, "types": dict, "totals_row": bool}
_TOTALS_LABEL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale?|totaal|sum|summe|summa|somme|gesamt|合計|合计|итого)\s*:?",
    re.IGNORECASE,
)
_MAX_FIELD_SIZE = 2**31 - 1


def read_csv(options: Mapping[str, Any], table_columns: Mapping[str, Column]) -> tuple[Iterator[Any], list[str]]:
    """Return the rows and the column names. `table_columns` are those of the destination table, if it exists."""
    _validate_options(options)
    file = _CsvFile(options)
    parsers = file.choose_parsers(table_columns)
    return file.read_rows(parsers, file.find_totals_line(parsers)), [file.names[index] for index in parsers]


def _validate_options(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if key not in _OPTION_TYPES:
            raise UserCodeError(f"A CSV source has no setting '{key}'. Its settings are: {', '.join(_OPTION_TYPES)}.")
        if not isinstance(value, _OPTION_TYPES[key]):
            raise UserCodeError(f"The CSV setting {key} must be a {_OPTION_TYPES[key].__name__}, not {value!r}.")
    if len(options.get("delimiter", ",")) != 1:
        raise UserCodeError(f"The CSV setting delimiter must be one character, not {options['delimiter']!r}.")
    if options.get("decimal", ".") not in (".", ","):
        raise UserCodeError(f"The CSV setting decimal must be '.' or ',', not {options['decimal']!r}.")
    for name, value in options.get("types", {}).items():
        if value not in ("text", "number") and not (isinstance(value, str) and "%" in value):
            raise UserCodeError(f"The type of '{name}' must be 'text', 'number' or a strptime format, not {value!r}.")


class _CsvFile:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._path, self._delimiter = options["path"], options.get("delimiter", ",")
        self._skips_initial_space = False
        self._header_line, headers = next(self._read_records(), (0, []))
        if len(headers) == 1 and "delimiter" not in options and (other := re.search(r"[;\t|]", headers[0])):
            escaped = other[0].replace("\t", "\\t")
            raise UserCodeError(f'{self._path} has no comma in its header. Set delimiter = "{escaped}" in its config.')
        self._skips_initial_space = len(headers) > 1 and all(header.startswith(" ") for header in headers[1:])
        headers = next(self._read_records(), (0, []))[1]
        # pandas writes its index without a header.
        self.names = [header.strip() or ("" if index else "column1") for index, header in enumerate(headers)]
        self._last_record: _Record | None = None

    def choose_parsers(self, table_columns: Mapping[str, Column]) -> dict[int, Parser]:
        """Return the parser of each column that has a header, by index."""
        declared_types = {}
        for name, declared_type in self._options.get("types", {}).items():
            if (header := find_name(name, self.names)) is None:
                raise UserCodeError(f"types names '{name}', but {self._path} has only: {', '.join(self.names)}.")
            declared_types[header] = declared_type
        parsers = {}
        for index, profile in self._profile_columns().items():
            column_name = find_name(profile.name, table_columns)
            declared_type = declared_types.get(profile.name) or (
                _get_declared_type(table_columns[column_name]) if column_name else None
            )
            try:
                parsers[index] = profile.choose_parser(declared_type, self._options.get("decimal"), self._delimiter)
            except AmbiguousColumnError as error:
                raise self._build_field_error(index, error.field, str(error)) from None
        return parsers

    def _profile_columns(self) -> dict[int, ColumnProfile]:
        profiles = {index: ColumnProfile(name) for index, name in enumerate(self.names) if name}
        unnamed_indexes = [index for index, name in enumerate(self.names) if not name]
        record = None
        # Each record is profiled one step late, so that a totals row can be left out.
        for next_record in self._read_data_records():
            line_number, fields = next_record
            if len(fields) != len(self.names):
                raise UserCodeError(
                    f"{self._path}, line {line_number} has {len(fields)} fields, but line {self._header_line} has "
                    f"{len(self.names)} headers. Remove titles and notes, and quote fields that contain the delimiter."
                )
            for index in unnamed_indexes:
                if fields[index].strip():
                    raise UserCodeError(
                        f"{self._path}, line {self._header_line}: column {index + 1} has no header. "
                        "The headers must be the first line."
                    )
            if record:
                self._add_record(profiles, record)
            record = next_record
        self._last_record = record
        if record and not self._has_totals_label(record) and self._options.get("totals_row") is not True:
            self._add_record(profiles, record)
        return profiles

    def _add_record(self, profiles: Mapping[int, ColumnProfile], record: _Record) -> None:
        line_number, fields = record
        if fields[0].strip() == self.names[0] and len(fields) > 1 and list(map(str.strip, fields)) == self.names:
            raise UserCodeError(f"{self._path}, line {line_number} repeats the headers. Remove that line.")
        if fields[0][:3].lower() == "sub" and self._has_totals_label(record):
            reason = "marks a subtotal. Remove that line or, if it is data, set totals_row = false"
            raise self._build_field_error(0, Field(line_number, fields[0]), reason)
        for index, profile in profiles.items():
            profile.add_field(line_number, fields[index])

    def _has_totals_label(self, record: _Record) -> bool:
        label = next(filter(None, map(str.strip, record[1])))
        return self._options.get("totals_row") is not False and bool(_TOTALS_LABEL.fullmatch(label))

    def find_totals_line(self, parsers: Mapping[int, Parser]) -> int | None:
        """Parse every field, and return the line number of the totals row if the file ends with one."""
        if not self._last_record:
            return None
        last_line, last_fields = self._last_record
        setting, has_label = self._options.get("totals_row"), self._has_totals_label(self._last_record)
        may_be_totals = setting is None and (has_label or not last_fields[0].strip())
        sums = dict.fromkeys(parsers if may_be_totals else (), 0.0)
        row_count = 0
        for row in self.read_rows(parsers, last_line if setting or may_be_totals else None):
            row_count += 1
            for index, value in zip(sums, row):
                sums[index] += float(value) if hasattr(value, "as_integer_ratio") else 0
        if not may_be_totals:
            return last_line if setting else None
        has_sum = False
        for index, total in sums.items():
            with contextlib.suppress(ValueError, TypeError):
                has_sum |= bool(total) and math.isclose(total, float(parsers[index](last_fields[index])), rel_tol=1e-9)
        if has_label and has_sum:
            print(f"Skipped the totals row at line {last_line} of {self._path}.")
            return last_line
        if has_label or (has_sum and row_count > 1):
            raise UserCodeError(
                f"{self._path}, line {last_line} could be a totals row or data. In the source's config, set "
                "totals_row = true to skip it, or totals_row = false to load it."
            )
        self._parse_record(parsers, self._last_record)
        return None

    def read_rows(self, parsers: Mapping[int, Parser], totals_line: int | None) -> Iterator[tuple[Any, ...]]:
        return (self._parse_record(parsers, record) for record in self._read_data_records() if record[0] != totals_line)

    def _parse_record(self, parsers: Mapping[int, Parser], record: _Record) -> tuple[Any, ...]:
        line_number, fields = record
        values = []
        try:
            for index, parse in parsers.items():
                values.append(parse(fields[index]))
        except ValueError as error:
            reason = f"{error}. Correct the field, or change decimal or types"
            raise self._build_field_error(index, Field(line_number, fields[index]), reason) from None
        return tuple(values)

    def _build_field_error(self, index: int, field: Field, reason: str) -> UserCodeError:
        location = f"{self._path}, line {field.line_number}, column '{self.names[index]}'"
        return UserCodeError(f"{location}: {field.text[:40]!r} {reason} in the source's config.")

    def _read_data_records(self) -> Iterator[_Record]:
        return itertools.islice(self._read_records(), 1, None)

    def _read_records(self) -> Iterator[_Record]:
        """Skips empty rows, which a spreadsheet saves as bare delimiters."""
        encoding = self._options.get("encoding", "utf-8")
        try:
            codec = codecs.lookup(encoding).name
        except LookupError:
            raise UserCodeError(f"There is no encoding '{encoding}'.") from None
        csv.field_size_limit(_MAX_FIELD_SIZE)
        with open(self._path, newline="", encoding="utf-8-sig" if codec == "utf-8" else codec) as file:
            reader = csv.reader(
                file, delimiter=self._delimiter, skipinitialspace=self._skips_initial_space, strict=True
            )
            try:
                yield from ((reader.line_num, fields) for fields in reader if any(map(str.strip, fields)))
            except csv.Error as error:
                raise UserCodeError(f"{self._path}, line {reader.line_num}: {error}.") from None
            except UnicodeError:
                raise UserCodeError(f"{self._path} is not {encoding} text. Set encoding in its config.") from None


def _get_declared_type(column: Column) -> str | None:
    """Return the type that an existing column implies. SQLite gives DATE and BOOLEAN columns numeric affinity too."""
    if column.type.kind == "text":
        return "text"
    return "number" if re.search("(?i)int(?!erval)|real|floa|doub|dec|num", column.type.declared) else None
