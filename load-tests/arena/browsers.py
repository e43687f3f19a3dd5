"""How to start each real browser: with a window, no driver, and the relay as its only way out."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from .loopback import LOCALHOST
from .processes import Command

VARIABLES = {
    "DBUS_SESSION_BUS_ADDRESS": "disabled:",
    "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
    "NO_AT_BRIDGE": "1",
    "GSETTINGS_BACKEND": "memory",
    "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
    "WEBKIT_DISABLE_DMABUF_RENDERER": "1",
    "MOZ_CRASHREPORTER_DISABLE": "1",
}

FIREFOX_SETTINGS = {
    "network.proxy.type": 1,
    "network.proxy.socks": LOCALHOST,
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "termsofuse.bypassNotification": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.aboutwelcome.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "browser.newtabpage.enabled": False,
    # The thumbnailer loads visited URLs again, and would take the pages that are meant for the tab.
    "browser.pagethumbnails.capturing_disabled": True,
    "browser.newtab.preload": False,
    "browser.newtabpage.activity-stream.feeds.system.topsites": False,
    "dom.disable_open_during_load": False,
}


@dataclass(frozen=True)
class Setup:
    profile: Path
    relay_port: int
    authority: Path
    javascript: bool


def chromium_path() -> str:
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or "chromium"


def chromium_network_flags(relay_port: int) -> list[str]:
    return [
        f"--proxy-server=socks5://{LOCALHOST}:{relay_port}",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOCALHOST}",
        "--ignore-certificate-errors",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]


def _chromium(setup: Setup) -> Command:
    return [
        chromium_path(),
        *chromium_network_flags(setup.relay_port),
        *["--no-first-run", "--disable-gpu", "--disable-popup-blocking", "--password-store=basic"],
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={setup.profile}",
    ]


def _firefox(setup: Setup) -> Command:
    settings = {
        **FIREFOX_SETTINGS,
        "network.proxy.socks_port": setup.relay_port,
        "javascript.enabled": setup.javascript,
    }
    lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items()]
    (setup.profile / "user.js").write_text("".join(lines))
    certutil = ["certutil", "-d", str(setup.profile)]
    subprocess.run([*certutil, "-N", "--empty-password"], check=True)
    subprocess.run([*certutil, "-A", "-n", "arena", "-t", "C,,", "-i", str(setup.authority)], check=True)
    return ["firefox-esr", "--no-remote", "--profile", setup.profile]


def _webkit(setup: Setup) -> Command:
    found = glob("/usr/lib/*/webkit2gtk-4.*/MiniBrowser") + glob("/usr/libexec/webkit2gtk-4.*/MiniBrowser")
    if not found:
        raise RuntimeError("WebKitGTK's MiniBrowser is missing; scripts/install-tools installs it")
    return [
        found[0],
        f"--proxy=socks5://{LOCALHOST}:{setup.relay_port}",
        "--ignore-tls-errors",
        "--javascript-can-open-windows-automatically=true",
    ]


@dataclass(frozen=True)
class Browser:
    name: str
    prepare: Callable[[Setup], Command]
    """Fills the profile, and gives the command that a URL completes."""
    javascript: bool = True


CHROMIUM = Browser("Chromium", _chromium)
FIREFOX = Browser("Firefox", _firefox)
WEBKIT = Browser("WebKitGTK", _webkit)
NO_JAVASCRIPT = Browser("Firefox without JavaScript", _firefox, javascript=False)

WITH_JAVASCRIPT = [CHROMIUM, FIREFOX, WEBKIT]
ALL = [*WITH_JAVASCRIPT, NO_JAVASCRIPT]
