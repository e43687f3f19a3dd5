"""A SOCKS5 proxy that gives a real program an address of its own, and keeps it off the network."""

import asyncio
import time
from contextlib import suppress
from typing import Self

from .loopback import LOCALHOST

HTTPS_PORT = 443
CONNECT_BY_NAME = b"\x05\x01\x00\x03"
NO_AUTHENTICATION = b"\x05\x00"
GRANTED = b"\x05\x00\x00\x01" + bytes(6)
NOT_ALLOWED = b"\x05\x02\x00\x01" + bytes(6)


class Relay:
    """Leads HTTPS for each host in `routes` to its port on loopback, and refuses all else."""

    def __init__(self, address: str, routes: dict[str, int]) -> None:
        self.address = address
        self.first_contact: dict[str, float] = {}
        """When each host was first asked for."""
        self._routes = routes
        self._writers: list[asyncio.StreamWriter] = []

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, LOCALHOST, 0)
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.append(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            host = await _wanted_host(reader, writer)
            if host in self._routes:
                await self._connect(host, reader, writer)
            else:
                writer.write(NOT_ALLOWED)
        writer.close()

    async def _connect(self, host: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.first_contact.setdefault(host, time.monotonic())
        port = self._routes[host]
        far_reader, far_writer = await asyncio.open_connection(LOCALHOST, port, local_addr=(self.address, 0))
        self._writers.append(far_writer)
        writer.write(GRANTED)
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _wanted_host(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
    """Empty unless the client asks for HTTPS to a name."""
    _version, method_count = await reader.readexactly(2)
    await reader.readexactly(method_count)
    writer.write(NO_AUTHENTICATION)
    if await reader.readexactly(len(CONNECT_BY_NAME)) != CONNECT_BY_NAME:
        return ""
    (length,) = await reader.readexactly(1)
    host = await reader.readexactly(length)
    port = int.from_bytes(await reader.readexactly(2), "big")
    return host.decode(errors="replace") if port == HTTPS_PORT else ""


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(65_536):
            writer.write(chunk)
            await writer.drain()
    writer.close()
