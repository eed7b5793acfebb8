"""Recognizes credentials: by the name of a setting, and as files. Every bundle, deployment and export uses this."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL_WORDS = re.compile(
    r"(password|passwd|passphrase|secret|credential)s?\b|token\b|\b(pass|creds|pat|webhook)\b|. pwd\b|\bauth$"
    r"|\b(api|access|account|private|signing|encryption|license|master|fernet) ?keys?\b"
)
# As in TOKEN_URL or PASSWORD_FILE, which describe a credential and do not hold one.
_DESCRIPTIVE_WORDS = re.compile(
    r"(?<!webhook )\b(url|uri|endpoint|file|path|dir|name|id|arn|type|ttl|expiry|expiration|seconds|minutes|limit"
    r"|count|length|env|variable|user|username|host|backend|provider|helper|method|mode|header|rate)$"
)

_KEY_SUFFIXES = (".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".keytab", ".kdbx")
_CODE_SUFFIXES = (".py", ".ipy", ".r", ".sh", ".bash", ".sql", ".ipynb")
_CONFIG_SUFFIXES = ("", ".json", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".properties")
_CREDENTIAL_FILE_NAME = re.compile(
    r"\.env(rc|[.-].*)?|.*\.env|[._]netrc|\.pgpass|\.my\.cnf|\.npmrc|\.pypirc|\.renviron|\.s3cfg|\.boto|\.databrickscfg"
    r"|id_(rsa|dsa|ecdsa|ed25519)|kubeconfig(\..*)?|kaggle\.json|tokens\.json|service[-_]?account.*\.json"
    r"|.*credential.*\.(ya?ml|json)"
)
_CREDENTIAL_DIRECTORY = re.compile(r"\.?(secrets?|creds)|.*credential.*|\.(ssh|aws|azure|gnupg|kube|docker|dataiku)")
_LITERAL_ASSIGNMENT = re.compile(
    r"""\b(?P<name>\w+)["'\]]*[ \t]*(?::[ \t]*str[ \t]*)?(?:=|<-|:)[ \t]*(?P<quote>["']?)[^\s"'$`{]"""
)
_MAX_INSPECTED_BYTES = 64_000


def split_words(name: str) -> list[str]:
    """Split a name in snake case, kebab case or camel case into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


@functools.lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """Return whether a variable or setting called `name` holds a credential."""
    words = " ".join(split_words(name))
    return bool(_CREDENTIAL_WORDS.search(words)) and not _DESCRIPTIVE_WORDS.search(words)


def is_credential_file(path: str | os.PathLike[str], root: str | os.PathLike[str]) -> bool:
    """Return whether `path` is, or links to, a file of credentials. Directory names above `root` do not count."""
    return _matches_credential_rule(os.path.normpath(path), os.path.normpath(root)) or _matches_credential_rule(
        os.path.realpath(path), os.path.realpath(root)
    )


def _matches_credential_rule(path: str, root: str) -> bool:
    *directories, name = os.path.relpath(path, root).lower().split(os.sep)
    stem, suffix = os.path.splitext(os.path.basename(path))
    suffix, words = suffix.lower(), split_words(stem)
    if "/conf/local/" in path or suffix in _KEY_SUFFIXES or _CREDENTIAL_FILE_NAME.fullmatch(name):
        return True
    is_in_credential_directory = any(map(_CREDENTIAL_DIRECTORY.fullmatch, directories))
    if suffix in (".sh", ".bash", ".r") and words in (["secrets"], ["credentials"]):
        return True
    if suffix in _CODE_SUFFIXES:
        # get_token.py is code like any other, unless the token is written in it.
        is_suspect = is_in_credential_directory or is_credential_name(stem) or "env" in words or "keys" in words
        return is_suspect and _assigns_credential(_read_small_file(path), is_shell=suffix in (".sh", ".bash"))
    # password_resets.csv and token_counts.parquet are data, so there only the end of the name counts.
    last_word_matches = is_credential_name(stem) and not is_credential_name("_".join(words[:-1]))
    if is_in_credential_directory or last_word_matches or (suffix in _CONFIG_SUFFIXES and is_credential_name(stem)):
        return True
    return "PRIVATE KEY-----" in _read_small_file(path)


def _assigns_credential(code: str, *, is_shell: bool) -> bool:
    return any(
        (is_shell or match["quote"]) and (is_credential_name(match["name"]) or match["name"].lower().endswith("key"))
        for match in _LITERAL_ASSIGNMENT.finditer(code)
    ) or bool(re.search(r"://[^/\s:@]*:[^/\s@${]+@|PRIVATE KEY-----", code))


def _read_small_file(path: str) -> str:
    """Return the text of `path`, or an empty string if it is unreadable or too large to be a credential."""
    try:
        is_small = os.path.isfile(path) and os.path.getsize(path) <= _MAX_INSPECTED_BYTES
        return Path(path).read_text("utf-8", "replace") if is_small else ""
    except OSError:
        return ""
