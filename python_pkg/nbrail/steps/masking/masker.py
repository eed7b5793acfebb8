"""Replaces secrets in values and in streams of text."""

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from nbrail.runtime.file_state import get_file_version
from nbrail.runtime.jobs.errors import JobError
from nbrail.runtime.jobs.state import JobState

from .matcher import MIN_DISTINCTIVE_LENGTH, SecretMatcher, Span

MASK = "****"
# A number with fewer digits, such as a port, equals a count or an index by chance.
_MIN_NUMERIC_SECRET = 100_000
_MIME_TYPE = re.compile(r"(?:text|image|application|audio|video)/[\w.+-]+")
# These are base64, in which a match is chance and a mask would corrupt the data.
_BINARY_MIME_TYPE = re.compile(r"image/(?!svg).*|audio/.*|video/.*|application/pdf")

_build_matcher = functools.lru_cache(maxsize=32)(SecretMatcher)


class Masker:
    def __init__(self, states: list[JobState], secrets: Iterable[str] = ()) -> None:
        """Mask `secrets` and the stored secrets of `states`, which a step may change while it runs."""
        self._states = states
        self._state_versions: list[int] = []
        self._growing_secrets: Collection[str] = ()
        self._growing_count = 0
        self._pending_text: dict[str, str] = {}
        self.secrets: frozenset[str] = frozenset()
        self._matcher: SecretMatcher | None = None
        self.add_secrets(secrets)

    def add_secrets(self, secrets: Iterable[str]) -> None:
        if (all_secrets := self.secrets.union(secrets)) != self.secrets:
            self.secrets, self._matcher = all_secrets, _build_matcher(all_secrets)

    def track_secrets(self, secrets: Collection[str]) -> None:
        """Also mask `secrets`, to which the caller may append later."""
        self._growing_secrets = secrets

    def mask(self, value: Any) -> Any:
        """Return `value` with `MASK` in place of each secret, at any depth."""
        return self.replace_secrets(value, lambda _: MASK)

    def mask_fields(self, fields: dict[str, Any], skip: Collection[str] = ()) -> dict[str, Any]:
        """Mask the values of `fields`, except those named in `skip`. The keys belong to a schema, and stay."""
        names = [name for name in fields if name not in skip]
        return fields | dict(zip(names, self.mask([fields[name] for name in names]), strict=True))

    def replace_secrets(self, value: Any, get_replacement: Callable[[str | int], str]) -> Any:
        """Return `value` with `get_replacement(secret)` in place of each secret, at any depth."""
        matcher = self._refresh_matcher()
        return _replace_secrets(value, matcher, get_replacement) if matcher else value

    def contains_secret(self, value: Any) -> bool:
        """Return whether `value` contains a secret that is too long to be there by chance."""
        lengths = [0]

        def record_length(secret: str | int) -> str:
            lengths.append(len(str(secret)))
            return MASK

        self.replace_secrets(value, record_length)
        return max(lengths) >= MIN_DISTINCTIVE_LENGTH

    def mask_stream(self, stream_name: str, text: str) -> str:
        """Mask the next chunk of a stream. A suffix that may start a secret is buffered until the next chunk."""
        if not (matcher := self._refresh_matcher()):
            return text
        text = self._pending_text.pop(stream_name, "") + text
        spans, split_index = matcher.find_spans(text), matcher.find_incomplete_secret(text)
        split_index = next((end for start, end in spans if start < split_index < end), split_index)
        self._pending_text[stream_name] = text[split_index:]
        return _replace_spans(text[:split_index], [span for span in spans if span[0] < split_index], lambda _: MASK)

    def flush_streams(self) -> dict[str, str]:
        """Return the buffered text of each stream, masked."""
        pending_text, self._pending_text = self._pending_text, {}
        return {stream_name: self.mask(text) for stream_name, text in pending_text.items() if text}

    def _refresh_matcher(self) -> SecretMatcher | None:
        versions = [get_file_version(state.secrets_path) for state in self._states]
        if versions != self._state_versions or len(self._growing_secrets) != self._growing_count:
            self._state_versions, self._growing_count = versions, len(self._growing_secrets)
            self.add_secrets(_list_texts(list(self._growing_secrets)))
            for state in self._states:
                with contextlib.suppress(JobError):  # A step cannot read a damaged file either, and reports it.
                    self.add_secrets(_list_texts(state.secrets()))
        return self._matcher


def _replace_secrets(value: Any, matcher: SecretMatcher, get_replacement: Callable[[str | int], str]) -> Any:
    if isinstance(value, str):
        return _replace_spans(value, matcher.find_spans(value), get_replacement)
    if isinstance(value, list):
        return [_replace_secrets(item, matcher, get_replacement) for item in value]
    if isinstance(value, dict):
        replaced = {}
        for key, item in value.items():
            if not isinstance(key, str) or not _MIME_TYPE.fullmatch(key):
                key = _replace_secrets(key, matcher, get_replacement)
            is_binary = isinstance(key, str) and _BINARY_MIME_TYPE.fullmatch(key)
            replaced[key] = item if is_binary else _replace_secrets(item, matcher, get_replacement)
        return replaced
    if isinstance(value, int) and _MIN_NUMERIC_SECRET <= value < 10**100 and str(value) in matcher.secrets:
        return get_replacement(value)
    return value


def _replace_spans(text: str, spans: list[Span], get_replacement: Callable[[str], str]) -> str:
    parts: list[str] = []
    index = 0
    for start, end in spans:
        parts += text[index:start], get_replacement(text[start:end])
        index = end
    return "".join([*parts, text[index:]])


def _list_texts(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _list_texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
