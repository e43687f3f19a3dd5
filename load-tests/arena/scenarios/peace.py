"""Busy sites with no swarm, where nobody may be challenged."""

import asyncio
from collections import Counter
from collections.abc import Callable

from .. import browsers, nginx, people, whorl
from ..crowd import Readers
from ..origin import Origin
from ..render import Layout
from ..stage import Stage, sleep_until
from ..whorl import Whorl
from .swarms import spend_time_in_peace

RATE = 15
RUSH_RATE = 25
POPULAR_PAGES = 20


async def rush(stage: Stage) -> None:
    origin = await Origin.start(stage)
    edge = await whorl.up(stage, origin)
    article = stage.deep_link()
    await spend_time_in_peace(stage, edge.port)
    readers = Readers(stage, edge.port, RUSH_RATE, lambda: article)
    await _nobody_is_challenged(stage, origin, edge, edge.port, readers, article)


async def rare_pages(stage: Stage) -> None:
    origin = await Origin.start(stage)
    edge = await whorl.up(stage, origin)
    readers = Readers(stage, edge.port, RATE, stage.deep_link)
    await _nobody_is_challenged(stage, origin, edge, edge.port, readers, stage.deep_link())


async def single_page_app(stage: Stage) -> None:
    """After its one page, a reader only calls the API."""
    origin = await Origin.start(stage, layout=Layout.SINGLE_PAGE_APP)
    edge = await whorl.up(stage, origin)
    readers = Readers(stage, edge.port, RATE / 3, _half_popular(stage), api_calls=6)
    await _nobody_is_challenged(stage, origin, edge, edge.port, readers, stage.deep_link())


async def assets_elsewhere(stage: Stage) -> None:
    origin = await Origin.start(stage, layout=Layout.ASSETS_ELSEWHERE)
    edge = await whorl.up(stage, origin)
    readers = Readers(stage, edge.port, RATE, _half_popular(stage))
    await _nobody_is_challenged(stage, origin, edge, edge.port, readers, stage.deep_link())


async def caching_proxy(stage: Stage) -> None:
    """The cache absorbs the assets and the popular pages, so Whorl sees only rare pages, all from one address."""
    origin = await Origin.start(stage, layout=Layout.CACHEABLE)
    edge = await whorl.up(stage, origin)
    await _through_cache(stage, origin, edge, await nginx.cache(stage, edge))


async def trusted_cache(stage: Stage) -> None:
    """Whorl then knows each reader's address, and sees none of them fetch an asset."""
    origin = await Origin.start(stage, layout=Layout.CACHEABLE)
    edge = await whorl.behind_cdn(stage, origin)
    await _through_cache(stage, origin, edge, await nginx.cache(stage, edge, "http"))


async def _through_cache(stage: Stage, origin: Origin, edge: Whorl, port: int) -> None:
    readers = Readers(stage, port, RATE, _half_popular(stage))
    await _nobody_is_challenged(stage, origin, edge, port, readers, stage.deep_link())
    cached = 1 - sum(hit.needed_worker for hit in origin.hits) / len(readers.views)
    stage.judge("pages from the cache", f"{cached:.0%}", "nearly half", cached > 0.3)


def _half_popular(stage: Stage) -> Callable[[], str]:
    popular = [stage.deep_link() for _ in range(POPULAR_PAGES)]
    return lambda: stage.random.choice(popular) if stage.random.random() < 0.5 else stage.deep_link()


async def _nobody_is_challenged(
    stage: Stage, origin: Origin, edge: Whorl, port: int, readers: Readers, persons_page: str
) -> None:
    seconds = 70 if stage.short else 180
    # Browsers take turns, and in the short form there are few to spare.
    if not stage.short:
        await asyncio.sleep(seconds / 2)
        arrived = await people.seconds_to_reach(stage, origin, port, browsers.CHROMIUM, persons_page) is not None
        stage.judge("Chromium among the readers", "served" if arrived else "not served", "served", arrived)
    await sleep_until(readers.started + seconds)
    await readers.stop()

    views = readers.views
    refusals = Counter(refusal for view in views for refusal in view.refusals)
    measured = ", ".join(f"{refusal} {count}" for refusal, count in refusals.most_common()) or "none"
    stage.judge("readers' refusals", measured, "none", not refusals)
    served = sum(view.status == 200 for view in views)
    stage.judge("readers served", f"{served} of {len(views)}", "all", served == len(views))
    causes = [str(raid["cause"]) for raid in await edge.raids()]
    stage.judge("raids", ", ".join(causes) or "none", "none", not causes)
