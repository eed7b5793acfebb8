"""Files in a folder or an object store that the submitter and the workers share."""

import contextlib
import functools
import hashlib
import itertools
import json
import os
import posixpath
import secrets
import threading
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Literal, Self

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from nbrail.errors import BadInput, NbrailError
from nbrail.files import make_folders, replacing
from nbrail.model.base import Value
from nbrail.model.request import Caller
from nbrail.runtime.file_state import get_file_version

CHUNK = 8 << 20
_S3_OPTIONS = {
    "key": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
    "profile": "AWS_PROFILE",
    "endpoint_url": "AWS_ENDPOINT_URL",
}
_S3_CLIENT_OPTIONS = {"region_name": "AWS_DEFAULT_REGION", "verify": "AWS_CA_BUNDLE"}
# fsspec puts each uncommitted file into one transaction for all threads, and would keep it there for ever.
_opening = threading.Lock()


class Changed(NbrailError):
    """A file is not what its digest says."""


class Portable(Value):
    """Travels as Python's own JSON, in which a file's name may hold any bytes and a number may be infinite."""

    def encode(self) -> bytes:
        return json.dumps(self.model_dump(), default=str).encode()

    @classmethod
    def decode(cls, content: bytes) -> Self:
        return cls.model_validate(json.loads(content))


class Entry(Value):
    # Absolute, as it is in the project.
    path: str
    # A tail is what a step has appended.
    kind: Literal["file", "tail", "folder", "link", "gone"] = "file"
    digest: str = ""
    size: int = 0
    executable: bool = False
    # Where it is stored, if not under its digest.
    name: str | None = None
    # For a symbolic link to a directory.
    link_target: str = ""

    @property
    def key(self) -> str:
        return self.name or blob_key(self.digest)

    @property
    def has_content(self) -> bool:
        return self.kind in ("file", "tail")


def blob_key(digest: str) -> str:
    return f"blobs/{digest}"


def entry_of(path: str, source: str) -> Entry:
    """For the file `source`, which is to stand at `path`. It is read only if it has changed since the last call."""
    found = os.stat(source)
    digest = _digest(source, get_file_version(source), found.st_size)
    return Entry(path=path, digest=digest, size=found.st_size, executable=bool(found.st_mode & 0o100))


@functools.lru_cache(maxsize=65536)
def _digest(path: str, _version: int, size: int) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for chunk in chunks_of(file, size):
            digest.update(chunk)
    return digest.hexdigest()


def chunks_of(file: IO[bytes], size: int) -> Iterator[bytes]:
    """No more than `size` bytes, since another step may be appending to the file."""
    for start in range(0, size, CHUNK):
        yield file.read(min(CHUNK, size - start))


def is_s3(url: str) -> bool:
    return url.startswith(("s3://", "s3a://"))


class Storage:
    """Every method blocks. Files pass through in pieces, whatever their size."""

    def __init__(self, url: str, endpoint: str | None, caller: Caller) -> None:
        """The keys to S3 are in the caller's variables."""
        self.url = url.rstrip("/")
        self._umask = caller.limits.umask
        options: dict[str, Any] = {"use_listings_cache": False}
        if is_s3(url):
            options |= _given(_S3_OPTIONS, caller) | {"client_kwargs": _given(_S3_CLIENT_OPTIONS, caller)}
            options |= {"endpoint_url": endpoint} if endpoint else {}
        try:
            self._files, self._root = url_to_fs(self.url, **options)
        except (ImportError, ValueError) as error:
            remedy = " nbrail's extra `s3` has it." * (is_s3(url) and isinstance(error, ImportError))
            raise BadInput(f"The storage {url} cannot be used: {str(error).rstrip('.')}.{remedy}") from None

    def send(self, entry: Entry, source: str) -> None:
        """Unless it is there already."""
        if entry.name or not self.has(entry.key):
            with open(source, "rb") as file:
                self.write(entry.key, checked(entry, file))

    def fetch(self, entry: Entry) -> Iterator[bytes]:
        with self._reporting(), self._files.open(self._path(entry.key), "rb") as stored:
            yield from checked(entry, stored)

    def has(self, key: str) -> bool:
        """fsspec's `exists` would take any failure for a missing file."""
        with self._reporting():
            try:
                self._files.info(self._path(key))
            except FileNotFoundError:
                return False
        return True

    def names_in(self, folder: str) -> list[str]:
        with self._reporting():
            try:
                return [posixpath.basename(path) for path in self._files.ls(self._path(folder), detail=False)]
            except FileNotFoundError:
                return []

    def read(self, key: str) -> bytes:
        with self._reporting():
            return bytes(self._files.cat_file(self._path(key)))

    def sizes_below(self, folder: str) -> dict[str, int]:
        """Of the files at any depth, by their keys."""
        with self._reporting():
            found = [each for each in self._below(self._path(folder)) if each["type"] != "directory"]
        return {each["name"].removeprefix(self._path("")): each["size"] for each in found}

    def _below(self, path: str) -> Iterator[dict[str, Any]]:
        """Outside object stores, fsspec's `find` passes over a folder that it cannot read."""
        if self._files.async_impl:
            yield from self._files.find(path, detail=True).values()
            return
        try:
            listing = self._files.ls(path, detail=True)
        except FileNotFoundError:
            return
        yield {"name": path, "type": "directory"}
        for each in listing:
            if each["type"] != "directory":
                yield each
            elif each["name"].rstrip("/") != path.rstrip("/"):
                yield from self._below(each["name"])

    def written_at(self, key: str) -> datetime:
        with self._reporting():
            moment: datetime = self._files.modified(self._path(key))
        return moment

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        """Nobody sees the file before it is whole."""
        path, rest = self._path(key), iter(chunks)
        with self._reporting():
            if isinstance(self._files, LocalFileSystem):
                make_folders(Path(path).parent, self._umask)
                with replacing(Path(path), 0o666 & ~self._umask) as draft:
                    draft.writelines(rest)
            elif not is_s3(self.url):
                self._write_and_move(path, rest)
            elif len(first := list(itertools.islice(rest, 2))) < 2:
                self._files.pipe_file(path, b"".join(first))  # One request, where parts take three.
            else:
                self._write_in_parts(path, itertools.chain(first, rest))

    def _write_and_move(self, path: str, chunks: Iterable[bytes]) -> None:
        """Not every kind of storage heeds `autocommit`, and a part of a file would pass for the whole from then on."""
        self._files.makedirs(posixpath.dirname(path), exist_ok=True)
        draft = self._path(f".nbrail-{secrets.token_hex(8)}")
        try:
            with self._files.open(draft, "wb") as file:
                for chunk in chunks:
                    file.write(chunk)
            self._files.mv(draft, path)
        except BaseException:
            with contextlib.suppress(Exception):
                self._files.rm_file(draft)
            raise

    def _write_in_parts(self, path: str, chunks: Iterable[bytes]) -> None:
        with _opening:
            file = self._files.open(path, "wb", block_size=2 * CHUNK, autocommit=False)
            self._files.transaction.files.remove(file)
        try:
            with file:
                for chunk in chunks:
                    file.write(chunk)
        except BaseException:
            file.discard()
            raise
        file.commit()

    def keep(self, content: bytes) -> str:
        """Stores it under its digest, and gives that."""
        digest = hashlib.sha256(content).hexdigest()
        if not self.has(blob_key(digest)):
            self.write(blob_key(digest), [content])
        return digest

    def remove(self, key: str) -> None:
        with self._reporting():
            self._files.rm_file(self._path(key))

    def remove_folder(self, folder: str) -> None:
        """Hidden names go last. fsspec's `rm` would read the path as a pattern, and on S3 keep silent of a refusal."""
        with self._reporting():
            for each in sorted(self._below(self._path(folder)), key=lambda each: each["name"], reverse=True):
                if each["type"] != "directory":
                    self._files.rm_file(each["name"])
                elif not self._files.async_impl and self._files.isdir(each["name"]):
                    self._files.rmdir(each["name"])

    def _path(self, key: str) -> str:
        if ".." in key.split("/"):
            raise NbrailError(f"{key} leads out of the storage.")
        return f"{self._root}/{key}"

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except NbrailError:
            raise
        except Exception as error:  # Each kind of storage has errors of its own.
            raise NbrailError(f"The storage {self.url} failed: {type(error).__name__}: {error}") from None


def _given(options: dict[str, str], caller: Caller) -> dict[str, str]:
    return {option: caller.env[variable] for option, variable in options.items() if caller.env.get(variable)}


def checked(entry: Entry, file: IO[bytes]) -> Iterator[bytes]:
    """The entry's content. It raises at the end if the file holds anything else."""
    digest = hashlib.sha256()
    for chunk in chunks_of(file, entry.size):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != entry.digest:
        raise Changed(f"{entry.path} was changed or damaged on its way.")
