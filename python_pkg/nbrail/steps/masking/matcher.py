"""Locates secrets in text, also where they are escaped, wrapped, colored or truncated. Time is linear in the text."""

import html
import itertools
import json
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import AnyStr
from urllib.parse import quote, quote_plus

from .discovery import find_embedded_secrets

Span = tuple[int, int]

# Masking a shorter secret would garble all text, and reveal the secret by doing so.
MIN_SECRET_LENGTH = 4
# A shorter secret, such as "prod", occurs in ordinary text by chance, so only its exact spellings are matched.
MIN_DISTINCTIVE_LENGTH = 8
_MIN_FRAGMENT_LENGTH = 12
# Text is sampled as 64-bit integers at this stride. Every fragment contains one whole sample.
_SAMPLE_LENGTH, _SAMPLE_STRIDE = 8, 4

# What pprint, textwrap, rich and terminals insert when they wrap a value.
_LAYOUT_BYTES = b" \t\r\n'\""
_ANSI_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_ELLIPSES = ("...", "…")
# A URL, a JSON object, a host name, a mail address or an identifier. Parts of these occur in ordinary output.
_STRUCTURED_VALUE = re.compile(r".*://.*|\s*\{\s*\".*|[a-z0-9_.@-]+\.[a-z]{2,6}|[a-z]+([_.-][a-z]+)+\d*", re.DOTALL)
_OPAQUE_WORD = re.compile(r"[A-Za-z0-9+]{20,}")


class SecretMatcher:
    """Immutable, so all steps with the same secrets share one."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets: set[str] = set()
        fragment_sources: set[str] = set()
        for value in secrets:
            embedded_secrets = set(find_embedded_secrets(value))
            fragment_sources |= embedded_secrets
            if embedded_secrets or _STRUCTURED_VALUE.fullmatch(value) or _is_path(value):
                fragment_sources.update(_OPAQUE_WORD.findall(value))
            else:
                fragment_sources.add(value)
            self.secrets |= {value, *embedded_secrets}
        self.secrets = {secret for secret in self.secrets | fragment_sources if len(secret) >= MIN_SECRET_LENGTH}
        self._spellings = {spelling for secret in self.secrets for spelling in _list_spellings(secret)}
        self._compact_spellings = {spelling: _compact(_encode(spelling)) for spelling in self._spellings}
        self._truncatable = {secret for secret in fragment_sources if len(secret) >= MIN_DISTINCTIVE_LENGTH}
        # The spellings that contain each sample, with the sample's index in the compact spelling.
        self._samples: dict[int, list[tuple[str, int]]] = defaultdict(list)
        self._sampled_spellings: set[str] = set()
        for spelling in {spelling for secret in self._truncatable for spelling in _list_spellings(secret)}:
            compact = self._compact_spellings[spelling]
            if len(compact) >= _MIN_FRAGMENT_LENGTH and spelling.isascii():
                self._sampled_spellings.add(spelling)
                for index in range(len(compact) - _SAMPLE_LENGTH + 1):
                    self._samples[_view_samples(compact, index)[0]].append((spelling, index))

    def find_spans(self, text: str) -> list[Span]:
        """Return the sorted, disjoint index ranges of `text` that reveal a secret."""
        if len(text) < MIN_SECRET_LENGTH:
            return []
        spans = list(self._find_truncated(text))
        for spelling in self._spellings - self._sampled_spellings:
            spans += ((start, start + len(spelling)) for start in _find_all(text, spelling))
        if len(text) >= MIN_DISTINCTIVE_LENGTH:
            spans += self._find_wrapped(text)
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged

    def find_incomplete_secret(self, text: str) -> int:
        """Return the index from which `text` may be the start of a secret, or `len(text)`."""
        start = len(text)
        for spelling in self._spellings:
            tail_start = max(0, len(text) - 2 * len(spelling))
            for index in _find_all(text[tail_start:], spelling[0]):
                tail = text[tail_start + index :].replace("\r\n", "\n")
                if len(tail) < len(spelling) and spelling.startswith(tail.removesuffix("\r")):
                    start = min(start, tail_start + index)
                    break
        return start

    def _find_truncated(self, text: str) -> Iterator[Span]:
        """Yield the prefixes of secrets that end in an ellipsis, as in a table's cell."""
        if not any(ellipsis in text for ellipsis in _ELLIPSES):
            return
        for secret in self._truncatable:
            for start in _find_all(text, secret[:MIN_SECRET_LENGTH]):
                end = start + _measure_common_prefix(secret, text[start : start + len(secret)])
                if text.startswith(_ELLIPSES, end) and not text[start - 1 : start].isalnum():
                    yield start, end

    def _find_wrapped(self, text: str) -> Iterator[Span]:
        """Yield the secrets and fragments that match once layout characters and colors are ignored."""
        uncolored = _ANSI_SEQUENCE.sub(lambda match: " " * len(match[0]), text) if "\x1b" in text else text
        encoded = _encode(uncolored)
        compact = _compact(encoded)
        matches = list(self._find_fragments(compact))
        for spelling in self._spellings - self._sampled_spellings:
            needle = self._compact_spellings[spelling]
            if len(needle) >= MIN_DISTINCTIVE_LENGTH and spelling.isascii():
                matches += ((start, start + len(needle), spelling) for start in _find_all(compact, needle))
        index = compact_index = 0
        for compact_start, compact_end, spelling in sorted(matches):
            index, compact_index = _advance(encoded, index, compact_start - compact_index), compact_start
            start, end = _advance(encoded, index, 1) - 1, _advance(encoded, index, compact_end - compact_start)
            # "1 2 3 4 5 6 7 8" is not a wrapped "12345678".
            gap_count = len(_ANSI_SEQUENCE.sub("", text[start:end]).split()) - len(spelling.split())
            if gap_count <= 2 + (compact_end - compact_start) // _SAMPLE_LENGTH:
                yield start, end

    def _find_fragments(self, compact: bytes) -> Iterator[tuple[int, int, str]]:
        # Where the last match on each alignment ended, so that its other samples are skipped.
        match_ends: dict[tuple[str, int], int] = {}
        for offset in range(0, _SAMPLE_LENGTH, _SAMPLE_STRIDE) if self._samples else ():
            samples = _view_samples(compact, offset)
            if self._samples.keys().isdisjoint(samples):
                continue
            match_ends.clear()
            for number in itertools.compress(itertools.count(), map(self._samples.__contains__, samples)):
                index = offset + number * _SAMPLE_LENGTH
                for spelling, secret_index in self._samples[samples[number]]:
                    alignment = index - secret_index
                    if match_ends.get((spelling, alignment), 0) > index:
                        continue
                    start, end = _extend_match(compact, index, self._compact_spellings[spelling], secret_index)
                    match_ends[spelling, alignment] = end
                    if end - start >= _MIN_FRAGMENT_LENGTH:
                        yield start, end, spelling


def _list_spellings(secret: str) -> set[str]:
    escaped = (repr(secret)[1:-1], json.dumps(secret)[1:-1], html.escape(secret), html.escape(secret, quote=False))
    content = secret.encode(errors="replace")
    return {secret, *escaped, quote(content, safe=""), quote_plus(content)}


def _is_path(value: str) -> bool:
    return value.count("/") > 1 and value.startswith("/") and os.path.isdir(os.path.dirname(value))


def _encode(text: str) -> bytes:
    """Encode each character as one byte, so that indexes stay the same."""
    return text.encode("ascii", "replace")


def _compact(encoded: bytes) -> bytes:
    return encoded.translate(None, _LAYOUT_BYTES)


def _view_samples(content: bytes, offset: int) -> "memoryview[int]":
    length = max(0, len(content) - offset) // _SAMPLE_LENGTH * _SAMPLE_LENGTH
    return memoryview(content)[offset : offset + length].cast("Q")


def _find_all(text: AnyStr, needle: AnyStr) -> Iterator[int]:
    index = text.find(needle)
    while index >= 0:
        yield index
        index = text.find(needle, index + len(needle))


def _extend_match(compact: bytes, index: int, secret: bytes, secret_index: int) -> Span:
    """Return the longest range around `index` in which `compact` equals `secret` around `secret_index`."""
    alignment = index - secret_index
    if alignment >= 0 and compact.startswith(secret, alignment):
        return alignment, alignment + len(secret)
    before = _measure_common_prefix(compact[max(0, alignment) : index][::-1], secret[:secret_index][::-1])
    after = _measure_common_prefix(compact[index : alignment + len(secret)], secret[secret_index:])
    return index - before, index + after


def _measure_common_prefix(first: AnyStr, second: AnyStr) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _advance(encoded: bytes, index: int, count: int) -> int:
    """Return the index in `encoded` that follows the next `count` bytes from `index` which are not layout."""
    while count:
        index, count = index + count, count - len(_compact(encoded[index : index + count]))
    return index
