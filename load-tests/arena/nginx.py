"""Real nginx in front of Whorl: the recipes of deploy/ with the sidecar, or a cache."""

import os
from pathlib import Path

from . import CHECKOUT
from .certificates import CERTIFICATE
from .loopback import LOCALHOST, free_port
from .origin import Origin
from .recipes import adapted
from .stage import Stage
from .whorl import Whorl, start_server

# Started by root, the workers would become a user who cannot enter the scenario's folder.
USER = "user root;" if os.geteuid() == 0 else ""
TEMPORARY_PATHS = "".join(f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])

CACHE = """
{user}
pid nginx.pid;
events {{ worker_connections 2048; }}
http {{
    {temporary_paths}
    log_format cache '$status $upstream_cache_status $upstream_http_whorl_action $request_uri';
    access_log access.log cache;
    proxy_cache_path cache keys_zone=site:4m;
    upstream edge {{ server {edge}; keepalive 16; }}
    server {{
        listen {listen} ssl http2;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate {certificate};
        ssl_certificate_key {certificate};
        location / {{
            proxy_pass {scheme}://edge;
            proxy_cache site;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}
"""


async def with_sidecar(stage: Stage, origin: Origin, sidecar: Whorl) -> int:
    """Gives the port for clients."""
    home = stage.new_folder("nginx")
    port = free_port()
    inner_port = free_port()
    recipes = CHECKOUT / "deploy/sidecar"
    http = adapted(recipes / "nginx-http.conf", {"127.0.0.1:8084": f"{LOCALHOST}:{sidecar.port}"})
    location = f"include {recipes}/nginx-server.conf; location / {{ include {recipes}/nginx-location.conf;"
    changes = {
        "user www-data;": USER,
        "worker_processes auto;": "worker_processes 1;",
        "/run/nginx.pid": "nginx.pid",
        "/var/log/nginx/": "",
        "/etc/nginx/ja4.js": str(CHECKOUT / "deploy/nginx/ja4.js"),
        "/etc/nginx/site.pem": str(stage.shared / CERTIFICATE),
        "listen 443;": f"listen {LOCALHOST}:{port};",
        "listen 80;": "",
        "127.0.0.1:8443": f"{LOCALHOST}:{inner_port}",
        "http://127.0.0.1:3000": origin.url,
        "location / {": location,
        "\nhttp {": f"\nhttp {{\n{TEMPORARY_PATHS}\n{http}",
    }
    await _start(stage, home, adapted(CHECKOUT / "deploy/nginx/nginx.conf", changes), port)
    return port


async def cache(stage: Stage, edge: Whorl, scheme: str = "https") -> int:
    """Gives the port for clients. Whorl has one peer with one handshake, and sees only what the cache lacks."""
    port = free_port()
    configuration = CACHE.format(
        user=USER,
        temporary_paths=TEMPORARY_PATHS,
        scheme=scheme,
        edge=f"{LOCALHOST}:{edge.port}",
        listen=f"{LOCALHOST}:{port}",
        certificate=stage.shared / CERTIFICATE,
    )
    await _start(stage, stage.new_folder("nginx"), configuration, port)
    return port


async def _start(stage: Stage, home: Path, configuration: str, port: int) -> None:
    file = home / "nginx.conf"
    file.write_text(configuration)
    # Debian's configuration finds the modules below the prefix.
    (home / "modules").symlink_to("/usr/lib/nginx/modules")
    await start_server(stage, ["nginx", "-p", home, "-c", file, "-e", "stderr", "-g", "daemon off;"], home, [port])
