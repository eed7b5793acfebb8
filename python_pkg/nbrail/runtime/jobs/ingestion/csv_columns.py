"""Infers the type of a CSV column from its fields, or reports the field that makes it ambiguous."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

Parser = Callable[[str], Any]

# Only a column that is not text has these as NULL: "NA" is also Namibia.
NULL_MARKERS = frozenset({"", "-", "--", "\u2013", "\u2014", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "\\n"})
_INTEGER = r"(?:0|[1-9]\d*)"
_GROUP_SEPARATORS = " '\u2019\xa0\u202f"
_SIGN = "[-+\u2212]?"
_CURRENCY = r"[$€£¥₹]"
_FIELD_CLASSES = re.compile(
    rf"""(?P<integer> -?(?:0|[1-9]\d{{0,18}}))
       | (?P<digit_string> \d{{20,}})
       | (?P<zero_padded> -?0\d+(?:\.\d+)?)
       | (?P<exponent_code> \d+[eE]\d+)
       | (?P<three_decimals> -?[1-9]\d{{0,2}}\.\d{{3}})
       | (?P<float> -?(?:{_INTEGER}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{{1,3}})? | -?(?i:inf|infinity))
       | (?P<date> (?:\d{{1,2}}(?P<a>[-/.])(?:\d{{1,2}}|[A-Za-z]{{3}})(?P=a)(?:\d{{4}}|(?<!\.)\d\d)
                    | \d{{1,2}}\ [A-Z][a-z]{{2,8}}\ \d{{4}} | [A-Z][a-z]{{2,8}}\ \d{{1,2}},\ \d{{4}}
                    | \d{{4}}[/.]\d{{1,2}}[/.]\d{{1,2}}) (?:[ T]\d{{1,2}}:\d\d.*)?)
       | (?P<iso_date> \d{{4}}-\d\d-\d\d(?:[ T].*)?)
       | (?P<phone> \+\d[\d ]{{6,}})
       | (?P<formatted> \(?{_SIGN}(?:{_CURRENCY}\ ?{_SIGN})?
            (?:(?:[1-9]\d{{0,2}}(?:,\d\d)*(?:(?P<b>[,.{_GROUP_SEPARATORS}])\d{{3}})(?:(?P=b)\d{{3}})*|{_INTEGER})
            (?:[.,]\d+)?(?:[eE][-+]\d+)?)
            (?:\s?(?:{_CURRENCY}|%))?[-)]?)
    """,
    re.VERBOSE | re.ASCII,
)
_PLAIN_NUMBER_CLASSES = ("integer", "three_decimals", "float")
_TEXT_CLASSES = ("text", "date", "iso_date")
_CODE_HEADER = re.compile(
    r"(?i:(?:^|[\W_])(?:id|code|postcode|zip|sku|isbn|version|phone|ref)$)|[a-z](?:Id|ID|Code|Version)$"
)
_MAX_EXACT_FLOAT_DIGITS = 17


class Field(NamedTuple):
    line_number: int
    text: str


class AmbiguousColumnError(Exception):
    def __init__(self, field: Field, reason: str) -> None:
        super().__init__(reason)
        self.field = field


class ColumnProfile:
    """Counts the classes of a column's fields, and keeps the first field of each class."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._counts: Counter[str] = Counter()
        self._first_fields: dict[str, Field] = {}
        self._decimal_places: set[int] = set()
        self._decimal_marks: set[str] = set()

    def add_field(self, line_number: int, text: str) -> None:
        text = text.strip()
        match = _FIELD_CLASSES.fullmatch(text)
        field_class = str(match.lastgroup) if match else "null" if text.lower() in NULL_MARKERS else "text"
        self._counts[field_class] += 1
        if field_class not in self._first_fields:
            self._first_fields[field_class] = Field(line_number, text)
        if field_class == "null" and text.lower() in ("na", "none"):
            self._first_fields.setdefault("word_marker", Field(line_number, text))
        elif field_class == "formatted":
            if re.search(f"{_CURRENCY}|%", text):
                self._first_fields.setdefault("unit", Field(line_number, text))
            # A mark that is followed by three digits, and follows no other mark, may separate thousands.
            if mark := re.search(r"(?:([.,])\d{1,2}|([.,])\d{4,}|,\d+(\.)\d+|\.\d+(,)\d+)\D*$", text):
                self._decimal_marks.add(mark[mark.lastindex or 0])
        elif field_class in ("float", "three_decimals") and (fraction := text.partition(".")[2]).isdigit():
            self._decimal_places.add(len(fraction))
            if len(fraction) > 1 and fraction[-1] == "0":
                self._first_fields.setdefault("trailing_zero", Field(line_number, text))

    def choose_parser(self, declared_type: str | None, decimal_mark: str | None, delimiter: str) -> Parser:
        """`declared_type` is "text", "number", a `strptime` format, or None to infer it."""
        if declared_type and "%" in declared_type:
            return _build_datetime_parser(declared_type)
        if declared_type == "text" or (not declared_type and self._is_text()):
            return _parse_text
        if not declared_type:
            self._reject_ambiguous_type(decimal_mark)
        if self._counts.keys() <= {"null", "integer"}:
            return _parse_integer
        return _build_number_parser(decimal_mark or self._infer_decimal_mark(delimiter))

    def _count(self, *field_classes: str) -> int:
        return sum(self._counts[field_class] for field_class in field_classes)

    def _is_text(self) -> bool:
        numeric_count = self._count(*_PLAIN_NUMBER_CLASSES, "formatted", "exponent_code")
        if self._count("date") and self._count("date", "iso_date") > self._count("text") + numeric_count:
            raise AmbiguousColumnError(
                self._first_fields["date"],
                "is a date that would sort wrongly as text, and the order of its parts is not known. Set "
                f"{self._format_setting('%d/%m/%Y')} with its strptime format, or {self._format_setting('text')}",
            )
        if self._counts.keys() == {"null"}:
            return "word_marker" in self._first_fields
        if numeric_count < max(1, self._count(*_TEXT_CLASSES)) or self._count("zero_padded", "digit_string", "phone"):
            return True
        return bool(_CODE_HEADER.search(self.name)) and self._has_code_syntax()

    def _has_code_syntax(self) -> bool:
        """pandas writes an integer column with missing values as 1.0, which is no code."""
        return bool(self._count(*_TEXT_CLASSES, "formatted", "exponent_code")) or "trailing_zero" in self._first_fields

    def _reject_ambiguous_type(self, decimal_mark: str | None) -> None:
        text_setting, number_setting = self._format_setting("text"), self._format_setting("number")
        for field_class in _TEXT_CLASSES:
            if field := self._first_fields.get(field_class):
                reason = f"is not a number, unlike other fields of the column. Correct the field, or set {text_setting}"
                raise AmbiguousColumnError(field, reason)
        # Amounts have a fixed number of decimal places, or no trailing zeros. Versions such as 1.9 and 1.10 do not.
        has_versions = len(self._decimal_places) > 1 and decimal_mark is None
        field = self._first_fields.get("exponent_code") or (
            self._first_fields.get("trailing_zero") if has_versions else None
        )
        if field:
            raise AmbiguousColumnError(field, f"could be a number or a code. Set {number_setting} or {text_setting}")

    def _infer_decimal_mark(self, delimiter: str) -> str:
        marks = self._decimal_marks | ({"."} if self._count("float") else set())
        # Dropping a unit loses information, and in a comma-separated file "1,5" may be a list.
        field = self._first_fields.get("unit")
        if not field and (marks == {"."} or (marks == {","} and delimiter != ",")):
            return marks.pop()
        field = field or self._first_fields.get("formatted")
        # Spreadsheets that write semicolons write 1.200 for 1200.
        if not field and delimiter == ";":
            field = self._first_fields.get("three_decimals")
        if field:
            reason = 'looks like a formatted number. Set its decimal mark, decimal = "." or decimal = ",", or set '
            raise AmbiguousColumnError(field, reason + self._format_setting("text"))
        return "."

    def _format_setting(self, declared_type: str) -> str:
        key = self.name if re.fullmatch(r"[\w-]+", self.name, re.ASCII) else json.dumps(self.name, ensure_ascii=False)
        return f'types = {{ {key} = "{declared_type}" }}'


def _parse_text(text: str) -> str | None:
    return text or None


def _parse_integer(text: str) -> int | None:
    try:
        return int(text)
    except ValueError:  # The profile has shown that it is a null marker.
        return None


def _build_number_parser(decimal_mark: str) -> Parser:
    """The parser raises ValueError unless a field is a number or a null marker."""
    group_separators = _GROUP_SEPARATORS + ("," if decimal_mark == "." else ".")
    plain_number = re.compile(r"-?\d{1,9}(\.\d{1,6})?" if decimal_mark == "." else r"-?\d{1,9}()", re.ASCII)
    formatted_number = re.compile(
        rf"(?P<whole>[1-9]\d{{0,2}}(?:,\d\d)*(?:[{group_separators}]\d{{3}})+|\d*)"
        rf"(?:[{decimal_mark}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )

    def parse_number(text: str) -> int | float | Decimal | None:
        if match := plain_number.fullmatch(text):
            return float(text) if match[1] else int(text)
        text = text.strip().lower()
        if text in NULL_MARKERS:
            return None
        if text.lstrip("-") in ("inf", "infinity"):
            return float(text)
        text = re.sub(rf"\s?{_CURRENCY}\s?", "", text.replace("\u2212", "-"), count=1)
        # Accounting formats write -5 as (5) or 5-.
        text = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)
        sign, digits = (text[0], text[1:]) if text[:1] in ("-", "+") else ("", text)
        match = formatted_number.fullmatch(digits.removesuffix("%").rstrip())
        if not match or not (match["whole"] or match["fraction"]):
            raise ValueError(f'is not a number with the decimal mark "{decimal_mark}"')
        whole = sign + re.sub(r"\D", "", match["whole"])
        if match["fraction"] is None and not match["exponent"] and not digits.endswith("%"):
            return int(whole)
        number = Decimal(f"{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
        number = number.scaleb(-2) if digits.endswith("%") else number
        significant_digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
        is_float = len(significant_digits) <= _MAX_EXACT_FLOAT_DIGITS and abs(number.adjusted()) < 308
        return float(number) if is_float else number

    return parse_number


def _build_datetime_parser(datetime_format: str) -> Parser:
    has_time = bool(re.search("%[HIMSfXc]", datetime_format))

    def parse_datetime(text: str) -> Any:
        if text.strip().lower() in NULL_MARKERS:
            return None
        try:
            value = datetime.strptime(text.strip(), datetime_format)
        except ValueError:
            raise ValueError(f'does not match the format "{datetime_format}"') from None
        return value if has_time else value.date()

    return parse_datetime
