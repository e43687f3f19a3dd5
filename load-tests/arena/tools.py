"""Real programs that cannot answer a challenge. Each run is a newcomer, with an address of its own."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path

from . import processes, repository
from .certificates import AUTHORITY
from .loopback import LOCALHOST
from .relay import Relay
from .stage import Stage

Tool = Callable[[Stage, Path, str], Awaitable[bool]]
"""Takes a folder and a SOCKS proxy's address, and says whether it got what it came for."""


def for_site(stage: Stage) -> dict[str, Tool]:
    tools: dict[str, Tool] = {"Newsboat reads the feed": _read_feed, "curl calls the API": _call_api}
    if stage.site.repository:
        tools["git clones"] = _clone
    return tools


async def succeeds(stage: Stage, port: int, tool: Tool) -> bool:
    async with Relay(stage.addresses.take(), {stage.site.host: port}) as relay:
        return await tool(stage, stage.new_folder("tool"), f"{LOCALHOST}:{relay.port}")


async def _clone(stage: Stage, home: Path, proxy: str) -> bool:
    settings = ["-c", f"http.proxy=socks5h://{proxy}", "-c", f"http.sslCAInfo={stage.shared / AUTHORITY}"]
    await processes.run(["git", *settings, "clone", f"https://{stage.site.host}{stage.site.repository}", "clone"], home)
    return (home / "clone" / repository.FILE).exists()


async def _read_feed(stage: Stage, home: Path, proxy: str) -> bool:
    (home / "urls").write_text(f"https://{stage.site.host}{stage.site.feed}\n")
    (home / "config").write_text(f"use-proxy yes\nproxy {proxy}\nproxy-type socks5h\nssl-verifypeer no\n")
    files = ["--url-file=urls", "--config-file=config", "--cache-file=cache.db"]
    succeeded = await processes.run(["newsboat", *files, "--execute", "reload", "print-unread"], home)
    unread = processes.output(home).partition(" ")[0]
    return succeeded and unread.isdigit() and int(unread) > 0


async def _call_api(stage: Stage, home: Path, proxy: str) -> bool:
    url = f"https://{stage.site.host}{stage.site.api_link(stage.random)}"
    options = ["--silent", "--show-error", "--fail", "--output", "answer.json", "--socks5-hostname", proxy]
    if not await processes.run(["curl", *options, "--cacert", stage.shared / AUTHORITY, url], home):
        return False
    return bool(json.loads((home / "answer.json").read_text()))
