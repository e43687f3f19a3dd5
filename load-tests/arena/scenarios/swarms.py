"""Swarms against `whorl up --protect` with no rules, and who gets through meanwhile."""

import asyncio

from .. import browsers, checks, whorl
from ..crowd import BROWSER_LIKE, Readers, Swarm
from ..origin import SCANT, Origin
from ..stage import Stage, sleep_until
from ..visitor import Habits

AS_GIT = Habits(tool_headers={"User-Agent": "git/2.39.5", "Accept": "*/*", "Git-Protocol": "version=2"})
AS_API_CLIENT = Habits(tool_headers={"User-Agent": "okhttp/4.12.0", "Accept": "application/json"})

PLAIN_GRACE_SECONDS = 30
GRACE_SECONDS = 60
PEACE_SECONDS = 30


async def plain(stage: Stage) -> None:
    origin = await Origin.start(stage)
    edge = await whorl.up(stage, origin)
    swarm = Swarm(stage, [edge.port])
    noticed = swarm.started + PLAIN_GRACE_SECONDS
    async with asyncio.TaskGroup() as group:
        group.create_task(checks.swarm_is_stopped(stage, origin, swarm, PLAIN_GRACE_SECONDS))
        group.create_task(checks.tools_work(stage, edge.port, until=noticed + checks.held_seconds(stage)))
        await sleep_until(noticed)
        await checks.newcomer_meets(stage, edge.port, "check")
        await checks.quiet_page_is_open(stage, edge.port)
        await checks.people_pass(stage, origin, edge.port, browsers.ALL)
    await checks.challenges_end(stage, edge, edge.port, swarm)


async def as_git(stage: Stage) -> None:
    await _posing(stage, AS_GIT)


async def as_api_client(stage: Stage) -> None:
    await _posing(stage, AS_API_CLIENT)


async def straining(stage: Stage) -> None:
    """It does all that a browser without JavaScript does, and asks for more than the origin can give."""
    origin = await Origin.start(stage, SCANT)
    edge = await whorl.up(stage, origin)
    await spend_time_in_peace(stage, edge.port)
    swarm = Swarm(stage, [edge.port], BROWSER_LIKE)
    noticed = swarm.started + GRACE_SECONDS
    async with asyncio.TaskGroup() as group:
        group.create_task(checks.swarm_is_stopped(stage, origin, swarm, GRACE_SECONDS))
        # Until then the origin itself fails some requests.
        await sleep_until(noticed)
        group.create_task(checks.tools_work(stage, edge.port, until=noticed + checks.held_seconds(stage)))
        await checks.newcomer_meets(stage, edge.port, "proof")
        # The short form leaves the other browsers' proofs to the cross-site scenario.
        who = [browsers.CHROMIUM] if stage.short else browsers.WITH_JAVASCRIPT
        await checks.people_pass(stage, origin, edge.port, who)
        await checks.automation_is_refused(stage, origin, edge.port)
    await checks.challenges_end(stage, edge, edge.port, swarm)


async def playwright(stage: Stage) -> None:
    """At the first level. The straining swarm's scenario tries it at the second."""
    origin = await Origin.start(stage)
    edge = await whorl.up(stage, origin, protect="always")
    await checks.automation_is_refused(stage, origin, edge.port)


async def spend_time_in_peace(stage: Stage, port: int) -> None:
    """A few readers, from whom Whorl learns the origin's usual time."""
    readers = Readers(stage, port, rate=2, link=stage.deep_link)
    await asyncio.sleep(PEACE_SECONDS)
    await readers.stop()


async def _posing(stage: Stage, habits: Habits) -> None:
    origin = await Origin.start(stage)
    edge = await whorl.up(stage, origin)
    swarm = Swarm(stage, [edge.port], habits)
    end = swarm.started + GRACE_SECONDS + checks.held_seconds(stage)
    async with asyncio.TaskGroup() as group:
        group.create_task(checks.swarm_is_stopped(stage, origin, swarm, GRACE_SECONDS))
        group.create_task(checks.tools_work(stage, edge.port, until=end))
    await checks.challenges_end(stage, edge, edge.port, swarm)
