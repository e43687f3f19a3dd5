"""Many scripted visitors: swarms of scrapers, and readers in peace."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from .stage import Stage, sleep_until
from .visitor import Habits, View, Visitor

SWARM_ADDRESSES = 3_000
SWARM_RATE = 15.0
MAX_SECONDS = 30 * 60
MAX_VISITS_AT_ONCE = 300

PLAIN = Habits()
BROWSER_LIKE = Habits(keeps_cookies=True, loads_subresources=True, follows_refreshes=True)
SOLVING = Habits(keeps_cookies=True, loads_subresources=True, follows_refreshes=True, solves_proofs=True)
READER = Habits(keeps_cookies=True, loads_subresources=True)

Visit = Callable[[int], Coroutine[Any, Any, None]]


class Crowd:
    """Starts visits at a steady rate, however slowly they are answered."""

    def __init__(self, stage: Stage, visits_per_second: float, visit: Visit) -> None:
        self.started = time.monotonic()
        self._stopping = False
        self._task = stage.background(self._run(visits_per_second, visit))

    async def stop(self) -> None:
        """Lets the visits under way end."""
        self._stopping = True
        await self._task

    async def _run(self, visits_per_second: float, visit: Visit) -> None:
        under_way: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as group:
            for number in range(int(MAX_SECONDS * visits_per_second)):
                await sleep_until(self.started + number / visits_per_second)
                if self._stopping:
                    break
                if len(under_way) < MAX_VISITS_AT_ONCE:
                    task = group.create_task(visit(number))
                    under_way.add(task)
                    task.add_done_callback(under_way.discard)


class Swarm(Crowd):
    """Asks for `rate` deep links a second, a few from each address. Visits take turns at the ports."""

    def __init__(
        self,
        stage: Stage,
        ports: list[int],
        habits: Habits = PLAIN,
        rate: float = SWARM_RATE,
        links_per_visit: range = range(1, 4),
    ) -> None:
        self._stage = stage
        self._ports = ports
        self._habits = habits
        self._links_per_visit = links_per_visit
        self._pool = [stage.addresses.take() for _ in range(SWARM_ADDRESSES)]
        self.addresses = set(self._pool)
        self.rate = rate
        self.views: list[View] = []
        mean_links = sum(links_per_visit) / len(links_per_visit)
        super().__init__(stage, rate / mean_links, self._visit)

    def views_between(self, start: float, end: float) -> list[View]:
        return [view for view in self.views if start <= view.at < end]

    async def _visit(self, number: int) -> None:
        turn, port_index = divmod(number, len(self._ports))
        links = self._links_per_visit[turn % len(self._links_per_visit)]
        address = self._pool[number % SWARM_ADDRESSES]
        async with Visitor(self._stage, self._ports[port_index], self._habits, address) as visitor:
            for link in range(links):
                if link > 0:
                    await asyncio.sleep(self._stage.random.uniform(0.3, 1.5))
                if self._stopping:
                    break
                view = await visitor.view(self._stage.deep_link())
                self.views.append(view)
                if self._habits.solves_proofs and view.status != 200:
                    # It has waited in the queue in vain, and leaves the rest to other addresses.
                    break


class Readers(Crowd):
    """Newcomers who each read one page as a browser does. They answer no challenge, so that each one shows."""

    def __init__(self, stage: Stage, port: int, rate: float, link: Callable[[], str], api_calls: int = 0) -> None:
        self._stage = stage
        self._port = port
        self._link = link
        self._api_calls = api_calls
        self.views: list[View] = []
        super().__init__(stage, rate, self._visit)

    async def _visit(self, number: int) -> None:
        page = self._link()
        referer = "https://search.test/" if number % 3 else None
        async with Visitor(self._stage, self._port, READER) as visitor:
            self.views.append(await visitor.view(page, referer))
            for _ in range(self._api_calls):
                await asyncio.sleep(1)
                self.views.append(await visitor.call_api(self._stage.site.api_link(self._stage.random), page))
