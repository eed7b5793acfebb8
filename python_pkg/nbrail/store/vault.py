"""Keeps secrets out of the store's rows where a later run needs the real values: requests and reusable results.

A row holds a placeholder. The value is in a private file in the run's directory, and is deleted with the run.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbrail.errors import NotFound
from nbrail.files import write_atomically

SecretReplacer = Callable[[Any, Callable[[str | int], str]], Any]

_FILE_NAME = "secrets.json"
_PLACEHOLDER = re.compile(r"<nbrail-secret (?P<run_id>[0-9a-f]+)/(?P<index>\d+)>")


class Vault:
    """The secrets in the rows of one run."""

    def __init__(self, run_directory: Path, replace_secrets: SecretReplacer) -> None:
        self._run_directory = run_directory
        self._replace_secrets = replace_secrets
        self._indexes: dict[str | int, int] = {}
        self._saved_count = 0

    def seal(self, value: Any) -> str:
        """Return `value` as JSON with placeholders. Python's own encoder keeps infinity and undecodable file names."""
        return json.dumps(self._replace_secrets(value, self._get_placeholder), default=str)

    def save(self) -> None:
        """Write the secrets that were sealed since the last call. Raises OSError."""
        if len(secrets := list(self._indexes)) > self._saved_count:
            self._run_directory.mkdir(exist_ok=True)
            write_atomically(self._run_directory / _FILE_NAME, json.dumps(secrets).encode())
            self._saved_count = len(secrets)

    def _get_placeholder(self, secret: str | int) -> str:
        return f"<nbrail-secret {self._run_directory.name}/{self._indexes.setdefault(secret, len(self._indexes))}>"


def unseal(text: str, runs_directory: Path) -> Any:
    """Parse the JSON from `Vault.seal`, with the real values. Raises NotFound if a run's file is missing."""
    secrets_by_run: dict[str, list[str | int]] = {}

    def read_secret(placeholder: re.Match[str]) -> str | int:
        run_id = placeholder["run_id"]
        path = runs_directory / run_id / _FILE_NAME
        try:
            if run_id not in secrets_by_run:
                secrets_by_run[run_id] = json.loads(path.read_bytes())
            return secrets_by_run[run_id][int(placeholder["index"])]
        except (OSError, ValueError, IndexError):
            raise NotFound(
                f"Run {run_id} was given a secret, and {path} does not hold it. "
                "Use the NBRAIL_HOME that the run was started in, or start a new run."
            ) from None

    def restore_secret(match: re.Match[str]) -> str:
        secret = read_secret(match)
        if isinstance(secret, int):  # Its placeholder is a whole JSON string.
            return str(secret)
        return f"{match['open']}{json.dumps(secret)[1:-1]}{match['close']}"

    return json.loads(re.sub(f'(?P<open>"?){_PLACEHOLDER.pattern}(?P<close>"?)', restore_secret, text))
