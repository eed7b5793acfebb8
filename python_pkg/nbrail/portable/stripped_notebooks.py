"""Temporary copies of notebooks without their outputs, which may hold secrets or data."""

import functools
import shutil
import tempfile
import weakref
from pathlib import Path

from nbrail.formats.notebook_json import strip_outputs
from nbrail.runtime.file_state import get_file_version


class StrippedNotebooks:
    """The copies are deleted with this object."""

    def __init__(self) -> None:
        self._copies: dict[tuple[str, int], str] = {}

    @functools.cached_property
    def _directory(self) -> str:
        directory = tempfile.mkdtemp(prefix="nbrail-notebooks-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        return directory

    def get_upload_source(self, source: str) -> str:
        """Return the file to upload for `source`: itself, unless it is a notebook with outputs. It blocks."""
        if not source.lower().endswith(".ipynb"):
            return source
        if (key := (source, get_file_version(source))) not in self._copies:
            content = Path(source).read_bytes()
            if (stripped_content := strip_outputs(content)) != content:
                with tempfile.NamedTemporaryFile(dir=self._directory, delete=False) as copy:
                    copy.write(stripped_content)
                source = copy.name
            self._copies[key] = source
        return self._copies[key]
