"""The bot score, with programs of known kinds side by side. Their samples are kept as data for the starter model."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from .. import browsers, people, whorl
from ..crowd import BROWSER_LIKE, PLAIN, Swarm
from ..origin import Origin
from ..render import Layout
from ..stage import Stage
from ..visitor import Visitor
from ..whorl import Whorl

SECONDS = 190
"""Long enough for a client to be seen in several minutes."""
BROWSER_SECONDS = 25
REPORTING_SECONDS = 5
SAMPLES = "samples.jsonl"
AUTOMATED = 30

PEOPLE = ("real browsers", "scripted readers")


@dataclass
class Scene:
    stage: Stage
    edge: Whorl
    end: float
    programs: dict[str, str] = field(default_factory=dict)
    """By their addresses."""

    async def repeat(self, step: Callable[[], Awaitable[object]], pause: Callable[[], float]) -> None:
        while time.monotonic() < self.end:
            await step()
            await asyncio.sleep(min(pause(), self.end - time.monotonic()))

    def script(self, program: str, is_browser_like: bool = False) -> Visitor:
        visitor = Visitor(self.stage, self.edge.port, BROWSER_LIKE if is_browser_like else PLAIN)
        self.programs[visitor.address] = program
        return visitor


async def run(protect: str, stage: Stage) -> None:
    origin = await Origin.start(stage, layout=Layout.SELF_READING)
    edge = await whorl.up(stage, origin, protect)
    scene = Scene(stage, edge, time.monotonic() + SECONDS)
    swarm = Swarm(stage, [edge.port], rate=3)
    scene.programs.update(dict.fromkeys(swarm.addresses, "a swarm"))
    async with asyncio.TaskGroup() as group:
        group.create_task(_browse(scene))
        for number in range(30):
            group.create_task(_read(scene, delay_seconds=5 * number))
        for pause_seconds in (0.7, 1.5):
            group.create_task(_flood(scene, pause_seconds))
            group.create_task(_crawl(scene, pause_seconds))
        for pause_seconds in (10, 30, 60):
            group.create_task(_poll(scene, pause_seconds))
    await swarm.stop()
    await asyncio.sleep(REPORTING_SECONDS)
    events = [it for it in await edge.samples() if it.get("ip") in scene.programs]
    for event in events:
        event["program"] = scene.programs[event["ip"]]
        event["label"] = "human" if event["program"] in PEOPLE else "bot"
    (stage.folder / SAMPLES).write_text("".join(json.dumps(event) + "\n" for event in events))
    _judge(stage, events)


async def _browse(scene: Scene) -> None:
    for browser in browsers.WITH_JAVASCRIPT:
        async with people.person(scene.stage, scene.edge.port, browser) as person:
            scene.programs[person.relay.address] = "real browsers"
            person.elsewhere.follow_link(f"https://{scene.stage.site.host}{scene.stage.deep_link()}")
            await asyncio.sleep(BROWSER_SECONDS)


async def _read(scene: Scene, delay_seconds: float) -> None:
    random = scene.stage.random
    await asyncio.sleep(delay_seconds)
    async with scene.script("scripted readers", is_browser_like=True) as reader:
        page = random.choice([None, "https://search.test/"])
        for _ in range(random.choice([1, 2, 5, 12])):
            link = scene.stage.deep_link()
            await reader.view(link, page)
            page = link
            await asyncio.sleep(min(random.expovariate(1 / 12), scene.end - time.monotonic()))


async def _flood(scene: Scene, pause_seconds: float) -> None:
    async with scene.script("floods") as flood:
        await scene.repeat(lambda: flood.post(scene.stage.site.quiet_page), lambda: pause_seconds)


async def _crawl(scene: Scene, pause_seconds: float) -> None:
    async with scene.script("crawlers") as crawler:
        await scene.repeat(lambda: crawler.view(scene.stage.deep_link()), lambda: pause_seconds)


async def _poll(scene: Scene, pause_seconds: float) -> None:
    page = scene.stage.deep_link()
    async with scene.script("pollers") as poller:
        await scene.repeat(lambda: poller.view(page), lambda: pause_seconds)


def _judge(stage: Stage, events: list[dict[str, Any]]) -> None:
    for program in sorted({*PEOPLE, *(it["program"] for it in events)}):
        scores = [it["verdict"]["score"] for it in events if it["program"] == program]
        low = sum(score < AUTOMATED for score in scores)
        name = f"{program}: requests scored under {AUTOMATED}"
        if program in PEOPLE:
            stage.judge(name, f"{low} of {len(scores)}", "none", low == 0 < len(scores))
        else:
            stage.show(name, f"{low} of {len(scores)}")
