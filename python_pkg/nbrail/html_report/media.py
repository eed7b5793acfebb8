"""Embeds the attachments and local files that a notebook displays, so that the page can be moved."""

import base64
import mimetypes
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup, Tag

from nbrail.files import is_inside

_ATTACHMENT_PREFIX = "attachment:"
_URL_ATTRIBUTES = {
    "src": "img, video, audio, source, embed, iframe",
    "poster": "video",
    "data": "object",
}
# No other file is embedded, so a reference cannot copy a data or credential file into the page.
_MEDIA_TYPES = ("image/", "video/", "audio/", "application/pdf")


@dataclass(frozen=True)
class MediaEmbedder:
    # The source notebook's directory.
    directory: Path
    # If set, files outside this directory are not embedded.
    root: str | None

    def embed(self, fragment: BeautifulSoup, attachments: dict[str, Any]) -> None:
        """Replace the media URLs in `fragment` with data URLs. One that cannot be resolved is left as it is."""
        for attribute, selector in _URL_ATTRIBUTES.items():
            for element in fragment.find_all(selector.split(", "), attrs={attribute: True}):
                url = str(element[attribute])
                if url.startswith(_ATTACHMENT_PREFIX):
                    element[attribute] = _find_attachment(url.removeprefix(_ATTACHMENT_PREFIX), attachments) or url
                else:
                    self._embed_file(element, attribute, url)

    def _embed_file(self, element: Tag, attribute: str, url: str) -> None:
        try:
            parts = urlsplit(url)
            path = (self.directory / unquote(parts.path)).resolve()
            if parts.scheme or parts.netloc or not path.is_file() or (self.root and not is_inside(path, self.root)):
                return
            mime_type = mimetypes.guess_file_type(path)[0] or ""
            if element.name == "iframe" and mime_type == "text/html":
                element["srcdoc"] = path.read_text("utf-8", "replace")
            elif mime_type.startswith(_MEDIA_TYPES):
                element[attribute] = build_data_url(mime_type, path.read_bytes())
        except OSError, ValueError:
            return


def build_data_url(mime_type: str, content: bytes) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(content).decode()}"


def _find_attachment(name: str, attachments: dict[str, Any]) -> str | None:
    bundle = attachments.get(name) or attachments.get(unquote(name))
    for mime_type, lines in bundle.items() if isinstance(bundle, dict) else ():
        content = "".join(lines)
        if content.lstrip().startswith("<"):  # SVG may be stored as text.
            return build_data_url(mime_type, content.encode())
        return f"data:{mime_type};base64,{content}"
    return None
