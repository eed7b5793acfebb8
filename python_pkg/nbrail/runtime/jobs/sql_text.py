"""Reads SQL just far enough to tell code from quotes and comments: to substitute, split and bind."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from .errors import UserCodeError

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# Not a cast (`a::b`), a slice (`a[1:b]`) or a struct's key (`{'a':b}`).
_PARAMETER_OR_BRACKET = re.compile(r"(?<![\w:\])]):([^\W\d]\w*)|[\[\]{}]")
_STRUCTURE = re.compile(r"[;()]|(?<![\w.:])(?:begin|case|end(?:\s+(?:if|loop|while|repeat|case))?)\b", re.IGNORECASE)
_HAS_BODY = re.compile(r"\s*create\s+(?:\w+\s+){0,3}?(?:trigger|function|procedure)\b", re.IGNORECASE)
_DATABASE_LINE = re.compile(r"^[ \t]*\[([^\[\]\n]+)\]", re.MULTILINE)


class Syntax(NamedTuple):
    """Where databases disagree about what is quoted."""

    bracket_names: bool = False
    nested_comments: bool = False
    dollar_quotes: bool = False  # And E'...' strings, which come with them.
    backslash_escapes: bool = False


class Statement(NamedTuple):
    text: str
    line: int


def substitute(sql: str, values: Mapping[str, Any], syntax: Syntax) -> str:
    """Replaces each known `{name}`, once. Inside quotes, the value is escaped so that it cannot end them."""
    pieces: list[str] = []
    for opener, text in _pieces(sql, syntax):
        if opener.startswith("$") and pieces and re.search(r"\b(?:as|do)\s*$", pieces[-1], re.IGNORECASE):
            # The body of a function is SQL, with quotes of its own.
            filled = opener + substitute(text[len(opener) :], values, syntax._replace(dollar_quotes=False))
        elif opener in ("--", "/*"):
            filled = text
        else:
            filled = _fill(text, values, opener, syntax)
        if opener[:1] in ("$", "[") and _closers(filled, opener) != _closers(text, opener):
            raise UserCodeError(f"A substituted value would end the quotes that {opener} opens. Bind it as :name.")
        pieces.append(filled)
    return "".join(pieces)


def substitute_in_name(text: str, values: Mapping[str, Any]) -> str:
    """For a path or a database's name, where nothing is escaped."""
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), text)


def split(sql: str, syntax: Syntax) -> list[Statement]:
    """The statements, without those that hold only comments."""
    code = _mask(sql, syntax)
    ends = []
    start = depth = 0
    for match in _STRUCTURE.finditer(code):
        word = " ".join(match[0].lower().split())
        if word == ";" and depth <= 0:
            ends.append(match.start())
            start, depth = match.end(), 0
        elif word in ("(", ")") or (word != ";" and _HAS_BODY.match(code, start)):
            depth += (word in ("(", "begin", "case")) - (word in (")", "end", "end case"))

    statements = []
    start, line = 0, 1
    for end in (*ends, len(sql)):
        first = end - len(code[start:end].lstrip())
        if first < end:
            statements.append(Statement(sql[start:end].strip(), line + sql.count("\n", start, first)))
        line += sql.count("\n", start, end)
        start = end + 1
    return statements


def split_at_parameters(sql: str, values: Mapping[str, Any], syntax: Syntax) -> tuple[list[str], list[Any]]:
    """The text around each `:name`, and the values that go between."""
    texts, bound = [], []
    start = brackets = 0
    for match in _PARAMETER_OR_BRACKET.finditer(_mask(sql, syntax) if ":" in sql else ""):
        name = match[1]
        if name is None:
            brackets += 1 if match[0] in "[{" else -1
        elif name in values:
            texts.append(sql[start : match.start()])
            bound.append(values[name])
            start = match.end()
        elif not brackets:
            raise UserCodeError(f"The query uses :{name}, but no parameter, argument or property has that name.")
    return [*texts, sql[start:]], bound


def take_database_lines(
    sql: str, values: Mapping[str, Any], is_database: Callable[[str], bool]
) -> tuple[list[str], str]:
    """The names on `[name]` lines, and the SQL without them.

    Below the first word of SQL only a known name counts, since brackets also quote columns and make lists.
    """
    code = _mask(sql, Syntax())
    names = []
    for match in _DATABASE_LINE.finditer(code):
        name = substitute_in_name(match[1], values).strip()
        alone = not code[match.end() :].partition("\n")[0].strip()
        if not code[: match.start()].strip() or (alone and is_database(name)):
            names.append(name)
            sql, code = (text[: match.start()] + " " * len(match[0]) + text[match.end() :] for text in (sql, code))
    return names, sql


def split_name(name: str) -> list[tuple[str, bool]]:
    """The parts of `schema.table`, each with whether it was quoted."""
    parts = re.findall(r'"((?:[^"]|"")+)"(?=\.|$)|([^.]+)', name)
    return [(quoted.replace('""', '"') or bare, bool(quoted)) for quoted, bare in parts]


def find_name(name: str, known: Collection[str]) -> str | None:
    """The name as the database spells it: the same, or else alike but for letter case."""
    return name if name in known else next((each for each in known if each.lower() == name.lower()), None)


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _fill(text: str, values: Mapping[str, Any], opener: str, syntax: Syntax) -> str:
    quote = opener[-1:]

    def value_for(match: re.Match[str]) -> str:
        if match[1] not in values:
            return match[0]
        value = str(values[match[1]])
        if opener in ("E'", "e'") or (syntax.backslash_escapes and quote in ("'", '"')):
            value = value.replace("\\", "\\\\")
        if quote in ("'", '"', "`"):
            return value.replace(quote, quote * 2)
        # `1-{n}` must not become a comment when n is negative.
        return f" {value}" if not opener and value[:1] == "-" == text[match.start() - 1 : match.start()] else value

    return _PLACEHOLDER.sub(value_for, text)


def _closers(text: str, opener: str) -> list[bool]:
    """For each place where the quotes could end, whether it is the end of the text."""
    closer = "]" if opener == "[" else opener
    body = text[len(opener) :]
    return [match.start() + len(closer) == len(body) for match in re.finditer(f"(?={re.escape(closer)})", body)]


def _mask(sql: str, syntax: Syntax) -> str:
    """As long as `sql`, with comments blanked and all that is quoted turned into underscores."""
    return "".join(
        re.sub(r"[^\n]", " ", text) if opener in ("--", "/*") else "_" * len(text) if opener else text
        for opener, text in _pieces(sql, syntax)
    )


def _pieces(sql: str, syntax: Syntax) -> Iterator[tuple[str, str]]:
    """Each run of text with what opened it: a quote, a comment's mark, or nothing for code."""
    start = 0
    while match := _openers(syntax).search(sql, start):
        end = _end_of(match[0], sql, match.end(), syntax)
        yield "", sql[start : match.start()]
        yield match[0], sql[match.start() : end]
        start = end
    yield "", sql[start:]


@cache
def _openers(syntax: Syntax) -> re.Pattern[str]:
    pattern = r"""--|/\*|['"`]"""
    if syntax.bracket_names:
        pattern += r"|\["
    if syntax.dollar_quotes:
        pattern += r"|(?<![\w$])(?:[Ee]'|\$(?:[^\W\d]\w*)?\$)"
    return re.compile(pattern)


def _end_of(opener: str, sql: str, start: int, syntax: Syntax) -> int:
    if opener == "/*" and syntax.nested_comments:
        depth = 1
        for mark in re.compile(r"/\*|\*/").finditer(sql, start):
            depth += 1 if mark[0] == "/*" else -1
            if not depth:
                return mark.end()
        return len(sql)
    quote = opener[-1]
    if quote in "'\"`":
        backslashes = len(opener) == 2 or (syntax.backslash_escapes and quote != "`")
        for mark in re.compile((r"(?s)\\.|" if backslashes else "") + quote + "{1,2}").finditer(sql, start):
            if mark[0] == quote:
                return mark.end()
        return len(sql)
    closer = {"--": "\n", "/*": "*/", "[": "]"}.get(opener, opener)
    found = sql.find(closer, start)
    return len(sql) if found < 0 else found + len(closer)
