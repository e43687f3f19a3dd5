"""Another site's link and form lead to a challenged path. The origin must see what it sees on an open one."""

import asyncio
import time
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from .. import browsers, people, render, whorl
from ..browsers import Browser
from ..elsewhere import GO_ON
from ..origin import Hit, Origin
from ..people import PATIENCE_SECONDS, Person
from ..stage import Stage, wait_for

RULES = """
[[rule]]
name = "guarded pages"
when = 'starts_with(http.request.uri.path, "/guarded/")'
action = "challenge"

[[rule]]
name = "pages that need no JavaScript"
when = 'starts_with(http.request.uri.path, "/checked/")'
action = "challenge"
level = "check"
"""
QUERY = "?from=elsewhere&text=a%20b%26c"
FRAGMENT = "#part-2"
FIELDS = {"amount": "12.50", "note": "für & mehr"}
COMPARED_HEADERS = ["Origin", "Referer", "Sec-Fetch-Site", "Content-Type"]
REPORT_LOCATION = "<script>new Image().src = '/seen?url=' + encodeURIComponent(location.href)</script>"

PASS_SECONDS = 6
"""For the page that refuses a form to earn a pass, which nothing outside the browser shows."""
MAX_RESUBMISSIONS = 3


async def run(stage: Stage) -> None:
    origin = await Origin.start(stage)
    origin.extra_pages["/sign-in"] = _sign_in
    origin.extra_pages["/seen"] = lambda: web.Response(status=204)
    for area in ("open", "guarded", "checked"):
        origin.extra_pages[f"/{area}/link"] = lambda: render.html(GO_ON + REPORT_LOCATION)
        origin.extra_pages[f"/{area}/form"] = lambda: render.html("Thank you")
    edge = await whorl.up(stage, origin, rules=RULES)

    for browser in browsers.ALL:
        async with people.person(stage, edge.port, browser) as person:
            await Journey(stage, origin, browser, person).by_link()
    for browser in browsers.WITH_JAVASCRIPT:
        async with people.person(stage, edge.port, browser) as person:
            await Journey(stage, origin, browser, person).by_form()


class Journey:
    def __init__(self, stage: Stage, origin: Origin, browser: Browser, person: Person) -> None:
        self._stage = stage
        self._origin = origin
        self._browser = browser
        self._person = person
        self._site = f"https://{stage.site.host}"

    async def by_link(self) -> None:
        await self._sign_in()
        expected = await self._follow("/open/link")
        if expected is None:
            raise RuntimeError(f"{self._browser.name} did not follow a link to an open page")
        challenged = "/guarded/link" if self._browser.javascript else "/checked/link"
        self._compare("a link", expected, await self._follow(challenged))

    async def by_form(self) -> None:
        await self._sign_in()
        expected = await self._post("/open/form", PATIENCE_SECONDS)
        if expected is None:
            raise RuntimeError(f"{self._browser.name} did not post a form to an open page")

        await self._post("/guarded/form", PASS_SECONDS, attempt="first")
        seen = None
        for _ in range(MAX_RESUBMISSIONS):
            seen = seen or await self._post("/guarded/form", PASS_SECONDS)
        # A loop, or a form that is sent twice, would show by now.
        await asyncio.sleep(1)

        posts = [hit for hit in self._hits("/guarded/form") if hit.method == "POST"]
        early = sum(b"attempt=first" in hit.body for hit in posts)
        name = f"{self._browser.name}: a form without a pass"
        self._stage.judge(name, f"arrived {early} times", "never arrives", early == 0)
        if seen is not None:
            seen["arrivals"] = str(len(posts) - early)
        self._compare("a form with a pass", {**expected, "arrivals": "1"}, seen)

    async def _sign_in(self) -> None:
        since = time.monotonic()
        self._person.elsewhere.follow_link(f"{self._site}/sign-in")
        if await self._arrival("/sign-in", since, PATIENCE_SECONDS) is None:
            raise RuntimeError(f"{self._browser.name} did not reach the site")

    async def _follow(self, path: str) -> dict[str, str] | None:
        since = time.monotonic()
        self._person.elsewhere.follow_link(self._site + path + QUERY + FRAGMENT)
        hit = await self._arrival(path, since, PATIENCE_SECONDS)
        if hit is None:
            return None
        seen = _seen_by_origin(hit)
        if self._browser.javascript:
            location = await self._reported_location(path)
            seen["location"] = location.removeprefix(self._site + path)
        return seen

    async def _reported_location(self, path: str) -> str:
        def find() -> str | None:
            locations = (parse_qs(urlsplit(hit.target).query)["url"][0] for hit in self._hits("/seen"))
            return next((location for location in locations if path in location), None)

        return await wait_for(find, PATIENCE_SECONDS) or "not reported"

    async def _post(self, path: str, patience_seconds: float, attempt: str = "later") -> dict[str, str] | None:
        since = time.monotonic()
        self._person.elsewhere.post_form(self._site + path + QUERY, {**FIELDS, "attempt": attempt})
        await self._person.elsewhere.page_taken(PATIENCE_SECONDS)
        hit = await self._arrival(path, since, patience_seconds, method="POST")
        return None if hit is None else _seen_by_origin(hit)

    async def _arrival(self, path: str, since: float, patience_seconds: float, method: str = "GET") -> Hit | None:
        def find() -> Hit | None:
            return next((hit for hit in self._hits(path) if hit.at >= since and hit.method == method), None)

        return await wait_for(find, patience_seconds)

    def _hits(self, path: str) -> list[Hit]:
        address = self._person.relay.address
        return [hit for hit in self._origin.hits if hit.address == address and urlsplit(hit.target).path == path]

    def _compare(self, way: str, expected: dict[str, str], seen: dict[str, str] | None) -> None:
        if seen is None:
            differences = ["did not arrive"]
        else:
            differences = [
                f"{key} is {seen[key]!r}, not {value!r}" for key, value in expected.items() if seen[key] != value
            ]
        measured = "; ".join(differences) or "the same"
        self._stage.judge(f"{self._browser.name}: {way}", measured, "as on an open path", not differences)


def _sign_in() -> web.Response:
    response = render.html(GO_ON)
    response.set_cookie("strict", "1", samesite="Strict", secure=True)
    response.set_cookie("lax", "1", samesite="Lax", secure=True)
    response.set_cookie("none", "1", samesite="None", secure=True)
    return response


def _seen_by_origin(hit: Hit) -> dict[str, str]:
    cookies = sorted(cookie.strip().partition("=")[0] for cookie in hit.headers.get("Cookie", "").split(";"))
    return {
        **{name: hit.headers.get(name, "") for name in COMPARED_HEADERS},
        "cookies": " ".join(cookies),
        "query": urlsplit(hit.target).query,
        "body": hit.body.decode(),
    }
