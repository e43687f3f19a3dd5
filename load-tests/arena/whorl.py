"""Starts Whorl's services as a user would, and asks them about raids."""

import asyncio
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from . import processes
from .certificates import CERTIFICATE
from .loopback import LOCALHOST, free_port
from .origin import Origin
from .processes import Command
from .stage import Stage

START_SECONDS = 60


@dataclass(frozen=True)
class Whorl:
    port: int
    """Where its clients connect."""
    status_port: int

    @property
    def status_url(self) -> str:
        return f"http://{LOCALHOST}:{self.status_port}"

    async def get(self, route: str) -> Any:
        async with aiohttp.request("GET", self.status_url + route, raise_for_status=True) as response:
            return await response.json()

    async def samples(self) -> list[dict[str, Any]]:
        async with aiohttp.request("GET", f"{self.status_url}/v1/samples?limit=50000", raise_for_status=True) as answer:
            return [json.loads(line) for line in (await answer.read()).splitlines()]

    async def raids(self) -> list[dict[str, Any]]:
        """Those that have ended too."""
        return list((await self.get("/v1/protection"))["raids"])

    async def levels(self) -> list[str]:
        """Of the raids that are on."""
        return [raid["level"] for raid in await self.raids() if raid["ended"] is None]


async def up(stage: Stage, origin: Origin, protect: str = "auto", rules: str | None = None) -> Whorl:
    whorl = Whorl(port=free_port(), status_port=free_port())
    arguments = [
        *["up", "--listen", _address(whorl.status_port), "--edge-listen", _address(whorl.port)],
        *_as_edge(stage, origin, protect),
    ]
    if rules:
        file = stage.new_folder("rules") / "rules.toml"
        file.write_text(rules)
        arguments += ["--rules", file]
    return await _start(stage, whorl, arguments)


async def behind_cdn(stage: Stage, origin: Origin) -> Whorl:
    """It speaks plain HTTP, and believes the proxy about the client."""
    whorl = Whorl(port=free_port(), status_port=free_port())
    arguments = [
        *["up", "--listen", _address(whorl.status_port), "--listen-http", _address(whorl.port)],
        *["--trusted-proxy", LOCALHOST, "--upstream", origin.url, "--protect", "--dns", "off"],
    ]
    return await _start(stage, whorl, arguments)


async def hub(stage: Stage) -> Whorl:
    port = free_port()
    return await _start(stage, Whorl(port=port, status_port=port), ["up", "--listen", _address(port)])


async def edge(stage: Stage, origin: Origin, name: str, its_hub: Whorl | None) -> Whorl:
    whorl = Whorl(port=free_port(), status_port=free_port())
    arguments = [
        *["edge", "--listen", _address(whorl.port), "--status-listen", _address(whorl.status_port)],
        *["--name", name, "--challenge-secret", "the secret of the arena's fleet"],
        *_as_edge(stage, origin, "auto"),
    ]
    if its_hub:
        arguments += ["--hub", its_hub.status_url]
    return await _start(stage, whorl, arguments)


async def sidecar(stage: Stage, origin: Origin, its_hub: Whorl | None = None) -> Whorl:
    port = free_port()
    arguments = [
        *["sidecar", "--listen", _address(port), "--dns", "off", "--protect"],
        *["--origin-capacity", f"{origin.capacity.pages_per_second:.0f}"],
    ]
    if its_hub:
        arguments += ["--hub", its_hub.status_url]
    return await _start(stage, Whorl(port=port, status_port=port), arguments)


async def start_server(stage: Stage, command: Command, home: Path, ports: list[int]) -> None:
    """Returns once it listens on all the ports. It runs until the scenario ends."""
    process = await stage.cleanup.enter_async_context(processes.running(command, home))
    deadline = time.monotonic() + START_SECONDS
    for port in ports:
        while not await _listens(port):
            if process.returncode is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{Path(command[0]).name} did not start: {processes.output(home)}")
            await asyncio.sleep(0.2)


def _address(port: int) -> str:
    return f"{LOCALHOST}:{port}"


def _as_edge(stage: Stage, origin: Origin, protect: str) -> Command:
    flag = ["--protect"] if protect == "auto" else ["--protect", protect]
    return ["--upstream", origin.url, *flag, "--cert", stage.shared / CERTIFICATE, "--dns", "off"]


async def _start(stage: Stage, whorl: Whorl, arguments: Command) -> Whorl:
    home = stage.new_folder(f"whorl-{arguments[0]}")
    command = [stage.shared / "whorl", *arguments, "--data", home / "data"]
    await start_server(stage, command, home, [whorl.status_port, whorl.port])
    stage.cleanup.push_async_callback(_keep_status, whorl, home)
    return whorl


async def _keep_status(whorl: Whorl, home: Path) -> None:
    """Beside the log, to explain a missed goal."""
    for path, name in (("/v1/protection", "protection.json"), ("/metrics", "metrics.txt")):
        async with aiohttp.request("GET", whorl.status_url + path) as response:
            (home / name).write_bytes(await response.read())


async def _listens(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(LOCALHOST, port)
    except OSError:
        return False
    writer.close()
    return True
