"""The plain swarm against a fleet of edges, and through other proxies."""

import asyncio

from .. import browsers, checks, nginx, stock, whorl
from ..crowd import SWARM_RATE, Swarm
from ..origin import Origin
from ..stage import Stage, sleep_until
from ..visitor import probe
from ..whorl import Whorl
from .swarms import PLAIN_GRACE_SECONDS

EDGES = 3
THIN_RATE = 2.1
"""Requests a second for the whole fleet. One edge's share is below what starts a raid."""
THIN_GRACE_SECONDS = 90
"""At that rate the evidence alone takes half a minute to arrive."""
REPORTING_SECONDS = 5


async def fleet(stage: Stage) -> None:
    await _against_fleet(stage, SWARM_RATE, PLAIN_GRACE_SECONDS)


async def thin_fleet(stage: Stage) -> None:
    """Beside the fleet, an edge with no hub gets one edge's share, to show that it is too little."""
    lone_edge = await whorl.edge(stage, await Origin.start(stage), "lone", its_hub=None)
    swarm = Swarm(stage, [lone_edge.port], rate=THIN_RATE / EDGES)
    await _against_fleet(stage, THIN_RATE, THIN_GRACE_SECONDS)
    raids = len(await lone_edge.raids())
    served = sum(view.status == 200 for view in swarm.views)
    measured = f"{raids} raids; {served} of {len(swarm.views)} served"
    stage.judge("one such edge without a hub", measured, "no raid", raids == 0 and served > 0)


async def sidecar(stage: Stage) -> None:
    origin = await Origin.start(stage)
    port = await nginx.with_sidecar(stage, origin, await whorl.sidecar(stage, origin))
    await _has_beacon(stage, port)
    await _against_proxy(stage, origin, port)


async def cdn(stage: Stage) -> None:
    origin = await Origin.start(stage)
    await _against_proxy(stage, origin, await nginx.cache(stage, await whorl.behind_cdn(stage, origin), "http"))


async def stock_proxy(proxy: stock.Proxy, stage: Stage) -> None:
    origin = await Origin.start(stage)
    hub = await whorl.hub(stage)
    port = await proxy.start(stage, origin, await whorl.sidecar(stage, origin, hub))
    if proxy.adds_beacon:
        await _has_beacon(stage, port)
    swarm = await _against_proxy(stage, origin, port)
    await _fills_dashboard(stage, hub, swarm)


async def _has_beacon(stage: Stage, port: int) -> None:
    # While all scenarios start together, a sidecar may miss the proxy's deadline. The page then passes with no beacon.
    for _ in range(20):
        if preloads := (await probe(stage, port, stage.site.quiet_page)).preloads:
            break
        await asyncio.sleep(1)
    stage.judge("a page preloads", ", ".join(preloads) or "nothing", "the beacon", "/.whorl/beacon" in preloads)


async def _fills_dashboard(stage: Stage, hub: Whorl, swarm: Swarm) -> None:
    sent = sum(view.status is not None for view in swarm.views)
    await asyncio.sleep(REPORTING_SECONDS)
    requests = (await hub.get("/ui/traffic"))["requests"]
    stage.judge("requests on the dashboard", f"{requests}", f"at least the swarm's {sent}", requests >= sent > 0)
    rows = (await hub.get("/ui/fingerprints?limit=100"))["rows"]
    clients = (await hub.get("/ui/clients?of=" + ",".join(row["ja4"] for row in rows))).values()
    browsers_named = sum((client["agent"] or "").startswith("Mozilla/") for client in clients)
    stage.judge("browsers' agents that it names", f"{browsers_named}", "several", browsers_named > 1)
    levels = await hub.levels()
    stage.judge("it shows a raid at", ", ".join(levels) or "no level", "check", "check" in levels)
    fingerprints = len(await hub.get("/v1/signals"))
    stage.judge("rows of /v1/signals", f"{fingerprints}", "none", fingerprints == 0)


async def _against_proxy(stage: Stage, origin: Origin, port: int) -> Swarm:
    swarm = Swarm(stage, [port])
    noticed = swarm.started + PLAIN_GRACE_SECONDS
    async with asyncio.TaskGroup() as group:
        group.create_task(checks.swarm_is_stopped(stage, origin, swarm, PLAIN_GRACE_SECONDS))
        group.create_task(checks.tools_work(stage, port, until=noticed + checks.held_seconds(stage)))
        await sleep_until(noticed)
        await checks.newcomer_meets(stage, port, "check")
        await checks.quiet_page_is_open(stage, port)
        await checks.people_pass(stage, origin, port, [browsers.CHROMIUM])
    return swarm


async def _against_fleet(stage: Stage, rate: float, grace_seconds: int) -> None:
    origin = await Origin.start(stage)
    hub = await whorl.hub(stage)
    edges = [await whorl.edge(stage, origin, f"edge-{number}", hub) for number in range(EDGES)]
    swarm = Swarm(stage, [edge.port for edge in edges], rate=rate)
    await checks.swarm_is_stopped(stage, origin, swarm, grace_seconds)
    levels = await hub.levels()
    stage.judge("the hub shows a raid at", ", ".join(levels) or "no level", "check", "check" in levels)
