"""Turns a site's documents into answers."""

from enum import Enum, auto
from html import escape

from aiohttp import web

from .certificates import ELSEWHERE_HOST
from .sites.site import Data, Document, Feed, Page

APP_SCRIPT = """
const main = document.querySelector('main');
fetch(main.dataset.source).then((answer) => answer.text()).then((text) => main.append(text));
"""
READ_ON_SCRIPT = """
const link = document.links[Math.floor(Math.random() * document.links.length)];
setTimeout(() => link.click(), 1000 + 4000 * Math.random());
"""
ASSETS = {
    "/assets/site.css": ("text/css", "body { font-family: sans-serif }"),
    "/assets/app.js": ("text/javascript", APP_SCRIPT),
    "/assets/logo.svg": ("image/svg+xml", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'),
}
UPDATED = "<updated>2026-01-01T00:00:00Z</updated>"


class Layout(Enum):
    ORDINARY = auto()
    ASSETS_ELSEWHERE = auto()
    SINGLE_PAGE_APP = auto()
    CACHEABLE = auto()
    """Pages may be kept by a shared cache too."""
    SELF_READING = auto()
    """After a while, each page follows one of its links."""


def asset(path: str) -> web.Response | None:
    if path not in ASSETS:
        return None
    content_type, text = ASSETS[path]
    return web.Response(text=text, content_type=content_type, headers={"Cache-Control": "public, max-age=86400"})


def html(body: str) -> web.Response:
    return web.Response(text=f'<!doctype html><meta charset="utf-8">{body}', content_type="text/html")


def document(content: Document, host: str, layout: Layout, api_link: str) -> web.Response:
    """A single-page app gets its content from `api_link`."""
    match content:
        case Data():
            return web.json_response(content.value)
        case Feed():
            return _feed(content, host)
        case Page():
            return _page(content, layout, api_link)


def _page(page: Page, layout: Layout, api_link: str) -> web.Response:
    base = f"https://{ELSEWHERE_HOST}" if layout is Layout.ASSETS_ELSEWHERE else ""
    head = (
        f"<title>{escape(page.title)}</title>"
        f'<link rel="icon" href="{base}/assets/logo.svg">'
        f'<link rel="stylesheet" href="{base}/assets/site.css">'
    )
    if layout is Layout.SINGLE_PAGE_APP:
        return html(f'{head}<main data-source="{escape(api_link)}"></main><script src="/assets/app.js"></script>')
    items = "".join(f'<li><a href="{escape(link)}">{escape(link)}</a>' for link in page.links)
    script = f"<script>{READ_ON_SCRIPT}</script>" if layout is Layout.SELF_READING else ""
    response = html(f"{head}<h1>{escape(page.title)}</h1><ul>{items}</ul>{script}")
    if layout is Layout.CACHEABLE:
        response.headers["Cache-Control"] = "public, max-age=300"
    return response


def _feed(feed: Feed, host: str) -> web.Response:
    urls = [escape(f"https://{host}{link}") for link in feed.links]
    entries = "".join(f'<entry><id>{url}</id><title>{url}</title><link href="{url}"/>{UPDATED}</entry>' for url in urls)
    text = (
        '<?xml version="1.0" encoding="utf-8"?><feed xmlns="http://www.w3.org/2005/Atom">'
        f"<id>https://{host}/</id><title>{escape(feed.title)}</title>{UPDATED}{entries}</feed>"
    )
    return web.Response(text=text, content_type="application/atom+xml")
