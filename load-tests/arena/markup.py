"""What a scripted client reads from a page."""

import re
from html import unescape

from .proof import Puzzle

# Python's HTML parser would cost more than all the rest of a request.
TAG = re.compile(r"<(link|script|main|meta|p)\s([^>]*)>")
ATTRIBUTE = re.compile(r'([\w-]+)="([^"]*)"')


class Markup:
    def __init__(self, text: str) -> None:
        self.subresources: list[tuple[str, str]] = []
        """Each URL, with its value for Sec-Fetch-Dest."""
        self.refresh_seconds: int | None = None
        self.refresh_url = ""
        self.answer_url = ""
        """Where the answer to Whorl's challenge goes."""
        self.puzzle: Puzzle | None = None
        for tag, attributes in TAG.findall(text):
            self._read(tag, {name: unescape(value) for name, value in ATTRIBUTE.findall(attributes)})

    def _read(self, tag: str, attributes: dict[str, str]) -> None:
        match tag, attributes:
            case "link", {"rel": "stylesheet", "href": url}:
                self.subresources.append((url, "style"))
            case "script", {"src": url}:
                self.subresources.append((url, "script"))
            case "main", {"data-source": url}:
                self.subresources.append((url, "empty"))
            case "meta", {"http-equiv": "refresh", "content": content}:
                seconds, _, url = content.partition(";")
                self.refresh_seconds = int(seconds)
                self.refresh_url = url.strip().removeprefix("url=")
            case "p", {"data-next": url, "data-seed": seed, "data-bits": bits, "data-count": count}:
                self.answer_url = url
                self.puzzle = Puzzle(bytes.fromhex(seed), int(bits), int(count))


def preloads(link_header: str) -> list[tuple[str, str]]:
    """As `Markup.subresources`."""
    return re.findall(r'<([^>]*)>[^,]*rel="?preload"?[^,]*as="?(\w+)', link_header)
