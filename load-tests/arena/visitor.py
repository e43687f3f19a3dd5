"""A scripted client with a browser's handshake, and as much of a browser's behaviour as its habits say."""

import asyncio
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urljoin

from curl_cffi import BrowserTypeLiteral, CurlOpt, Response, Session
from curl_cffi.requests.exceptions import RequestException

from . import dns, proof
from .loopback import LOCALHOST
from .markup import Markup, preloads
from .stage import Stage

PROFILES: list[BrowserTypeLiteral] = [
    *("chrome136", "chrome146", "chrome150", "chrome152", "chrome154", "chrome131_android"),
    *("firefox147", "firefox154", "safari260", "safari260_ios"),
]
ACCEPT = {"style": "text/css,*/*;q=0.1", "image": "image/avif,image/webp,image/*,*/*;q=0.8"}
TIMEOUT_SECONDS = 20
MAX_STEPS = 8
"""The most redirects, refreshes and proofs on the way to one page."""
MAX_WAIT_SECONDS = 20
"""For all the refreshes on that way together."""

Headers = Mapping[str, str | None]
"""None removes one of the profile's."""


@dataclass(frozen=True)
class Habits:
    keeps_cookies: bool = False
    loads_subresources: bool = False
    follows_refreshes: bool = False
    solves_proofs: bool = False
    tool_headers: Mapping[str, str] | None = None
    """It poses as a tool, with these headers and curl's own handshake."""


@dataclass
class View:
    """One attempt to read a page."""

    at: float
    seconds: float = 0
    status: int | None = None
    """Of the last answer. None if a connection failed."""
    refusals: list[str] = field(default_factory=list)
    """Each that Whorl gave, for subresources too: its level, or else its action."""
    preloads: list[str] = field(default_factory=list)
    """What the Link header of the last page names."""
    proofs: int = 0
    puzzle: proof.Puzzle | None = None


class Visitor:
    def __init__(self, stage: Stage, port: int, habits: Habits, address: str | None = None) -> None:
        self.address = address or stage.addresses.take()
        self._stage = stage
        self._habits = habits
        self._base = f"https://{stage.site.host}:{port}/"
        self._cached: set[str] = set()
        # An address keeps its browser from one visit to the next.
        profile = PROFILES[int(self.address.rpartition(".")[2]) % len(PROFILES)]
        # With one thread, the session is closed only after the request under way.
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._session: Session[Response] = Session(
            use_thread_local_curl=False,
            impersonate=None if habits.tool_headers else profile,
            headers=habits.tool_headers,
            interface=self.address,
            curl_options={
                CurlOpt.RESOLVE: [f"{stage.site.host}:{port}:{LOCALHOST}"],
                CurlOpt.DNS_SERVERS: dns.server_address(),
                CurlOpt.NOPROXY: "*",
            },
            verify=False,
            allow_redirects=False,
            discard_cookies=not habits.keeps_cookies,
            timeout=TIMEOUT_SECONDS,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._thread.submit(self._session.close)
        self._thread.shutdown(wait=False)

    async def view(self, target: str, referer: str | None = None) -> View:
        view = View(at=time.monotonic())
        headers = self._navigation(urljoin(self._base, referer)) if referer else {}
        try:
            await self._navigate(view, urljoin(self._base, target), headers)
        except RequestException:
            view.status = None
        return view

    async def call_api(self, target: str, page: str) -> View:
        """As a script of `page` does."""
        view = View(at=time.monotonic())
        try:
            response = await self._get(view, urljoin(self._base, target), self._subresource(page, "empty"))
            view.status = response.status_code
        except RequestException:
            view.status = None
        return view

    async def post(self, target: str) -> None:
        """Posts a login, and does not look at the answer."""
        form = {"user": "admin", "password": str(self._stage.random.random())}
        with suppress(RequestException):
            await asyncio.wrap_future(self._thread.submit(self._session.post, urljoin(self._base, target), data=form))

    async def _navigate(self, view: View, url: str, headers: Headers) -> None:
        for _ in range(MAX_STEPS):
            response = await self._get(view, url, headers)
            view.status = response.status_code
            view.seconds = time.monotonic() - view.at
            if location := response.headers.get("location"):
                url = urljoin(url, location)
                continue
            if "text/html" not in response.headers.get("content-type", ""):
                return
            markup = Markup(response.text)
            view.puzzle = markup.puzzle or view.puzzle
            linked = preloads(response.headers.get("link", ""))
            view.preloads = [reference for reference, _ in linked]
            if self._habits.loads_subresources:
                await self._load(view, url, linked + markup.subresources)
            onward = await self._way_on(view, markup)
            if onward is None:
                return
            headers = self._navigation(url)
            url = urljoin(url, onward)

    async def _way_on(self, view: View, markup: Markup) -> str | None:
        if self._habits.solves_proofs and markup.puzzle and markup.puzzle.count:
            counters = await asyncio.to_thread(proof.solve_natively, markup.puzzle, self._stage.shared)
            view.proofs += 1
            return markup.answer_url + "." + "-".join(f"{counter:x}" for counter in counters)
        if self._habits.follows_refreshes and markup.refresh_seconds is not None:
            if time.monotonic() - view.at + markup.refresh_seconds > MAX_WAIT_SECONDS:
                return None
            await asyncio.sleep(markup.refresh_seconds)
            return markup.refresh_url
        return None

    async def _load(self, view: View, page: str, subresources: list[tuple[str, str]]) -> None:
        for reference, destination in subresources:
            url = urljoin(page, reference)
            if not url.startswith(self._base) or url in self._cached:
                continue
            response = await self._get(view, url, self._subresource(page, destination))
            caching = response.headers.get("cache-control", "")
            if "max-age=" in caching and "max-age=0" not in caching:
                self._cached.add(url)

    async def _get(self, view: View, url: str, headers: Headers) -> Response:
        if not url.startswith(self._base):
            raise RuntimeError(f"a redirect left the site, for {url}")
        response = await asyncio.wrap_future(self._thread.submit(self._session.get, url, headers=headers, quote=False))
        action = response.headers.get("whorl-action")
        if action and response.status_code >= 400:
            view.refusals.append(response.headers.get("whorl-level", action))
        return response

    def _navigation(self, referer: str) -> Headers:
        if referer.startswith(self._base):
            return {"Referer": referer, "Sec-Fetch-Site": "same-origin"}
        return {"Referer": referer, "Sec-Fetch-Site": "cross-site"}

    def _subresource(self, page: str, destination: str) -> Headers:
        return {
            "Accept": ACCEPT.get(destination, "*/*"),
            "Referer": urljoin(self._base, page),
            "Sec-Fetch-Dest": destination,
            "Sec-Fetch-Mode": "cors" if destination == "empty" else "no-cors",
            "Sec-Fetch-Site": "same-origin",
            "Sec-Fetch-User": None,
            "Upgrade-Insecure-Requests": None,
        }


async def probe(stage: Stage, port: int, target: str) -> View:
    """What a newcomer gets at first."""
    async with Visitor(stage, port, Habits(loads_subresources=True)) as visitor:
        return await visitor.view(target)
