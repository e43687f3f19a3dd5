"""The goals that several scenarios share."""

import asyncio
import json
import time
from collections import Counter

from . import PACKAGE, browsers, people, processes, tools
from .browsers import Browser
from .crowd import Swarm
from .origin import Origin
from .relay import Relay
from .stage import Stage, sleep_until
from .visitor import View, probe
from .whorl import Whorl

MAX_SHARE = 0.01
CHROMIUM_SECONDS = 2
STEP_DOWN_SECONDS = 15 * 60
TOOL_PAUSE_SECONDS = 20


def held_seconds(stage: Stage) -> int:
    """For how long a swarm goes on after Whorl's time to notice it."""
    return 60 if stage.short else 600


def first_answer(view: View) -> str:
    return view.refusals[0] if view.refusals else f"status {view.status}"


async def swarm_is_stopped(stage: Stage, origin: Origin, swarm: Swarm, grace_seconds: int) -> None:
    start = swarm.started + grace_seconds
    spans = sorted({60, held_seconds(stage)})
    for seconds in spans:
        end = start + seconds
        # The views that began in the span need a moment to end.
        await sleep_until(end + 2)
        views = swarm.views_between(start, end)
        reached = sum(hit.address in swarm.addresses for hit in origin.work_between(start, end))
        share = reached / max(1, len(views))
        name = f"swarm at the origin, {grace_seconds} to {grace_seconds + seconds} s"
        stage.judge(name, f"{share:.2%} ({reached} of {len(views)})", "at most 1%", share <= MAX_SHARE)

    leaked = [hit.target for hit in origin.work_between(start, end) if hit.address in swarm.addresses]
    (stage.folder / "reached-the-origin.txt").write_text("".join(f"{target}\n" for target in leaked))
    early = [hit for hit in origin.work_between(swarm.started, start) if hit.address in swarm.addresses]
    stage.show(f"swarm at the origin, first {grace_seconds} s", f"{len(early)} requests")
    # A swarm that fell silent, or that could not connect, would meet the goal too.
    answered = [view for view in views if view.status is not None]
    rate = len(answered) / spans[-1]
    answers = ", ".join(f"{answer} {count}" for answer, count in Counter(map(first_answer, views)).most_common())
    stage.judge(
        "its answers", f"{rate:.1f} a second: {answers}", f"about {swarm.rate:g} a second", rate >= 0.8 * swarm.rate
    )


async def newcomer_meets(stage: Stage, port: int, level: str) -> None:
    answer = first_answer(await probe(stage, port, stage.deep_link()))
    stage.judge("a newcomer to an attacked page meets", answer, level, answer == level)


async def quiet_page_is_open(stage: Stage, port: int) -> None:
    answer = first_answer(await probe(stage, port, stage.site.quiet_page))
    stage.judge("a newcomer to another page meets", answer, "status 200", answer == "status 200")


async def people_pass(stage: Stage, origin: Origin, port: int, who: list[Browser]) -> None:
    for browser in who:
        target = stage.deep_link()
        level = first_answer(await probe(stage, port, target))
        if level not in ("check", "proof"):
            stage.judge(browser.name, f"{target} gives {level}", "is challenged, and gets through", False)
            continue
        seconds = await people.seconds_to_reach(stage, origin, port, browser, target)
        name = f"{browser.name} at level {level}"
        if seconds is None:
            stage.judge(name, "did not get through", "gets through", False)
        elif browser is browsers.CHROMIUM and not stage.short:
            stage.judge(name, f"{seconds:.2f} s", f"within {CHROMIUM_SECONDS} s", seconds <= CHROMIUM_SECONDS)
        else:
            stage.judge(name, f"{seconds:.2f} s", "gets through", True)


async def tools_work(stage: Stage, port: int, until: float) -> None:
    """Runs each tool again and again, so that it meets every phase of the raid."""
    results: dict[str, list[bool]] = {}
    while time.monotonic() < until:
        for name, tool in tools.for_site(stage).items():
            results.setdefault(name, []).append(await tools.succeeds(stage, port, tool))
        await sleep_until(min(until, time.monotonic() + TOOL_PAUSE_SECONDS))
    for name, successes in results.items():
        stage.judge(name, f"{sum(successes)} of {len(successes)} times", "always", all(successes))


async def automation_is_refused(stage: Stage, origin: Origin, port: int) -> None:
    home = stage.new_folder("playwright")
    async with people.browser_turn(stage), Relay(stage.addresses.take(), {stage.site.host: port}) as relay:
        command = [
            *["node", str(PACKAGE / "automated.js"), browsers.chromium_path()],
            f"https://{stage.site.host}{stage.deep_link()}",
            *browsers.chromium_network_flags(relay.port),
        ]
        if not await processes.run(command, home, patience_seconds=120):
            raise RuntimeError(f"Playwright failed: {processes.output(home)}")
    level = json.loads(processes.output(home).splitlines()[-1])["level"]
    reached = any(hit.address == relay.address and hit.needed_worker for hit in origin.hits)
    measured = "got through" if reached else "refused"
    stage.judge(f"Playwright's Chromium at level {level}", measured, "refused", level is not None and not reached)


async def challenges_end(stage: Stage, whorl: Whorl, port: int, swarm: Swarm) -> None:
    """Ends the swarm. Only the API is asked meanwhile, since a challenge that is not passed would prolong the raid."""
    await swarm.stop()
    if stage.short:
        return
    stage.go_idle()
    last_request = max(view.at for view in swarm.views)
    while await whorl.levels() and time.monotonic() - last_request < STEP_DOWN_SECONDS:
        await asyncio.sleep(5)
    seconds = time.monotonic() - last_request
    levels = await whorl.levels()
    answer = first_answer(await probe(stage, port, stage.deep_link()))
    ended = not levels and answer == "status 200"
    measured = f"after {seconds / 60:.1f} min" if ended else f"no: raids at {levels}, and a newcomer meets {answer}"
    stage.judge("challenges end", measured, "within 15 min", ended)
