"""A job's config.ini, and which source of a setting wins."""

from __future__ import annotations

import configparser
import io
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..frozen import code_path
from .errors import VdkConfigurationError

_NAMED_DATABASE = "vdk_"
_SECRET_KEY = re.compile(r"passw|passphrase|pwd|secret|token|credential|(^|_)(key|pass)$")
_SECRET_VALUE = re.compile(r"://[^/\s]*:[^/\s]*@|(password|pwd|token|secret)\s*=", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s+)#.*")
_QUOTED = re.compile(r"""(["'])((?:(?!\1).)*)\1(?:\s+[#;].*)?""")
_WITHHELD = "<read from the working config.ini>"
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}


class JobConfig:
    """The sections of config.ini. Their names and keys are in lower case, and `sections` has values as written."""

    def __init__(self, sections: dict[str, dict[str, str]]) -> None:
        self.sections = sections

    def get(self, section: str, key: str) -> str | None:
        """None if it is missing or empty."""
        value = self.sections.get(section, {}).get(key, "")
        # A password may hold anything.
        return (value if is_secret(key, value) else _as_meant(key, value)) or None

    @property
    def schedule_cron(self) -> str | None:
        return self.get("job", "schedule_cron")

    @property
    def contacts(self) -> dict[str, list[str]]:
        """The addresses under each `notified_on_...` key."""
        return {
            key: [address for part in re.split(r"[;,\n]", _COMMENT.sub("", value)) if (address := part.strip(" \t\"'"))]
            for key, value in self.sections.get("contacts", {}).items()
            if key.startswith("notified_on_")
        }

    @property
    def database_names(self) -> list[str]:
        return [name.removeprefix(_NAMED_DATABASE) for name in self.sections if name.startswith(_NAMED_DATABASE)]


def read_config(folder: str | os.PathLike[str]) -> JobConfig:
    """Empty if the folder has no config.ini. Raises VdkConfigurationError if it is broken."""
    path = os.path.join(folder, "config.ini")
    try:
        with open(path, "rb") as file:
            content = file.read()
    except FileNotFoundError:
        return JobConfig({})
    except OSError as error:
        raise VdkConfigurationError(f"Cannot read {path}: {error.strerror}.") from None

    parser = configparser.ConfigParser(interpolation=None)
    # The parser's own messages quote the line, which may hold a password.
    try:
        text = content.decode("utf-8-sig")
        parser.read_file(re.split(r"\r\n?|\n", text))
    except UnicodeDecodeError as error:
        line, problem = content.count(b"\n", 0, error.start) + 1, "this is not UTF-8 text"
    except configparser.MissingSectionHeaderError as error:
        line, problem = error.lineno, "a section such as [vdk] must come first"
    except configparser.ParsingError as error:
        line, problem = error.errors[0][0], "expected `key = value` or `[section]`"
    except configparser.DuplicateSectionError as error:
        line, problem = error.lineno or 1, f"[{error.section}] appears twice"
    except configparser.DuplicateOptionError as error:
        line, problem = error.lineno or 1, f"{error.option} is set twice in [{error.section}]"
    else:
        sections: dict[str, dict[str, str]] = {}
        for name in parser.sections():
            sections.setdefault(name.strip().lower(), {}).update(parser[name])
        return JobConfig(sections)
    raise VdkConfigurationError(f"{path}, line {line}: {problem}.")


def _as_meant(key: str, value: str) -> str:
    """Without the quotes around it, or a comment after it."""
    if quoted := _QUOTED.fullmatch(value):
        return quoted[2]
    value = re.sub(r"(?m)(?:^|\s+)[#;](?:[ \t].*|$)", "", value).strip()
    if _COMMENT.search(value):  # As in `run #2.db`.
        raise VdkConfigurationError(
            f"In config.ini, is the # in {key} the start of a comment? Quote the value, or put a space after the #."
        )
    return value


def is_secret(key: str, value: str) -> bool:
    return bool(value and (_SECRET_KEY.search(key) or _SECRET_VALUE.search(value)))


def without_secrets(folder: str | os.PathLike[str]) -> str:
    """The config.ini of a deployed version. Comments are left out too, since they often hold an old password."""
    parser = configparser.ConfigParser(interpolation=None)
    for name, section in read_config(folder).sections.items():
        parser[name] = {key: _WITHHELD if is_secret(key, value) else value for key, value in section.items()}
    parser.write(text := io.StringIO())
    return text.getvalue()


def config_in_force(folder: str) -> JobConfig:
    """That of the deployed version, if one is running, with the secrets of the working file."""
    config = read_config(code_path(folder))
    for name, section in config.sections.items():
        for key in [key for key, value in section.items() if value == _WITHHELD]:
            section[key] = read_config(folder).get(name, key) or ""
    return config


class Settings:
    """Strongest first: `VDK_<KEY>`, `<KEY>`, a secret named like the key, config.ini.

    Those of a named database have its name before the key, and the section `[vdk_<name>]`.
    """

    def __init__(self, config: JobConfig, secrets: Callable[[], Mapping[str, Any]], database: str = "") -> None:
        self.config = config
        self._secrets = secrets
        self._database = database

    def of_database(self, name: str) -> Settings:
        return Settings(self.config, self._secrets, name)

    def get(self, key: str) -> str | None:
        name = f"{self._database}_{key}" if self._database else key
        variable = re.sub(r"\W", "_", name).upper()
        for spelling in (f"VDK_{variable}", f"vdk_{variable.lower()}", variable, variable.lower()):
            if os.environ.get(spelling):
                return os.environ[spelling]
        for secret, value in self._secrets().items():
            if secret.lower() == name and value not in (None, ""):
                return str(value)
        if self._database:
            return self.config.get(_NAMED_DATABASE + self._database, key)
        return self.config.get("vdk", key) or (self.config.get("job", key) if key == "db_default_type" else None)

    def flag(self, key: str, default: bool) -> bool:
        return as_flag(key, self.get(key), default)


def as_flag(key: str, text: str | None, default: bool) -> bool:
    if text is None:
        return default
    if text.strip().lower() not in _BOOLEANS:
        raise VdkConfigurationError(f"The setting {key} must be true or false.")
    return _BOOLEANS[text.strip().lower()]
