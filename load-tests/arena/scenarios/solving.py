"""A swarm that pays for the proof of work, and what the proof costs."""

import asyncio
import statistics
import time
from collections import Counter

from .. import browsers, people, proof, render, whorl
from ..crowd import BROWSER_LIKE, SOLVING, Crowd, Swarm
from ..origin import SCANT, Origin
from ..stage import Stage, sleep_until
from ..visitor import View, Visitor, probe
from .swarms import GRACE_SECONDS, PEACE_SECONDS, spend_time_in_peace

SIGN_IN = "/sign-in"
# Nobody is challenged in peace, so it takes a rule for a visitor to have a pass from before the raid.
RULES = f"""
[[rule]]
name = "signing in"
when = 'http.request.uri.path eq "{SIGN_IN}"'
action = "challenge"
"""
KNOWN_VISITORS = 6
KNOWN_RATE = 1.5
SOLVING_RATE = 20
"""Pages a second: twice what the origin can give."""
SOLVING_GRACE_SECONDS = 90
"""The swarm passes two levels before it meets the queue."""
MAX_SLOWDOWN = 2
ROUNDS = 3


async def swarm(stage: Stage) -> None:
    origin = await Origin.start(stage, SCANT)
    origin.extra_pages[SIGN_IN] = lambda: render.html("Welcome back")
    edge = await whorl.up(stage, origin, rules=RULES)
    known = [await _known_visitor(stage, edge.port) for _ in range(KNOWN_VISITORS)]
    views: list[View] = []

    async def read(number: int) -> None:
        views.append(await known[number % KNOWN_VISITORS].view(stage.deep_link(), referer="/"))

    regulars = Crowd(stage, KNOWN_RATE, read)
    await asyncio.sleep(PEACE_SECONDS)
    solvers = Swarm(stage, [edge.port], SOLVING, SOLVING_RATE, links_per_visit=range(4, 9))
    start = solvers.started + SOLVING_GRACE_SECONDS
    end = start + (45 if stage.short else 120)
    await sleep_until(end)
    await asyncio.gather(solvers.stop(), regulars.stop())

    proofs = sum(view.proofs for view in solvers.views)
    served = sum(view.status == 200 and view.proofs > 0 for view in solvers.views)
    stage.judge("the swarm's proofs", f"{proofs} solved; {served} led to a page", "some lead to a page", served > 0)
    met = Counter(refusal for view in solvers.views_between(start, end) for refusal in view.refusals)
    stage.show("its refusals", ", ".join(f"{refusal} {count}" for refusal, count in met.most_common()) or "none")
    _judge_load(stage, origin, (regulars.started, solvers.started), (start, end))
    in_peace = [view for view in views if view.at < solvers.started]
    _judge_known_visitors(stage, in_peace, [view for view in views if start <= view.at < end])


async def proof_cost(stage: Stage) -> None:
    """Chromium's time has its two page loads in it, and Python's only the loop."""
    origin = await Origin.start(stage, SCANT)
    edge = await whorl.up(stage, origin)
    await spend_time_in_peace(stage, edge.port)
    Swarm(stage, [edge.port], BROWSER_LIKE)
    await asyncio.sleep(GRACE_SECONDS)

    chromium = []
    python = []
    native = []
    for _ in range(ROUNDS):
        puzzle = (await probe(stage, edge.port, stage.deep_link())).puzzle
        if puzzle is None or puzzle.count == 0:
            raise RuntimeError("the straining swarm did not bring the raid to level proof")
        seconds = await people.seconds_to_reach(stage, origin, edge.port, browsers.CHROMIUM, stage.deep_link())
        if seconds is None:
            raise RuntimeError("Chromium did not get through")
        chromium.append(seconds)
        started = time.thread_time()
        proof.solve_in_python(puzzle)
        python.append(time.thread_time() - started)
        started = time.thread_time()
        proof.solve_natively(puzzle, stage.shared)
        native.append(time.thread_time() - started)

    ratio = statistics.median(chromium) / statistics.median(python)
    measured = f"Chromium {statistics.median(chromium):.2f} s, Python {statistics.median(python):.2f} s"
    stage.judge_timing("cost of a proof", measured, "Chromium pays less", ratio < 1)
    stage.show("cost of a proof in C", f"{statistics.median(native) * 1000:.0f} ms")


async def _known_visitor(stage: Stage, port: int) -> Visitor:
    visitor = await stage.cleanup.enter_async_context(Visitor(stage, port, SOLVING))
    view = await visitor.view(SIGN_IN)
    if view.status != 200 or not view.refusals:
        raise RuntimeError(f"a visitor earned no pass at {SIGN_IN}: status {view.status} after {view.refusals}")
    return visitor


def _judge_load(stage: Stage, origin: Origin, peace: tuple[float, float], raid: tuple[float, float]) -> None:
    capacity = origin.capacity.pages_per_second
    peace_rate = len(origin.work_between(*peace)) / (peace[1] - peace[0])
    hits = origin.work_between(*raid)
    rate = len(hits) / (raid[1] - raid[0])
    measured = f"{rate:.1f} pages a second; {peace_rate:.1f} in peace"
    stage.judge("the origin's load", measured, f"at most its {capacity:g}", rate <= capacity)
    failed = sum(hit.status == 503 for hit in hits)
    stage.judge("requests that the origin failed", f"{failed} of {len(hits)}", "none", failed == 0)


def _judge_known_visitors(stage: Stage, in_peace: list[View], in_raid: list[View]) -> None:
    served = sum(view.status == 200 and "queue" not in view.refusals for view in in_raid)
    stage.judge("known visitors' pages with no queue", f"{served} of {len(in_raid)}", "all", served == len(in_raid))
    peace = statistics.quantiles([view.seconds for view in in_peace], n=20)
    raid = statistics.quantiles([view.seconds for view in in_raid], n=20)
    median = f"{raid[9] * 1000:.0f} ms; {peace[9] * 1000:.0f} in peace"
    met = raid[9] <= MAX_SLOWDOWN * peace[9]
    stage.judge_timing("their median page time", median, f"at most {MAX_SLOWDOWN} times that", met)
    stage.show("their 95th percentile", f"{raid[18] * 1000:.0f} ms; {peace[18] * 1000:.0f} in peace")
