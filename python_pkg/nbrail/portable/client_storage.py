"""A storage as the service opens it: with the keys, profile, CA bundle and proxies of the client, not its own."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from fsspec.core import split_protocol

from nbrail.model.request import Caller
from nbrail.process.network import NetworkProcess

from .storage import Entry, Storage

_LOCAL_PROTOCOLS = (None, "file", "local", "memory")

# In the network process: the downloads in progress, by id.
_downloads: dict[int, Iterator[bytes]] = {}


def open_client_storage(url: str, endpoint: str | None, caller: Caller) -> Storage:
    """Raises BadInput if `url` cannot be used. It blocks."""
    if split_protocol(url)[0] in _LOCAL_PROTOCOLS:
        return Storage(url, endpoint, caller)
    return cast("Storage", _StorageProxy(url, endpoint, caller))


class _StorageProxy:
    """Forwards each method to a `Storage` in a `NetworkProcess`, which reads the files to upload by itself."""

    def __init__(self, url: str, endpoint: str | None, caller: Caller) -> None:
        self._process = NetworkProcess(caller.env, caller.cwd)
        self._settings = url, endpoint, caller.model_copy(update={"kernels": None})
        self._download_ids = itertools.count()
        self.url = self._process.call(_get_url, self._settings)

    def __getattr__(self, method_name: str) -> Callable[..., Any]:
        return functools.partial(self._process.call, _call_method, self._settings, method_name)

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        self._process.call(_call_method, self._settings, "write", key, list(chunks))

    def fetch(self, entry: Entry) -> Iterator[bytes]:
        read_chunk = functools.partial(_read_next_chunk, self._settings, entry, next(self._download_ids))
        return iter(lambda: self._process.call(read_chunk), b"")


_Settings = tuple[str, str | None, Caller]


def _get_url(settings: _Settings) -> str:
    return Storage(*settings).url


def _call_method(settings: _Settings, method_name: str, *args: object) -> Any:
    # fsspec caches the file system, and with it the connections.
    return getattr(Storage(*settings), method_name)(*args)


def _read_next_chunk(settings: _Settings, entry: Entry, download_id: int) -> bytes:
    chunks = _downloads.pop(download_id, None) or Storage(*settings).fetch(entry)
    if chunk := next(chunks, b""):
        _downloads[download_id] = chunks
    return chunk
