"""A hub's routes that training needs. The tokens come from the same variables as the `whorl` command's."""

import base64
import json
import os
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluate.datasets import BadInput

MAX_SAMPLES = 50_000
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Hub:
    url: str

    def corrections(self) -> list[tuple[str, bool]]:
        """Those that were made on the dashboard, each with whether it is of a bot."""
        return [(it["subject"], it["label"] == "bot") for it in self._json("GET", "/v1/corrections")]

    def samples(self, limit: int) -> list[str]:
        return self._ask("GET", f"/v1/samples?limit={min(limit, MAX_SAMPLES)}").decode().split("\n")

    def live_model(self) -> bytes | None:
        model = self._json("GET", "/v1/rules/orders")["model"]
        return base64.b64decode(model["base64"]) if model else None

    def run_as_shadow(self, model: bytes) -> None:
        change = {
            "shadow_model": self._json("POST", "/v1/models", model)["id"],
            "who": os.environ.get("USER", "command line"),
            "why": "trained on this hub's traffic",
        }
        self._ask("PATCH", "/v1/rules", json.dumps(change).encode())

    def _json(self, method: str, route: str, body: bytes | None = None) -> Any:
        return json.loads(self._ask(method, route, body))

    def _ask(self, method: str, route: str, body: bytes | None = None) -> bytes:
        token = _token("WHORL_ADMIN_TOKEN") or _token("WHORL_READ_TOKEN")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers["Content-Type"] = "application/json" if method == "PATCH" else "application/octet-stream"
        base = self.url if "://" in self.url else f"http://{self.url}"
        request = urllib.request.Request(base.rstrip("/") + route, body, headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=PATIENCE_SECONDS) as answer:
                return bytes(answer.read())
        except urllib.error.HTTPError as error:
            raise BadInput(f"the hub: {error.read().decode(errors='replace')[:300]}") from error
        except urllib.error.URLError as error:
            raise BadInput(f"the hub at {self.url} cannot be reached: {error.reason}") from error


def _token(variable: str) -> str:
    file = os.environ.get(f"{variable}_FILE")
    return (Path(file).read_text("utf-8-sig") if file else os.environ.get(variable, "")).strip()
