"""The scenarios, in the order in which they start: the long ones first."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from .. import stock
from ..stage import Stage
from . import cross_site, deployments, peace, scores, solving, swarms


@dataclass(frozen=True)
class Scenario:
    run: Callable[[Stage], Awaitable[None]]
    load: int = 1
    """Roughly its processor time, where a plain swarm is 1: a twelfth of a core."""
    depends_on_site: bool = True
    in_short_form: bool = True


SCENARIOS = {
    "plain": Scenario(swarms.plain),
    "straining": Scenario(swarms.straining),
    "as-git": Scenario(swarms.as_git),
    "as-api-client": Scenario(swarms.as_api_client),
    "cross-site": Scenario(cross_site.run, load=0, depends_on_site=False),
    "playwright": Scenario(swarms.playwright, load=0, depends_on_site=False),
    # A minute of it has too few requests to tell 1% from none.
    "fleet-thin": Scenario(deployments.thin_fleet, load=0, in_short_form=False),
    "fleet": Scenario(deployments.fleet),
    "sidecar": Scenario(deployments.sidecar),
    "stock-nginx": Scenario(partial(deployments.stock_proxy, stock.NGINX), depends_on_site=False),
    "stock-caddy": Scenario(partial(deployments.stock_proxy, stock.CADDY), depends_on_site=False),
    "stock-traefik": Scenario(partial(deployments.stock_proxy, stock.TRAEFIK), depends_on_site=False),
    "cdn": Scenario(deployments.cdn, depends_on_site=False),
    "solving": Scenario(solving.swarm, load=4),
    "rush": Scenario(peace.rush, load=3, depends_on_site=False),
    "rare-pages": Scenario(peace.rare_pages, load=2),
    "single-page-app": Scenario(peace.single_page_app, load=2, depends_on_site=False),
    "assets-elsewhere": Scenario(peace.assets_elsewhere, load=2, depends_on_site=False),
    "caching-proxy": Scenario(peace.caching_proxy, load=2, depends_on_site=False),
    "trusted-cache": Scenario(peace.trusted_cache, load=2, depends_on_site=False),
    "scores": Scenario(partial(scores.run, "off"), load=2, in_short_form=False),
    "scores-protected": Scenario(partial(scores.run, "auto"), load=2, in_short_form=False),
    "proof-cost": Scenario(solving.proof_cost, depends_on_site=False, in_short_form=False),
}
