"""A person is a real browser under Xvfb, with a new profile and an address of its own. One runs at a time."""

import asyncio
import fcntl
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from . import browsers, processes
from .browsers import Browser, Setup
from .certificates import AUTHORITY, ELSEWHERE_HOST
from .elsewhere import NEXT_URL, Elsewhere
from .loopback import LOCALHOST
from .origin import Origin
from .relay import Relay
from .stage import Stage

START_SECONDS = 90
SETTLE_SECONDS = 2
"""A browser is still busy with its own start when it asks for the first page."""
PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Person:
    relay: Relay
    elsewhere: Elsewhere


@asynccontextmanager
async def browser_turn(stage: Stage) -> AsyncIterator[None]:
    """Waits until no scenario of this run has a browser open."""
    with (stage.shared / "browser.lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(0.2)
        yield


@asynccontextmanager
async def person(stage: Stage, port: int, browser: Browser) -> AsyncIterator[Person]:
    """The browser waits at another site, and finds this one at `port`."""
    elsewhere = await Elsewhere.start(stage)
    routes = {stage.site.host: port, ELSEWHERE_HOST: elsewhere.port}
    home = stage.new_folder("browser")
    async with browser_turn(stage), Relay(stage.addresses.take(), routes) as relay:
        # Not in the scenario's folder: Chromium puts a socket here, whose path must be short.
        with tempfile.TemporaryDirectory(prefix="arena-profile-", ignore_cleanup_errors=True) as profile:
            setup = Setup(Path(profile), relay.port, stage.shared / AUTHORITY, browser.javascript)
            command = ["xvfb-run", "--auto-servernum", *await asyncio.to_thread(browser.prepare, setup), NEXT_URL]
            async with processes.running(command, home, {**browsers.VARIABLES, "HOME": profile, "TMPDIR": profile}):
                try:
                    await asyncio.wait_for(elsewhere.visited.wait(), START_SECONDS)
                except TimeoutError:
                    raise RuntimeError(f"{browser.name} did not start; see {home}") from None
                yield Person(relay, elsewhere)


async def seconds_to_reach(stage: Stage, origin: Origin, port: int, browser: Browser, target: str) -> float | None:
    """Follows another site's link. The time runs from the first connection until the origin has the request."""
    async with person(stage, port, browser) as visitor:
        await asyncio.sleep(SETTLE_SECONDS)
        since = time.monotonic()
        visitor.elsewhere.follow_link(f"https://{stage.site.host}{target}")
        # Behind a cache, the origin sees the cache's address.
        addresses = (visitor.relay.address, LOCALHOST)
        hit = await origin.arrival(
            lambda hit: hit.target == target and hit.address in addresses, since, PATIENCE_SECONDS
        )
        if hit is None:
            return None
        # Time for the page's subresources, without which Whorl would count this person as a scraper.
        await asyncio.sleep(0.5)
        return hit.at - visitor.relay.first_contact[stage.site.host]
