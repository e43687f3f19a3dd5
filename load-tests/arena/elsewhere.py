"""Another site, whose pages steer a browser that has no automation attached. It serves assets too."""

import asyncio
import ssl
from html import escape

from aiohttp import web

from . import render
from .certificates import CERTIFICATE, ELSEWHERE_HOST
from .loopback import free_port
from .origin import serve
from .stage import Stage

NEXT_URL = f"https://{ELSEWHERE_HOST}/next"
"""Holds the browser until there is a page for it."""

GO_ON = f'<meta http-equiv="refresh" content="1; url={NEXT_URL}">'


class Elsewhere:
    def __init__(self) -> None:
        self.port = free_port()
        self.visited = asyncio.Event()
        self._pages: asyncio.Queue[str] = asyncio.Queue()

    @staticmethod
    async def start(stage: Stage) -> "Elsewhere":
        elsewhere = Elsewhere()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(stage.shared / CERTIFICATE)
        await serve(stage, elsewhere._handle, elsewhere.port, tls)
        return elsewhere

    def follow_link(self, url: str) -> None:
        """The next page clicks a link. With JavaScript off, it refreshes to it."""
        self._pages.put_nowait(
            f'<noscript><meta http-equiv="refresh" content="1; url={escape(url)}"></noscript>'
            f'<a href="{escape(url)}">Read this</a>'
            "<script>onload = () => setTimeout(() => document.links[0].click(), 500)</script>"
        )

    def post_form(self, url: str, fields: dict[str, str]) -> None:
        """The next page posts a form into a new tab, so that it can go on whatever the answer is."""
        inputs = "".join(f'<input name="{name}" value="{escape(value)}">' for name, value in fields.items())
        self._pages.put_nowait(
            f'<form method="post" target="_blank" action="{escape(url)}">{inputs}</form>'
            "<script>onload = () => document.forms[0].submit()</script>"
            f"<script>setTimeout(() => location.assign('{NEXT_URL}'), 1000)</script>"
        )

    async def page_taken(self, patience_seconds: float) -> None:
        try:
            await asyncio.wait_for(self._pages.join(), patience_seconds)
        except TimeoutError:
            raise RuntimeError("the browser did not come back for its next page") from None

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.path != "/next":
            asset = render.asset(request.path)
            return web.Response(status=404) if asset is None else asset
        self.visited.set()
        response = render.html(await self._pages.get())
        self._pages.task_done()
        response.headers["Cache-Control"] = "no-store"
        return response
