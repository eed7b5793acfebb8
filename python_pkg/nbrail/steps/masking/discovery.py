"""Finds the secrets that a step can read besides those of `nbrail secrets`: variables, `.env` and config.ini."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from nbrail.runtime.credentials import is_credential_name, split_words
from nbrail.runtime.jobs.config import read_config
from nbrail.runtime.jobs.errors import JobError

_URL_PASSWORD = re.compile(r"://(?P<user>[^/\s:@]*):(?P<password>[^/\s]+)@")
# As in a libpq or ODBC connection string, a query string or a JSON object.
_SETTING = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]+)["']?\s*(?:=|(?<=["']):)\s*"""
    r"""(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|\{(?P<braced>[^}]*)\}|(?P<bare>[^\s;&,]+))"""
)
_TOKEN_PREFIX = re.compile(r"(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|eyJ)[\w.-]{16,}")
_RANDOM_TEXT = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+/=_-]{16,}")
_RANDOM_WORD = re.compile(r"[A-Za-z0-9+]{16}")
# A keyword, a small number or a file path.
_ORDINARY_VALUE = re.compile(r"(?i:true|false|none|null|enabled|disabled|required)|[\d.]{1,5}|[~.]*/.*\.\w{1,6}")


def find_embedded_secrets(text: str) -> Iterator[str]:
    """Yield the passwords and tokens inside `text`, which may be a URL, a connection string or a JSON object."""
    for match in _URL_PASSWORD.finditer(text) if "://" in text else ():
        # In postgres:postgres@host, a mask would hide every mention of the user and the database.
        if match["password"] != match["user"]:
            yield from (match["password"], unquote(match["password"]))
    for match in _SETTING.finditer(text) if "=" in text or '":' in text else ():
        value = match["double"] or match["single"] or match["braced"] or match["bare"] or ""
        if _is_secret_setting(match["name"], value):
            yield from (value, value.replace("\\n", "\n"))
        elif "?" in value:
            yield from find_embedded_secrets(value.partition("?")[2].replace("?", " "))


def find_secret_settings(settings: Mapping[str, str | None]) -> set[str]:
    """Return the secrets among the values of `settings`. `DEBUG=true` and `PORT=8080` are none."""
    secrets, public_values = set(), set()
    for name, value in settings.items():
        if value and _is_secret_setting(name, value):
            secrets.add(value)
        elif value:
            public_values.add(value)
            secrets.update(find_embedded_secrets(value))
    # With DB_USER=airflow and DB_PASSWORD=airflow, the word is public.
    return {secret for secret in secrets if not (secret.isalpha() and secret in public_values)}


def find_secrets_in_files(directory: str) -> set[str]:
    """Return the secrets of the config.ini in `directory`, and of each `.env` in or above it.

    A step may load `.env` itself. A file that cannot be read is reported by the code that needs it.
    """
    secrets: set[str] = set()
    with contextlib.suppress(JobError):
        for section in read_config(directory).sections.values():
            secrets |= find_secret_settings(section)
    for parent in (Path(directory), *Path(directory).parents):
        with contextlib.suppress(OSError, ImportError):
            secrets |= find_secret_settings(_read_dotenv(parent / ".env"))
    return secrets


def _read_dotenv(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    from dotenv.parser import parse_stream  # Workers need not have it.

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return {binding.key: binding.value for binding in parse_stream(file) if binding.key}


def _is_secret_setting(name: str, value: str) -> bool:
    if _TOKEN_PREFIX.fullmatch(value) or "PRIVATE KEY-----" in value[:100]:
        return True
    words = split_words(name)
    if is_credential_name(name):
        return not _ORDINARY_VALUE.fullmatch(value) and value.lower() not in words
    # OPENAI_KEY is a secret and SORT_KEY is not, which only the value tells.
    return words[-1:] in (["key"], ["sig"]) and bool(_RANDOM_TEXT.fullmatch(value) and _RANDOM_WORD.search(value))
