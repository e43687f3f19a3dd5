"""What a site must say about itself. The origin does the serving."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Page:
    title: str
    links: list[str]


@dataclass(frozen=True)
class Feed:
    title: str
    links: list[str]


@dataclass(frozen=True)
class Data:
    """An answer of the JSON API."""

    value: dict[str, object]


Document = Page | Feed | Data


class Site(ABC):
    name: str
    quiet_page: str
    """A page whose path has the shape of no deep link."""
    feed: str
    repository: str | None = None
    """The path that git clones, if the site has one."""

    @property
    def host(self) -> str:
        return f"{self.name}.test"

    @abstractmethod
    def deep_link(self, random: Random) -> str:
        """The path and query of one of very many pages, of the kind that swarms want."""

    @abstractmethod
    def api_link(self, random: Random) -> str: ...

    @abstractmethod
    def document(self, path: str, query: str) -> Document | None:
        """None is a 404."""
