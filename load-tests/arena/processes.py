"""Other programs. Each has a process group, a home and a log of its own, and none outlives its block."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

Command = Sequence[str | Path]

LOG = "output.log"
STOP_SECONDS = 3


@asynccontextmanager
async def running(
    command: Command, home: Path, variables: Mapping[str, str] | None = None
) -> AsyncIterator[asyncio.subprocess.Process]:
    """The program inherits only PATH, so that none of the user's proxies or settings apply."""
    environment = {"PATH": os.environ["PATH"] + ":/usr/sbin", "HOME": str(home), "LANG": "C.UTF-8", **(variables or {})}
    with (home / LOG).open("ab") as log:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=home,
            env=environment,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        await _stop(process)


async def run(command: Command, home: Path, patience_seconds: float = 60) -> bool:
    """Says whether the program succeeded in time."""
    async with running(command, home) as process:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), patience_seconds)
        return process.returncode == 0


def output(home: Path) -> str:
    return (home / LOG).read_text(errors="replace")


async def _stop(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        try:
            for _ in range(STOP_SECONDS * 10):
                await asyncio.sleep(0.1)
                # Raises once the whole group has ended.
                os.killpg(process.pid, 0)
        except asyncio.CancelledError:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        os.killpg(process.pid, signal.SIGKILL)
    await process.wait()
