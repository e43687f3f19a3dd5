"""The sites that Whorl protects. A new one is a subclass of `Site`, and an entry here."""

from .forge import Forge
from .shop import Shop
from .site import Site
from .wiki import Wiki

SITES: dict[str, Site] = {site.name: site for site in [Forge(), Shop(), Wiki()]}
